"""Gradient boosting of several yes-or-no outputs at once, on binned rows.

Each level of a tree asks one question of all its branches. So a tree is a few conditions and a table of log odds, which
a rules file can hold, and which NumPy can apply with no compiler.

Two columns may matter together and neither alone. So once no column tells anything alone, each in turn is halved at the
root, in case that reveals another.

A row's `slopes` are a gradient and then a curvature, for each output.
"""

import math
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inlined_kernel, inner_kernel, kernel, lean_kernel

_RIDGE = 2.0
"""The curvature of about ten rows."""
_GAIN_OF_A_VALUE = 0.6  # what chance gains for each value of a nominal column, once they are sorted

DEPTH = 4
_MOST_TREES = 200
_PATIENCE = 8, 32  # trees in a row that leave the held-out rows no better: one for each column, within these bounds
_LEARNING_RATE = 0.35
_LARGEST_STEP = 3.0  # in log odds: Newton's step overshoots where an outcome is rare
# By how many of chance's standard deviations a level must beat it. The best of many noise splits is about 4 above.
_CLEAR_GAIN = 7.0
_LEAST_GAIN = 3.0
_OUTPUTS_A_TREE = 100_000  # rows times outputs. With more, trees choose their questions on stretches of rows in turn
_BLOCK = 1024


class BinLayout(NamedTuple):
    starts: Array  # in a histogram of all columns, column c owns positions starts[c] to starts[c + 1]
    is_ordered: Array
    usable: Array  # the columns that trees may test


class Examples(NamedTuple):
    bins: Array  # [row, column]
    outputs: Array  # [row, output], each 0 or 1
    weights: Array


class BoostedTrees(NamedTuple):
    """A row's leaf has bit `level` set if its bin in `columns[tree, level]` is among `sides[tree, level]`."""

    base: Array  # [output]
    columns: Array
    sides: Array  # [tree, level, bin]. A level that is not used has none
    leaves: Array  # [tree, leaf, output]

    def take(self, trees: Array | slice, with_base: bool = True) -> "BoostedTrees":
        return BoostedTrees(self.base * with_base, self.columns[trees], self.sides[trees], self.leaves[trees])

    def with_cell(self, column: int, cell: int) -> "BoostedTrees":
        """As if every row were in this bin of a column."""
        return self._replace(sides=np.where((self.columns == column)[..., None], self.sides[..., [cell]], self.sides))

    def test(self, column: int) -> Array:
        """Which trees test a column."""
        return np.asarray(((self.columns == column) & self.sides.any(axis=2)).any(axis=1))


def fit(layout: BinLayout, examples: Examples, held_out: Examples | None, most: int = _MOST_TREES) -> BoostedTrees:
    """Up to the tree after which `held_out` is predicted best."""
    rates = (examples.weights @ examples.outputs + 0.5) / (examples.weights.sum() + 1)
    trees = BoostedTrees(
        base=np.log(rates / (1 - rates)),
        columns=np.zeros((most, DEPTH), np.uint32),
        sides=np.zeros((most, DEPTH, int(np.diff(layout.starts).max())), bool),
        leaves=np.zeros((most, 2**DEPTH, len(rates))),
    )
    odds = np.tile(np.exp(trees.base), (len(examples.bins), 1))
    watch = None if held_out is None else _Watch(held_out, trees.base)
    patience, probe = np.clip(len(layout.usable), *_PATIENCE), 0
    stretches = examples.outputs.size // _OUTPUTS_A_TREE + 1
    length = len(examples.bins) // stretches + 1
    for tree in range(most if len(layout.usable) and len(examples.bins) else 0):
        newest = trees.take(slice(tree, tree + 1), with_base=False)
        some = slice(tree % stretches * length, (tree % stretches + 1) * length)
        was_clear = _grow(layout, examples, odds, int(layout.usable[probe % len(layout.usable)]), some, newest)
        if not was_clear:
            probe += 1
        if watch is not None and watch.idle_after(newest) >= patience:
            break
    return trees if watch is None else trees.take(slice(int(np.argmin(watch.losses))))


class _Watch:
    """The log loss on held-out rows, with no tree and after each."""

    def __init__(self, examples: Examples, base: Array) -> None:
        self._examples, self._log_odds = examples, np.tile(base.astype(np.float32), (len(examples.bins), 1))
        self._signs = (1 - 2 * examples.outputs).astype(np.float32)
        self._whole = np.ones(len(examples.bins), np.float32)
        self.losses = [self._loss()]

    def idle_after(self, tree: BoostedTrees) -> int:
        """How many trees in a row have not helped, with this one."""
        add_log_odds(tree, self._examples.bins, self._whole, self._log_odds)
        self.losses.append(self._loss())
        return len(self.losses) - 1 - int(np.argmin(self.losses))

    def _loss(self) -> float:
        losses = np.log(1 + np.exp(self._signs * self._log_odds))
        return float(np.einsum("r,ro->", self._examples.weights, losses))


@kernel
def add_log_odds(trees: BoostedTrees, bins: Array, shares: Array, log_odds: Array) -> None:
    """Add each row's share of the trees' log odds. A block of rows goes through each tree while it is in the cache."""
    rows, leaf_of = np.empty(_BLOCK, np.uint64), np.empty(_BLOCK, np.uint8)
    sums = np.empty((len(trees.base), _BLOCK))
    for start in range(0, len(bins), _BLOCK):
        count = 0
        for row in range(start, min(start + _BLOCK, len(bins))):
            rows[count] = row
            count += shares[row] > 0
        sums[:] = 0
        for tree in range(len(trees.columns)):
            _find_leaves(trees.columns[tree], trees.sides[tree], bins, rows[:count], leaf_of)
            for output in range(len(sums)):
                values, total = trees.leaves[tree, :, output], sums[output]
                for place in range(np.uint64(count)):
                    total[place] += values[leaf_of[place]]
        for place in range(count):
            for output in range(len(sums)):
                log_odds[rows[place], output] += shares[rows[place]] * (trees.base[output] + sums[output, place])


@inlined_kernel
def _find_leaves(columns: Array, sides: Array, bins: Array, rows: Array, leaf_of: Array) -> None:
    for place in range(np.uint64(len(rows))):
        leaf = 0
        for level in range(DEPTH):
            leaf |= sides[level, bins[rows[place], columns[level]]] << level
        leaf_of[place] = leaf


def _grow(layout: BinLayout, examples: Examples, odds: Array, probe: int, some: slice, tree: BoostedTrees) -> bool:
    """Fill in one tree, by questions chosen on `some` rows, and update `odds`. Returns whether any was clear."""
    (columns,), (sides,), (leaves,) = tree.columns, tree.sides, tree.leaves
    rows, outputs = odds.shape
    slopes, leaf_of, is_clear = np.empty((rows, 2 * outputs), np.float32), np.zeros(rows, np.uint8), False
    _write_slopes(examples, odds, slopes)
    for level in range(DEPTH):
        histogram = np.zeros((layout.starts[-1], 2**level * 2 * outputs), np.float32)
        _fill_histogram(layout, examples.bins[some], slopes[some], leaf_of[some], histogram)
        gain, columns[level] = _best_split(layout, histogram, outputs, sides[level])
        by_chance = 2**level * outputs  # the mean of a chi-squared gain
        gain = (gain - by_chance) / math.sqrt(2 * by_chance)
        is_clear |= gain >= _CLEAR_GAIN
        if level == 0 and not is_clear:
            curvatures = histogram[layout.starts[probe] : layout.starts[probe + 1], 1]
            columns[0], sides[0] = probe, False
            sides[0, : len(curvatures)] = np.cumsum(curvatures) - curvatures / 2 <= curvatures.sum() / 2
        elif gain < _LEAST_GAIN:
            sides[level] = False
            break
        leaf_of |= sides[level].view(np.uint8)[examples.bins[:, columns[level]]] << level
        if level > 0 and not is_clear:
            break
    sums = np.zeros((len(leaves), 2 * outputs))
    _add_by_leaf(slopes, leaf_of, sums)
    leaves[:] = _LEARNING_RATE * (sums[:, ::2] / (sums[:, 1::2] + _RIDGE)).clip(-_LARGEST_STEP, _LARGEST_STEP)
    odds *= np.exp(leaves).take(leaf_of, axis=0)
    return is_clear


@lean_kernel
def _write_slopes(examples: Examples, odds: Array, slopes: Array) -> None:
    """A gradient and then a curvature, for each output."""
    for row in range(len(odds)):
        for output in range(odds.shape[1]):
            chance = 1 - 1 / (1 + odds[row, output])
            slopes[row, 2 * output] = examples.weights[row] * (examples.outputs[row, output] - chance)
            slopes[row, 2 * output + 1] = examples.weights[row] * chance * (1 - chance)


@lean_kernel
def _add_by_leaf(slopes: Array, leaf_of: Array, sums: Array) -> None:
    for row in range(len(slopes)):
        for slope in range(slopes.shape[1]):
            sums[leaf_of[row], slope] += slopes[row, slope]


def _best_split(layout: BinLayout, histogram: Array, outputs: int, side: Array) -> tuple[float, int]:
    """The gain and the column. Its bins are put in some order, and `side` gets those up to the best place."""
    order, ends = np.empty(len(histogram), np.int64), np.zeros(len(layout.is_ordered), np.int64)
    gains = np.full(len(ends), -np.inf)
    _best_splits(layout, histogram, outputs, order, ends, gains)
    column = int(gains.argmax())
    side[order[layout.starts[column] :][: ends[column]]] = True
    return float(gains[column]), column


@lean_kernel
def _fill_histogram(layout: BinLayout, bins: Array, slopes: Array, leaf_of: Array, histogram: Array) -> None:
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
def _best_splits(layout: BinLayout, histogram: Array, outputs: int, orders: Array, ends: Array, gains: Array) -> None:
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
    gradient, curvature = 0.0, _RIDGE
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
            score += left[slope] ** 2 / (left[slope + 1] + _RIDGE)
            score += (total[slope] - left[slope]) ** 2 / (total[slope + 1] - left[slope + 1] + _RIDGE)
        if score > best:
            best, best_length = score, length
    return best - score, best_length  # the last score is that of no split
