"""Figures of answered rows, each with the 95% interval that the chance of drawing those rows gives it.

A figure's variance is the sum of each row's squared influence on it (the delta method), so that weights, counts and
copies are allowed for in one way. The rows are frames that `within` gave.
"""

import math
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.model.ranking import Ranking
from rulekit.table.intervals import mean_interval, rate_interval
from rulekit.values import Array


class Measured(NamedTuple):
    value: float
    low: float
    high: float


UNDEFINED = Measured(math.nan, math.nan, math.nan)
_NO_SPREAD = 1e-12  # less is rounding


def share(rows: pd.DataFrame, part: npt.ArrayLike, whole: npt.ArrayLike = 1.0) -> Measured:
    """The sum of `part` over that of `whole`."""
    return _as_rate(*_ratio(rows, part, whole))


def auc(rows: pd.DataFrame, positive: int) -> Measured:
    """Taken within each fit's rows, since each fit has levels of its own, and then averaged. Its variance is
    DeLong's."""
    weights, is_positive, fits = (
        rows["weight"].to_numpy(),
        rows["actual"].to_numpy() == positive,
        rows["fit"].to_numpy(),
    )
    influence, values, sizes = np.zeros(len(rows)), [], []
    for fit in np.unique(fits):
        some = fits == fit
        ranking = Ranking(rows["score"].to_numpy()[some], is_positive[some], weights[some])
        if math.isnan(value := ranking.auc()):
            continue
        values.append(value)
        sizes.append(weights[some].sum())
        influence[some] = sizes[-1] * ranking.auc_influence(is_positive[some])
    if not values:
        return UNDEFINED
    evidence = min(_ratio(rows, side, side).evidence for side in (is_positive, ~is_positive))
    return _as_rate(float(np.average(values, weights=sizes)), _variance(rows, influence / sum(sizes)), evidence)


def r_squared(rows: pd.DataFrame) -> Measured:
    actual = rows["actual"].to_numpy()
    spreads = actual - np.average(actual, weights=rows["weight"])
    unit = float(np.abs(spreads).max())  # divided out first, or the squares of tiny numbers would vanish
    if actual.min() == actual.max():
        return UNDEFINED
    unexplained = amount(rows, ((actual - rows["predicted"].to_numpy()) / unit) ** 2, (spreads / unit) ** 2)
    return Measured(1 - unexplained.value, 1 - unexplained.high, 1 - unexplained.low)


def amount(rows: pd.DataFrame, part: npt.ArrayLike, whole: npt.ArrayLike = 1.0) -> Measured:
    """A ratio of sums that is never negative, such as a mean error. Its interval is Student's, on a log scale."""
    value = _ratio(rows, part, whole).value
    if not value > 0:
        return Measured(value, value, value)
    relative_variance = _ratio(rows, np.divide(part, value), whole).variance
    count = 1 / _variance(rows, 1 / rows["weight"].sum())
    with np.errstate(over="ignore"):  # if one row has nearly all the weight, the interval has no end
        low, high = value * np.exp(mean_interval(0, relative_variance * count, count))
    return Measured(value, float(low), float(high))


class _Ratio(NamedTuple):
    value: float
    variance: float
    evidence: float  # how many independent rows of equal weight would tell as much


def _ratio(rows: pd.DataFrame, part: npt.ArrayLike, whole: npt.ArrayLike) -> _Ratio:
    weights = rows["weight"].to_numpy()
    above, below = (np.broadcast_to(np.asarray(each, np.float64), len(rows)) for each in (part, whole))
    total = float(weights @ below)
    if not total:
        return _Ratio(math.nan, math.nan, 0)
    value = float(weights @ above) / total
    return _Ratio(value, _variance(rows, (above - value * below) / total), 1 / _variance(rows, below / total))


def _variance(rows: pd.DataFrame, influence: Array | float) -> float:
    """Copies vary as one. The repeats of a row with a count vary each alone."""
    effects = rows["weight"].to_numpy() * influence
    if "copy" in rows:
        return float((np.bincount(rows["copy"], effects) ** 2).sum())
    return float((effects**2 / rows["repeats"].to_numpy()).sum())


def _as_rate(value: float, variance: float, evidence: float) -> Measured:
    """Wilson's interval, on as many rows as would give a plain rate this variance."""
    spread = value * (1 - value)
    is_seen_to_vary = spread > _NO_SPREAD and variance * evidence > _NO_SPREAD
    low, high = rate_interval(value, spread / variance if is_seen_to_vary else evidence)
    return Measured(value, float(low), float(high))
