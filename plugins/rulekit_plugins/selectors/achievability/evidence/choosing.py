"""Keeping the actions that gain beyond chance, each with only the changes that it needs.

Rules with the most changes go first. One whose weakest change adds nothing loses it, and joins those with fewer.
Among *rivals*, which are rules for the same changes, the one with the most evidence goes first. Another is kept for the
rows that it adds.
"""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulekit import Array
from rulekit.compiled import in_parallel
from rulekit.helpers import plural
from rulekit_plugins.selectors.achievability.evidence.adjusting import CELLS
from rulekit_plugins.selectors.achievability.evidence.cases import Action, Candidate, Case, cases_of
from rulekit_plugins.selectors.achievability.evidence.contrasts import Contrasts
from rulekit_plugins.selectors.achievability.evidence.estimates import GainEstimate
from rulekit_plugins.selectors.achievability.evidence.groups import EVERYONE, LEAST_SHARE, GainGroups, GroupSearch
from rulekit_plugins.selectors.achievability.following import Conditions, Slot, column_of

_DEPTH = 3  # of one change's groups. Those of several multiply, so they get one less
_SAME_ROWS = 0.95  # of an action's rows: with so many within another of the same gain, it says nothing more


class _Screened(NamedTuple):
    """A candidate by its weakest change."""

    candidate: Candidate
    slot: Slot
    estimate: GainEstimate
    log_p: float


class ActionChooser:
    """`dropped` counts the rules lost for each reason, and `incomparable` has changes that could not be judged."""

    def __init__(self, contrasts: Contrasts, max_p_value: float, progress: Callable[[str], None]) -> None:
        self._contrasts, self._following, self._progress = contrasts, contrasts.following, progress
        self._max_p_value, self._log_bar = max_p_value, math.log(max_p_value)
        self._kind_of = functools.cache(self._make_kind)
        self._waiting: defaultdict[int, dict[Candidate, None]] = defaultdict(dict)
        self.dropped: Counter[str] = Counter()
        self.incomparable: dict[Slot, None] = {}

    def candidate(self, conditions: Conditions) -> Candidate:
        slots = tuple(slot for slot in self._following.slots(conditions) if self._following.movers(slot).any())
        return Candidate(tuple(each for each in conditions if each.column not in map(column_of, slots)), slots)

    def measure(self, candidates: Sequence[Candidate]) -> list[Action]:
        """Each as it stands, on all the rows that can follow it, whatever its gain."""

        def action(candidate: Candidate) -> Action:
            groups = [EVERYONE] * len(candidate.slots)
            untested = Action(candidate, groups, cases_of(candidate, groups, self._contrasts, 1), 0)
            return Action(candidate, groups, untested.cases, self._log_p(untested.estimate, candidate.conditions))

        ranked = sorted(candidates, key=lambda each: repr(each.slots))  # so that neighbours share their contrasts
        actions = dict(zip(ranked, in_parallel(action, ranked), strict=True))
        self.incomparable = {slot: None for each in candidates if not actions[each].cases for slot in each.slots}
        return [actions[candidate] for candidate in candidates]

    def choose(self, candidates: Iterable[Candidate]) -> list[Action]:
        for candidate in candidates:
            self._offer(candidate)
        kept: list[Action] = []
        for size in range(max(self._waiting, default=0), 0, -1):
            self._progress(f"testing {plural(len(self._waiting[size]), 'rule')} with {plural(size, 'change')}")
            screened = list(self._screened(list(self._waiting[size])))
            alike: defaultdict[Hashable, list[Candidate]] = defaultdict(list)
            for each in sorted(screened, key=lambda each: round(each.log_p, 6)):
                if each.log_p <= self._log_bar or (size == 1 and not each.candidate.stable):
                    alike[tuple(map(self._kind_of, each.candidate.slots))].append(each.candidate)
            for rivals in in_parallel(lambda some: _Rivals(some, self._contrasts, self._max_p_value), alike.values()):
                kept += rivals.kept
                self._waiting[size - 1] |= dict.fromkeys(rivals.simpler)
            chosen = {action.candidate for action in kept}
            for each in screened:
                if each.candidate not in chosen:
                    self._pass_over(each)
        for slot in (slot for action in kept for slot in action.candidate.slots):
            self.incomparable.pop(slot, None)
        return kept

    def _offer(self, candidate: Candidate) -> None:
        waiting = self._waiting[len(candidate.slots)]
        if candidate in waiting:
            self.dropped["adds_nothing"] += 1
        waiting[candidate] = None

    def _pass_over(self, screened: _Screened) -> None:
        if screened.log_p <= self._log_bar:
            self.dropped["adds_nothing"] += 1
        elif len(screened.candidate.slots) > 1:
            self._offer(screened.candidate.without(screened.slot))
        else:
            self.dropped["no_gain" if screened.estimate.is_comparable else "too_few_comparable"] += 1

    def _log_p(self, estimate: GainEstimate, conditions: Conditions) -> float:
        return estimate.log_p + self._contrasts.log_tries(conditions)

    def _screened(self, candidates: list[Candidate]) -> Iterator[_Screened]:
        """All the tests of one change are made together, since they share its contrast."""
        askers: defaultdict[Slot, list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            for slot in candidate.slots:
                askers[slot].append(candidate)

        def estimates(slot: Slot) -> dict[Candidate, GainEstimate]:
            return {each: self._contrasts.estimate(slot, each.context(slot)) for each in askers[slot]}

        slots = sorted(askers, key=column_of)
        found = dict(zip(slots, in_parallel(estimates, slots), strict=True))
        for slot in slots:
            if not any(each.is_comparable for each in found[slot].values()):
                self.incomparable[slot] = None
            else:
                self.incomparable.pop(slot, None)
        for candidate in candidates:
            slot = min(candidate.slots, key=lambda each: round(float(found[each][candidate].z), 6))
            estimate = found[slot][candidate]
            yield _Screened(candidate, slot, estimate, self._log_p(estimate, candidate.conditions))

    def _make_kind(self, slot: Slot) -> Hashable:
        """Equal for changes that ask the same: the same new values or, of a number's many, the same way and terms."""
        move = self._following.moving(slot).move
        moves, column = move.within(self._following.max_cost), move.lever.column
        if column.is_numeric and len(column.distinct) > CELLS:
            ways = np.unique(move.end[moves] > move.start[moves])
            return column.name, *ways.tolist(), *np.unique(move.entry[moves]).tolist()
        return column.name, *np.unique(move.end[moves]).tolist()


class _Rivals:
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

    def _groups(self, candidate: Candidate) -> list[GainGroups]:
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
        edge = LEAST_SHARE * self._contrasts.weigh(lacking) if len(candidate.slots) > 1 else 0
        return reach > edge

    def _log_p(self, candidate: Candidate, groups: Sequence[GainGroups], rows: Array) -> float:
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
