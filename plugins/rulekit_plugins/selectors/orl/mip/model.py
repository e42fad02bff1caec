"""The objective and the limits as a cvxpy problem, over either formulation."""

from collections.abc import Callable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np

import rulekit
import rulekit.mip
from rulekit_plugins.selectors.orl.mip.formulations import Compact, Paper
from rulekit_plugins.selectors.orl.mip.variables import Groups, Variables
from rulekit_plugins.selectors.orl.objective import Choice, Objective


class Model:
    def __init__(
        self,
        objective: Objective,
        rules: rulekit.RuleSet,
        groups: Groups,
        formulation: str,
        functions: Sequence[Callable[..., Any]],
    ) -> None:
        self._groups, table = groups, objective.table
        self._variables = variables = Variables(objective, rules, groups)
        self.of_user = rulekit.mip.user_constraints(functions, variables)
        self.constraints = [cp.sum(variables.default) == 1, *self.of_user]
        self._order: Compact | Paper | None = None
        if len(groups.shortlist):
            sized = objective.min_captured > 0
            self._order = Paper(variables, groups) if formulation == "paper" else Compact(variables, groups, sized)
            self.constraints += self._order.constraints
            if sized:
                captured = self._order.captured(groups.weigh(objective.row_weights))
                self.constraints.append(captured >= objective.min_captured * variables.listed)
        else:
            self.constraints += [variables.listed == 0, variables.given[0] == variables.default]

        weights = objective.row_weights * objective.class_weight[table.labels]
        errors = np.column_stack([groups.weigh(weights * (table.labels != label)) for label in range(groups.classes)])
        some = rules.take(groups.shortlist)
        self.cost = cp.sum(cp.multiply(errors, variables.given)) + objective.pinned_cost()
        self.cost += np.append(objective.rule_costs(some), 0)[: variables.listed.size] @ variables.listed
        self._switches: list[tuple[Any, Any]] = []  # each binary that is paid for, and what forces it on
        for column, penalty in objective.unpaid_columns().items():
            if (users := np.flatnonzero(some.uses([column]))).size:
                self._pay(penalty, variables.listed[users])
        for limit, penalty in objective.length_penalty.items():
            if len(objective.pinned) <= limit:
                self._pay(penalty, (variables.size - limit) / variables.listed.size)
        if objective.room < len(some):
            self.constraints.append(cp.sum(variables.listed) <= objective.room)
        if objective.limited:
            actual = table.labels == objective.positive
            false_positives = variables.weigh(objective.positive, objective.row_weights * ~actual)
            found = variables.weigh(objective.positive, objective.row_weights * actual)
            self.constraints += [
                false_positives <= objective.allowed.false_positives,
                objective.class_totals[objective.positive] - found <= objective.allowed.false_negatives,
            ]

    def start_from(self, choice: Choice) -> None:
        """Give every variable its value for a list of shortlisted rules."""
        order = self.set_decisions(choice)
        if self._order:
            self._order.start_from(order, choice.default)
        for switch, trigger in self._switches:
            switch.value = float(np.max(trigger.value) > 0)

    def set_decisions(self, choice: Choice) -> list[int]:
        """Give the variables that users see their exact values for a list. Returns its places in the shortlist."""
        groups, variables = self._groups, self._variables
        order = np.searchsorted(groups.shortlist, choice.rules).tolist()
        given = np.full(len(groups), choice.default)
        for rule in reversed(order):
            given[groups.covers[:, rule]] = groups.labels[rule]
        variables.listed.value = np.isin(np.arange(variables.listed.size), order).astype(float)
        variables.given.value, variables.default.value = (
            np.eye(groups.classes)[given],
            np.eye(groups.classes)[choice.default],
        )
        return list(order)

    def choice(self) -> Choice:
        """The list that the variables' values stand for."""
        listed = np.flatnonzero(self._variables.listed.value)
        order = listed[np.argsort(-self._order.heights()[listed], kind="stable")] if self._order else listed
        return Choice(tuple(self._groups.shortlist[order].tolist()), int(self._variables.default.value.argmax()))

    def rule_out(self, choice: Choice) -> bool:
        """Forbid exactly a list's decisions, if the user's constraints depend on nothing else. Says whether it did."""
        decisions = self._variables.listed, self._variables.default, self._variables.given
        if {each.id for constraint in self.of_user for each in constraint.variables()} - {
            each.id for each in decisions
        }:
            return False
        self.set_decisions(choice)
        changes = (cp.sum(cp.multiply(1 - 2 * each.value, each)) + each.value.sum() for each in decisions)
        self.constraints.append(sum(changes) >= 1)
        return True

    def _pay(self, penalty: float, trigger: Any) -> None:
        switch = cp.Variable(boolean=True)
        self._switches.append((switch, trigger))
        self.constraints.append(trigger <= switch)
        self.cost += penalty * switch
