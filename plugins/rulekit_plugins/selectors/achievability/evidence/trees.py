"""Gradient boosting of several yes-or-no outputs at once, on binned rows.

Each level of a tree asks one question of all its branches. So a tree is a few conditions and a table of log odds, which
a rules file can hold, and which NumPy can apply with no compiler.

Two columns may matter together and neither alone. So once no column tells anything alone, each in turn is halved at the
root, in case that reveals another.
"""

import math
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inlined_kernel, kernel, lean_kernel
from rulekit_plugins.selectors.achievability.evidence.splitting import RIDGE, Layout, best_split, fill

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


class Examples(NamedTuple):
    bins: Array  # [row, column]
    outputs: Array  # [row, output], each 0 or 1
    weights: Array


class Trees(NamedTuple):
    """A row's leaf has bit `level` set if its bin in `columns[tree, level]` is among `sides[tree, level]`."""

    base: Array  # [output]
    columns: Array
    sides: Array  # [tree, level, bin]. A level that is not used has none
    leaves: Array  # [tree, leaf, output]

    def take(self, trees: Array | slice, with_base: bool = True) -> "Trees":
        return Trees(self.base * with_base, self.columns[trees], self.sides[trees], self.leaves[trees])

    def with_cell(self, column: int, cell: int) -> "Trees":
        """As if every row were in this bin of a column."""
        return self._replace(sides=np.where((self.columns == column)[..., None], self.sides[..., [cell]], self.sides))

    def test(self, column: int) -> Array:
        """Which trees test a column."""
        return np.asarray(((self.columns == column) & self.sides.any(axis=2)).any(axis=1))


def fit(layout: Layout, examples: Examples, held_out: Examples | None, most: int = _MOST_TREES) -> Trees:
    """Up to the tree after which `held_out` is predicted best."""
    rates = (examples.weights @ examples.outputs + 0.5) / (examples.weights.sum() + 1)
    trees = Trees(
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
        probe += not _grow(layout, examples, odds, int(layout.usable[probe % len(layout.usable)]), some, newest)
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

    def idle_after(self, tree: Trees) -> int:
        """How many trees in a row have not helped, with this one."""
        add_log_odds(tree, self._examples.bins, self._whole, self._log_odds)
        self.losses.append(self._loss())
        return len(self.losses) - 1 - int(np.argmin(self.losses))

    def _loss(self) -> float:
        losses = np.log(1 + np.exp(self._signs * self._log_odds))
        return float(np.einsum("r,ro->", self._examples.weights, losses))


@kernel
def add_log_odds(trees: Trees, bins: Array, shares: Array, log_odds: Array) -> None:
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


def _grow(layout: Layout, examples: Examples, odds: Array, probe: int, some: slice, tree: Trees) -> bool:
    """Fill in one tree, by questions chosen on `some` rows, and update `odds`. Returns whether any was clear."""
    (columns,), (sides,), (leaves,) = tree.columns, tree.sides, tree.leaves
    rows, outputs = odds.shape
    slopes, leaf_of, is_clear = np.empty((rows, 2 * outputs), np.float32), np.zeros(rows, np.uint8), False
    _write_slopes(examples, odds, slopes)
    for level in range(DEPTH):
        histogram = np.zeros((layout.starts[-1], 2**level * 2 * outputs), np.float32)
        fill(layout, examples.bins[some], slopes[some], leaf_of[some], histogram)
        gain, columns[level] = best_split(layout, histogram, outputs, sides[level])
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
    leaves[:] = _LEARNING_RATE * (sums[:, ::2] / (sums[:, 1::2] + RIDGE)).clip(-_LARGEST_STEP, _LARGEST_STEP)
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
