"""What an alert set is judged by, in plain Python. The engines' answers are checked against this."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

import rulekit
from rulekit import Array
from rulekit.flagging import Goal, Stakes
from rulekit.helpers import pinned_rules
from rulekit.optimising import Optimisation

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts

MOST_RULES = 500  # the proof keeps a list of candidates for each rule of a set

SetOptimisation: TypeAlias = Optimisation[tuple[int, ...]]
"""Its choices are positions among the candidates. It minimises, so its objectives and bound are minus scores."""


class Objective(Stakes):
    """With the pinned rules, and with F-beta as the goal where there is no limit."""

    def __init__(self, options: "Alerts", table: rulekit.Table) -> None:
        super().__init__(options, table)
        self.beta = options.beta or 1.0
        self.default = int(np.bincount(table.labels, self.weights * ~self.is_positive).argmax())
        self.goal = self.goal_for(self.limits)

        self.pinned = self._pinned_rules(options)
        self.room = (MOST_RULES if options.max_rules is None else options.max_rules) - len(self.pinned)
        """How many rules may join the pinned ones."""
        if self.room < 0:
            raise rulekit.InputError(
                f"max_rules allows {len(self.pinned) + self.room}, and the pinned rules are {len(self.pinned)}."
            )
        self.pinned_rows = self.flagged_by(self.pinned)
        self.pinned_catch = self.catch(self.pinned_rows)
        if not self.goal.is_within_caps(self.pinned_catch):
            nearest = self.limits_loosened_for(self.pinned_catch)
            raise rulekit.InputError(
                f"the pinned rules alone break the limits. The nearest that they meet is {nearest}."
            )

    def goal_for(self, limits: Mapping[str, float]) -> Goal:
        slope = 1 / (1 + self.beta**2)
        return super().goal_for(limits) if limits else Goal(self.positives * (1 - slope), slope)

    def flagged_by(self, rules: rulekit.RuleSet) -> Array:
        return np.asarray(self.table.coverage(rules).first() < len(rules))

    def as_model(self, rules: rulekit.RuleSet) -> rulekit.AlertSet:
        positive, default = (self.table.classes[index] for index in (self.positive, self.default))
        whole = rulekit.RuleSet.from_rules([*self.pinned, *rules])
        return rulekit.AlertSet(whole, positive, default, str(self.table.target))

    def _pinned_rules(self, options: "Alerts") -> rulekit.RuleSet:
        table = self.table
        pinned = pinned_rules(options.pinned, table)
        if not len(pinned):
            return pinned
        try:
            if (others := table.class_indices(pinned) != self.positive).any():
                rule = pinned[int(others.argmax())]
                raise rulekit.InputError(f"An alert flags {table.thens[self.positive]}, and this rule does not: {rule}")
            if not (keeps := table.keeps_directions(pinned)).all():
                raise rulekit.InputError(f"This rule goes against monotone: {pinned[int(keeps.argmin())]}")
        except rulekit.InputError as error:
            raise rulekit.InputError(f"pinned: {error}") from None
        return pinned
