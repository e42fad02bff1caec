"""Kernels that find the best rule to insert at one place in a list."""

from typing import NamedTuple

from rulekit.compiled import Array, inner_kernel, lowest_bit
from rulekit_plugins.selectors.orl.search.arrays import NEVER, Pool, Rows, aligned, captures_enough, weigh_lanes
from rulekit_plugins.selectors.orl.search.lanes import LANES, Lanes, inlined, load, store
from rulekit_plugins.selectors.orl.search.lists import Marks, excess_of, mistakes

EVEN = 4
"""The *tilt* at which a row put right counts as much as a row put wrong. Tilts are whole, so this allows quarters."""


class Split(NamedTuple):
    """Something about the rows that reach a place: for those that the list fails, and for the others."""

    failed: Array
    passed: Array


class Workspace(NamedTuple):
    errors: Split  # bitsets
    mistakes: Split  # bitsets, by false positives and negatives
    mistake_weights: Split  # [class, lane]: how much of those one block covers
    gains: Array  # [lane]


def new_workspace(rows: Rows) -> Workspace:
    words, by_class = rows.weights.shape, (len(rows.starts) - 1, LANES)
    splits = (Split(aligned(shape), aligned(shape)) for shape in (words, words, by_class))
    errors, mistakes, mistake_weights = splits
    return Workspace(errors, mistakes, mistake_weights, aligned((LANES,)))


@inner_kernel
def split(reaching: Array, marked: Array, parts: Split) -> None:
    for word in range(len(marked)):
        parts.failed[word], parts.passed[word] = reaching[word] & marked[word], reaching[word] & ~marked[word]


@inner_kernel
def weigh_classes(rows: Rows, bits: Array, first: int, start: int, stop: int, parts: Split, weights: Split) -> None:
    """For one block and each class, weigh both `parts` in words `start` to `stop`. `first` is as for `weigh_lanes`."""
    for actual in range(len(rows.starts) - 1):
        low, high = max(rows.starts[actual], start), min(rows.starts[actual + 1], stop)
        store(weights.failed, actual, weigh_lanes(bits, first, parts.failed, rows.weights, low, high))
        store(weights.passed, actual, weigh_lanes(bits, first, parts.passed, rows.weights, low, high))


@inner_kernel
def best_move(
    rows: Rows, pool: Pool, covers: Array, reaching: Array, marks: Marks, uses: Array,
    tilt: int, banned: int, price: float, space: Workspace,
) -> int:  # fmt: skip
    """The move that gains most if inserted where the `reaching` rows arrive, or -1 if there is none."""
    classes, words = len(rows.starts) - 1, len(rows.weights)
    split(reaching, marks.wrong, space.errors)
    split(reaching, marks.mistaken, space.mistakes)
    false_positives, false_negatives = mistakes(rows, marks)
    excess = excess_of(rows, false_positives, false_negatives)
    most_relief = _relief(price, excess)
    best, best_gain = -1, -NEVER
    for block in range(len(pool.bits)):
        first, labels, mistakes_weighed = block * words, 0, False
        for label in range(classes):
            labels += pool.offered[block, label]
        # A move spoils the right rows of the other classes. For several moves, count all once and subtract.
        subtracts = labels > 2
        all_right = weigh_lanes(pool.bits, first, space.errors.passed, rows.weights, 0, words if subtracts else 0)
        for label in range(classes):
            if not pool.offered[block, label]:
                continue
            start, stop = rows.starts[label], rows.starts[label + 1]
            mended = weigh_lanes(pool.bits, first, space.errors.failed, rows.weights, start, stop)
            if subtracts:
                spoiled = all_right - weigh_lanes(pool.bits, first, space.errors.passed, rows.weights, start, stop)
            else:
                spoiled = _weigh_outside(pool.bits, first, space.errors.passed, rows.weights, start, stop)
            gains = mended * tilt - spoiled * EVEN - load(pool.costs, block * classes + label) * min(tilt, EVEN)
            hopeful = best_gain - most_relief < gains
            if hopeful:
                store(space.gains, 0, gains)
            while hopeful:
                lane = lowest_bit(hopeful)
                hopeful &= hopeful - 1
                antecedent, gain = block * LANES + lane, space.gains[lane]
                if pool.costs[block, label, lane] == NEVER or antecedent == banned:
                    continue
                for column in pool.columns[antecedent]:
                    if column >= 0 and uses[column] == 0:
                        gain -= EVEN * rows.column_costs[column]
                if rows.positive >= 0:
                    if not mistakes_weighed:
                        weigh_classes(rows, pool.bits, first, 0, words, space.mistakes, space.mistake_weights)
                        mistakes_weighed = True
                    after = _excess_after(rows, space.mistake_weights, lane, label, false_positives, false_negatives)
                    gain += _relief(price, excess - after)
                if gain > best_gain and captures_enough(covers[antecedent], reaching, rows.sizes, rows.min_captured):
                    best, best_gain = antecedent * classes + label, gain
    return best


@inlined
def _weigh_outside(bits: Array, first: int, mask: Array, weights: Array, start: int, stop: int) -> Lanes:
    before = weigh_lanes(bits, first, mask, weights, 0, start)
    return before + weigh_lanes(bits, first, mask, weights, stop, len(weights))


@inner_kernel
def _relief(price: float, excess: float) -> int:
    """The gain from breaking the limits by that much less, kept from overflowing."""
    return int(max(min(EVEN * price * excess, NEVER / 2), -NEVER / 2))


@inner_kernel
def _excess_after(
    rows: Rows, weights: Split, lane: int, label: int, false_positives: float, false_negatives: float
) -> float:
    for actual in range(len(rows.starts) - 1):
        mends = (actual == rows.positive) == (label == rows.positive)
        change = (-weights.failed[actual, lane] if mends else weights.passed[actual, lane]) * rows.rows_a_unit[actual]
        if actual == rows.positive:
            false_negatives += change
        else:
            false_positives += change
    return excess_of(rows, false_positives, false_negatives)
