"""Some rules on some rows, as kernels read them, and the cost of one list of them."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel, lowest_bit
from rulekit_plugins.selectors.risk.lines import AMOUNT, SAME_LEVEL, Outcome, level_of, loss_of, size_of
from rulekit_plugins.selectors.risk.rows import Rows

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
