"""Shares, rates and means, each with how much evidence stands behind it."""

from typing import Any, NamedTuple

import numpy as np

from rulekit.table.intervals import mean_interval, rate_interval
from rulekit.values import Array


class Sample(NamedTuple):
    """Arrays of one shape, with NaN for what is not known."""

    value: Array
    weight: Array
    """Of the rows that `value` is taken over."""
    evidence: Array
    """How many rows of equal weight would tell as much."""
    variance: Array | None = None
    """Of the rows about a mean. A share or a rate has None."""

    def interval(self) -> tuple[Array, Array]:
        if self.variance is None:
            return rate_interval(self.value, self.evidence)
        return mean_interval(self.value, self.variance, self.evidence)

    def columns(self, name: str) -> dict[str, Array]:
        low, high = self.interval()
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}

    def take(self, places: Any) -> "Sample":
        variance = None if self.variance is None else self.variance[places]
        return Sample(self.value[places], self.weight[places], self.evidence[places], variance)


def ratio(above: Any, below: Any) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(np.asarray(above, float) / np.where(np.asarray(below) > 0, below, np.nan))


def proportion(part: Any, part_squares: Any, whole: Any, whole_squares: Any) -> Sample:
    """From sums of weights and of squared weights.

    Kish's sample size would do if weights were alike inside and outside the part. After a class or a stratum has been
    oversampled they are not, so each side counts by its own usual weight.
    """
    part, part_squares, whole, whole_squares = np.broadcast_arrays(part, part_squares, whole, whole_squares)
    share, usual = ratio(part, whole).clip(0, 1), ratio(whole_squares, whole)
    is_split = (share > 0) & (share < 1 - 1e-9)  # closer to 1, the rest is only a trace of rounding
    inside, outside = ratio(part_squares, part), ratio(whole_squares - part_squares, whole - part)
    return Sample(share, whole, ratio(whole, np.where(is_split, inside * (1 - share) + outside * share, usual)))


def mean(weight: Any, squares: Any, distance: Any, squared_distance: Any, centre: float) -> Sample:
    """From the sums of weights, of squared weights, and of weighted distances from `centre` and their squares."""
    offset = ratio(distance, weight)
    variance = np.maximum(ratio(squared_distance, weight) - offset**2, 0)
    return Sample(centre + offset, np.asarray(weight), ratio(np.square(weight), squares), variance)
