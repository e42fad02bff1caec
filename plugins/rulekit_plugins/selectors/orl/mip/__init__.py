"""The MIP engine: cvxpy and SCIP, warm-started by the search."""

import math
from typing import TYPE_CHECKING

import numpy as np

import rulekit
import rulekit.mip
from rulekit_plugins.selectors.orl import search
from rulekit_plugins.selectors.orl.mip.model import Model
from rulekit_plugins.selectors.orl.mip.shortlist import make_shortlist
from rulekit_plugins.selectors.orl.mip.variables import Groups, Variables
from rulekit_plugins.selectors.orl.objective import Choice, Objective
from rulekit_plugins.selectors.orl.search.problem import Problem
from rulekit_plugins.selectors.orl.status import Status

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl

_NODES = 2_000  # at effort = 1
_MAX_CELLS = 400_000  # groups times rules, past which building the model alone takes minutes


def check_constraints(options: "Orl", objective: Objective, rules: rulekit.RuleSet) -> None:
    """Try users' functions on an empty shortlist, to refuse bad ones before any search."""
    groups = Groups(objective, rules, np.zeros(0, np.int64))
    rulekit.mip.user_constraints(options.constraints, Variables(objective, rules, groups))


def run(options: "Orl", objective: Objective, rules: rulekit.RuleSet, rng: np.random.Generator, status: Status) -> None:
    formulation, whole = options.formulation or "compact", len(rules) <= options.shortlist
    status.facts["formulation"] = formulation
    # The search ignores users' constraints. Its lists are then only hints, but its bound still holds.
    relaxed = Status(status.stop_flag) if options.constraints else status
    problem = Problem(objective, rules)
    local, _ = search.search(problem, min(options.budget, 1), options.memory, rng, relaxed, prove=not whole)
    status.raise_bound(relaxed.bound)
    if status.bound == math.inf:
        return
    hints = [
        *([relaxed.best] if relaxed.best else []),
        *(problem.choice(each[:-1], each[-1]) for each in local.seen[::-1]),
    ]
    groups = make_shortlist(objective, rules, hints, options.shortlist)
    if not whole:
        status.facts["shortlist"] = len(groups.shortlist)
        status.warnings.append(
            f"The MIP was given a shortlist of {len(groups.shortlist)} of the {len(rules):,} candidates. "
            "The lower bound is the search's, over all of them."
        )
    if groups.covers.size > _MAX_CELLS:
        raise rulekit.InputError(
            f"the MIP would have {len(groups):,} groups of rows for {len(groups.shortlist)} rules, which is too "
            "large. Lower shortlist, or use engine=search."
        )
    model = Model(objective, rules, groups, formulation, options.constraints)

    def offer(choice: Choice) -> None:
        """The solver works to a tolerance, so a list counts only once it has been checked exactly."""
        model.set_decisions(choice)
        try:
            allowed = rulekit.mip.holds(model.of_user)
        except ValueError:  # a variable of the user's own has no value yet
            allowed = False
        if allowed:
            status.offer(choice, objective.score(objective.as_list(rules, choice)))

    usable = [hint for hint in dict.fromkeys(hints) if np.isin(hint.rules, groups.shortlist).all()]
    for choice in [*usable[:8], *(Choice((), default) for default in range(groups.classes))]:
        offer(choice)
    if status.stopped:
        return
    start = status.best if status.best and np.isin(status.best.rules, groups.shortlist).all() else None
    model.start_from(start or Choice((), 0))
    solver = rulekit.mip.Solver(model.cost, model.constraints)

    def show(best: float, bound: float) -> None:
        status.pending = best
        status.raise_bound(_eased(bound) if whole else 0)

    nodes = None if options.budget == math.inf else math.ceil(_NODES * options.budget)
    outcome = solver.solve(nodes=nodes, should_stop=lambda: status.stopped, on_bounds=show)
    for _ in solver.solutions():
        offer(model.choice())
        if status.objective <= model.cost.value + 1e-6:
            break
    if whole:
        status.tolerance = 1e-6
        status.raise_bound(math.inf if outcome == "infeasible" and status.best is None else _eased(solver.bound))
    elif outcome == "optimal":
        status.facts["shortlist_status"] = "optimal"


def _eased(bound: float) -> float:
    """SCIP's bound, less its tolerance. It reports 1e20 for a problem that it is about to call infeasible."""
    return bound * (1 - 1e-7) if abs(bound) < 1e19 else 0
