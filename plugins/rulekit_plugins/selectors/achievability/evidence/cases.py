"""An action's gain, case by case. The rows of a case need the same changes, and gain alike.

Several changes are made one after another. Each is judged among the rows that have made the earlier ones and not the
later, and their gains add up.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulekit import Array
from rulekit.helpers import canonical
from rulekit_plugins.selectors.achievability.evidence.contrasts import Contrasts
from rulekit_plugins.selectors.achievability.evidence.estimates import GainEstimate
from rulekit_plugins.selectors.achievability.evidence.groups import GainGroups
from rulekit_plugins.selectors.achievability.following import Conditions, Slot, column_of


class Candidate(NamedTuple):
    """A rule's IF. A condition that no row is allowed to move to counts as stable."""

    stable: Conditions
    slots: tuple[Slot, ...]

    @property
    def conditions(self) -> Conditions:
        return canonical([*self.stable, *(each for slot in self.slots for each in slot)])

    def without(self, slot: Slot) -> "Candidate":
        return Candidate(self.stable, tuple(each for each in self.slots if each != slot))

    def context(self, slot: Slot) -> Conditions:
        """The rows for which this change is the only one left."""
        return self.without(slot).conditions


class Case(NamedTuple):
    changes: tuple[Slot, ...]
    conditions: Conditions  # beyond the rule's stable ones
    rows: Array
    reach: float  # the weight of those rows
    before: float  # the share of them that are positive
    estimate: GainEstimate


@dataclass(frozen=True)
class Action:
    """`groups` has an entry for each slot. `log_p` allows for how many such rules could have been tried."""

    candidate: Candidate
    groups: Sequence[GainGroups]
    cases: Sequence[Case]
    log_p: float

    @property
    def reach(self) -> float:
        return sum(case.reach for case in self.cases)

    @property
    def before(self) -> float:
        return sum(case.reach * case.before for case in self.cases) / self.reach if self.cases else math.nan

    @property
    def estimate(self) -> GainEstimate:
        """The mean over its rows. Cases that differ only in their levers share rows, so their errors may add up."""
        if not self.cases:
            return GainEstimate(math.nan, math.nan, math.nan, False)
        levers = set(map(column_of, self.candidate.slots))
        errors: dict[Conditions, Array] = {}
        for case in self.cases:
            group = tuple(each for each in case.conditions if each.column not in levers)
            error = np.sqrt([case.estimate.variance, case.estimate.test_variance]) * case.reach / self.reach
            errors[group] = errors.get(group, 0) + error
        variance, test_variance = np.square(list(errors.values())).sum(axis=0)
        gain = sum(case.reach * case.estimate.gain for case in self.cases) / self.reach
        return GainEstimate(gain, variance, test_variance, True)


class _Draft(NamedTuple):
    changes: tuple[Slot, ...]
    conditions: Conditions
    rows: Array


def cases_of(
    candidate: Candidate, groups: Sequence[GainGroups], contrasts: Contrasts, max_p_value: float
) -> list[Case]:
    """Those with comparable rows and a gain that passes. A row belongs to the first that fits it."""
    left, cases = contrasts.following.followers(candidate.conditions), []
    for draft in _drafts(candidate, groups, left, contrasts):
        rows = draft.rows & left
        if not rows.any():
            continue
        found = _estimate(candidate, draft, contrasts)
        if found.is_comparable and found.log_p <= math.log(max_p_value):
            reach, positives = contrasts.weigh(rows), contrasts.weigh(rows & contrasts.positives)
            cases.append(Case(draft.changes, draft.conditions, rows, reach, positives / reach, found))
            left = left & ~rows
    return cases


def _drafts(candidate: Candidate, groups: Sequence[GainGroups], followers: Array, contrasts: Contrasts) -> list[_Draft]:
    """Each change is needed in one of its parts, or else is not needed, anywhere that it would help."""
    following, drafts = contrasts.following, [_Draft((), (), followers)]
    for slot, found in zip(candidate.slots, groups, strict=True):
        fits = following.moving(slot).fits
        elsewhere = [tuple(each for each in whole if each.column != column_of(slot)) for whole in found.wholes]
        options = [_Draft((slot,), part, following.meeting_all(part) & ~fits) for part in found.parts]
        options += [_Draft((), whole, following.meeting_all(whole) & fits) for whole in dict.fromkeys(elsewhere)]
        drafts = [
            _Draft(draft.changes + option.changes, canonical(draft.conditions + option.conditions), rows)
            for draft in drafts
            for option in options
            if (rows := draft.rows & option.rows).any()
        ]
    return drafts


def _estimate(candidate: Candidate, draft: _Draft, contrasts: Contrasts) -> GainEstimate:
    steps = []
    for place, slot in enumerate(draft.changes):
        later = draft.changes[place + 1 :]
        made = Candidate(candidate.stable, tuple(each for each in candidate.slots if each not in (slot, *later)))
        moved = set(map(column_of, made.slots))
        waiting = contrasts.following.everyone
        for each in later:
            waiting = waiting & ~contrasts.following.moving(each).fits
        conditions = (*made.conditions, *(each for each in draft.conditions if each.column not in moved))
        steps.append(contrasts.estimate(slot, conditions, waiting))
    return GainEstimate(
        gain=float(np.clip(sum(step.gain for step in steps), -1, 1)),
        variance=float(sum(step.variance for step in steps)),
        test_variance=float(sum(step.test_variance for step in steps)),
        is_comparable=all(step.is_comparable for step in steps),
    )
