"""Which rules of a policy may be edited, and what an edit is.

A *protected* rule does not flag, or is locked. The first protected rule that fits a row, or else the default, settles
it unless an editable rule above that fits too. So the flagged rows are a union, whatever the order of the others.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array, Condition
from rulekit.flagging import Catch

DROP_RULE, DROP_CONDITION, CHANGE, ADD_CONDITION, ADD_RULE = range(5)
"""The kinds of edit."""


class Edit(NamedTuple):
    """`rule` is a position in the policy or, for a new rule, in the pool."""

    kind: int
    rule: int
    old: Condition | None = None
    new: Condition | None = None
    price: float = 0.0


class Plan(NamedTuple):
    edits: tuple[Edit, ...]
    catch: Catch

    @property
    def paid(self) -> float:
        return sum(edit.price for edit in self.edits)

    @property
    def merit(self) -> float:
        return float(self.catch.gain - self.paid)

    @property
    def flagged(self) -> float:
        return float(self.catch.hits + self.catch.alarms)


class Reach(NamedTuple):
    """Bitsets of rows."""

    settled: Array  # those that are flagged whatever the editable rules do
    of_rules: Array  # [editable rule]: those that it would flag, if it fitted them
    of_new_rules: Array  # the same for one at the end


class Roles:
    def __init__(self, policy: rulekit.Policy, locked: Iterable[str]) -> None:
        self.policy, self.ifs = policy, [rule.conditions for rule in policy]
        self.flags = np.array([action in policy.flag for action in policy.line_actions])
        """For each rule, and then the default."""
        protected = {*np.flatnonzero(~self.flags[:-1]).tolist(), *policy.positions_of(locked)}
        self.protected = sorted(protected)
        self.editable = [position for position in range(len(policy)) if position not in protected]
        self.slots = {position: slot for slot, position in enumerate(self.editable)}

    def reach(self, covers: Array, everything: Array) -> Reach:
        """`covers` has a bitset for each rule of the policy."""
        settled, left = np.zeros_like(everything), everything
        of_rules = np.zeros((len(self.editable), len(everything)), np.uint64)
        for position, cover in enumerate(covers):
            if position in self.slots:
                of_rules[self.slots[position]] = left
            else:
                settled, left = settled | cover & left if self.flags[position] else settled, left & ~cover
        return Reach(settled | left if self.flags[-1] else settled, of_rules, left)
