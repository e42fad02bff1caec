"""The table of metrics. To add one, add an entry to `METRICS`: every command reads that."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rulekit import formats
from rulekit.errors import InputError, did_you_mean
from rulekit.measuring.averages import rate_evidence, ratio
from rulekit.measuring.question import Question
from rulekit.measuring.ranking import Ranking
from rulekit.measuring.totals import ClassTotals, Statistic, TermTotals, Totals
from rulekit.table.intervals import mean_interval, rate_interval
from rulekit.values import Array

LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
"""What a probability of 0 counts as in the log loss, as in scikit-learn."""
_ROUNDING = 1e-12  # of the mean square: a smaller variance is what rounding leaves of none

VALIDATORS_METRICS = ("gini", "ks", "calibration_p")
"""What is asked of any model that ranks, beside its AUC."""

Interval = Callable[[Statistic, Totals], tuple[float, float]]


def _as_rate(statistic: Statistic, totals: Totals) -> tuple[float, float]:
    """Wilson's interval, on as many rows as would give a plain rate this variance."""
    assert statistic.influence is not None
    variance = totals.standard_error(statistic.influence) ** 2
    rows = rate_evidence(statistic.value, variance, totals.evidence(statistic), totals.is_clustered)
    low, high = rate_interval(statistic.value, rows)
    return float(low), float(high)


def _as_amount(statistic: Statistic, totals: Totals) -> tuple[float, float]:
    """For what is never negative, such as a mean error: Student's interval on a log scale."""
    assert statistic.influence is not None
    value, count = statistic.value, totals.evidence(statistic)
    relative_error = totals.standard_error(statistic.influence) / value if value > 0 else 0
    with np.errstate(over="ignore"):  # if one row has nearly all the weight, the interval has no end
        low, high = value * np.exp(mean_interval(0, relative_error**2 * count, count))
    return float(low), float(high)


def _short_of_one(statistic: Statistic, totals: Totals) -> tuple[float, float]:
    """For 1 less an amount, such as R²."""
    low, high = _as_amount(statistic._replace(value=1 - statistic.value), totals)
    return 1 - high, 1 - low


def _as_gini(statistic: Statistic, totals: Totals) -> tuple[float, float]:
    """That of the AUC, stretched as the figure is."""
    assert statistic.influence is not None
    low, high = _as_rate(Statistic((statistic.value + 1) / 2, statistic.influence / 2, statistic.among), totals)
    return 2 * low - 1, 2 * high - 1


class Guess(NamedTuple):
    """A way to answer with no rules, and its figure. That is None if the totals do not tell it."""

    phrase: str
    figure: Callable[[Any], float | None]


@dataclass(frozen=True)
class Metric:
    """`meaning` and a guess's phrase may name the {target}, the positive {outcome} and the {majority} class."""

    name: str
    label: str
    meaning: str
    measure: Callable[[Any], Statistic]
    """Takes `ClassTotals` or `TermTotals`."""
    applies: Callable[[Question], bool]
    is_standard: bool = True
    """Whether it is given unasked, wherever it applies."""
    format: formats.Format = formats.percent
    direction: int = 1
    """1 if higher is better, -1 if lower is, and 0 if neither."""
    limits: tuple[float, float] = (0, 1)
    baseline: Guess | None = None
    interval: Interval = _as_rate
    is_a_test: bool = False
    """Whether it is a p-value, which has no interval, and whose difference between two models means nothing."""


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise InputError(f"There is no metric {name!r}.{did_you_mean(name, METRICS)}")
    return METRICS[name]


def standard_metrics(question: Question) -> list[str]:
    return [name for name, metric in METRICS.items() if metric.is_standard and metric.applies(question)]


# Classes


def _has_classes(question: Question) -> bool:
    return bool(question.classes)


def _has_positive(question: Question) -> bool:
    return question.positive is not None


def _positive(cells: ClassTotals) -> Array:
    return np.asarray(cells.actual == cells.question.positive)


def _flagged(cells: ClassTotals) -> Array:
    return np.asarray(cells.predicted == cells.question.positive)


def _share(cells: ClassTotals, counted: Array, among: Array) -> Statistic:
    return cells.quotient(counted & among, among)


def _accuracy(cells: ClassTotals) -> Statistic:
    return cells.quotient(cells.predicted == cells.actual)


def _majority_share(cells: ClassTotals) -> float | None:
    majority = cells.question.majority
    return None if majority is None else cells.quotient(cells.actual == majority).value


def _evened(cells: ClassTotals) -> Array:
    """Weights that give each class with rows the same total, and all of them 1."""
    return np.asarray(1 / (cells.class_rows[cells.actual] * np.count_nonzero(cells.class_rows)))


def _balanced_accuracy(cells: ClassTotals) -> Statistic:
    is_right, evened = cells.predicted == cells.actual, _evened(cells)
    recalls = ratio(cells.confusion.diagonal(), cells.class_rows)
    return Statistic(float(np.nanmean(recalls)), (is_right - recalls[cells.actual]) * evened, (evened,))


def _f1(cells: ClassTotals) -> Statistic:
    is_positive, is_flagged = _positive(cells), _flagged(cells)
    return cells.quotient(2 * (is_positive & is_flagged), is_positive.astype(int) + is_flagged)


def _log_loss(cells: ClassTotals) -> Statistic:
    return cells.quotient(-np.log(cells.chance_of_actual.clip(LEAST_PROBABILITY, 1)))


def _cost(cells: ClassTotals) -> Statistic:
    assert cells.question.costs is not None
    return cells.quotient((cells.predicted != cells.actual) * cells.question.costs[cells.actual])


def _of_rankings(
    cells: ClassTotals, measure: Callable[[Ranking], float], influence_on: Callable[[Ranking, Array], Array]
) -> Statistic:
    """For the positive class, or else averaged over the classes. It is taken within each fold, and averaged by the
    folds' rows. A fold that gives no figure is left out."""
    positive, by_class, influence = cells.question.positive, [], np.zeros(len(cells.rows))
    for place in np.flatnonzero(cells.class_rows).tolist() if positive is None else [positive]:
        measured = [(fold, measure(fold.ranking)) for fold in cells.rankings(place)]
        measured = [(fold, value) for fold, value in measured if not math.isnan(value)]
        if rows := sum(fold.rows for fold, _ in measured):
            by_class.append(sum(fold.rows * value for fold, value in measured) / rows)
            for fold, _ in measured:
                influence[fold.cells] += fold.rows / rows * influence_on(fold.ranking, fold.is_sought)
    if not by_class:
        return Statistic(math.nan)
    sides = (_evened(cells),) if positive is None else (_positive(cells), ~_positive(cells))
    return Statistic(float(np.mean(by_class)), influence / len(by_class), tuple(filter(np.any, sides)))


def _auc(cells: ClassTotals) -> Statistic:
    return _of_rankings(cells, Ranking.auc, Ranking.auc_influence)


def _gini(cells: ClassTotals) -> Statistic:
    auc = _auc(cells)
    return auc if auc.influence is None else Statistic(2 * auc.value - 1, 2 * auc.influence, auc.among)


def _calibration_test(cells: ClassTotals) -> Statistic:
    """Hosmer and Lemeshow's, with a degree of freedom for each band, as suits rows that the model has not seen.

    The rows of a cluster count as one where that makes a band's variance larger.
    """
    from scipy.special import chdtrc

    chances, is_positive = cells.probabilities[:, cells.question.positive], _positive(cells)
    bands, errors = Ranking(chances, is_positive, cells.rows).tenths(), is_positive - chances
    variances = np.bincount(bands, cells.squares * chances * (1 - chances))
    if cells.is_clustered:
        by_cluster = [cells.standard_error(errors * (bands == band)) ** 2 for band in range(len(variances))]
        variances = np.maximum(variances, by_cluster)
    if not (is_tested := np.bincount(bands, chances * (1 - chances)) > 0).any():  # it states classes, and no chances
        return Statistic(math.nan)
    gaps = np.bincount(bands, cells.rows * errors)
    if gaps[~is_tested].any():  # what it called impossible has happened
        return Statistic(0.0)
    statistic = (gaps[is_tested] ** 2 / variances[is_tested]).sum()
    return Statistic(float(chdtrc(np.count_nonzero(is_tested), statistic)))


# Numbers and plain sets


def _has_no_classes(question: Question) -> bool:
    return not question.classes


def _mean_in_units(terms: TermTotals, name: str) -> Statistic:
    return terms.quotient(terms[name] * terms.unit)


def _r_squared(terms: TermTotals) -> Statistic:
    mean, square = (terms.quotient(terms[name]).value for name in ("distance", "squared_distance"))
    if not square - mean**2 > _ROUNDING * square:
        return Statistic(math.nan)
    about_mean = terms["squared_distance"] - 2 * mean * terms["distance"] + mean**2 * terms["rows"]
    return _one_less(terms.quotient(terms["squared_error"], about_mean))._replace(among=(terms.everyone,))


def _root_mean_squared_error(terms: TermTotals) -> Statistic:
    square = terms.quotient(terms["squared_error"])
    assert square.influence is not None
    root = math.sqrt(max(square.value, 0))
    return Statistic(root * terms.unit, square.influence / (2 * root or math.inf) * terms.unit, square.among)


def _guess_error(terms: TermTotals) -> float | None:
    return _mean_in_units(terms, "guess_error").value if "guess_error" in terms.places else None


def _one_less(statistic: Statistic) -> Statistic:
    assert statistic.influence is not None
    return Statistic(1 - statistic.value, -statistic.influence, statistic.among)


_ALWAYS_THE_MAJORITY = Guess("always predicting {majority}", _majority_share)
_AN_ERROR: dict[str, Any] = {"format": formats.amount, "direction": -1, "limits": (0, math.inf), "interval": _as_amount}
_AN_R2: dict[str, Any] = {"format": formats.three_places, "limits": (-math.inf, 1), "interval": _short_of_one}

_TABLE = [
    Metric(
        "accuracy",
        "accuracy",
        "Accuracy is the share of rows that are given the right class.",
        _accuracy,
        _has_classes,
        baseline=_ALWAYS_THE_MAJORITY,
    ),
    Metric(
        "balanced_accuracy",
        "balanced accuracy",
        "Balanced accuracy is the share of a class's rows that are given that class, averaged over the classes.",
        _balanced_accuracy,
        _has_classes,
    ),
    Metric(
        "auc",
        "AUC",
        "AUC is the chance that a row with {outcome} is ranked above a row without, where a tie counts half.",
        _auc,
        _has_classes,
        format=formats.three_places,
        baseline=Guess("ranking at random", lambda cells: 0.5),
    ),
    Metric(
        "average_precision",
        "average precision",
        "Average precision is the precision of flagging all that rank as high as a row with {outcome}, on average.",
        lambda cells: _of_rankings(cells, Ranking.average_precision, Ranking.average_precision_influence),
        _has_classes,
    ),
    Metric(
        "log_loss",
        "log loss",
        "Log loss is the mean of minus the logarithm of the probability that a row's actual class is given.",
        _log_loss,
        _has_classes,
        **_AN_ERROR,
    ),
    Metric(
        "gini",
        "Gini coefficient",
        "The Gini coefficient is twice the AUC less 1, so it is 0 for ranking at random and 1 for a perfect ranking.",
        _gini,
        _has_positive,
        format=formats.three_places,
        limits=(-1, 1),
        interval=_as_gini,
    ),
    Metric(
        "ks",
        "KS",
        "KS is the widest gap, at any cutoff, between the shares of the rows with {outcome} and without that reach it.",
        lambda cells: _of_rankings(cells, Ranking.ks, Ranking.ks_influence),
        _has_positive,
        format=formats.three_places,
    ),
    Metric(
        "calibration_p",
        "calibration p-value",
        "The calibration p-value is the chance that ten bands of rows would stray so far from their probabilities of "
        "{outcome} if those were right.",
        _calibration_test,
        _has_positive,
        format=formats.p_value,
        direction=0,
        is_a_test=True,
    ),
    Metric(
        "precision",
        "precision",
        "Precision is the share of the flagged rows that have {outcome}.",
        lambda cells: _share(cells, _positive(cells), _flagged(cells)),
        _has_positive,
        baseline=Guess("flagging at random", lambda cells: cells.quotient(_positive(cells)).value),
    ),
    Metric(
        "recall",
        "recall",
        "Recall is the share of the rows with {outcome} that are flagged.",
        lambda cells: _share(cells, _flagged(cells), _positive(cells)),
        _has_positive,
        baseline=Guess("flagging as many at random", lambda cells: cells.quotient(_flagged(cells)).value),
    ),
    Metric("f1", "F1", "F1 is the harmonic mean of precision and recall.", _f1, _has_positive),
    Metric(
        "flagged",
        "flag rate",
        "The flag rate is the share of all rows that are flagged.",
        lambda cells: cells.quotient(_flagged(cells)),
        _has_positive,
        direction=0,
    ),
    Metric(
        "false_positive_rate",
        "false positive rate",
        "The false positive rate is the share of the rows without {outcome} that are flagged.",
        lambda cells: _share(cells, _flagged(cells), ~_positive(cells)),
        _has_positive,
        direction=-1,
    ),
    Metric(
        "false_negative_rate",
        "false negative rate",
        "The false negative rate is the share of the rows with {outcome} that are not flagged.",
        lambda cells: _share(cells, ~_flagged(cells), _positive(cells)),
        _has_positive,
        direction=-1,
    ),
    Metric(
        "cost",
        "cost",
        "The cost is that of the errors, per row.",
        _cost,
        lambda question: question.costs is not None,
        **_AN_ERROR,
    ),
    Metric(
        "r2",
        "R²",
        "R² is the share of the variance of {target} that the predictions explain.",
        _r_squared,
        _has_no_classes,
        baseline=Guess("the mean alone", lambda terms: 0.0),
        **_AN_R2,
    ),
    Metric(
        "mean_absolute_error",
        "mean error",
        "The mean error is how far a prediction is off, on average.",
        lambda terms: _mean_in_units(terms, "absolute_error"),
        _has_no_classes,
        baseline=Guess("the mean alone", _guess_error),
        **_AN_ERROR,
    ),
    Metric(
        "root_mean_squared_error",
        "root mean squared error",
        "The root mean squared error is like the mean error, but large errors count for more.",
        _root_mean_squared_error,
        _has_no_classes,
        **_AN_ERROR,
    ),
    # Of plain sets
    Metric(
        "confidence",
        "confidence",
        "Confidence is how often THEN holds where IF does, taken over all the rules.",
        lambda terms: terms.quotient(terms["right"], terms["covering"]),
        _has_no_classes,
        is_standard=False,
        baseline=Guess("the same THENs with no IF", lambda t: t.quotient(t["expected"], t["covering"]).value),
    ),
    Metric(
        "covered",
        "rows covered",
        "A row is covered if some rule fits it.",
        lambda terms: terms.quotient(terms["covered"]),
        _has_no_classes,
        is_standard=False,
        direction=0,
    ),
    Metric(
        "borne_out",
        "rows borne out",
        "A row is borne out if some rule that fits it is right about it.",
        lambda terms: terms.quotient(terms["borne_out"]),
        _has_no_classes,
        is_standard=False,
    ),
    # Of rules against the model that they were distilled from
    Metric(
        "agreement",
        "agreement with the model",
        "Agreement is the share of rows for which the rules predict the model's class.",
        _accuracy,
        _has_classes,
        is_standard=False,
        baseline=_ALWAYS_THE_MAJORITY,
    ),
    Metric(
        "model_r2",
        "R² against the model",
        "R² is the share of the variation in the model's predictions that the rules reproduce.",
        _r_squared,
        _has_no_classes,
        is_standard=False,
        **_AN_R2,
    ),
    Metric(
        "rank_correlation",
        "rank correlation with the model",
        "Rank correlation is 1 if the rules put rows in the model's order, and 0 if their order is unrelated.",
        lambda terms: _one_less(terms.quotient(terms["rank_gap"])),
        _has_no_classes,
        is_standard=False,
        format=formats.three_places,
        limits=(-1, 1),
        interval=_short_of_one,
    ),
    Metric(
        "mean_gap",
        "mean gap to the model",
        "The gap is how far the rules' prediction is from the model's.",
        lambda terms: terms.quotient(terms["gap"]),
        _has_no_classes,
        is_standard=False,
        **_AN_ERROR,
    ),
]
METRICS = {metric.name: metric for metric in _TABLE}
