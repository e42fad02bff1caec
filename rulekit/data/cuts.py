"""Where to cut an ordered column. Everything here counts rows by weight."""

import heapq
import math
from decimal import Decimal
from typing import Any

import numpy as np
import numpy.typing as npt

from rulekit.data.column import Column

Array = npt.NDArray[Any]

_DAY = 86_400e6
_SPLIT_CELLS = 1 << 22  # the most (position, class) counts that one search for a split holds


def short_number(low: float, high: float) -> float:
    """The number with the fewest digits in [low, high), and of those the nearest to the middle."""
    if low <= 0 < high:
        return 0.0
    if math.isinf(low) or math.isinf(high):
        return low if math.isfinite(low) else high - max(1.0, abs(high))
    middle = (Decimal(low) + Decimal(high)) / 2
    for exponent in range(middle.adjusted() + 1, middle.adjusted() - 17, -1):
        step = Decimal(1).scaleb(exponent)
        below = math.floor(middle / step) * step
        for candidate in sorted((below, below + step), key=lambda number: abs(number - middle)):
            if low <= float(candidate) < high:
                return float(candidate)
    return low


def cut_points(column: Column, gaps: Array) -> tuple[float, ...]:
    """A printable threshold in each gap. Gap i lies between the column's distinct values i and i + 1."""
    pairs = [(float(column.distinct[gap]), float(column.distinct[gap + 1])) for gap in np.unique(gaps)]
    if column.kind != "date":
        return tuple(short_number(low, high) for low, high in pairs)
    midnights = [math.ceil(low / _DAY) * _DAY for low, _ in pairs]
    return tuple(day if day < high else low for day, (low, high) in zip(midnights, pairs, strict=True))


def equal_frequency_gaps(weights: Array, bins: int) -> Array:
    """The gaps that come nearest to `bins` equal shares, given each distinct value's weight."""
    if len(weights) <= bins:
        return np.arange(max(len(weights) - 1, 0))
    below = np.cumsum(weights)[:-1]
    wanted = weights.sum() * np.arange(1, bins) / bins
    after = np.searchsorted(below, wanted).clip(max=len(below) - 1)
    before = (after - 1).clip(min=0)
    return np.unique(np.where(wanted - below[before] <= below[after] - wanted, before, after))


def informative_gaps(codes: Array, labels: Array, weights: Array | None, most: int) -> Array:
    """Up to `most` gaps that separate the classes, best first, each worth more than chance would give."""
    values, classes = int(codes.max()) + 1, int(labels.max()) + 1
    stride = -(-values * classes // _SPLIT_CELLS)  # neighbours share a count only in huge problems
    cells = codes.astype(np.int64) // stride * classes + labels
    counts = np.bincount(cells, weights, -(-values // stride) * classes).reshape(-1, classes)
    below = np.hstack([np.zeros((classes, 1)), np.cumsum(counts.T, axis=1)])
    # The best split never lies inside a run of values that all belong to the same single class.
    pure = np.where((counts > 0).sum(axis=1) == 1, counts.argmax(axis=1), -1)
    edges = np.flatnonzero(np.r_[True, (pure[1:] != pure[:-1]) | (pure[1:] < 0), True])
    below = below[:, edges]

    def best_split(start: int, stop: int) -> tuple[float, int, int, int]:
        if stop - start < 2:
            return 0.0, start, start, stop
        whole = below[:, stop : stop + 1] - below[:, start : start + 1]
        left = below[:, start + 1 : stop] - below[:, start : start + 1]
        gain = np.round(_information(whole) - _information(left) - _information(whole - left), 6)
        best = int(gain.argmax())
        return math.log(stop - start - 1) - float(gain[best]), start + 1 + best, start, stop

    gaps: list[int] = []
    queue = [best_split(0, len(edges) - 1)]
    while queue[0][0] < 0 and len(gaps) < most:
        _, split, start, stop = heapq.heappop(queue)
        gaps.append(int(edges[split]) * stride - 1)
        heapq.heappush(queue, best_split(start, split))
        heapq.heappush(queue, best_split(split, stop))
    return np.array(gaps, np.int64)


def _information(counts: Array) -> Array:
    """Entropy times weight, in nats, for each column of class counts."""

    def x_log_x(x: Array) -> Array:
        return np.asarray(x * np.log(np.maximum(x, 1e-300)))

    return np.asarray(x_log_x(counts.sum(axis=0)) - x_log_x(counts).sum(axis=0))
