"""The rate or mean of each of several sets of rows, such as those of each rule, with the evidence behind it."""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from rulekit.measuring.sums import KeyedSums
from rulekit.table.clusters import ALONE, few_clusters
from rulekit.table.intervals import Z, mean_interval, rate_interval, student_quantile
from rulekit.table.table import Table
from rulekit.values import Array

ROUNDING = 1e-12
"""A difference that is less than this share of its terms is an error of arithmetic."""
_NO_SPREAD = 1e-12  # less is rounding
_ALL_BUT_A_TRACE = 1 - 1e-9
_FEWEST_ROWS = 1e-6  # on which Wilson's interval runs from 0 to 1, where on none it would be unknown


class Averages(NamedTuple):
    """Arrays of one shape, with NaN for what is not known."""

    value: Array
    weight: Array
    """Of the rows that `value` is taken over."""
    evidence: Array
    """How many independent rows of equal weight would tell as much."""
    variance: Array | None = None
    """Of such rows about a mean. A share or a rate has None."""

    def interval(self) -> tuple[Array, Array]:
        if self.variance is None:
            return rate_interval(self.value, self.evidence)
        return mean_interval(self.value, self.variance, self.evidence)

    def columns(self, name: str) -> dict[str, Array]:
        low, high = self.interval()
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}

    def take(self, places: Any) -> "Averages":
        variance = None if self.variance is None else self.variance[places]
        return Averages(self.value[places], self.weight[places], self.evidence[places], variance)


def ratio(above: Any, below: Any) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(np.asarray(above, float) / np.where(np.asarray(below) > 0, below, np.nan))


def rates(part: Any, part_squares: Any, whole: Any, whole_squares: Any) -> Averages:
    """From sums of weights and of squared weights.

    Kish's sample size would do if weights were alike inside and outside the part. After a class or a stratum has been
    oversampled they are not, so each side counts by its own usual weight.
    """
    part, part_squares, whole, whole_squares = np.broadcast_arrays(part, part_squares, whole, whole_squares)
    share, usual = ratio(part, whole).clip(0, 1), ratio(whole_squares, whole)
    is_split = (share > 0) & (share < _ALL_BUT_A_TRACE)
    inside, outside = ratio(part_squares, part), ratio(whole_squares - part_squares, whole - part)
    return Averages(share, whole, ratio(whole, np.where(is_split, inside * (1 - share) + outside * share, usual)))


def means(weight: Any, squares: Any, distance: Any, squared_distance: Any, centre: Any) -> Averages:
    """From the sums of weights, of squared weights, and of weighted distances from `centre` and their squares."""
    offset, mean_square = ratio(distance, weight), ratio(squared_distance, weight)
    mean, variance = centre + offset, mean_square - offset**2
    mean = np.where(np.abs(mean) < ROUNDING * np.abs(centre), 0.0, mean)  # rows that are all 0 average just that
    variance = np.where(variance < ROUNDING * mean_square, 0.0, variance)
    return Averages(mean, np.asarray(weight), ratio(np.square(weight), squares), variance)


def by_cluster(plain: Averages, lines: Array, weights: Array, totals: Array, alone: Averages | None = None) -> Averages:
    """The same values, with the evidence of rows that vary cluster by cluster.

    The three arrays have an entry for each line and cluster: its position in `plain`, its weight, and its sum of
    weighted values. `alone` is like `plain`, and is taken over the rows that are in no cluster.
    """
    count = len(plain.value)
    scatter = np.bincount(lines, np.nan_to_num(totals - plain.value[lines] * weights) ** 2, count)
    squares = np.bincount(lines, np.square(weights, dtype=float), count)
    if alone is not None:
        own = alone.value * (1 - alone.value) if alone.variance is None else alone.variance
        alone_squares = ratio(np.square(alone.weight, dtype=float), alone.evidence)
        scatter = scatter + np.nan_to_num(alone_squares * (own + (alone.value - plain.value) ** 2))
        squares = squares + np.nan_to_num(alone_squares)
    squared_weight = np.square(plain.weight, dtype=float)
    variance, clusters = ratio(scatter, squared_weight), ratio(squared_weight, squares)
    if plain.variance is None:
        return plain._replace(evidence=rate_evidence(plain.value, variance, clusters, is_clustered=True))
    return plain._replace(evidence=clusters, variance=variance * clusters)


def rate_evidence(rate: npt.ArrayLike, variance: npt.ArrayLike, units: npt.ArrayLike, is_clustered: bool) -> Array:
    """As many independent rows as would give a plain rate this variance, or `units` if it was not seen to vary.

    A variance that is taken from a few clusters is itself unsure. So, after Korn and Graubard, the rows are cut by as
    much as Student's interval on those `units` is wider than the normal one.
    """
    rate, variance, units = np.asarray(rate), np.asarray(variance), np.asarray(units)
    spread = rate * (1 - rate)
    rows = ratio(spread, variance)
    if is_clustered:
        rows = np.fmax(rows * (Z / student_quantile(units - 1)) ** 2 * ratio(units - 1, units), _FEWEST_ROWS)
    return np.where((spread > _NO_SPREAD) & (variance * units > _NO_SPREAD), rows, units)


def averages_by(table: Table, lines: Array, count: int, values: Array) -> Averages:
    """For a table in memory, by its weights and its `group`. `lines` has a position below `count` for each row, or a
    negative one to leave the row out. True and false `values` give rates."""
    rows = np.flatnonzero(lines >= 0)
    return averages_of(table, rows, lines[rows], count, values[rows])


def averages_of(table: Table, rows: Array, lines: Array, count: int, values: Array) -> Averages:
    """The same where a row may belong to several lines. The arrays have an entry for each such row and line."""
    weights, squares = (each[rows] for each in weights_and_squares(table))

    def plain(some: Array | slice) -> Averages:
        def total(summands: Array) -> Array:
            return np.bincount(lines[some], summands[some], count)

        weight, squared_weight, weighted = total(weights), total(squares), total(weights * values)
        if values.dtype == bool:
            return rates(weighted, total(squares * values), weight, squared_weight)
        centre = ratio(weighted, weight)
        distances = values - centre[lines]
        return means(weight, squared_weight, total(weights * distances), total(weights * distances**2), centre)

    if table.clusters is None:
        return plain(slice(None))
    clusters = few_clusters(table.clusters)[rows]
    is_alone = clusters == ALONE
    summed = KeyedSums.of({"line": lines, "cluster": clusters}, [weights, weights * values])
    summed = summed.take(summed.keys["cluster"] != ALONE)
    weight, total = summed.values.T
    return by_cluster(plain(slice(None)), summed.keys["line"], weight, total, alone=plain(is_alone))


def weights_and_squares(table: Table) -> tuple[Array, Array]:
    """For each row: weight times count, and squared weight times count."""
    if table.weights is None:
        ones = np.ones(len(table))
        return ones, ones
    return table.weights, table.weights**2 / (1 if table.counts is None else table.counts)
