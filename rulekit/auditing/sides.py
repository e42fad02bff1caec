"""The two sides of an audit, the training rows and the new ones, as shares, rates and means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.auditing.counts import ALL_ROWS, AuditCounts, band_edges, line_count, of_group, over
from rulekit.auditing.target import UNLABELLED, BatchTarget, centre_of, is_about_a_number
from rulekit.errors import InputError
from rulekit.measuring.averages import Averages, by_cluster, means, rates, ratio
from rulekit.measuring.question import Question
from rulekit.measuring.results import plain_values
from rulekit.measuring.tallies import Answers, Outcomes, Tally, tally
from rulekit.measuring.training import BandSums, band_count, band_sums, design_effect
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.model.training import Training
from rulekit.rules.condition import Condition
from rulekit.table.clusters import ALONE
from rulekit.values import Array, Value, value_text

_ANY_POSITIVE = ("accuracy", "balanced_accuracy", "log_loss")  # the metrics that do not depend on which class that is


class Dependence(NamedTuple):
    """How many rows tell only as much as one, because the rows of a `group` are alike. Both are 1 with no groups."""

    cells: float = 1.0
    """For a column, which may be the same throughout a group."""
    outcomes: float = 1.0
    """For the target, as measured."""


def widened(averages: Averages, factor: Array | float) -> Averages:
    return averages._replace(evidence=averages.evidence / factor)


@dataclass(frozen=True, eq=False)
class Baseline:
    """The training rows, taken to be independent. Whatever an older file lacks is NaN, empty or None."""

    rows: float
    row_weight: float
    """How much weight is as much evidence as one row."""
    dependence: Dependence
    shares: Averages
    outcomes: Averages
    """Each line's rate or mean. Like `shares`, it is over the rows that the line decides, if the rules are a list."""
    covering: Averages
    """Each rule's share of rows, whatever the other rules do."""
    class_rows: dict[str, float]
    overall_mean: Averages | None
    bins: Array | None
    """The rows in each band of a model, which are the bins of the stability index."""
    band_outcomes: BandSums | None
    """Of those bands or, in an older file, of all rows as one."""

    def share(self, rows: Array) -> Averages:
        return _share(rows, self.rows, self.row_weight)


def baseline_of(rules: RuleSet, row_weight_now: float) -> Baseline | None:
    """None if the rules were never counted. An older file may not say how uneven its weights were, and then they are
    taken to be as they are now."""
    training, model = rules.training, rules if isinstance(rules, Model) else None
    sums = None if model is None else _saved_band_sums(model)
    bins = None if model is None else _saved_bins(model, sums)
    total = training.rows if training else bins.sum() if bins is not None else _total_by_support(rules)
    if not total > 0:
        return None
    row_weight = row_weight_now if rules.reading.options.weight else 1.0
    if training:
        row_weight = training.rows / training.effective_rows
    elif model is not None and sums is not None:
        row_weight = model.row_weight
    covered = np.asarray(rules.measures.get("covered", np.full(len(rules), np.nan)), float)
    if rules.ordered:
        rows = np.full(len(rules) + 1, np.nan) if bins is None else bins
    else:
        rows = np.append(covered, np.nan if bins is None else bins[-1])[: line_count(rules)]
    overall_mean = None
    if is_about_a_number(rules):
        line_means, variances = _means(rules)
        weights = np.append(rows, total)
        with_overall = Averages(line_means, weights, weights / row_weight, variances)
        outcomes, overall_mean = with_overall.take(slice(-1)), with_overall.take([-1])
        if model is not None and sums is None:
            sums = _errors_in_an_older_file(model, rows)
    else:
        outcomes = Averages(ratio(_hits(rules, covered, sums), rows), rows, rows / row_weight)
    class_rows = training.class_rows if training else {}
    if model is not None and model.classes and sums is not None:
        class_rows = dict(zip(map(value_text, model.classes), sums.actual.sum(axis=0).tolist(), strict=True))
    return Baseline(
        rows=float(total),
        row_weight=row_weight,
        dependence=_saved_dependence(training),
        shares=_share(rows, total, row_weight),
        outcomes=outcomes,
        covering=_share(covered, total, row_weight),
        class_rows=class_rows,
        overall_mean=overall_mean,
        bins=bins,
        band_outcomes=sums,
    )


def training_metrics(model: Model, question: Question) -> dict[str, float]:
    """Those of the training rows, so far as the model holds them or what they follow from."""
    training = model.training
    if not model.classes:
        if not training or training.root_mean_squared_error is None or not training.spreads:
            return {}
        return {
            "r2": 1 - float(ratio(training.root_mean_squared_error, training.spreads[-1] or 0)) ** 2,
            "mean_absolute_error": training.mean_absolute_error or 0.0,
            "root_mean_squared_error": training.root_mean_squared_error,
        }
    if (saved := _saved_rows(model)) is not None:
        levels, labels, rows = saved
        return plain_values(tally(Outcomes(labels, rows, rows), Answers.of(model, levels, question.classes)), question)
    if not training:
        return {}
    positive = None if question.positive is None else value_text(question.classes[question.positive])
    return {
        name: value
        for name, value in training.metrics.items()
        if positive == training.positive or name in _ANY_POSITIVE
    }


def positive_class(rule_sets: Sequence[RuleSet], outcome: BatchTarget, named: Value | None, seen: Array) -> int | None:
    """As in `evaluate`: the class that is named now or was in training, or else the rarer of two.

    `seen` has the rows of each class: the labelled ones or, failing those, the ones that are predicted to be of it.
    """
    if not outcome.classes or any(
        isinstance(each, Model) and each.gives_actions and not each.target for each in rule_sets
    ):
        return None
    stated = [rules.positive for rules in rule_sets if isinstance(rules, Model)]
    for label in (named, *stated, *(rules.reading.options.positive for rules in rule_sets)):
        if label is not None:
            return outcome.place(label)
    baseline = baseline_of(rule_sets[0], 1)
    if baseline and len(baseline.class_rows) == 2 == outcome.known:
        seen = np.array([baseline.class_rows.get(value_text(label), 0) for label in outcome.classes[:2]])
    return int(seen[1] <= seen[0]) if len(seen) == 2 else None


def _share(rows: Array, total: float, row_weight: float) -> Averages:
    whole = np.full(len(rows), float(total))
    return Averages((rows / total).clip(0, 1), whole, whole / row_weight)


def _saved_dependence(training: Training | None) -> Dependence:
    if training is None or training.effective_groups is None:
        return Dependence()
    independent = training.effective_groups, training.effective_outcomes or training.effective_groups
    return Dependence(*(max(training.effective_rows / each, 1) for each in independent))


def _saved_rows(model: Model) -> tuple[Array, Array, Array] | None:
    """For a model of classes that keeps its training rows by level and class: levels, labels and rows."""
    if model.classes and model.captured is not None and model.captured.ndim == 2:
        levels, counts = np.arange(len(model.captured)), np.asarray(model.captured, float)
    elif model.training and model.training.score_rows:
        levels = np.array([score for score, *_ in model.training.score_rows])
        counts = np.array([rows for _, *rows in model.training.score_rows])
    else:
        return None
    places, labels = np.nonzero(counts)
    return levels[places], labels, counts[places, labels]


def _saved_band_sums(model: Model) -> BandSums | None:
    if (saved := _saved_rows(model)) is not None:
        return band_sums(model, *saved, band_edges(model))
    if not model.training or not (bands := model.training.outcomes):
        return None
    widths = {len(sums) for band in bands for sums in (band.expected, band.actual)}
    if len(bands) != band_count(model, band_edges(model)) or widths != {len(model.classes) or 1}:
        raise InputError('The "outcomes" under "training" do not fit this model. Remove them, or count it again.')
    return BandSums(*map(np.array, zip(*(dict(band).values() for band in bands), strict=True)))


def _saved_bins(model: Model, sums: BandSums | None) -> Array | None:
    if sums is not None:
        return sums.rows
    if model.captured is not None:
        return np.asarray(model.captured, float)
    return np.array(model.training.band_rows) if model.training and model.training.band_rows else None


def _errors_in_an_older_file(model: Model, rows: Array) -> BandSums | None:
    """The totals of a number over all training rows, which follow from the `rows` of each line."""
    training = model.training
    if not training or not training.means or training.root_mean_squared_error is None or np.isnan(rows).any():
        return None
    if model.ordered:
        expected = rows @ model.predictions_at(np.arange(len(rows)))
    elif (points := model.combine.points) is not None:
        expected = training.rows * model.predictions_at(model.default_level + rows @ points / training.rows)[0]
    else:
        return None
    totals = np.array([[expected]]), np.array([[training.rows * (training.means[-1] or 0)]])
    return BandSums(np.array([training.rows]), *totals, np.array([training.rows * training.root_mean_squared_error**2]))


def _hits(rules: RuleSet, covered: Array, sums: BandSums | None) -> Array:
    """For each line, its training rows of the class that its rate is about."""
    correct = np.asarray(rules.measures.get("correct", np.full(len(rules), np.nan)), float)
    if not isinstance(rules, Model):
        return correct
    subjects = rules.subjects
    if rules.ordered:
        return np.full(len(subjects), np.nan) if sums is None else sums.actual[np.arange(len(subjects)), subjects]
    thens = [(Condition(str(rules.target), "==", rules.classes[subject]),) for subject in subjects]
    is_its_then = np.array([rule.then == then for rule, then in zip(rules, thens, strict=False)], bool)
    hits = np.where(is_its_then, correct, covered - correct if len(rules.classes) == 2 else np.nan)
    if not rules.combine.has_default:
        return hits
    return np.append(hits, np.nan if sums is None else sums.actual[-1, subjects[-1]])


def _total_by_support(rules: RuleSet) -> float:
    if not len(rules) or not {"covered", "correct", "support"} <= rules.measures.keys():
        return np.nan
    totals = ratio(rules.measures["correct"], np.asarray(rules.measures["support"], float))
    return float(f"{np.append(totals[np.isfinite(totals)], np.nan)[0]:.12g}")


def _means(rules: RuleSet) -> tuple[Array, Array]:
    """The mean and variance of each line, and then of all rows."""
    training, count = rules.training, line_count(rules) + 1
    if training and len(training.means) == len(training.spreads) == count:
        return np.array(training.means, float), np.array(training.spreads, float) ** 2
    means = np.full(count, np.nan)
    if not rules.ordered and "mean" in rules.measures:  # in a list, that is not of the rows that the rule decides
        means[:-1] = rules.measures["mean"]
    return means, np.full(count, np.nan)


class Present:
    """The counterpart of `Baseline`, for all the new rows or for one group.

    Its averages take the rows to be independent, as the baseline's do, unless their names start with `clustered`.
    """

    def __init__(self, rules: RuleSet, counts: AuditCounts, outcome: BatchTarget, group: int | None = None) -> None:
        self.rules, self.counts, self.outcome, self._group = rules, counts, outcome, group
        self.lines = over(of_group(counts.lines, group), "line").reindex(range(line_count(rules)), fill_value=0)
        self._labels = over(of_group(counts.labels, group), "label", "cluster")
        self.answers = over(of_group(counts.answers, group), "answer", "cluster")
        self.rows, self.squares, self.labelled = (self._labels[name].sum() for name in ("rows", "squares", "labelled"))

    @property
    def row_weight(self) -> float:
        """How much weight is as much evidence as one row."""
        return float(self.squares / self.rows)

    @cached_property
    def dependence(self) -> Dependence:
        clusters = over(self._labels, "cluster")
        is_alone = clusters.index == ALONE
        if is_alone.all():
            return Dependence()
        cells = max(((clusters["rows"][~is_alone] ** 2).sum() + clusters["squares"][is_alone].sum()) / self.squares, 1)
        if self.outcome.is_number:
            overall, spreads = self.clustered_mean, np.asarray(self.overall_mean.variance)
        elif self.outcome.classes:
            overall = self.clustered_class_shares
            spreads = overall.value * (1 - overall.value)
        else:
            return Dependence(cells, cells)
        rows = float(ratio(self.labelled**2, self._labels["labelled_squares"].sum()))
        return Dependence(cells, min(design_effect(overall, spreads, rows), cells))

    def share(self, rows: object, squares: object) -> Averages:
        return rates(np.asarray(rows), np.asarray(squares), self.rows, self.squares)

    @cached_property
    def shares(self) -> Averages:
        return self.share(self.lines["rows"], self.lines["squares"])

    @cached_property
    def outcomes(self) -> Averages:
        """Each line's rate or mean."""
        return _plain(self.lines, self._centre)

    @cached_property
    def overall_mean(self) -> Averages:
        return _plain(self._labels.sum().to_frame().T, self._centre)

    @cached_property
    def class_shares(self) -> Averages:
        """For each of the outcome's classes, its share of the labelled rows."""
        sums = over(self._labels, "label").reindex(range(len(self.outcome.classes)), fill_value=0)
        return rates(sums["rows"], sums["squares"], sums["rows"].sum(), sums["squares"].sum())

    @property
    def clustered_shares(self) -> Averages:
        if (sums := self._lines_by_cluster) is None:
            return widened(self.shares, self.dependence.cells)
        return clustered_shares(sums, len(self.lines), whole=sums.loc[[ALL_ROWS]])

    @property
    def clustered_outcomes(self) -> Averages:
        if (sums := self._lines_by_cluster) is None:
            return widened(self.outcomes, self.dependence.outcomes)
        return _clustered(sums.drop(ALL_ROWS, level="line"), len(self.lines), self._centre)

    @cached_property
    def clustered_mean(self) -> Averages:
        return _clustered(self._labels.drop(UNLABELLED, level="label", errors="ignore"), 1, self._centre)

    @cached_property
    def clustered_class_shares(self) -> Averages:
        return clustered_shares(
            self._labels.drop(UNLABELLED, level="label", errors="ignore"), len(self.outcome.classes)
        )

    @property
    def bins(self) -> Array | None:
        """The rows in each band of a model."""
        return None if self.counts.bands is None else self._bands["rows"].to_numpy()

    @property
    def band_row_weights(self) -> Array:
        return ratio(self._bands["squares"], self._bands["rows"])

    @property
    def tally(self) -> Tally | None:
        """None for a plain set, or without labels."""
        if self.counts.tally is None or not self.labelled:
            return None
        return self.counts.tally if self._group is None else self.counts.tally.of_group(self._group)

    @cached_property
    def _bands(self) -> pd.DataFrame:
        assert self.counts.bands is not None and isinstance(self.rules, Model)
        every_band = range(band_count(self.rules, band_edges(self.rules)))
        return over(of_group(self.counts.bands, self._group), "band").reindex(every_band, fill_value=0)

    @property
    def _lines_by_cluster(self) -> pd.DataFrame | None:
        return self.counts.lines_by_cluster if self._group is None else None

    @property
    def _centre(self) -> float | None:
        return centre_of(self.rules) if self.outcome.is_number else None


def clustered_shares(parts: pd.DataFrame, count: int, whole: pd.DataFrame | None = None) -> Averages:
    """Each part's share of the rows. Both frames are by some key from 0 and by cluster. By default the parts add up to
    the whole."""
    totals = over(parts if whole is None else whole, "cluster")
    if (totals.index == ALONE).all():
        plain = parts.droplevel("cluster").reindex(range(count), fill_value=0)
        return rates(plain["rows"], plain["squares"], totals["rows"].sum(), totals["squares"].sum())
    everywhere = pd.MultiIndex.from_product([range(count), totals.index], names=parts.index.names)
    own = parts.reindex(everywhere, fill_value=0)
    sums: dict[str, Any] = {"hits": own["rows"], "hit_squares": own["squares"]}
    sums |= {"labelled": np.tile(totals["rows"], count), "labelled_squares": np.tile(totals["squares"], count)}
    return _clustered(pd.DataFrame(sums, everywhere), count, None)


def _plain(sums: pd.DataFrame, centre: float | None) -> Averages:
    """A mean for each row of `sums` or, with no `centre`, a rate."""
    labelled = sums["labelled"].to_numpy(), sums["labelled_squares"].to_numpy()
    if centre is None:
        return rates(sums["hits"], sums["hit_squares"], *labelled)
    return means(*labelled, sums["distance"], sums["squared_distance"], centre)


def _clustered(sums: pd.DataFrame, count: int, centre: float | None) -> Averages:
    """The same for each of `count` lines, from their sums by line and cluster."""

    def plain(some: pd.DataFrame) -> Averages:
        return _plain(some.groupby(level=0).sum().reindex(range(count), fill_value=0), centre)

    is_alone = sums.index.get_level_values("cluster") == ALONE
    if is_alone.all():
        return plain(sums)
    own = sums[~is_alone]
    totals = own["hits"] if centre is None else own["distance"] + centre * own["labelled"]
    lines = own.index.get_level_values(0).to_numpy()
    return by_cluster(plain(sums), lines, own["labelled"].to_numpy(), totals.to_numpy(), alone=plain(sums[is_alone]))
