"""Kernels that edit and score one list: an array of moves, with its default class after the last."""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel
from rulekit_plugins.selectors.orl.search.arrays import Pool, Rows, copy, weigh
from rulekit_plugins.selectors.orl.search.lanes import LANES


class Marks(NamedTuple):
    """Bitsets of the rows that a list fails."""

    wrong: Array
    mistaken: Array  # the false positives and negatives; empty without limits


def new_marks(rows: Rows) -> Marks:
    words = len(rows.weights)
    return Marks(np.zeros(words, np.int64), np.zeros(words if rows.positive >= 0 else 0, np.int64))


@inner_kernel
def insert(moves: Array, size: int, position: int, move: int) -> None:
    for index in range(size, position - 1, -1):
        moves[index + 1] = moves[index]
    moves[position] = move


@inner_kernel
def remove(moves: Array, size: int, position: int) -> int:
    move: int = moves[position]
    for index in range(position, size):
        moves[index] = moves[index + 1]
    return move


@inner_kernel
def _overwrite(bits: Array, covered: Array, start: int, stop: int, inside: int) -> None:
    """Set the covered bits to those of `inside` in words `start` to `stop`, and to the opposite elsewhere."""
    for word in range(len(bits)):
        fill = inside if (start <= word) & (word < stop) else ~inside
        bits[word] = bits[word] & ~covered[word] | covered[word] & fill


@inner_kernel
def decide(starts: Array, positive: int, covered: Array, label: int, marks: Marks) -> None:
    """Update `marks` for the `covered` rows being given the class `label`."""
    _overwrite(marks.wrong, covered, starts[label], starts[label + 1], 0)
    if positive >= 0:
        _overwrite(marks.mistaken, covered, starts[positive], starts[positive + 1], 0 if label == positive else -1)


@inner_kernel
def mark(rows: Rows, covers: Array, moves: Array, size: int, marks: Marks) -> None:
    classes = len(rows.starts) - 1
    decide(rows.starts, rows.positive, rows.present, moves[size], marks)
    for position in range(size - 1, -1, -1):
        decide(rows.starts, rows.positive, covers[moves[position] // classes], moves[position] % classes, marks)


@inner_kernel
def reach(rows: Rows, covers: Array, moves: Array, position: int, reaching: Array) -> None:
    """Fill `reaching[p]` with the rows that reach place p, up to `position`."""
    classes = len(rows.starts) - 1
    copy(rows.present, reaching[0], len(rows.present))
    for above in range(position):
        covered, before, after = covers[moves[above] // classes], reaching[above], reaching[above + 1]
        for word in range(len(covered)):
            after[word] = before[word] & ~covered[word]


@inner_kernel
def mistakes(rows: Rows, marks: Marks) -> tuple[float, float]:
    """The false positives and false negatives, in rows."""
    false_positives = false_negatives = 0.0
    if rows.positive >= 0:
        for actual in range(len(rows.starts) - 1):
            weight = weigh(marks.mistaken, rows.weights, rows.starts[actual], rows.starts[actual + 1])
            if actual == rows.positive:
                false_negatives = weight * rows.rows_a_unit[actual]
            else:
                false_positives += weight * rows.rows_a_unit[actual]
    return false_positives, false_negatives


@inner_kernel
def excess_of(rows: Rows, false_positives: float, false_negatives: float) -> float:
    """By how many rows the limits are broken."""
    if rows.positive < 0:
        return 0.0
    return max(false_positives - rows.most_false_positives, 0.0) + max(false_negatives - rows.most_false_negatives, 0.0)


@inner_kernel
def score(rows: Rows, pool: Pool, moves: Array, size: int, marks: Marks, uses: Array) -> tuple[int, float]:
    """The list's objective and its excess. It leaves in `uses` how many rules use each priced column."""
    classes = len(rows.starts) - 1
    cost = weigh(marks.wrong, rows.weights, 0, len(rows.weights)) + rows.length_costs[size]
    for column in range(len(uses)):
        uses[column] = 0
    for position in range(size):
        antecedent = moves[position] // classes
        cost += pool.costs[antecedent // LANES, moves[position] % classes, antecedent % LANES]
        for column in pool.columns[antecedent]:
            if column >= 0:
                if uses[column] == 0:
                    cost += rows.column_costs[column]
                uses[column] += 1
    false_positives, false_negatives = mistakes(rows, marks)
    return cost, excess_of(rows, false_positives, false_negatives)
