"""Rules for the same changes. The one with the most evidence goes first, and another is kept for rows that it adds."""

import math
from collections.abc import Sequence

import numpy as np

from rulekit import Array
from rulekit_plugins.selectors.achievability.evidence.cases import Action, Candidate, Case, cases_of
from rulekit_plugins.selectors.achievability.evidence.contrasts import Contrasts
from rulekit_plugins.selectors.achievability.evidence.groups import EVERYONE, LEAST_SHARE, Groups, GroupSearch
from rulekit_plugins.selectors.achievability.following import column_of

_DEPTH = 3  # of one change's groups. Those of several multiply, so they get one less
_SAME_ROWS = 0.95  # of an action's rows: with so many within another of the same gain, it says nothing more


class Rivals:
    """Of `candidates`, best first. `simpler` are forms with one change fewer, for the rows that do not need all."""

    def __init__(self, candidates: Sequence[Candidate], contrasts: Contrasts, max_p_value: float) -> None:
        self._contrasts, self._following = contrasts, contrasts.following
        self._max_p_value, self._log_bar = max_p_value, math.log(max_p_value)
        self._unserved = self._following.everyone
        self.kept: list[Action] = []
        self.simpler: list[Candidate] = []
        for candidate in candidates:
            self._consider(candidate)

    def _consider(self, candidate: Candidate) -> None:
        """A rule with no stable condition is searched whatever its overall gain, which may lie in a small group."""
        as_a_whole = [EVERYONE] * len(candidate.slots)
        if candidate.stable and self._log_p(candidate, as_a_whole, self._unserved) > self._log_bar:
            return
        groups = self._groups(candidate)
        cases = cases_of(candidate, groups, self._contrasts, self._max_p_value)
        needs_all = self._needs_all(candidate, cases)
        if len(groups) > 1 and not (needs_all and all(() in each.wholes for each in groups)):
            self.simpler += map(candidate.without, candidate.slots)
        if needs_all and self._log_p(candidate, groups, self._unserved) <= self._log_bar:
            action = Action(candidate, groups, cases, self._log_p(candidate, groups, self._following.everyone))
            self.kept = [*(other for other in self.kept if not self._repeats(other, action)), action]
            self._unserved = self._unserved & ~self._served(action)

    def _groups(self, candidate: Candidate) -> list[Groups]:
        touched, groups = self._following.affected(candidate.slots).union(map(column_of, candidate.slots)), []
        for slot in candidate.slots:
            left_out = touched - {column_of(slot)}
            search = GroupSearch(self._contrasts, slot, candidate.context(slot), left_out, self._max_p_value)
            groups.append(search.groups(_DEPTH if len(candidate.slots) == 1 else _DEPTH - 1))
        return groups

    def _needs_all(self, candidate: Candidate, cases: Sequence[Case]) -> bool:
        """Whether some rows gain by each of its changes. Of several, more than the edge at which their groups meet."""
        reach = sum(case.reach for case in cases if case.changes == candidate.slots)
        lacking = self._following.followers(candidate.conditions)
        for slot in candidate.slots:
            lacking = lacking & self._following.movers(slot)
        return reach > (len(candidate.slots) > 1) * LEAST_SHARE * self._contrasts.weigh(lacking)

    def _log_p(self, candidate: Candidate, groups: Sequence[Groups], rows: Array) -> float:
        """Of its weakest change on some rows, each change in its best group."""
        by_slot = []
        for slot, found in zip(candidate.slots, groups, strict=True):
            log_ps = [0.0]
            for group in dict.fromkeys([*found.wholes, *found.parts]):
                estimate = self._contrasts.estimate(slot, candidate.context(slot) + group, rows)
                log_ps.append(estimate.log_p + self._contrasts.log_tries(candidate.conditions + group))
            by_slot.append(min(log_ps))
        return max(by_slot)

    def _served(self, action: Action) -> Array:
        """The rows of its groups, whether or not they have made its changes."""
        levers, served = set(map(column_of, action.candidate.slots)), np.zeros_like(self._unserved)
        for case in action.cases:
            conditions = (*action.candidate.stable, *case.conditions)
            served |= self._following.meeting_all(each for each in conditions if each.column not in levers)
        return served

    def _repeats(self, one: Action, other: Action) -> bool:
        rows, weigh = self._served(one), self._contrasts.weigh
        low, high = one.estimate.interval
        return bool(
            low <= other.estimate.gain <= high and weigh(rows & self._served(other)) >= _SAME_ROWS * weigh(rows)
        )
