"""Keeping the actions that gain beyond chance, each with only the changes that it needs.

Rules with the most changes go first. One whose weakest change adds nothing loses it, and joins those with fewer.
"""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulekit.compiled import in_parallel
from rulekit.helpers import plural
from rulekit_plugins.selectors.achievability.evidence.adjusting import CELLS
from rulekit_plugins.selectors.achievability.evidence.cases import Action, Candidate, cases_of
from rulekit_plugins.selectors.achievability.evidence.contrasts import Contrasts
from rulekit_plugins.selectors.achievability.evidence.estimates import Estimate
from rulekit_plugins.selectors.achievability.evidence.groups import EVERYONE
from rulekit_plugins.selectors.achievability.evidence.rivals import Rivals
from rulekit_plugins.selectors.achievability.following import Conditions, Slot, column_of


class _Screened(NamedTuple):
    """A candidate by its weakest change."""

    candidate: Candidate
    slot: Slot
    estimate: Estimate
    log_p: float


class Chooser:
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
            for rivals in in_parallel(lambda some: Rivals(some, self._contrasts, self._max_p_value), alike.values()):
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
        self.dropped["adds_nothing"] += candidate in waiting
        waiting[candidate] = None

    def _pass_over(self, screened: _Screened) -> None:
        if screened.log_p <= self._log_bar:
            self.dropped["adds_nothing"] += 1
        elif len(screened.candidate.slots) > 1:
            self._offer(screened.candidate.without(screened.slot))
        else:
            self.dropped["no_gain" if screened.estimate.is_comparable else "too_few_comparable"] += 1

    def _log_p(self, estimate: Estimate, conditions: Conditions) -> float:
        return estimate.log_p + self._contrasts.log_tries(conditions)

    def _screened(self, candidates: list[Candidate]) -> Iterator[_Screened]:
        """All the tests of one change are made together, since they share its contrast."""
        askers: defaultdict[Slot, list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            for slot in candidate.slots:
                askers[slot].append(candidate)

        def estimates(slot: Slot) -> dict[Candidate, Estimate]:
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
