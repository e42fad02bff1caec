"""What a rule must catch to earn its place.

Among many candidates some always fit the training rows by luck, and a narrow one gains nothing on new rows. What luck
can add grows as the root of the positive rows within reach, so the default prices do too. A small pool is usually
someone's own rules, and offers luck little, so its rules are free.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from rulekit.helpers import without_noise
from rulekit.optimising import Prices
from rulekit_plugins.selectors.alerts.candidates import Candidates
from rulekit_plugins.selectors.alerts.objective import Goal, Objective

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts

_RULE, _CONDITION = 0.17, 0.025  # for the best F-beta, in roots of the positive rows
_RULE_WITHIN_LIMITS, _CONDITION_WITHIN_LIMITS = 0.05, 0.03  # lower, since a budget that is left unused catches nothing
_SMALL_POOL = 40
_MOST_OF_THE_BEST = 0.5  # the share of its catch that default prices may take from the best rule within the limits


def row_weight(objective: Objective) -> float:
    """The weight that is as much evidence as one row. Options and facts give prices in such rows."""
    return float(without_noise(np.array(objective.total / objective.table.effective_rows)))


def is_small(candidates: Candidates) -> bool:
    return len(candidates) <= _SMALL_POOL


def prices_for(options: "Alerts", candidates: Candidates, goal: Goal) -> Prices:
    """In units of the objective's weights."""
    unit = row_weight(candidates.objective)
    default = _default_prices(candidates, goal)
    if options.rule_price is not None:
        default = Prices(options.rule_price * unit, options.rule_price * unit * _CONDITION / _RULE)
    if options.condition_price is not None:
        return Prices(default.rule, options.condition_price * unit)
    return default


def _default_prices(candidates: Candidates, goal: Goal) -> Prices:
    if is_small(candidates):
        return Prices(0.0, 0.0)
    objective = candidates.objective
    luck = math.sqrt(min(objective.positives, goal.max_flagged) * row_weight(objective)) * _unevenness(objective)
    shares = (_RULE, _CONDITION) if goal.slope else (_RULE_WITHIN_LIMITS, _CONDITION_WITHIN_LIMITS)
    prices = Prices(*(luck * share for share in shares))
    allowed = goal.allows(candidates.with_pinned) & (candidates.added.gain > 0)
    if not allowed.any() or len(objective.pinned):
        return prices
    most = _MOST_OF_THE_BEST * float((candidates.added.gain / prices.of(candidates.rules))[allowed].max())
    return Prices(*(price * min(most, 1) for price in prices))


def _unevenness(objective: Objective) -> float:
    """The root mean square of the positive rows' values over their mean. A few large ones give luck more to win."""
    some = objective.gains > 0
    squares = math.fsum(objective.gains[some] ** 2 / objective.weights[some])
    return float(np.float32(math.sqrt(squares / objective.positives)))  # single precision drops the noise of rounding
