"""Kernels that find the best rule to insert at one place in a list."""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, lowest_bit
from rulekit_plugins.selectors.orl.search.arrays import NEVER, Pool, Rows, aligned, captures_enough, weigh_lanes
from rulekit_plugins.selectors.orl.search.lanes import LANES, common, load, store, zeros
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
    error_weights: Split  # [class, lane]: how much of `errors` one block covers
    mistake_weights: Split  # likewise
    gains: Array  # [lane]


def new_split(shape: tuple[int, ...]) -> Split:
    return Split(aligned(shape), aligned(shape))


def new_workspace(rows: Rows) -> Workspace:
    words, by_class = rows.weights.shape, (len(rows.starts) - 1, LANES)
    return Workspace(new_split(words), new_split(words), new_split(by_class), new_split(by_class), aligned((LANES,)))


@inner_kernel
def split(reaching: Array, marked: Array, parts: Split) -> None:
    for word in range(len(marked)):
        parts.failed[word], parts.passed[word] = reaching[word] & marked[word], reaching[word] & ~marked[word]


@inner_kernel
def weigh_classes(
    starts: Array, weights: Array, bits: Array, first: int, start: int, stop: int, parts: Split, sums: Split
) -> None:
    """For one block and each class, weigh both `parts` in words `start` to `stop`. `first` is as for `weigh_lanes`."""
    for actual in range(len(starts) - 1):
        failed, passed = zeros(), zeros()
        for word in range(np.uint64(max(starts[actual], start)), np.uint64(min(starts[actual + 1], stop))):
            covered = load(bits, first + np.int64(word))
            failed = failed + common(covered, parts.failed[word]) * weights[word]
            passed = passed + common(covered, parts.passed[word]) * weights[word]
        store(sums.failed, actual, failed)
        store(sums.passed, actual, passed)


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
        # A move spoils the right rows of the other classes. For several moves, weigh each class once and subtract.
        subtracts, all_right = labels > 2, zeros()
        if subtracts:
            weigh_classes(rows.starts, rows.weights, pool.bits, first, 0, words, space.errors, space.error_weights)
            for actual in range(classes):
                all_right = all_right + load(space.error_weights.passed, actual)
        for label in range(classes):
            if not pool.offered[block, label]:
                continue
            if subtracts:
                mended = load(space.error_weights.failed, label)
                spoiled = all_right - load(space.error_weights.passed, label)
            else:
                start, stop = rows.starts[label], rows.starts[label + 1]
                mended = weigh_lanes(pool.bits, first, space.errors.failed, rows.weights, start, stop)
                spoiled = weigh_lanes(pool.bits, first, space.errors.passed, rows.weights, 0, start)
                spoiled = spoiled + weigh_lanes(pool.bits, first, space.errors.passed, rows.weights, stop, words)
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
                        weigh_classes(
                            rows.starts, rows.weights, pool.bits, first, 0, words, space.mistakes, space.mistake_weights
                        )
                        mistakes_weighed = True
                    after = _excess_after(rows, space.mistake_weights, lane, label, false_positives, false_negatives)
                    gain += _relief(price, excess - after)
                if gain > best_gain and captures_enough(covers[antecedent], reaching, rows.sizes, rows.min_captured):
                    best, best_gain = antecedent * classes + label, gain
    return best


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
