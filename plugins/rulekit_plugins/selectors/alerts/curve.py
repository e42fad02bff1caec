"""The curve of recall against budget: what the same candidates could catch if more or fewer rows were flagged."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

from rulekit_plugins.selectors.alerts.candidates import Candidates
from rulekit_plugins.selectors.alerts.prices import prices_for
from rulekit_plugins.selectors.alerts.search import SetSearch
from rulekit_plugins.selectors.alerts.search.pool import BROKEN

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts

_BUDGETS = 0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75
_LEAST_BUDGET, _MOST_BUDGET = 0.08, 10  # in shares of positive rows: what lies outside tells little
_WORTH_A_BAR = 0.005  # of all positives: a budget that adds less to the one before it is left out
_ROUNDS = 4  # of local search for each budget. More would outlast the search itself


def recall_curve(
    options: "Alerts", candidates: Candidates, search: SetSearch, own: tuple[int, ...], should_stop: Callable[[], bool]
) -> list[dict[str, float]] | None:
    """A point for each budget that buys more than the one before it. The chosen set, `own`, stands for its `max_rate`.

    A curve that is stopped is None.
    """
    objective = candidates.objective
    share = objective.positives / objective.total
    own_catch = objective.catch(candidates.flagged_by(own))
    budgets = {budget for budget in _BUDGETS if _LEAST_BUDGET * share <= budget <= _MOST_BUDGET * share}
    if options.max_rate is not None:
        budgets.add(options.max_rate)
    points: list[dict[str, float]] = []
    chosen: tuple[int, ...] = ()
    most = 0.0
    for budget in sorted(budgets):
        goal = objective.goal_for({"max_rate": budget})
        if budget == options.max_rate and len(options.limits) == 1 and not options.constraints:
            chosen = own
        else:
            prices = prices_for(options, candidates, goal).of(candidates.rules)
            start = own if goal.allows(own_catch) and own_catch.gain > most else chosen
            sets = itertools.islice(search.sets(goal, prices, start, should_stop), _ROUNDS)
            chosen, merit = max(sets, key=lambda found: found[1])
            if should_stop():
                return None
            if merit <= BROKEN:
                continue
        catch = objective.catch(candidates.flagged_by(chosen))
        if catch.gain > most + (0 if budget == options.max_rate else _WORTH_A_BAR * objective.positives):
            most = catch.gain
            points.append({"budget": budget, "rules": len(chosen) + len(objective.pinned), **objective.figures(catch)})
    return points
