"""A gain and its uncertainty, from sums over the rows with the old values and those with the new."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from rulekit import Array

OLD, NEW = range(2)
FEWEST_COMPARABLE = 20
"""Rows' worth of evidence on each side, below which a normal interval is no guide."""
LEAST_OVERLAP = 0.2
"""The share of the rows with the old values whose likes must also be seen with the new."""
# Adjusting is itself in error, by some share of what it takes off the plain difference. That share falls with the root
# of the rows, down to a floor without which a million rows would prove the trees' own bias. Simulation gave both.
_DOUBT_OF_ONE_ROW, _LEAST_DOUBT = 4.0, 0.03
_LEAST_DISCORD = 0.1  # of the variance: two estimates that are equally precise still weigh rows differently
_Z = 1.959964  # standard deviations that hold 95% of a normal distribution


class Arm(NamedTuple):
    """Sums over one side. A row's weight w balances the sides, and r is its outcome less its chance if changed."""

    rows: Any
    positives: Any
    comparable: Any  # the rows whose w is not 0
    w: Any
    wr: Any
    ww: Any
    wwr: Any
    wwrr: Any

    @property
    def mean(self) -> Any:
        return _over(self.wr, self.w)

    @property
    def size(self) -> Any:
        """How many rows of equal weight would tell as much."""
        return _over(self.w**2, self.ww)

    @property
    def spread(self) -> Any:
        """The variance of r, with one more row that is as far off as can be, so that it is never 0."""
        mean, size = self.mean, self.size
        squares = self.wwrr - 2 * mean * self.wwr + mean**2 * self.ww
        return (_over(squares, self.ww).clip(min=0) * size + 1) / (size + 1)


class GainEstimate(NamedTuple):
    """Each field is a number, or an array with one for each of several groups."""

    gain: Any
    variance: Any
    test_variance: Any
    """No less than if both sides varied alike, so that a small side which happens to be uniform proves nothing."""
    is_comparable: Any

    @property
    def z(self) -> Any:
        return np.where(self.is_comparable, _over(self.gain, np.sqrt(self.test_variance)), -np.inf)

    @property
    def log_p(self) -> float:
        """The log of the chance of so high a gain, if there is none."""
        return float(log_ndtr(-self.z))

    @property
    def interval(self) -> tuple[float, float]:
        half = _Z * float(np.sqrt(self.variance))
        return max(self.gain - half, -1.0), min(self.gain + half, 1.0)


def arms(sums: Array) -> tuple[Arm, Arm]:
    """From an array of [side, field], or of [group, side, field]."""
    return Arm(*sums[..., OLD, :].T), Arm(*sums[..., NEW, :].T)


def estimate(sums: Array) -> GainEstimate:
    """The doubly robust gain: it is right if either the weights or the chances behind r are."""
    old, new = arms(sums)
    gain = np.clip(new.mean - old.mean, -1, 1)
    adjusted_by = _over(new.positives, new.rows) - _over(old.positives, old.rows) - gain
    doubt = adjusted_by**2 * np.maximum(_over(_DOUBT_OF_ONE_ROW**2, old.rows + new.rows), _LEAST_DOUBT**2)
    spreads, sizes = np.array([old.spread, new.spread]), np.array([old.size, new.size])
    pooled = _over((spreads * sizes).sum(axis=0), sizes.sum(axis=0))
    return GainEstimate(
        gain=gain,
        variance=_over(spreads, sizes).sum(axis=0) + doubt,
        test_variance=_over(np.maximum(spreads, pooled), sizes).sum(axis=0) + doubt,
        is_comparable=(sizes.min(axis=0) >= FEWEST_COMPARABLE) & (old.comparable >= LEAST_OVERLAP * old.rows),
    )


def within_values(overall: GainEstimate, sums: Array) -> GainEstimate:
    """The gain between rows that share a value of some column, if that is clearly lower (Hausman's test).

    Trees cannot learn a column of many values with few rows each, so what it causes may pass for a gain.
    """
    old, new = arms(sums)
    precisions = _over(old.size * new.size, old.size + new.size)
    total = precisions.sum()
    gain = _over((precisions * (new.mean - old.mean)).sum(), total)
    variance = max(_over(max(arm.spread for arm in arms(sums.sum(axis=0))), total), overall.variance)
    by_chance = np.sqrt(max(variance - overall.variance, _LEAST_DISCORD * overall.variance))
    if total > 0 and overall.gain - gain > _Z * by_chance:
        return GainEstimate(gain, variance, max(variance, overall.test_variance), overall.is_comparable)
    return overall


def _over(above: Any, below: Any) -> Any:
    """0 for a side with no rows, of which a difference of sums may leave a trace."""
    return above / np.where(below > 1e-9, below, np.inf)
