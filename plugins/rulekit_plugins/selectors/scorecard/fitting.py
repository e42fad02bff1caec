"""The best points for given rules, before rounding, by Newton's method.

Points are *effects* here: the base and then each rule's, in the units of the loss's scores. Each rule's effect pays
shrinkage * (sqrt(1 + 4 effect^2) - 1) / 4. Near zero that is a ridge, which steadies rules that cover few rows. Far
from zero it is a straight line: a rule that separates the classes still gets finite points, but little is gained by
spreading them over several near copies of it, as it would be under a ridge.

Losses are in nats. A score here is the log of the odds, or a standardised number.

The rows are grouped into *cells* by which of a card's rules cover them. All rows of a cell get the same score, so a
card is fitted to a few hundred cells, however many rows there are.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

import rulekit
from rulekit import Array
from rulekit.compiled import in_parallel, lean_kernel, lowest_bit, weigh
from rulekit.helpers import mean_and_spread, pack_bits

_WORDS_A_TASK = 1 << 17  # of bitsets: over a millisecond of work, which is worth a thread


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
    sums, totals = np.zeros((len(bits), values.shape[1])), np.bincount(cell_of_row, weights, len(values))
    everything = pack_bits(np.ones(len(weights), bool))

    def add_up(some: slice) -> None:
        _add_up(bits[some], everything, cell_of_row, weights, totals, values, np.zeros(len(values)), sums[some])

    step = max(_WORDS_A_TASK // bits.shape[1], 1)
    for _ in in_parallel(add_up, [slice(start, start + step) for start in range(0, len(bits), step)]):
        pass
    return sums


def totals_over_rules(bits: Array, amounts: Array) -> Array:
    """For each bitset, the sum of its rows' `amounts`."""
    totals = np.zeros(len(bits))
    _weigh_each(bits, pack_bits(amounts != 0), amounts, totals)
    return totals


@lean_kernel
def _weigh_each(bits: Array, within: Array, amounts: Array, totals: Array) -> None:
    for rule in range(len(bits)):
        totals[rule] = weigh(bits[rule], within, 0, len(within), amounts)


@lean_kernel
def _number_cells(bits: Array, of_row: Array, examples: Array, parts: Array) -> int:
    """Each rule splits every cell in two. The parts that have rows are numbered afresh, in the order of their first
    rows, whenever `parts` has no room for another split. Returns their count."""
    count, examples[0], done = 1, 0, 0
    while done < len(bits):
        splits = 1
        while done + splits < len(bits) and count << (splits + 1) <= len(parts):
            splits += 1
        for part in range(count << splits):
            parts[part] = -1
        count = 0
        for word in range(bits.shape[1]):
            cells = of_row[64 * word : 64 * word + 64]
            for rule in range(done, done + splits):
                covered = bits[rule, word]
                for bit in range(np.uint64(len(cells))):
                    cells[bit] = cells[bit] << np.uint32(1) | covered >> bit & np.uint64(1)
            for bit in range(np.uint64(len(cells))):
                if parts[cells[bit]] < 0:
                    parts[cells[bit]], examples[count] = count, 64 * word + np.int64(bit)
                    count += 1
                cells[bit] = parts[cells[bit]]
        done += splits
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
def _add_up(
    bits: Array,
    everything: Array,
    cell_of_row: Array,
    weights: Array,
    totals: Array,
    values: Array,
    counted: Array,
    sums: Array,
) -> None:
    """Of a rule that covers most rows, the others are counted, and taken from the `totals` of their cells.

    `counted` is working space, all zero, for a weight in each cell.
    """
    for rule in range(len(bits)):
        is_wide = 2 * weigh(bits[rule], everything, 0, len(everything), weights[:0]) > len(weights)
        for word in range(bits.shape[1]):
            rows = bits[rule, word] ^ everything[word] if is_wide else bits[rule, word]
            while rows:
                row = np.uint64(64 * word + lowest_bit(rows))
                counted[cell_of_row[row]] += weights[row]
                rows &= rows - np.uint64(1)
        for cell in range(len(counted)):
            weight = totals[cell] - counted[cell] if is_wide else counted[cell]
            counted[cell] = 0.0
            if weight:
                for position in range(values.shape[1]):
                    sums[rule, position] += weight * values[cell, position]


_LEAST_CURVATURE = 1e-12  # so that a step from a certain, wrong score is finite
_FARTHEST_ERROR = 3.0  # standard deviations that count in a test, so that no single row decides it
_EXACT_FIT = 1e-4  # of the variance: errors below this are left by shrinkage, and are no sign of further effects


@dataclass(frozen=True)
class LogLoss:
    weights: Array  # for each row, how many rows' worth of evidence it is
    outcomes: Array  # 1 for the positive class, else 0
    shrinkage: float

    def total(self, cells: Cells, scores: Array) -> float:
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return float(cells.weights @ (softplus - cells.means * scores))

    def expected(self, scores: Array) -> tuple[Array, Array]:
        """The outcome that each score predicts, and how fast that changes with the score."""
        chances = 0.5 + 0.5 * np.tanh(0.5 * scores)
        return chances, chances * (1 - chances) + _LEAST_CURVATURE

    def errors(self, scores: Array) -> tuple[Array, Array]:
        """Each row's error under its score, and the variance that the error would have if it were noise."""
        chances, variances = self.expected(scores)
        return self.outcomes - chances, variances

    def explained(self, cells: Cells, effects: Array) -> float:
        """How much better a card fits than a base alone, in nats."""
        positives, negatives = cells.weights @ cells.means, cells.weights @ (1 - cells.means)
        base = np.full(len(cells.weights), math.log(positives / negatives))
        return max(self.total(cells, base) - self.total(cells, cells.design @ effects), 0)

    @property
    def noise(self) -> float:
        """What errors are divided by, to put gradients in nats."""
        return 1.0


@dataclass(frozen=True)
class SquaredLoss:
    weights: Array
    outcomes: Array  # the target less its `mean`, in units of its `spread`
    shrinkage: float
    mean: float
    spread: float
    rows: float  # the sum of the weights
    noise: float = 1.0  # the variance that no card is expected to explain, as a share of the target's

    @staticmethod
    def of(table: rulekit.Table, shrinkage: float) -> "SquaredLoss":
        numbers, weights = np.asarray(table.numbers), table.evidence
        mean, spread = mean_and_spread(numbers, weights)
        return SquaredLoss(weights, (numbers - mean) / spread, shrinkage, mean, spread, float(weights.sum()))

    def total(self, cells: Cells, scores: Array) -> float:
        explained = float(cells.weights @ (scores * (2 * cells.means - scores)))
        return (self.rows - explained) / (2 * self.noise)

    def expected(self, scores: Array) -> tuple[Array, Array]:
        return scores, np.ones(len(scores))

    def errors(self, scores: Array) -> tuple[Array, Array]:
        errors = self.outcomes - scores
        limit = _FARTHEST_ERROR * math.sqrt(self.weights @ errors**2 / self.rows)
        errors = errors.clip(-limit, limit)
        return errors / math.sqrt(self.weights @ errors**2 / self.rows + _EXACT_FIT), np.ones(len(scores))

    def explained(self, cells: Cells, effects: Array) -> float:
        return -self.rows * math.log(min(max(self.variance_left(cells, effects), self.noise), 1)) / 2

    def variance_left(self, cells: Cells, effects: Array) -> float:
        """An estimate of `noise` from a card. Choosing a rule and fitting its points each use up a row."""
        squares = 2 * self.noise * self.total(cells, cells.design @ effects)
        return squares / max(self.rows - 2 * (len(effects) - 1), 1)


Loss: TypeAlias = LogLoss | SquaredLoss

_BEND = 0.5  # the effect at which the ridge gives way to the line
_CONVERGED = 1e-9  # nats that a further step would gain
_LONGEST_STEP = 3.0  # Newton's step overshoots wildly where a class is rare
_MOST_STEPS, _MOST_HALVINGS = 200, 40


class Fit(NamedTuple):
    cells: Cells
    effects: Array
    cost: float  # the loss plus the shrinkage
    hessian: Array  # of the cost


def cost_of(loss: Loss, cells: Cells, effects: Array) -> float:
    sizes = _BEND * (np.hypot(_BEND, effects[1:]) - _BEND)
    return loss.total(cells, cells.design @ effects) + loss.shrinkage * float(sizes.sum())


def fit(loss: Loss, cells: Cells, start: Array, signs: Array) -> Fit:
    """`signs` has 1 for an effect that may not be negative, -1 for one that may not be positive, and else 0."""
    effects = np.where(start * signs < 0, 0, start)
    cost = cost_of(loss, cells, effects)
    for _ in range(_MOST_STEPS):
        descent, hessian = _derivatives(loss, cells, effects)
        step = _newton_step(descent, hessian, signs * (effects == 0))
        if descent @ step < 2 * _CONVERGED:
            break
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        for _ in range(_MOST_HALVINGS):
            moved = effects + step
            moved[moved * signs < 0] = 0
            if (moved_cost := cost_of(loss, cells, moved)) < cost:
                break
            step /= 2
        else:  # what is left to gain is below the precision of the cost
            break
        effects, cost = moved, moved_cost
    return Fit(cells, effects, cost, hessian)


def _derivatives(loss: Loss, cells: Cells, effects: Array) -> tuple[Array, Array]:
    """Minus the cost's gradient, and its Hessian."""
    expected, slopes = loss.expected(cells.design @ effects)
    weights, lengths = cells.weights / loss.noise, np.hypot(1, effects / _BEND)
    pulls = loss.shrinkage / lengths
    pulls[0] = 0
    hessian = (cells.design.T * (weights * slopes)) @ cells.design
    hessian.flat[:: len(effects) + 1] += pulls / lengths**2
    return (weights * (cells.means - expected)) @ cells.design - pulls * effects, hessian


def _newton_step(descent: Array, hessian: Array, limits: Array) -> Array:
    """`limits` has the signs of the effects that stand at zero. Those that would cross it are held there."""
    if not limits.any():
        return np.linalg.solve(hessian, descent)
    free = descent * limits >= 0
    while True:
        step = np.zeros(len(descent))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], descent[free])
        if not (crossing := step * limits < 0).any():
            return step
        free &= ~crossing
