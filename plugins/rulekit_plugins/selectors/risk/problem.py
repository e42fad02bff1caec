"""Some rules on some rows, as kernels read them, and the cost of one list of them.

For classes, a line's *sums* are the weight of each class. For a number they are the weight, and the weighted sum of the
standardised target. Its *level* is what falls down the list: the positive class's rate, or the mean.
Lines of more than two classes keep to no order, so all have the same level.

The rows are the table's distinct ones, a sample of those, or groups that no rule tells apart. Equal rows are merged and
sorted by a hash of their cells. All that follows is therefore the same whatever the order of the rows, and whether
repeats are written out or counted.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

import rulekit
from rulekit.compiled import Array, inner_kernel, lean_kernel, lowest_bit, scramble
from rulekit.helpers import without_noise
from rulekit_plugins.selectors.risk.arithmetic import logarithm, plus

WEIGHT, AMOUNT = 0, 1
"""The places of a number's two sums."""
MOST_ADDED = 0.5
"""The rows of each class that smoothing adds to a large line, as Jeffreys' prior does."""
SAME_LEVEL = 1e-12
"""Levels this close differ only by the order in which weights were added up."""


class Outcome(NamedTuple):
    is_number: bool
    shares: Array  # of each class in the table; for a number, only its length matters, which is that of the sums
    positive: int  # the class whose rate is the level


@lean_kernel
def size_of(sums: Array, outcome: Outcome) -> float:
    if outcome.is_number:
        return float(sums[WEIGHT])
    size = 0.0
    for label in range(len(sums)):
        size = plus(size, sums[label])
    return size


@lean_kernel
def smoothed(count: float, size: float, share: float) -> float:
    """A class's count in a line, plus half a row, or less where the line is too small to expect that many.

    A full half would make five honest payments look like an 8% risk of a fraud that strikes one in a thousand.
    """
    expected = (size + 1) * share
    return count + MOST_ADDED * expected / (expected + MOST_ADDED)


@lean_kernel
def level_of(sums: Array, size: float, outcome: Outcome) -> float:
    if outcome.is_number:
        return float(sums[AMOUNT] / size)
    if len(sums) > 2:
        return 0.0
    chosen = smoothed(sums[outcome.positive], size, outcome.shares[outcome.positive])
    return chosen / (chosen + smoothed(sums[1 - outcome.positive], size, outcome.shares[1 - outcome.positive]))


@lean_kernel
def loss_of(sums: Array, size: float, outcome: Outcome) -> float:
    """Log loss at the smoothed rates. For a number: half the squared error, less that of the table's mean."""
    if outcome.is_number:
        return float(-0.5 * sums[AMOUNT] * sums[AMOUNT] / size)
    total, likelihood, per_row = 0.0, 0.0, 1 / size
    for label in range(len(sums)):
        rate = smoothed(sums[label], size, outcome.shares[label]) * per_row  # until they are divided by their total
        total = plus(total, rate)
        likelihood = plus(likelihood, sums[label] * logarithm(rate) if sums[label] > 0 else 0.0)
    return size * logarithm(total) - likelihood


_RULES_A_BLOCK = 64  # whose bitsets are held at once: 8 MB for a million rows


class Rows(NamedTuple):
    """Each entry stands for some rows of one class, which every rule treats alike."""

    examples: Array  # the position in the table of one of them
    labels: Array  # their class, or 0 for a number
    weights: Array  # how many rows' worth of evidence they are
    amounts: Array  # the weighted sum of their standardised numbers; empty for classes

    def take(self, entries: Array) -> "Rows":
        amounts = self.amounts[entries] if len(self.amounts) else self.amounts
        return Rows(self.examples[entries], self.labels[entries], self.weights[entries], amounts)

    def by_hash(self, hashes: Array) -> "Rows":
        """One entry for each hash, in order of the hashes."""
        _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
        weights = without_noise(np.bincount(kinds, self.weights))
        amounts = np.bincount(kinds, self.amounts) if len(self.amounts) else self.amounts
        return Rows(self.examples[firsts], self.labels[firsts], weights, amounts)


def distinct_rows(rows: Rows, table: rulekit.Table, rules: rulekit.RuleSet) -> Rows:
    """One entry for the rows that agree in the target, and in every column that the rules test."""
    hashes = np.zeros(len(table), np.uint64)
    for name in sorted({str(table.target), *(condition.column for condition in rules.conditions_used())}):
        column = table.column(name)
        _add_cells(hashes, (column.data + 0.0).view(np.uint64), column.missing)
    return rows.by_hash(hashes[rows.examples])


def sample_of(rows: Rows, wanted: int, rng: np.random.Generator) -> Rows:
    """About `wanted` entries, which weigh more to make up for the rest.

    Each class has an equal part of the draws, so a rare one is kept whole. Far-out numbers are likelier too.
    """
    if len(rows.weights) <= wanted:
        return rows
    if len(rows.amounts):
        interest = rows.weights + np.abs(rows.amounts)
    else:
        interest = rows.weights / np.bincount(rows.labels, rows.weights)[rows.labels]
    chances = np.minimum(wanted * interest / interest.sum(), 1)
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    amounts = rows.amounts / chances if len(rows.amounts) else rows.amounts
    return rows._replace(weights=rows.weights / chances, amounts=amounts).take(kept)


def patterns_of(rows: Rows, table: rulekit.Table, rules: rulekit.RuleSet) -> Array:
    """For each entry, a hash of which rules cover it."""
    hashes = np.zeros(len(rows.weights), np.uint64)
    for start in range(0, len(rules), _RULES_A_BLOCK):
        block = rules.take(np.arange(start, min(start + _RULES_A_BLOCK, len(rules))))
        _add_rules(hashes, table.coverage(block).bits_on(rows.examples), start)
    return hashes


def grouped(rows: Rows, table: rulekit.Table, rules: rulekit.RuleSet) -> Rows:
    """One entry for the rows of a class that the same rules cover."""
    return rows.by_hash(patterns_of(rows, table, rules) + rows.labels.astype(np.uint64))


@lean_kernel
def _add_cells(hashes: Array, cells: Array, missing: Array) -> None:
    for row in range(len(hashes)):
        mixed = scramble(hashes[row])
        hashes[row] = mixed if missing[row] else scramble(mixed + cells[row])


@lean_kernel
def _add_rules(hashes: Array, cover: Array, first_rule: int) -> None:
    for rule in range(len(cover)):
        mark = scramble(np.uint64(first_rule + rule))
        for word in range(cover.shape[1]):
            bits = cover[rule, word]
            while bits:
                hashes[64 * word + lowest_bit(bits)] ^= mark
                bits &= bits - np.uint64(1)


Lines: TypeAlias = tuple[int, ...]
"""A list, as positions among a problem's rules. The default is left unsaid."""

TERMS = np.dtype(
    [
        ("price", np.float64),
        ("least", np.float64),  # the smallest size that its line may have
        ("tops", np.bool_),  # no line beneath may have a higher level
        ("bottoms", np.bool_),  # nor a lower one
    ],
    align=True,
)
"""On what terms a rule may be in a list."""

PREFIX = np.dtype([("cost", np.float64), ("ceiling", np.float64), ("floor", np.float64)], align=True)
"""Of the top lines of a list: their loss and prices, and the levels that they allow beneath them."""

SAME_COST = 1e-7
"""In nats. A list must be better by more than this, so that rounding never chooses between equals."""


class Band(NamedTuple):
    """The levels that a line may have."""

    floor: float = -math.inf
    ceiling: float = math.inf


class Problem(NamedTuple):
    """It is about what goes beneath any pinned rules, on the rows that they leave."""

    outcome: Outcome
    rows: Rows
    cover: Array  # [rule, word]: bitsets of the entries of `rows`
    terms: Array  # for each rule, and last for the default
    band: Band  # what the pinned rules allow
    most_rules: int
    empty: float  # a line of a smaller size has no rows, and only rounding keeps it from 0


@lean_kernel
def find_owners(cover: Array, lines: Array, owners: Array) -> None:
    """For each entry, the place in the list of the line that decides it."""
    for entry in range(len(owners)):
        owners[entry] = len(lines)
    for word in range(cover.shape[1]):
        taken = np.uint64(0)
        for place in range(len(lines)):
            bits = cover[lines[place], word] & ~taken
            taken |= bits
            while bits:
                owners[64 * word + lowest_bit(bits)] = place
                bits &= bits - np.uint64(1)


@lean_kernel
def add_by_owner(rows: Rows, owners: Array, sums: Array) -> None:
    for entry in range(len(owners)):
        sums[owners[entry], rows.labels[entry]] += rows.weights[entry]
        if len(rows.amounts):
            sums[owners[entry], AMOUNT] += rows.amounts[entry]


@inner_kernel
def is_between(level: float, floor: float, ceiling: float) -> bool:
    return floor - SAME_LEVEL <= level <= ceiling + SAME_LEVEL


@lean_kernel
def fill_prefixes(outcome: Outcome, band: Band, terms: Array, sums: Array, prefixes: Array) -> None:
    """`prefixes[n]` is of the first n lines, whose `terms` and `sums` are given. Breaking a term costs infinity."""
    cost, ceiling, floor = 0.0, band.ceiling, band.floor
    for place in range(len(sums) + 1):
        prefixes[place].cost, prefixes[place].ceiling, prefixes[place].floor = cost, ceiling, floor
        if place == len(sums):
            return
        size = size_of(sums[place], outcome)
        level = level_of(sums[place], size, outcome)
        if size < terms[place].least or not is_between(level, floor, ceiling):
            cost = math.inf
            continue
        cost += loss_of(sums[place], size, outcome) + terms[place].price
        if terms[place].tops:
            ceiling = level
        if terms[place].bottoms:
            floor = level


class Appraisal(NamedTuple):
    """Of one list. `terms` and `sums` have an entry for each line, the default included."""

    owners: Array
    terms: Array
    sums: Array
    prefixes: Array

    @staticmethod
    def of(problem: Problem, lines: Lines) -> "Appraisal":
        owners = np.empty(len(problem.rows.weights), np.int32)
        find_owners(problem.cover, np.array(lines, np.int64), owners)
        sums = np.zeros((len(lines) + 1, len(problem.outcome.shares)))
        add_by_owner(problem.rows, owners, sums)
        terms, prefixes = problem.terms.take([*lines, -1]), np.empty(len(lines) + 2, PREFIX)
        fill_prefixes(problem.outcome, problem.band, terms, sums, prefixes)
        return Appraisal(owners, terms, sums, prefixes)

    @property
    def cost(self) -> float:
        return float(self.prefixes["cost"][-1])
