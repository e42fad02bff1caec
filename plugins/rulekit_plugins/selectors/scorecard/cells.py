"""The rows, grouped into *cells* by which of a card's rules cover them.

All rows of a cell get the same score, so a card is fitted to a few hundred cells, however many rows there are.
"""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, lean_kernel, lowest_bit


class Cells(NamedTuple):
    of_row: Array  # each row's cell
    design: Array  # [cell, term]: 1 for the base, then 1 for each rule that covers the cell
    weights: Array
    means: Array  # of the outcome

    @property
    def shares(self) -> Array:
        """Of all rows, for each term."""
        return np.asarray(self.weights @ self.design / self.weights.sum())

    @staticmethod
    def of(bits: Array, weights: Array, outcomes: Array) -> "Cells":
        """`bits` has a bitset for each rule."""
        rows = len(weights)
        most = min(rows, 2 ** len(bits))
        of_row, examples = np.zeros(rows, np.uint32), np.empty(most, np.int64)
        count = _number_cells(bits, of_row, examples, np.empty(2 * most, np.int64))
        cells = Cells(of_row, np.empty((count, len(bits) + 1)), np.zeros(count), np.zeros(count))
        _describe_cells(bits, weights, outcomes, examples, cells)
        return cells


def sums_over_rules(bits: Array, cell_of_row: Array, weights: Array, values: Array) -> Array:
    """[rule, n]: the sum, over the rows of each bitset, of the row's weight times `values[its cell, n]`."""
    sums = np.zeros((len(bits), values.shape[1]))
    _add_up(bits, cell_of_row, weights, values, np.zeros(len(values)), sums)
    return sums


@lean_kernel
def _number_cells(bits: Array, of_row: Array, examples: Array, halves: Array) -> int:
    """Each rule splits every cell in two, and the halves that have rows are numbered afresh. Returns their count."""
    count, examples[0] = 1, 0
    for rule in range(len(bits)):
        for half in range(2 * count):
            halves[half] = -1
        count = 0
        for row in range(len(of_row)):
            half = 2 * of_row[row] + np.int64(bits[rule, row >> 6] >> np.uint64(row & 63) & np.uint64(1))
            if halves[half] < 0:
                halves[half], examples[count] = count, row
                count += 1
            of_row[row] = halves[half]
    return count


@lean_kernel
def _describe_cells(bits: Array, weights: Array, outcomes: Array, examples: Array, cells: Cells) -> None:
    for row in range(len(weights)):
        cells.weights[cells.of_row[row]] += weights[row]
        cells.means[cells.of_row[row]] += weights[row] * outcomes[row]
    for cell in range(len(cells.weights)):
        cells.means[cell] /= cells.weights[cell]
        cells.design[cell, 0], row = 1.0, examples[cell]
        for rule in range(len(bits)):
            cells.design[cell, rule + 1] = bits[rule, row >> 6] >> np.uint64(row & 63) & np.uint64(1)


@lean_kernel
def _add_up(bits: Array, cell_of_row: Array, weights: Array, values: Array, covered: Array, sums: Array) -> None:
    """`covered` is working space, all zero, for the weight that a rule covers of each cell."""
    for rule in range(len(bits)):
        for word in range(bits.shape[1]):
            rows = bits[rule, word]
            while rows:
                row = np.uint64(64 * word + lowest_bit(rows))
                covered[cell_of_row[row]] += weights[row]
                rows &= rows - np.uint64(1)
        for cell in range(len(covered)):
            weight = covered[cell]
            if weight:
                covered[cell] = 0.0
                for position in range(values.shape[1]):
                    sums[rule, position] += weight * values[cell, position]
