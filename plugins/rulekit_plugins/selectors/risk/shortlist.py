"""The rules of a large pool that are worth a search: those that would do most for the list so far."""

import math
from collections.abc import Callable

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.risk.insertion import Inserter
from rulekit_plugins.selectors.risk.local import without
from rulekit_plugins.selectors.risk.objective import Objective
from rulekit_plugins.selectors.risk.problem import Lines
from rulekit_plugins.selectors.risk.rows import Rows

_RULES_A_BLOCK = 4000  # whose bitsets and overlaps are held at once
_COST_DIGITS = 6  # decimals of a nat that are not rounding noise


def promising(
    objective: Objective, pool: rulekit.RuleSet, rows: Rows, lines: Lines, wanted: int, on_block: Callable[[], None]
) -> Array:
    """Positions in the pool: the list's own, and about `wanted` of the best to add to it or to replace a line."""
    own = tuple(range(len(lines)))
    lists = [own, *(without(own, place) for place in own)]
    each = math.ceil(wanted / len(lists))
    best, best_costs = np.zeros((len(lists), 0), np.int64), np.zeros((len(lists), 0))
    for start in range(0, len(pool), _RULES_A_BLOCK):
        block = np.arange(start, min(start + _RULES_A_BLOCK, len(pool)))
        inserter = Inserter(objective.problem(pool.take([*lines, *block]), rows))
        costs = np.array([inserter.into(listed).costs[len(lines) :] for listed in lists])
        costs = np.hstack([best_costs, costs.round(_COST_DIGITS)])
        rules = np.hstack([best, np.tile(block, (len(lists), 1))])
        order = np.argsort(costs, axis=1, kind="stable")[:, :each]
        best, best_costs = np.take_along_axis(rules, order, 1), np.take_along_axis(costs, order, 1)
        on_block()
    return np.union1d(np.array(lines, np.int64), best[best_costs < math.inf])
