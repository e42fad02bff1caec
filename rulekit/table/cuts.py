"""Where to cut an ordered column, and a target that is cut into classes. Cuts go by the rows' weights."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np

from rulekit.errors import InputError
from rulekit.reading.options import DataOptions
from rulekit.reading.times import TIME_KINDS
from rulekit.table.column import Column
from rulekit.values import Array, Value, value_text

DEFAULT_BINS = 4

_SPLIT_CELLS = 1 << 22  # the most (position, class) counts that one search for a split holds
_FLOAT_DIGITS = 17


def bin_edges(column: Column, options: DataOptions, weights: Array | None, bins: int) -> tuple[float, ...]:
    name = column.name
    if column.nominal:
        raise InputError(f"{name!r} is a nominal column, so it takes no cuts or bins.")
    if name not in options.cuts:
        return _cut_points(column, _equal_frequency_gaps(column.tally(weights), options.bins.get(name, bins)))
    if column.order and (unknown := [cut for cut in options.cuts[name] if column.encode(cut) < 0]):
        raise InputError(f"cuts: the order of {name!r} has no {unknown[0]!r}.")
    return tuple(sorted({column.encode(cut) for cut in options.cuts[name]}))


def with_bins_as_cuts(column: Column, options: DataOptions, weights: Array | None) -> DataOptions:
    """The options, with the column's `bins` replaced by the cuts that they make of it."""
    edges = tuple(map(column.decode, bin_edges(column, options, weights, DEFAULT_BINS)))
    bins = {name: count for name, count in options.bins.items() if name != column.name}
    return DataOptions.checked(**dict(options) | {"bins": bins, "cuts": {**options.cuts, column.name: edges}})


def class_splits(column: Column, labels: Array, weights: Array | None, most: int) -> tuple[float, ...]:
    """Up to `most` thresholds that separate the classes, each worth more than chance would give."""
    present = ~column.missing
    if not present.any():
        return ()
    some_weights = None if weights is None else weights[present]
    return _cut_points(column, _informative_gaps(column.codes[present], labels[present], some_weights, most))


def short_threshold(column: Column, entry: float) -> Value:
    gap = int(np.searchsorted(column.distinct, entry, side="right")) - 1
    inside = 0 <= gap < len(column.distinct) - 1
    return column.decode(_cut_points(column, np.array([gap]))[0] if inside else entry)


def short_number(low: float, high: float, strictly: bool = False) -> float:
    """The number with the fewest digits in [low, high), and of those the nearest to the middle.

    `strictly` leaves out `low` too, so that a cell still falls on its side after it has been rounded to 32 bits.
    """
    if math.isinf(low) or math.isinf(high):
        if low <= 0 < high:
            return 0.0
        return low if math.isfinite(low) else high - max(1.0, abs(high))
    middle = (Decimal(low) + Decimal(high)) / 2
    candidates = itertools.chain([0.0], _ever_longer_near(middle))
    return next((number for number in candidates if low < number < high or (number == low and not strictly)), low)


def banded(column: Column, cuts: Sequence[Value]) -> Column:
    """A class for each stretch that has rows. A cell on a cut belongs to the stretch below it."""
    if not column.is_numeric:
        raise InputError(f"The target {column.name!r} holds classes and not numbers, so it takes no cuts or bins.")
    edges = sorted({column.encode(cut) for cut in cuts})
    if not edges:
        raise InputError(f"The target {column.name!r} needs at least one cut that parts its values.")
    words = [value_text(column.decode(edge)) for edge in edges]
    names = [f"up to {words[0]}", *(f"{low} to {high}" for low, high in itertools.pairwise(words)), f"over {words[-1]}"]
    bands = np.where(column.missing, -1, np.searchsorted(edges, column.data)).astype(np.int32)
    return Column(column.name, "text", bands, nominal=True, texts=tuple(names)).take(np.arange(len(bands)))


def _ever_longer_near(middle: Decimal) -> Iterator[float]:
    for exponent in range(middle.adjusted() + 1, middle.adjusted() - _FLOAT_DIGITS, -1):
        step = Decimal(1).scaleb(exponent)
        below = math.floor(middle / step) * step
        yield from map(float, sorted((below, below + step), key=lambda number: abs(number - middle)))


def _cut_points(column: Column, gaps: Array) -> tuple[float, ...]:
    """A printable threshold in each gap. Gap i lies between the column's distinct values i and i + 1."""
    pairs = [(float(column.distinct[gap]), float(column.distinct[gap + 1])) for gap in np.unique(gaps)]
    if column.kind == "number":
        return tuple(short_number(low, high, strictly=column.has_fractions) for low, high in pairs)
    steps = TIME_KINDS[column.kind].round_steps if column.kind in TIME_KINDS else ()
    return tuple(_round_time(low, high, steps) for low, high in pairs)


def _round_time(low: float, high: float, steps: tuple[float, ...]) -> float:
    rounded = (math.ceil(low / step) * step for step in steps)
    return next((entry for entry in rounded if entry < high), low)


def _equal_frequency_gaps(weights: Array, bins: int) -> Array:
    """The gaps that come nearest to `bins` equal shares, given each distinct value's weight."""
    if len(weights) <= bins:
        return np.arange(max(len(weights) - 1, 0))
    below = np.cumsum(weights)[:-1]
    wanted = weights.sum() * np.arange(1, bins) / bins
    after = np.searchsorted(below, wanted).clip(max=len(below) - 1)
    before = (after - 1).clip(min=0)
    return np.unique(np.where(wanted - below[before] <= below[after] - wanted, before, after))


def _informative_gaps(codes: Array, labels: Array, weights: Array | None, most: int) -> Array:
    values, classes = int(codes.max()) + 1, int(labels.max()) + 1
    stride = math.ceil(values * classes / _SPLIT_CELLS)  # neighbours share a count only in huge problems
    cells = codes.astype(np.int64) // stride * classes + labels
    counts = np.bincount(cells, weights, math.ceil(values / stride) * classes).reshape(-1, classes)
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
