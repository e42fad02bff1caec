"""From a bound on a feature to a short threshold on its column.

A scaler's formula cannot simply be undone, since it rounds. So the last number that goes left is found by bisection, on
the scaler's own results. That number is long, like 45000.00031, and so it is shortened within the model's rounding.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rulekit import Array

_LARGEST = float(np.finfo(float).max)
# How far a threshold may move, as a share of its size. A 32-bit split is two or three roundings from a round number.
_SLACK_OF_32_BITS, _SLACK_OF_64_BITS = 2.5e-7, 1e-12
_NEARLY_ZERO = 1e-30  # LightGBM and XGBoost write a split at zero as 1e-35 and the like
_MOST_DECIMALS = 6  # a column with more was never rounded
_SPARE_DECIMALS = 2  # new rows with so many more decimals than the table's still go exactly where the model sends them
_FLOAT_DIGITS = 17


class Cut(NamedTuple):
    """Smaller numbers go left, and larger ones right. `value` is infinite if all go one way."""

    value: float
    goes_left: bool


class Thresholds:
    """`trend` maps a column's values, which are stored as `dtype`, to a feature's. `held` are the table's, sorted."""

    def __init__(self, trend: Callable[[Array], Array], held: Array, bounds: set[float], dtype: np.dtype[Any]) -> None:
        self._is_narrow = dtype != np.float64
        self._edges = np.concatenate([[-_LARGEST], held, [_LARGEST]])
        at_edges = np.maximum.accumulate(trend(self._edges))  # rounding can make a power dip in its last digit
        self.numbers = at_edges[1:-1]
        """The trend at each of `held`."""
        wanted = np.array([0.0, *bounds])
        self._last_left = dict(zip(wanted.tolist(), self._bisect(trend, at_edges, wanted).tolist(), strict=True))
        self._origin = self._last_left[0.0] if np.isfinite(self._last_left[0.0]) else 0.0
        with np.errstate(over="ignore"):
            decimals = [count for count in range(_MOST_DECIMALS + 1) if np.array_equal(held.round(count), held)]
        self._most_slack = 10.0 ** -(decimals[0] + _SPARE_DECIMALS) / 2 if decimals else np.inf

    def cut(self, bound: float, in_float32: bool) -> Cut:
        """The shortest threshold within rounding of the exact one that parts the table's rows in the same way."""
        exact = self._last_left[bound]
        if np.isinf(exact):
            return Cut(exact, True)
        gap = int(np.searchsorted(self._edges, exact, "right"))
        below, above = float(self._edges[gap - 1]), float(self._edges[gap])
        # The model rounded the scaled values on each side of the split, whose size grows with the way to the origin.
        width = above - below if 1 < gap < len(self._edges) - 1 else 0
        slack = (abs(exact - self._origin) + width) * (_SLACK_OF_32_BITS if in_float32 else _SLACK_OF_64_BITS)
        slack += abs(exact) * (_SLACK_OF_32_BITS if self._is_narrow else _SLACK_OF_64_BITS) + _NEARLY_ZERO
        for short in (0.0, *(float(f"{exact:.{digits}g}") for digits in range(1, _FLOAT_DIGITS))):
            if abs(short - exact) <= min(slack, self._most_slack) and below <= short <= above:
                return Cut(short, short <= exact)
        return Cut(exact, True)

    def _bisect(self, trend: Callable[[Array], Array], at_edges: Array, bounds: Array) -> Array:
        """For each bound, the largest value that the trend keeps at or below it. It starts between two rows' values."""
        gaps = np.searchsorted(at_edges, bounds, "right")
        inside = gaps.clip(1, len(self._edges) - 1)
        low, high = _ranks(self._edges[inside - 1].view(np.int64)), _ranks(self._edges[inside].view(np.int64))
        while (low + 1 < high).any():
            middle = (low >> 1) + (high >> 1) + (low & high & 1)  # their sum could overflow
            goes_left = trend(_ranks(middle).view(float)) <= bounds
            low, high = np.where(goes_left, middle, low), np.where(goes_left, high, middle)
        return np.select([gaps == 0, gaps == len(self._edges)], [-np.inf, np.inf], _ranks(low).view(float))


def _ranks(bits: Array) -> Array:
    """The bits of floats as whole numbers in the same order, with neighbours 1 apart. It is its own inverse."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
