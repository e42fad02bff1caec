"""What an edit must gain to pay.

The best of many edits always gains something on the training rows by luck. That grows as the root of the positive rows
within reach, and with the number of edits of its kind that could have been tried. So a rule is cheap to drop, and a new
condition or a long new rule is not.
"""

import math

import numpy as np

from rulekit.flagging import Goal
from rulekit.helpers import log_tries
from rulekit_plugins.selectors.tune import moves
from rulekit_plugins.selectors.tune.columns import Values
from rulekit_plugins.selectors.tune.problem import Problem
from rulekit_plugins.selectors.tune.roles import ADD_RULE, Edit

_PRICE = 0.011  # for each nat of tries, in roots of the positive rows
_LUCK_OF_THE_FOREST = 0.1  # as a share of that of the outcomes themselves
_THRESHOLDS = 20  # neighbouring ones flag much the same rows, so a column offers about this many tries


class Tries:
    """The log of the number of edits like each."""

    def __init__(self, problem: Problem) -> None:
        rules, tests = max(len(problem.editable), 2), max(int((problem.tests["bits"] >= 0).sum()), 2)
        self.by_kind = np.log([rules, tests, tests * _THRESHOLDS, rules * len(problem.columns) * 2 * _THRESHOLDS])
        self.of_pool = log_tries(problem.stakes.table, problem.pool)

    def of(self, edit: Edit) -> float:
        return float(self.of_pool[edit.rule] if edit.kind == ADD_RULE else self.by_kind[edit.kind])


def offers_for(problem: Problem, goal: Goal, edit_price: float | None, say: float) -> moves.Offers:
    """`say` is the forest's share of each row's gain."""
    stakes, columns = problem.stakes, problem.columns
    if edit_price is None:
        tries, reach = Tries(problem), min(stakes.positives, goal.max_flagged)
        unit = _PRICE * math.sqrt(reach * stakes.row_weight) * stakes.unevenness
        unit *= 1 - say + say * _LUCK_OF_THE_FOREST
        prices, value_price, pool_prices = unit * np.append(tries.by_kind, 0), unit, unit * tries.of_pool
    else:
        price = edit_price * stakes.row_weight
        prices, value_price, pool_prices = np.full(ADD_RULE + 1, price), 0.0, np.zeros(len(problem.pool))
    held = [each.held if isinstance(each, Values) else stakes.table.column(each.name).has_missing for each in columns]
    sizes = np.array([each.size for each in columns], np.int64)
    return moves.Offers(sizes, np.array(held, np.int64), problem.forms, prices, value_price, pool_prices)
