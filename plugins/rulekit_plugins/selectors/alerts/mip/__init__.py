"""The MIP engine: cvxpy and SCIP, warm-started by the search.

F-beta is a ratio, which a MIP cannot hold. So the MIP is asked for the set that most exceeds the best score so far,
which is linear, and asked again with each better score until there is none. This is Dinkelbach's method. Within limits
the score is linear already, and one solve is enough.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

import rulekit
import rulekit.mip
from rulekit import Array
from rulekit_plugins.selectors.alerts.candidates import Candidates
from rulekit_plugins.selectors.alerts.mip.model import Model
from rulekit_plugins.selectors.alerts.mip.variables import Groups, Variables
from rulekit_plugins.selectors.alerts.objective import SetOptimisation, as_loss
from rulekit_plugins.selectors.alerts.search import SetSearch, best_or_empty
from rulekit_plugins.selectors.alerts.search.shortlists import most_promising

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts

_NODES = 2_000  # for each solve, at effort = 1
_SOLVES = 30  # the method needs a handful; the rest are for sets that pass a limit by less than SCIP's tolerance
_ENTRIES_A_RULE = 150  # (group, rule) pairs, each a constraint, for each rule that is allowed
_MOST_ENTRIES = 200_000  # past this, building the model alone takes minutes
_TOLERANCE = 1e-6  # SCIP's


def check_constraints(options: "Alerts", candidates: Candidates) -> None:
    """Try users' functions on an empty shortlist, to refuse bad ones before any search."""
    groups = Groups(candidates, np.zeros(0, np.int64))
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
    model = Model(candidates, groups, prices, options.constraints)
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


def _solve(model: Model, candidates: Candidates, effort: float, optimisation: SetOptimisation) -> float:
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
    solver: rulekit.mip.Solver, model: Model, optimisation: SetOptimisation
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


def _shortlisted(candidates: Candidates, prices: Array, hints: list[tuple[int, ...]], most: int) -> Groups:
    """The best set's rules, then those of other good sets in turn with the strongest, while the MIP stays small."""
    if len(candidates) <= most:
        groups = Groups(candidates, np.arange(len(candidates)))
    else:
        strongest = most_promising(candidates, candidates.added, candidates.objective.goal, prices, most)
        turns = itertools.chain(*itertools.zip_longest(dict.fromkeys(itertools.chain(*hints)), strongest))
        ranked = [rule for rule in dict.fromkeys([*hints[0], *turns]) if rule is not None]
        needed = len(hints[0])
        for size in range(max(most, needed), needed - 1, -max(most // 8, 1)):
            groups = Groups(candidates, np.array(sorted(ranked[:size]), np.int64))
            if groups.covers.sum() <= _ENTRIES_A_RULE * most:
                break
    if groups.covers.sum() > _MOST_ENTRIES:
        raise rulekit.InputError(
            f"the MIP would have {len(groups.covers):,} groups of rows for {len(groups.shortlist)} rules, which is too "
            "large. Lower shortlist, or use engine=search."
        )
    return groups
