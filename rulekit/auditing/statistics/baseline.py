"""The training figures that rules hold, in the same terms as an audit counts new rows."""

from dataclasses import dataclass

import numpy as np

from rulekit.auditing.batch.outcome import is_about_a_number
from rulekit.auditing.counting.levels import as_keys
from rulekit.auditing.counting.lines import line_count, subjects
from rulekit.auditing.statistics.samples import Sample, ratio
from rulekit.auditing.statistics.scores import Cells, class_scores
from rulekit.model.alerts import AlertSet
from rulekit.model.risk_lists import MeanList
from rulekit.model.rulesets import Model, RuleList, RuleSet
from rulekit.model.scorecards import Scorecard
from rulekit.values import Array, value_text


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
