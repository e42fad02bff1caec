"""The MIP engine: cvxpy and SCIP on a shortlist of the candidates, warm-started by the search."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

import rulekit
import rulekit.mip
from rulekit import Array
from rulekit.optimising import Optimisation, in_turns
from rulekit_plugins.selectors.orl import search
from rulekit_plugins.selectors.orl.mip_model import ListMip, ShortlistRows, Variables
from rulekit_plugins.selectors.orl.objective import Choice, Objective
from rulekit_plugins.selectors.orl.search.problem import Problem
from rulekit_plugins.selectors.orl.search.ties import plainest

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl

_ENTRIES_A_RULE = 150  # (group, rule) pairs, each a constraint, for each rule that is allowed
_FEWEST_OTHERS = 2  # rules beside the best list's, or the MIP would have nothing to choose from
_SHRINK = 7 / 8  # groups grow quickly with rules, so small steps suffice
_PRICES = 1, 4, 0.25, 16  # of a wrong row against a right one, most useful first


def make_shortlist(objective: Objective, rules: rulekit.RuleSet, lists: list[Choice], most: int) -> ShortlistRows:
    """Rules of the given lists, best first, in turn with the strongest of each class, while the MIP stays small."""
    if len(rules) <= most:
        return ShortlistRows(objective, rules, np.arange(len(rules)))
    best = lists[0].rules if lists else ()
    seen = dict.fromkeys(rule for choice in lists[1:] for rule in choice.rules)
    turns = in_turns(seen, _strongest(objective, rules, most))
    ranked = np.array(list(dict.fromkeys([*best, *turns])))
    size = most
    while True:
        groups = ShortlistRows(objective, rules, np.sort(ranked[:size]))
        if size <= len(best) + _FEWEST_OTHERS or groups.covers.sum() <= _ENTRIES_A_RULE * most:
            return groups
        size = int(size * _SHRINK)


def _strongest(objective: Objective, rules: rulekit.RuleSet, count: int) -> Iterator[int]:
    """The best rules alone, for each class and for several prices of a wrong row. Limits shift that price."""
    counts, labels = objective.table.coverage(rules).counts(), objective.table.class_indices(rules)
    # Single precision drops the noise of the user's scale, which would otherwise decide ties.
    right, covered = ((each / objective.weight_unit).astype(np.float32) for each in (counts.correct, counts.covered))
    rankings: list[Array] = []
    for price in _PRICES:
        gains = right - price * (covered - right) - objective.rule_costs(rules)
        order = np.argsort(-gains, kind="stable")
        rankings += [order[labels[order] == label][:count] for label in np.unique(labels)]
    for place in range(count):
        yield from (int(ranking[place]) for ranking in rankings if place < len(ranking))


_NODES = 2_000  # at effort = 1
_MAX_CELLS = 400_000  # groups times rules, past which building the model alone takes minutes
_HINTS = 8  # of the search's lists to check as a start: the best, and the last round's
_SOLVES = 20  # SCIP may take a cap of millions that is passed by a cent for met. Such lists are ruled out in turn
_TOLERANCE = 1e-6  # SCIP's, for constraints
_BOUND_ERROR = 1e-7  # SCIP's tolerance for the duals, on which its bound rests
_SOLVERS_INFINITY = 1e19  # SCIP's is 1e20, give or take the objective's constant


def check_constraints(options: "Orl", objective: Objective, rules: rulekit.RuleSet) -> None:
    """Try users' functions on an empty shortlist, to refuse bad ones before any search."""
    groups = ShortlistRows(objective, rules, np.zeros(0, np.int64))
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
    model = ListMip(objective, rules, groups, formulation, options.constraints)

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
    solver: rulekit.mip.Solver, model: ListMip, optimisation: Optimisation[Choice], offer: Callable[[Choice], bool]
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
