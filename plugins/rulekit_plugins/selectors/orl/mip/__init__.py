"""The MIP engine: cvxpy and SCIP, warm-started by the search."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

import rulekit
import rulekit.mip
from rulekit.optimising import Optimisation
from rulekit_plugins.selectors.orl import search
from rulekit_plugins.selectors.orl.mip.model import Model
from rulekit_plugins.selectors.orl.mip.shortlist import make_shortlist
from rulekit_plugins.selectors.orl.mip.variables import Groups, Variables
from rulekit_plugins.selectors.orl.objective import Choice, Objective
from rulekit_plugins.selectors.orl.search.plainer import plainest
from rulekit_plugins.selectors.orl.search.problem import Problem

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl

_NODES = 2_000  # at effort = 1
_MAX_CELLS = 400_000  # groups times rules, past which building the model alone takes minutes
_HINTS = 8  # of the search's lists to check as a start: the best, and the last round's
_SOLVES = 20  # SCIP may take a cap of millions that is passed by a cent for met. Such lists are ruled out in turn
_TOLERANCE = 1e-6  # SCIP's, for constraints
_BOUND_ERROR = 1e-7  # SCIP's tolerance for the duals, on which its bound rests
_SOLVERS_INFINITY = 1e19  # SCIP's is 1e20, give or take the objective's constant


def check_constraints(options: "Orl", objective: Objective, rules: rulekit.RuleSet) -> None:
    """Try users' functions on an empty shortlist, to refuse bad ones before any search."""
    groups = Groups(objective, rules, np.zeros(0, np.int64))
    rulekit.mip.user_constraints(options.constraints, Variables(objective, rules, groups))


def run(
    options: "Orl",
    objective: Objective,
    rules: rulekit.RuleSet,
    optimisation: Optimisation[Choice],
    context: rulekit.Context,
) -> None:
    formulation = options.formulation or "compact"
    whole = len(rules) <= options.shortlist
    context.facts["formulation"] = formulation
    # The search ignores users' constraints. Its lists are then only hints, but its bound still holds.
    relaxed = optimisation.relaxation() if options.constraints else optimisation
    problem = Problem(objective, rules)
    local, _ = search.search(problem, min(options.budget, 1), options.memory, relaxed, prove=not whole)
    optimisation.raise_bound(relaxed.bound)
    if optimisation.bound == math.inf or (optimisation.has_best and optimisation.should_stop()):
        return
    hints = [problem.choice(each[:-1], each[-1]) for each in reversed(local.seen)]
    if relaxed.has_best:
        hints.insert(0, relaxed.best)
    groups = make_shortlist(objective, rules, hints, options.shortlist)
    if not whole:
        context.facts["shortlist"] = len(groups.shortlist)
        context.warn(
            f"The MIP was given a shortlist of {len(groups.shortlist)} of the {len(rules):,} candidates. "
            "The lower bound is the search's, over all of them."
        )
    if groups.covers.size > _MAX_CELLS:
        raise rulekit.InputError(
            f"the MIP would have {len(groups):,} groups of rows for {len(groups.shortlist)} rules, which is too "
            "large. Lower shortlist, or use engine=search."
        )
    model = Model(objective, rules, groups, formulation, options.constraints)

    def allowed(choice: Choice) -> bool:
        """Whether a list meets the user's constraints."""
        if not options.constraints:
            return True
        if not np.isin(choice.rules, groups.shortlist).all():
            return False
        model.set_decisions(choice)
        try:
            return rulekit.mip.holds(model.of_user)
        except ValueError:  # a variable of the user's own has no value yet
            return False

    def offer(choice: Choice) -> bool:
        """The solver works to a tolerance, so a list counts only once it has been checked exactly."""
        model.set_decisions(choice)
        if is_allowed := allowed(choice):
            optimisation.offer(choice, objective.score(objective.as_list(rules, choice)))
        return is_allowed

    usable = [hint for hint in dict.fromkeys(hints) if np.isin(hint.rules, groups.shortlist).all()]
    for choice in [*usable[:_HINTS], *(Choice((), default) for default in range(groups.classes))]:
        offer(choice)
    if optimisation.should_stop():
        return

    def show(best: float, bound: float) -> None:
        optimisation.pending = best if best < _SOLVERS_INFINITY else math.inf
        optimisation.raise_bound(_eased(bound) if whole else 0)

    nodes = None if options.budget == math.inf else math.ceil(_NODES * options.budget)
    for _ in range(_SOLVES):
        can_start_from_best = optimisation.has_best and np.isin(optimisation.best.rules, groups.shortlist).all()
        model.start_from(optimisation.best if can_start_from_best else Choice((), 0))
        solver = rulekit.mip.Solver(model.cost, model.constraints)
        outcome = solver.solve(nodes=nodes, should_stop=optimisation.should_stop, on_bounds=show)
        refused = _offer_solutions(solver, model, optimisation, offer)
        if outcome != "optimal" or not refused or not all(map(model.rule_out, refused)):
            break
    if whole:
        optimisation.tolerance = _TOLERANCE
        optimisation.raise_bound(
            math.inf if outcome == "infeasible" and not optimisation.has_best else _eased(solver.bound)
        )
    elif outcome == "optimal" and not refused:
        context.facts["shortlist_status"] = "optimal"
    if optimisation.has_best and not optimisation.stopped_by:
        optimisation.keep(plainest(problem, optimisation.best, allowed), optimisation.objective)


def _offer_solutions(
    solver: rulekit.mip.Solver, model: Model, optimisation: Optimisation[Choice], offer: Callable[[Choice], bool]
) -> list[Choice]:
    """Offer the solver's lists, best first, until none can improve. Returns those that break a user's constraint."""
    refused = []
    for _ in solver.solutions():
        choice = model.choice()
        if not offer(choice):
            refused.append(choice)
        elif optimisation.objective <= model.cost.value + _TOLERANCE:
            break
    return refused


def _eased(bound: float) -> float:
    """SCIP's bound, less its tolerance. It reports 1e20 for a problem that it is about to call infeasible."""
    return bound * (1 - _BOUND_ERROR) if abs(bound) < _SOLVERS_INFINITY else 0
