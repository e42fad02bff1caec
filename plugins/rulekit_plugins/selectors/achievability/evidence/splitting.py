"""The best question for one level of a tree. `slopes` are a gradient and then a curvature, for each output."""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, kernel, lean_kernel

RIDGE = 2.0
"""The curvature of about ten rows."""
_GAIN_OF_A_VALUE = 0.6  # what chance gains for each value of a nominal column, once they are sorted


class Layout(NamedTuple):
    starts: Array  # in a histogram of all columns, column c owns positions starts[c] to starts[c + 1]
    is_ordered: Array
    usable: Array  # the columns that trees may test


def best_split(layout: Layout, histogram: Array, outputs: int, side: Array) -> tuple[float, int]:
    """The gain and the column. Its bins are put in some order, and `side` gets those up to the best place."""
    order, ends = np.empty(len(histogram), np.int64), np.zeros(len(layout.is_ordered), np.int64)
    gains = np.full(len(ends), -np.inf)
    _best_splits(layout, histogram, outputs, order, ends, gains)
    column = int(gains.argmax())
    side[order[layout.starts[column] :][: ends[column]]] = True
    return float(gains[column]), column


@lean_kernel
def fill(layout: Layout, bins: Array, slopes: Array, leaf_of: Array, histogram: Array) -> None:
    """For each bin, the sums of the slopes of each leaf in turn. Unsigned indices need no check for being negative."""
    width = np.uint64(slopes.shape[1])
    for row in range(len(bins)):
        first = np.uint64(leaf_of[row]) * width
        gradient, curvature = slopes[row, 0], slopes[row, 1]
        for column in layout.usable:
            place = np.uint64(layout.starts[column] + bins[row, column])
            if width == 2:  # a loop so short would cost more than its work
                histogram[place, first] += gradient
                histogram[place, first + np.uint64(1)] += curvature
            else:
                for slope in range(width):
                    histogram[place, first + slope] += slopes[row, slope]


@kernel
def _best_splits(layout: Layout, histogram: Array, outputs: int, orders: Array, ends: Array, gains: Array) -> None:
    """For each column: an order of its bins, how many of them go to one side, and the gain."""
    scratch, keys = np.empty((2, histogram.shape[1])), np.empty(len(histogram))
    for column in layout.usable:
        start, stop = layout.starts[column], layout.starts[column + 1]
        sums, order = histogram[start:stop], orders[start:stop]
        if not layout.is_ordered[column]:
            _sort_by_gradient(sums, outputs, keys, order)
            gain, ends[column] = _best_prefix(sums, order, scratch)
            gains[column] = gain - _GAIN_OF_A_VALUE * max(len(sums) - 3, 0)
            continue
        _rotate(order, 0)
        gains[column], ends[column] = _best_prefix(sums, order, scratch)
        if _has_rows(sums[0]):  # missing cells may also go with the highest values
            _rotate(order, 1)
            gain, end = _best_prefix(sums, order, scratch)
            if gain > gains[column]:
                gains[column], ends[column] = gain, end
            else:
                _rotate(order, 0)


@inner_kernel
def _has_rows(sums: Array) -> bool:
    curvature = 0.0
    for slope in range(1, len(sums), 2):
        curvature += sums[slope]
    return curvature > 0


@inner_kernel
def _rotate(order: Array, first: int) -> None:
    for place in range(len(order)):
        order[place] = (first + place) % len(order)


@inner_kernel
def _mean_gradient(sums: Array, outputs: int, output: int) -> tuple[float, float]:
    """Of one bin over all leaves, with its curvature."""
    gradient, curvature = 0.0, RIDGE
    for slope in range(2 * output, len(sums), 2 * outputs):
        gradient += sums[slope]
        curvature += sums[slope + 1]
    return gradient / curvature, curvature


@inner_kernel
def _sort_by_gradient(sums: Array, outputs: int, keys: Array, order: Array) -> None:
    """In the output in which the bins differ most. They are few, so insertion will do."""
    widest, chosen = -1.0, 0
    for output in range(outputs):
        spread = 0.0
        for cell in range(len(sums)):
            mean, curvature = _mean_gradient(sums[cell], outputs, output)
            spread += mean * mean * curvature
        if spread > widest:
            widest, chosen = spread, output
    for cell in range(len(sums)):
        keys[cell], place = _mean_gradient(sums[cell], outputs, chosen)[0], cell
        while place > 0 and keys[order[place - 1]] > keys[cell]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = cell


@inner_kernel
def _best_prefix(sums: Array, order: Array, scratch: Array) -> tuple[float, int]:
    total, left = scratch[0], scratch[1]
    for slope in range(len(total)):
        total[slope] = left[slope] = 0
    for cell in order:
        for slope in range(len(total)):
            total[slope] += sums[cell, slope]
    best, best_length, score = -np.inf, 0, 0.0
    for length in range(1, len(order) + 1):
        score = 0.0
        for slope in range(0, len(total), 2):
            left[slope] += sums[order[length - 1], slope]
            left[slope + 1] += sums[order[length - 1], slope + 1]
            score += left[slope] ** 2 / (left[slope + 1] + RIDGE)
            score += (total[slope] - left[slope]) ** 2 / (total[slope + 1] - left[slope + 1] + RIDGE)
        if score > best:
            best, best_length = score, length
    return best - score, best_length  # the last score is that of no split
