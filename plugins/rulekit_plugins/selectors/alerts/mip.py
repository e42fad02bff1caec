"""The MIP engine: cvxpy and SCIP, warm-started by the search.

F-beta is a ratio, which a MIP cannot hold. So the MIP is asked for the set that most exceeds the best score so far,
which is linear, and asked again with each better score until there is none. This is Dinkelbach's method. Within limits
the score is linear already, and one solve is enough.

The MIP has a binary for each rule, and a variable for each group of rows that the same rules cover.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np
import numpy.typing as npt
import scipy.sparse

import rulekit
import rulekit.mip
from rulekit import Array
from rulekit.flagging import Catch, as_loss
from rulekit.optimising import in_turns
from rulekit_plugins.selectors.alerts.candidates import Candidates, most_promising
from rulekit_plugins.selectors.alerts.objective import SetOptimisation
from rulekit_plugins.selectors.alerts.search import SetSearch, best_or_empty

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts


class CoveredRows:
    """The rows, merged where the same shortlisted rules cover them. Group 0 has those that none can add."""

    def __init__(self, candidates: Candidates, shortlist: Array) -> None:
        self.shortlist, objective = shortlist, candidates.objective
        covered = objective.table.coverage(candidates.rules.take(shortlist)).matrix()
        covered[:, objective.pinned_rows] = False
        rows = np.flatnonzero(covered.any(axis=0))
        patterns = np.packbits(covered[:, rows], axis=0).T
        _, examples, groups = np.unique(patterns, axis=0, return_index=True, return_inverse=True)
        self.covers = np.vstack([np.zeros(len(shortlist), bool), covered[:, rows[examples]].T])
        """[group, rule]"""
        self.of_row = np.zeros(len(objective.table), np.int64)
        self.of_row[rows] = groups.ravel() + 1


class Variables:
    """What a constraint function receives. Every expression is linear in the MIP's decisions."""

    def __init__(self, candidates: Candidates, groups: CoveredRows) -> None:
        self._objective, self._groups = candidates.objective, groups
        self.table, self.rules = candidates.objective.table, candidates.rules
        size = len(groups.shortlist)
        self.picked = cp.Variable(size + 1, boolean=True)  # over the shortlist, and a spare: cvxpy has no empty ones
        self.reached = cp.Variable(len(groups.covers), bounds=[0, 1])  # whether a picked rule covers each group
        self.chosen = _selection(groups.shortlist, np.arange(size), (max(len(self.rules), 1), size + 1)) @ self.picked
        """For each of `rules`, 1 if it joins the pinned ones."""
        self.size = cp.sum(self.picked) + len(self._objective.pinned)
        """The number of rules in the set."""

    @property
    def flagged(self) -> Any:
        """For each row of the table, 1 if the set flags it."""
        rows = len(self.table)
        spread = _selection(np.arange(rows), self._groups.of_row, (rows, len(self._groups.covers)))
        return spread @ self.reached + self._objective.pinned_rows.astype(float)

    def weigh(self, amounts: Array) -> Any:
        """The sum of `amounts`, one for each row, over the flagged rows."""
        by_group = np.bincount(self._groups.of_row, amounts, len(self._groups.covers))
        return by_group @ self.reached + float(amounts[self._objective.pinned_rows].sum())

    def predicts(self, label: rulekit.Value) -> Any:
        """For each row of the table, 1 if the set gives it the class `label`."""
        return self.flagged if self._is_positive(label) else 1 - self.flagged

    def count(self, label: rulekit.Value, rows: npt.ArrayLike | None = None) -> Any:
        """How many of `rows`, a mask over the table, are given the class `label`, counted by weight."""
        weights = self._weights_of(rows)
        return self.weigh(weights) if self._is_positive(label) else weights.sum() - self.weigh(weights)

    def rate(self, label: rulekit.Value, rows: npt.ArrayLike | None = None) -> Any:
        """`count` as a share of those rows."""
        if not (total := self._weights_of(rows).sum()):
            raise rulekit.InputError("the mask selects no rows, so there is no rate.")
        return self.count(label, rows) / total

    def _is_positive(self, label: rulekit.Value) -> bool:
        index = self.table.class_index(label)
        if index not in (self._objective.positive, self._objective.default):
            raise rulekit.InputError(f"an alert set never gives the class {label!r}.")
        return index == self._objective.positive

    def _weights_of(self, rows: npt.ArrayLike | None) -> Array:
        weights = np.ones(len(self.table)) if self.table.weights is None else self.table.weights
        return np.where(rulekit.mip.row_mask(rows, self.table.index), weights, 0.0)


def _selection(rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    return scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)


class SetMip:
    def __init__(
        self, candidates: Candidates, groups: CoveredRows, prices: Array, functions: Sequence[Callable[..., Any]]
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


_NODES = 2_000  # for each solve, at effort = 1
_SOLVES = 30  # the method needs a handful; the rest are for sets that pass a limit by less than SCIP's tolerance
_ENTRIES_A_RULE = 150  # (group, rule) pairs, each a constraint, for each rule that is allowed
_MOST_ENTRIES = 200_000  # past this, building the model alone takes minutes
_TOLERANCE = 1e-6  # SCIP's


def check_constraints(options: "Alerts", candidates: Candidates) -> None:
    """Try users' functions on an empty shortlist, to refuse bad ones before any search."""
    groups = CoveredRows(candidates, np.zeros(0, np.int64))
    rulekit.mip.user_constraints(options.constraints, Variables(candidates, groups))


def run(
    options: "Alerts", candidates: Candidates, prices: Array, search: SetSearch, optimisation: SetOptimisation
) -> None:
    is_whole, context = len(candidates) <= options.shortlist, optimisation.context
    # The search ignores users' constraints. Its sets are then only hints, but its bound still holds.
    relaxed = optimisation.relaxation() if options.constraints else optimisation
    with relaxed:
        search.find(relaxed)
        if not is_whole:
            search.bound(relaxed)
    optimisation.raise_bound(relaxed.bound)
    if optimisation.has_best:  # else even a stopped search goes on to see whether a hint meets the constraints
        optimisation.checkpoint()
    hints = [best_or_empty(relaxed), *sorted(search.seen, key=search.seen.__getitem__, reverse=True)]
    groups = _shortlisted(candidates, prices, hints, options.shortlist)
    model = SetMip(candidates, groups, prices, options.constraints)
    for hint in [*hints, ()]:
        if np.isin(hint, groups.shortlist).all():
            optimisation.offer(hint, -model.exact_score(hint))
    ceiling = _solve(model, candidates, options.budget, optimisation)
    if is_whole:
        optimisation.tolerance = _TOLERANCE
        optimisation.raise_bound(-ceiling)
        return
    context.facts["shortlist"] = len(groups.shortlist)
    if optimisation.has_best:
        context.facts["shortlist_bound"] = as_loss(max(ceiling, -optimisation.objective))
    context.warn(
        f"The MIP was given a shortlist of {len(groups.shortlist)} of the {len(candidates):,} candidates. The lower "
        "bound is the search's, over all of them; the fact shortlist_bound is the MIP's, over the shortlist."
    )


def _solve(model: SetMip, candidates: Candidates, effort: float, optimisation: SetOptimisation) -> float:
    """Offer the shortlist's best sets. Returns a ceiling on their scores."""

    def should_stop() -> bool:
        optimisation.show_progress()
        return optimisation.should_stop()

    goal, ceiling = candidates.objective.goal, 1.0
    nodes = None if effort == math.inf else math.ceil(_NODES * effort)
    for _ in range(_SOLVES):
        if should_stop():
            break
        before = -optimisation.objective
        target = before if optimisation.has_best else 0.0
        model.set_to(best_or_empty(optimisation))
        solver = rulekit.mip.Solver(model.shortfall(target), model.constraints)
        with _offering(solver, model, optimisation) as refused:
            outcome = solver.solve(nodes=nodes, should_stop=should_stop)
        score = -optimisation.objective
        if outcome == "infeasible":
            return score
        ceiling = min(ceiling, target + max(-solver.bound, 0) / goal.base)
        if outcome != "optimal" or ceiling <= score + _TOLERANCE:
            break
        if score == before and (not refused or model.has_users_variables):
            break
        if not model.has_users_variables:
            for chosen in refused:
                model.rule_out(chosen)
    return ceiling


@contextlib.contextmanager
def _offering(
    solver: rulekit.mip.Solver, model: SetMip, optimisation: SetOptimisation
) -> Iterator[list[tuple[int, ...]]]:
    """Offer the solver's sets once it ends, even by Ctrl-C. Yields a list for those that fail the exact check."""
    refused: list[tuple[int, ...]] = []
    try:
        yield refused
    finally:
        for _ in solver.solutions():
            chosen = model.chosen()
            score = model.exact_score(chosen)
            optimisation.offer(chosen, -score)
            if score == -math.inf:
                refused.append(chosen)


def _shortlisted(candidates: Candidates, prices: Array, hints: list[tuple[int, ...]], most: int) -> CoveredRows:
    """The best set's rules, then those of other good sets in turn with the strongest, while the MIP stays small."""
    if len(candidates) <= most:
        groups = CoveredRows(candidates, np.arange(len(candidates)))
    else:
        strongest = most_promising(candidates, candidates.added, candidates.objective.goal, prices, most)
        seen = dict.fromkeys(itertools.chain(*hints))
        ranked = list(dict.fromkeys([*hints[0], *in_turns(seen, strongest)]))
        needed = len(hints[0])
        for size in range(max(most, needed), needed - 1, -max(most // 8, 1)):
            groups = CoveredRows(candidates, np.array(sorted(ranked[:size]), np.int64))
            if groups.covers.sum() <= _ENTRIES_A_RULE * most:
                break
    if groups.covers.sum() > _MOST_ENTRIES:
        raise rulekit.InputError(
            f"the MIP would have {len(groups.covers):,} groups of rows for {len(groups.shortlist)} rules, which is too "
            "large. Lower shortlist, or use engine=search."
        )
    return groups
