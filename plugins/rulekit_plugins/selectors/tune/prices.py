"""What an edit must gain to pay, and whether a plan is more than luck."""

import math

import numpy as np

from rulekit.flagging import Goal
from rulekit.helpers import log_tries
from rulekit_plugins.selectors.tune import moves
from rulekit_plugins.selectors.tune.columns import Values
from rulekit_plugins.selectors.tune.problem import Problem
from rulekit_plugins.selectors.tune.roles import ADD_RULE

_PRICE = 0.02
_POWER = 1.0
_THRESHOLDS = 20  # neighbouring ones flag much the same rows, so a column offers about this many tries


def offers_for(problem: Problem, goal: Goal, edit_price: float | None) -> moves.Offers:
    stakes, columns = problem.stakes, problem.columns
    if edit_price is None:
        reach = min(stakes.positives, goal.max_flagged)
        unit = _PRICE * math.sqrt(reach * stakes.row_weight) * stakes.unevenness
        by_kind, of_pool = _tries(problem)
        prices, value_price, pool_prices = unit * by_kind**_POWER, unit, unit * of_pool**_POWER
    else:
        price = edit_price * stakes.row_weight
        prices, value_price, pool_prices = np.full(ADD_RULE, price), 0.0, np.full(len(problem.pool), price)
    held = [each.held if isinstance(each, Values) else stakes.table.column(each.name).has_missing for each in columns]
    sizes = np.array([each.size for each in columns], np.int64)
    return moves.Offers(sizes, np.array(held, np.int64), problem.forms, prices, value_price, pool_prices)


def _tries(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    rules, tests = max(len(problem.editable), 2), max(int((problem.tests["bits"] >= 0).sum()), 2)
    by_kind = np.log([rules, tests, tests * _THRESHOLDS, rules * len(problem.columns) * 2 * _THRESHOLDS])
    return by_kind, log_tries(problem.stakes.table, problem.pool)


def is_luck(view, plan, has_limits):
    return False
