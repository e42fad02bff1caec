"""Local search: add, drop, replace and move rules while that pays; then knock a few out and try again.

One scan prices every rule at every place. A new rule takes the rows that it covers from each line beneath it. So the
sums of its *overlap* with each line price all places in one sweep from the bottom up. A line that loses all its rows
goes, with its price. Overlaps are kept from one list to the next, and only the rows that changed lines are counted
again.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel, lowest_bit
from rulekit.helpers import pack_bits
from rulekit_plugins.selectors.risk.problem import (
    AMOUNT,
    SAME_COST,
    SAME_LEVEL,
    Appraisal,
    Lines,
    Problem,
    Rows,
    level_of,
    loss_of,
    size_of,
)

_UNCOUNTED, _DEFAULT, _FIRST_RULE = 0, 1, 2  # slots of overlaps
_SPARE_SLOTS = 4  # added at a time, since that copies them all


class Insertions(NamedTuple):
    own_cost: float  # of the list as it is
    costs: Array  # for each rule, at its best place; infinite if it has none
    places: Array


def inserted(problem: Problem, lines: Lines, rule: int, place: int) -> Lines:
    """The list with one more rule, and without the lines that this leaves no rows."""
    longer = (*lines[:place], rule, *lines[place:])
    taken = np.bitwise_or.accumulate(problem.cover[list(longer)])
    takes_more = (taken[1:] != taken[:-1]).any(axis=1)
    return (longer[0], *itertools.compress(longer[1:], takes_more))


class Inserter:
    def __init__(self, problem: Problem) -> None:
        self._problem, entries = problem, len(problem.rows.weights)
        self._slot_of_rule: dict[int, int] = {}
        self._slot_of_entry = np.full(entries, _UNCOUNTED, np.int32)
        self._overlaps = np.zeros((len(problem.cover), _FIRST_RULE, len(problem.outcome.shares)))
        """[rule, slot, sum]. A line keeps its slot wherever it moves in the list, so that nothing is copied."""

    def into(self, lines: Lines) -> Insertions:
        problem = self._problem
        appraisal = Appraisal.of(problem, lines)
        slots = self._recount(lines, appraisal.owners)
        costs, places = np.full(len(problem.cover), math.inf), np.zeros(len(problem.cover), np.int64)
        space = np.empty((2, len(problem.outcome.shares)))
        _price_places(problem, appraisal, self._overlaps, slots, space, costs, places)
        return Insertions(appraisal.cost, costs, places)

    def _recount(self, lines: Lines, owners: Array) -> Array:
        """Bring the overlaps up to date. Returns the slot of each line, and last of the default."""
        slot_of_rule = {rule: self._slot_of_rule[rule] for rule in lines if rule in self._slot_of_rule}
        gone = [slot for slot in self._slot_of_rule.values() if slot not in slot_of_rule.values()]
        free = (slot for slot in itertools.count(_FIRST_RULE) if slot not in self._slot_of_rule.values())
        slot_of_rule |= {rule: next(free) for rule in lines if rule not in slot_of_rule}
        slots = np.array([*(slot_of_rule[rule] for rule in lines), _DEFAULT], np.int32)
        if (lacking := int(slots.max()) + 1 - self._overlaps.shape[1]) > 0:
            self._overlaps = np.pad(self._overlaps, ((0, 0), (0, max(lacking, _SPARE_SLOTS)), (0, 0)))
        before, after = self._slot_of_entry, slots[owners]
        _move(self._problem.cover, self._problem.rows, pack_bits(before != after), before, after, self._overlaps)
        self._overlaps[:, gone] = 0  # they hold only rounding errors
        self._slot_of_rule, self._slot_of_entry = slot_of_rule, after
        return slots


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
    problem: Problem, listed: Appraisal, overlaps: Array, slots: Array, space: Array, costs: Array, places: Array
) -> None:
    outcome, taken, left = problem.outcome, space[0], space[1]
    default = len(listed.sums) - 1
    for rule in range(len(overlaps)):
        terms = problem.terms[rule]
        beneath, highest, lowest = 0.0, -math.inf, math.inf  # the cost and levels of the lines from `place` down
        for index in range(len(taken)):
            taken[index] = 0.0
        for place in range(default, -1, -1):
            overlap, whole = overlaps[rule, slots[place]], listed.sums[place]
            for index in range(len(taken)):
                taken[index] += overlap[index]
                left[index] = whole[index] - overlap[index]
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


_MOST_KNOCKED_OUT = 3  # more would throw away most of a list, and cost as much as starting afresh


class Found(NamedTuple):
    cost: float
    lines: Lines

    def beats(self, other: "Found") -> bool:
        return self.cost < other.cost - SAME_COST


class LocalSearch:
    """`on_step` is told of the best list so far, after every scan of the rules."""

    def __init__(self, problem: Problem, on_step: Callable[[Found], None]) -> None:
        self._problem, self._on_step, self._inserter = problem, on_step, Inserter(problem)
        self._scanned: dict[Lines, tuple[Found, Found]] = {}
        self.best = self._appraised(())

    def run(self, start: Lines, restarts: int, rng: np.random.Generator) -> Found:
        self._descend(self.mended(start))
        for _ in range(restarts):
            if not (lines := self.best.lines):
                break
            count = min(int(rng.integers(2, _MOST_KNOCKED_OUT + 1)), len(lines))
            out = rng.choice(lines, count, replace=False).tolist()
            rest = self.mended(tuple(rule for rule in lines if rule not in out))
            self._descend(self._filled(rest, banned=out))
        return self.best

    def fill(self) -> Found:
        """The list that adding alone comes to."""
        return self._filled(self.best, banned=[])

    def _descend(self, found: Found) -> None:
        """Lines take turns to be dropped or replaced, until none of them gains by it."""
        place = failures = 0
        found = self._filled(found, banned=[])
        while failures < len(found.lines):
            place = (place + 1) % len(found.lines)
            dropped, replaced = self._scan(without(found.lines, place))
            better = replaced if replaced.beats(dropped) else dropped
            if better.beats(found):
                found, failures = self._filled(better, banned=[]), 0
            else:
                failures += 1

    def _filled(self, found: Found, banned: list[int]) -> Found:
        while True:
            if found.beats(self.best):
                self.best = found
            if len(found.lines) >= self._problem.most_rules:
                return found
            _, longer = self._scan_without(found.lines, banned) if banned else self._scan(found.lines)
            if not longer.beats(found):
                return found
            found = longer

    def _scan(self, lines: Lines) -> tuple[Found, Found]:
        if lines not in self._scanned:
            self._scanned[lines] = self._scan_without(lines, [])
        return self._scanned[lines]

    def _scan_without(self, lines: Lines, banned: list[int]) -> tuple[Found, Found]:
        """The list as it is, and with the best rule added."""
        own_cost, costs, places = self._inserter.into(lines)
        self._on_step(self.best)
        costs[[*banned, *lines]] = math.inf
        rule = first_of_least(costs)
        longer = inserted(self._problem, lines, rule, places[rule])
        return Found(own_cost, lines), Found(float(costs[rule]), longer)

    def mended(self, lines: Lines) -> Found:
        """The list, less any lines that keep it from meeting its terms."""
        found = self._appraised(lines)
        while found.cost == math.inf and found.lines:
            places = reversed(range(len(found.lines)))
            shorter = [self._appraised(without(found.lines, place)) for place in places]
            found = shorter[first_of_least(np.array([each.cost for each in shorter]))]
        return found

    def _appraised(self, lines: Lines) -> Found:
        return Found(Appraisal.of(self._problem, lines).cost, lines)


def without(lines: Lines, place: int) -> Lines:
    return (*lines[:place], *lines[place + 1 :])


def first_of_least(costs: Array) -> int:
    return int((costs <= costs.min() + SAME_COST).argmax())
