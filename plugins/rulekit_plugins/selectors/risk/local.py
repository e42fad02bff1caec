"""Local search: add, drop, replace and move rules while that pays; then knock a few out and try again."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.selectors.risk.insertion import Inserter, inserted
from rulekit_plugins.selectors.risk.problem import SAME_COST, Appraisal, Lines, Problem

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
