"""What a list would cost with one more rule, for every rule and place at once.

A new rule takes the rows that it covers from each line beneath it. So the sums of its *overlap* with each line price
all places in one sweep from the bottom up. A line that loses all its rows goes, with its price. Overlaps are kept from
one list to the next, and only the rows that changed lines are counted again.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel, lowest_bit
from rulekit.helpers import pack_bits
from rulekit_plugins.selectors.risk.lines import AMOUNT, SAME_LEVEL, level_of, loss_of, size_of
from rulekit_plugins.selectors.risk.problem import SAME_COST, Appraisal, Lines, Problem
from rulekit_plugins.selectors.risk.rows import Rows


class Insertions(NamedTuple):
    own_cost: float  # of the list as it is
    costs: Array  # for each rule, at its best place; infinite if it has none
    places: Array


def inserted(problem: Problem, lines: Lines, rule: int, place: int) -> Lines:
    """The list with one more rule, and without the lines that this leaves no rows."""
    longer = (*lines[:place], rule, *lines[place:])
    taken = np.bitwise_or.accumulate(problem.cover[list(longer)])
    return tuple(itertools.compress(longer, [True, *(taken[1:] != taken[:-1]).any(axis=1)]))


class Inserter:
    def __init__(self, problem: Problem) -> None:
        self._problem, entries = problem, len(problem.rows.weights)
        self._lines: Lines = ()
        self._owners = np.ones(entries, np.int32)  # one past the default: no entry has been counted yet
        self._overlaps = np.zeros((len(problem.cover), 2, len(problem.outcome.shares)))

    def into(self, lines: Lines) -> Insertions:
        problem = self._problem
        appraisal = Appraisal.of(problem, lines)
        self._recount(lines, appraisal.owners)
        costs, places = np.full(len(problem.cover), math.inf), np.zeros(len(problem.cover), np.int64)
        _price_places(problem, appraisal, self._overlaps, np.empty((2, len(problem.outcome.shares))), costs, places)
        return Insertions(appraisal.cost, costs, places)

    def _recount(self, lines: Lines, owners: Array) -> None:
        """`_overlaps` is [rule, place, sum]. Its last place, past the default, takes the lines that have gone."""
        gone, place_of = len(lines) + 1, {rule: place for place, rule in enumerate(lines)}
        new_places = np.array([*(place_of.get(rule, gone) for rule in self._lines), len(lines), gone], np.int32)
        overlaps = np.zeros((len(self._overlaps), gone + 1, self._overlaps.shape[2]))
        overlaps[:, new_places] = self._overlaps
        before = new_places[self._owners]
        _move(self._problem.cover, self._problem.rows, pack_bits(before != owners), before, owners, overlaps)
        self._lines, self._owners, self._overlaps = lines, owners, overlaps


@lean_kernel
def _move(cover: Array, rows: Rows, moved: Array, before: Array, after: Array, overlaps: Array) -> None:
    is_number = len(rows.amounts) > 0
    for rule in range(len(cover)):
        sums = overlaps[rule]
        for word in range(len(moved)):
            bits = cover[rule, word] & moved[word]
            while bits:
                entry = np.uint64(64 * word + lowest_bit(bits))  # unsigned indices need no test for wrapping round
                bits &= bits - np.uint64(1)
                old, new, label = np.uint32(before[entry]), np.uint32(after[entry]), np.uint32(rows.labels[entry])
                sums[old, label] -= rows.weights[entry]
                sums[new, label] += rows.weights[entry]
                if is_number:
                    sums[old, AMOUNT] -= rows.amounts[entry]
                    sums[new, AMOUNT] += rows.amounts[entry]


@lean_kernel
def _price_places(
    problem: Problem, listed: Appraisal, overlaps: Array, space: Array, costs: Array, places: Array
) -> None:
    outcome, taken, left = problem.outcome, space[0], space[1]
    default = len(listed.sums) - 1
    for rule in range(len(overlaps)):
        terms = problem.terms[rule]
        beneath, highest, lowest = 0.0, -math.inf, math.inf  # the cost and levels of the lines from `place` down
        for index in range(len(taken)):
            taken[index] = 0.0
        for place in range(default, -1, -1):
            for index in range(len(taken)):
                taken[index] += overlaps[rule, place, index]
                left[index] = listed.sums[place, index] - overlaps[rule, place, index]
            line, size = listed.terms[place], size_of(left, outcome)
            if size >= problem.empty or place == default:
                level = level_of(left, size, outcome)
                if size < line.least or not _suits(level, line.tops, line.bottoms, highest, lowest):
                    break  # any higher place would spoil this line too
                beneath += loss_of(left, size, outcome) + line.price
                highest, lowest = max(highest, level), min(lowest, level)

            above, size = listed.prefixes[place], size_of(taken, outcome)
            level = level_of(taken, size, outcome)
            if size < terms.least or not _suits(level, terms.tops, terms.bottoms, highest, lowest):
                continue
            if max(highest, level) > above.ceiling + SAME_LEVEL or min(lowest, level) < above.floor - SAME_LEVEL:
                continue
            cost = above.cost + loss_of(taken, size, outcome) + terms.price + beneath
            if cost < costs[rule] - SAME_COST:
                costs[rule], places[rule] = cost, place


@inner_kernel
def _suits(level: float, tops: bool, bottoms: bool, highest: float, lowest: float) -> bool:
    """Whether a line may stand above others with this range of levels."""
    return not (tops and level < highest - SAME_LEVEL) and not (bottoms and level > lowest + SAME_LEVEL)
