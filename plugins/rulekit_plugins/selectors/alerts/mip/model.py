"""The score and the limits as a cvxpy problem: a binary for each rule, and a variable for each group of rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

import rulekit.mip
from rulekit import Array
from rulekit_plugins.selectors.alerts.candidates import Candidates
from rulekit_plugins.selectors.alerts.mip.variables import Groups, Variables
from rulekit_plugins.selectors.alerts.objective import Catch


class Model:
    def __init__(
        self, candidates: Candidates, groups: Groups, prices: Array, functions: Sequence[Callable[..., Any]]
    ) -> None:
        objective, goal = candidates.objective, candidates.objective.goal
        self._objective, self._groups = objective, groups
        self._variables = variables = Variables(candidates, groups)
        self._of_user = rulekit.mip.user_constraints(functions, variables)
        picked, reached = variables.picked, variables.reached
        covers = scipy.sparse.csr_array(np.pad(groups.covers, ((0, 0), (0, 1))).astype(float))
        self.constraints = [picked[-1] == 0, reached <= covers @ picked, *self._of_user]
        some_groups, their_rules = np.nonzero(groups.covers)
        if len(some_groups):
            self.constraints.append(reached[some_groups] >= picked[their_rules])
        if objective.room < len(groups.shortlist):
            self.constraints.append(cp.sum(picked) <= objective.room)

        hits, alarms = (objective.weights * side for side in (objective.is_positive, ~objective.is_positive))
        self._catch = catch = Catch(*map(variables.weigh, (objective.gains, hits, alarms)))
        self._paid = np.append(prices[groups.shortlist], 0) @ picked
        if goal.max_flagged < math.inf:
            self.constraints.append(catch.hits + catch.alarms <= goal.max_flagged)
        if goal.max_alarms < math.inf:
            self.constraints.append(catch.alarms <= goal.max_alarms)
        if goal.min_precision:
            self.constraints.append(catch.hits >= goal.min_precision * (catch.hits + catch.alarms))

    def shortfall(self, score: float) -> Any:
        """An expression that is below 0 exactly for the sets that score more."""
        goal, catch = self._objective.goal, self._catch
        return score * (goal.base + goal.slope * (catch.gain + catch.alarms)) - (catch.gain - self._paid)

    def set_to(self, chosen: tuple[int, ...]) -> None:
        """Give the variables their exact values for a set of shortlisted candidates."""
        is_picked = np.isin(self._groups.shortlist, chosen)
        self._variables.picked.value = np.append(is_picked, False).astype(float)
        self._variables.reached.value = self._groups.covers[:, is_picked].any(axis=1).astype(float)

    def chosen(self) -> tuple[int, ...]:
        """The set that the variables' values stand for."""
        return tuple(self._groups.shortlist[self._variables.picked.value[:-1] > 0].tolist())

    def exact_score(self, chosen: tuple[int, ...]) -> float:
        """Minus infinity if the set breaks a limit or a constraint. The solver itself works to a tolerance."""
        self.set_to(chosen)
        goal, catch = self._objective.goal, Catch(*(float(each.value) for each in self._catch))
        try:
            is_allowed = goal.allows(catch) and rulekit.mip.holds(self._of_user)
        except ValueError:  # a variable of the user's own has no value yet
            is_allowed = False
        return float(goal.score(catch, self._paid.value)) if is_allowed else -math.inf

    @property
    def has_users_variables(self) -> bool:
        own = {self._variables.picked.id, self._variables.reached.id}
        return any(variable.id not in own for constraint in self._of_user for variable in constraint.variables())

    def rule_out(self, chosen: tuple[int, ...]) -> None:
        """Forbid exactly this set."""
        signs = np.append(np.where(np.isin(self._groups.shortlist, chosen), 1.0, -1.0), 0)
        self.constraints.append(signs @ self._variables.picked <= len(chosen) - 1)
