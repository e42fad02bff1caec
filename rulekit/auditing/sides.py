"""The two sides of an audit, the training rows and the new ones, as shares, rates and means."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rulekit.auditing.counts import ALL_ROWS, AuditCounts, centre_of, line_count, subjects
from rulekit.auditing.levels import as_keys
from rulekit.auditing.outcome import UNLABELLED, Outcome, is_about_a_number
from rulekit.auditing.scores import (
    Cells,
    Sample,
    class_scores,
    mean,
    number_scores,
    over,
    proportion,
    ratio,
    with_intervals,
)
from rulekit.model.alerts import AlertSet
from rulekit.model.risk_lists import MeanList
from rulekit.model.rulesets import Model, RuleList, RuleSet
from rulekit.model.scorecards import Scorecard
from rulekit.values import Array, Value, value_text


@dataclass(frozen=True, eq=False)
class Baseline:
    """Whatever an older file lacks is NaN, empty or None."""

    rows: float
    row_weight: float
    """How much weight is as much evidence as one row."""
    shares: Sample
    outcomes: Sample
    """Each line's rate or mean. Like `shares`, it is over the rows that the line decides, if the rules are a list."""
    covering: Sample
    """Each rule's share of rows, whatever the other rules do."""
    class_rows: dict[str, float]
    overall_mean: Sample | None
    bins: Array | None
    """The rows in each bin of the stability index."""

    def share(self, rows: Array) -> Sample:
        return _share(rows, self.rows, self.row_weight)


def baseline_of(rules: RuleSet, row_weight_now: float) -> Baseline | None:
    """None if the rules were never counted. An older file may not say how uneven its weights were, and then they are
    taken to be as they are now."""
    captured, training = _captured(rules), rules.training
    covered = np.asarray(rules.measures.get("covered", np.full(len(rules), np.nan)), float)
    total = training.rows if training else captured.sum() if captured is not None else _total_by_support(rules)
    if not total > 0:
        return None
    row_weight = row_weight_now if rules.reading.options.weight else 1.0
    if training or isinstance(rules, RuleList | AlertSet):
        row_weight = training.rows / training.effective_rows if training else getattr(rules, "row_weight", 1.0)
    bins = None if captured is None else captured.sum(axis=1)
    if rules.ordered:
        rows = np.full(len(rules) + 1, np.nan) if bins is None else bins
    else:
        rows = np.append(covered, np.nan if bins is None else bins[-1])[: line_count(rules)]
    if isinstance(rules, Scorecard) and training and training.band_rows:
        bins = np.array(training.band_rows)
    overall_mean = None
    if is_about_a_number(rules):
        means, variances = _means(rules)
        weights = np.append(rows, total)
        with_overall = Sample(means, weights, weights / row_weight, variances)
        outcomes, overall_mean = with_overall.take(slice(-1)), with_overall.take([-1])
    else:
        outcomes = Sample(ratio(_hits(rules, covered, captured), rows), rows, rows / row_weight)
    return Baseline(
        rows=float(total),
        row_weight=row_weight,
        shares=_share(rows, total, row_weight),
        outcomes=outcomes,
        covering=_share(covered, total, row_weight),
        class_rows=_class_rows(rules, captured),
        overall_mean=overall_mean,
        bins=bins,
    )


def training_scores(model: Model, positive: int | None) -> dict[str, float]:
    """The scores on the training rows, so far as the model holds what they follow from."""
    training, counts = model.training, _captured(model)
    if not model.classes:
        if not training or training.root_mean_squared_error is None or not training.spreads:
            return {}
        return {
            "r2": 1 - float(ratio(training.root_mean_squared_error, training.spreads[-1] or 0)) ** 2,
            "mean_absolute_error": training.mean_absolute_error or 0.0,
            "root_mean_squared_error": training.root_mean_squared_error,
        }
    if counts is not None:
        levels = np.arange(len(counts))
    elif training and training.score_rows:
        levels = as_keys(model, np.array([score for score, *_ in training.score_rows]))
        counts = np.array([rows for _, *rows in training.score_rows])
    else:
        return {}
    places, labels = np.nonzero(counts)
    cells = Cells.of(model, model.classes, levels[places], labels, counts[places, labels])
    positive = positive if positive is not None and positive < len(model.classes) else None
    return {name: score.value for name, score in class_scores(cells, positive).items()}


def _share(rows: Array, total: float, row_weight: float) -> Sample:
    whole = np.full(len(rows), float(total))
    return Sample((rows / total).clip(0, 1), whole, whole / row_weight)


def _captured(rules: RuleSet) -> Array | None:
    """[line, class] for a list, and [flagged or not, class] for alerts. A list of means has one column."""
    if not isinstance(rules, RuleList | AlertSet | MeanList) or rules.captured is None:
        return None
    return np.asarray(rules.captured, float).reshape(len(rules.captured), -1)


def _total_by_support(rules: RuleSet) -> float:
    if not len(rules) or not {"covered", "correct", "support"} <= rules.measures.keys():
        return np.nan
    totals = ratio(rules.measures["correct"], np.asarray(rules.measures["support"], float))
    return float(f"{np.append(totals[np.isfinite(totals)], np.nan)[0]:.12g}")


def _hits(rules: RuleSet, covered: Array, captured: Array | None) -> Array:
    """For each line, its training rows of the class that its rate is about."""
    correct = np.asarray(rules.measures.get("correct", np.full(len(rules), np.nan)), float)
    if isinstance(rules, RuleList):
        lines = np.arange(len(rules) + 1)
        return np.full(len(lines), np.nan) if captured is None else captured[lines, subjects(rules)]
    if isinstance(rules, AlertSet):
        return np.append(correct, np.nan if captured is None else captured[-1, subjects(rules)[-1]])
    if isinstance(rules, Scorecard):  # a rule's THEN is the class that its points lean to
        return np.where(rules.points > 0, correct, covered - correct)
    return correct


def _means(rules: RuleSet) -> tuple[Array, Array]:
    """The mean and variance of each line, and then of all rows."""
    training, count = rules.training, line_count(rules) + 1
    if training and len(training.means) == len(training.spreads) == count:
        return np.array(training.means, float), np.array(training.spreads, float) ** 2
    means = np.full(count, np.nan)
    if not rules.ordered and "mean" in rules.measures:  # in a list, that is not of the rows that the rule decides
        means[:-1] = rules.measures["mean"]
    return means, np.full(count, np.nan)


def _class_rows(rules: RuleSet, captured: Array | None) -> dict[str, float]:
    if isinstance(rules, RuleList | AlertSet) and captured is not None:
        return dict(zip(map(value_text, rules.classes), captured.sum(axis=0).tolist(), strict=True))
    return rules.training.class_rows if rules.training else {}


class Present:
    """The counterpart of `Baseline`, for the new rows."""

    def __init__(self, rules: RuleSet, counts: AuditCounts, outcome: Outcome, group: int | None = None) -> None:
        self.rules, self.counts, self.outcome, self._group = rules, counts, outcome, group
        lines = self._own(counts.lines, "line")
        self.lines = lines.reindex(range(line_count(rules)), fill_value=0)
        self._whole = lines.loc[[ALL_ROWS]]
        self.rows, self.squares, self.labelled = (self._whole[name].item() for name in ("rows", "squares", "labelled"))
        self.levels = self._own(counts.levels, "level", "label").reset_index()

    @property
    def row_weight(self) -> float:
        """How much weight is as much evidence as one row."""
        return float(self.squares / self.rows)

    def share(self, rows: object, squares: object) -> Sample:
        return proportion(np.asarray(rows), np.asarray(squares), self.rows, self.squares)

    @cached_property
    def shares(self) -> Sample:
        return self.share(self.lines["rows"], self.lines["squares"])

    @cached_property
    def outcomes(self) -> Sample:
        """Each line's rate or mean."""
        return self._outcomes(self.lines)

    @cached_property
    def overall_mean(self) -> Sample:
        return self._outcomes(self._whole)

    @cached_property
    def class_shares(self) -> Sample:
        """For each of the outcome's classes, its share of the labelled rows."""
        sums = self.levels.groupby("label").sum().reindex(range(len(self.outcome.classes)), fill_value=0)
        return proportion(sums["rows"], sums["squares"], sums["rows"].sum(), sums["squares"].sum())

    @cached_property
    def labelled_levels(self) -> pd.DataFrame:
        return self.levels[(self.levels["label"] != UNLABELLED) & (self.levels["rows"] > 0)]

    @cached_property
    def bands(self) -> pd.DataFrame | None:
        if self.counts.bands is None or self.rules.training is None:
            return None
        return self._own(self.counts.bands, "band").reindex(
            range(len(self.rules.training.band_edges) + 1), fill_value=0
        )

    @property
    def bins(self) -> Array | None:
        """The rows in each bin of the stability index: a list's lines, flagged or not, or bands of scores."""
        if self.rules.ordered:
            return self.lines["rows"].to_numpy()
        if self.rules.decides == "any":
            return np.bincount(self.levels["level"], self.levels["rows"], 2)
        return None if self.bands is None else self.bands["rows"].to_numpy()

    @cached_property
    def moments(self) -> pd.DataFrame:
        assert self.counts.numbers is not None
        return self._own(self.counts.numbers, "term")

    def cells(self, tallied: pd.DataFrame) -> Cells:
        assert isinstance(self.rules, Model)
        levels, labels, rows = (tallied[name].to_numpy() for name in ("level", "label", "rows"))
        return Cells.of(self.rules, self.outcome.classes, levels, labels, rows)

    def scores(self, positive: int | None) -> pd.DataFrame:
        """A row for each score. There are none for a plain set, or without labels."""
        if not isinstance(self.rules, Model) or not self.labelled:
            return pd.DataFrame(columns=["value", "low", "high"], dtype=float).rename_axis("score")
        if not self.rules.classes:
            return with_intervals(number_scores(self.moments), np.zeros(0), self.moments)
        cells = self.cells(self.labelled_levels)
        return with_intervals(class_scores(cells, positive), cells.rows, self.labelled_levels["squares"].to_numpy())

    def _own(self, tallied: pd.DataFrame, *keys: str) -> pd.DataFrame:
        return over(tallied if self._group is None else tallied.loc[[self._group]], *keys)

    def _outcomes(self, lines: pd.DataFrame) -> Sample:
        labelled = lines["labelled"].to_numpy(), lines["labelled_squares"].to_numpy()
        if self.outcome.is_number:
            return mean(*labelled, lines["distance"], lines["squared_distance"], centre_of(self.rules))
        return proportion(lines["hits"], lines["hit_squares"], *labelled)


def positive_class(rule_sets: Sequence[RuleSet], outcome: Outcome, named: Value | None, seen: Array) -> int | None:
    """As in `evaluate`: the class that is named now or was in training, or else the rarer of two.

    `seen` has the rows of each class: the labelled ones or, failing those, the ones that are predicted to be of it.
    """
    if not outcome.classes:
        return None
    stated = [rules.positive for rules in rule_sets if isinstance(rules, Model)]
    for label in (named, *stated, *(rules.reading.options.positive for rules in rule_sets)):
        if label is not None:
            return outcome.place(label)
    baseline = baseline_of(rule_sets[0], 1)
    if baseline and len(baseline.class_rows) == 2 == outcome.known:
        seen = np.array([baseline.class_rows.get(value_text(label), 0) for label in outcome.classes[:2]])
    return int(seen[1] <= seen[0]) if len(seen) == 2 else None
