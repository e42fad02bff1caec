"""What a rule must catch to earn its place, and whether a pool holds anything but luck.

Among many candidates some always fit the training rows by luck, and a narrow one gains nothing on new rows. What luck
can add grows as the root of the positive rows within reach, so the default prices do too. A small pool is usually
someone's own rules, and offers luck little, so its rules are free.

On pure noise the best of many rules always looks good, and a wide one earns an F1 that no price would outweigh. So the
pool is tested as a whole, by Bonferroni's bound: the likelihood ratio of some candidate that is rich in positive rows,
or of one of its conditions, must exceed the number of rules of its form that could have been tried.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array
from rulekit.flagging import Goal
from rulekit.optimising import Prices, beats_luck
from rulekit_plugins.selectors.alerts.candidates import Candidates
from rulekit_plugins.selectors.alerts.objective import Objective

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts

_RULE, _CONDITION = 0.17, 0.025  # for the best F-beta, in roots of the positive rows
_RULE_WITHIN_LIMITS, _CONDITION_WITHIN_LIMITS = 0.05, 0.03  # lower, since a budget that is left unused catches nothing
_SMALL_POOL = 40
_MOST_OF_THE_BEST = 0.5  # the share of its catch that default prices may take from the best rule within the limits


def is_small(candidates: Candidates) -> bool:
    return len(candidates) <= _SMALL_POOL


def prices_for(options: "Alerts", candidates: Candidates, goal: Goal) -> Prices:
    """In units of the objective's weights."""
    unit = candidates.objective.row_weight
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
    luck = math.sqrt(min(objective.positives, goal.max_flagged) * objective.row_weight) * objective.unevenness
    shares = (_RULE, _CONDITION) if goal.slope else (_RULE_WITHIN_LIMITS, _CONDITION_WITHIN_LIMITS)
    prices = Prices(*(luck * share for share in shares))
    allowed = goal.allows(candidates.with_pinned) & (candidates.added.gain > 0)
    if not allowed.any() or len(objective.pinned):
        return prices
    most = _MOST_OF_THE_BEST * float((candidates.added.gain / prices.of(candidates.rules))[allowed].max())
    return Prices(*(price * min(most, 1) for price in prices))


_FEWEST_ROWS, _FEWEST_POSITIVES = 250, 25  # with fewer, real patterns would fail the test too
_MARGIN = 2.5  # nats beyond the bound, which leaves noise less than one chance in twelve
_STRONGEST = 500  # candidates to test. Weaker ones would pass only by being far shorter than all of those


def can_be_tested(objective: Objective) -> bool:
    unit = objective.row_weight
    return objective.total >= _FEWEST_ROWS * unit and objective.positives >= _FEWEST_POSITIVES * unit


def beats_chance(candidates: Candidates) -> bool:
    """A weak pattern may show only in one condition, which has far fewer rivals than a whole rule."""
    if _some_rule_beats_chance(candidates):
        return True
    then = [candidates.objective.table.thens[candidates.objective.positive]]
    alone = rulekit.RuleSet.from_rules(rulekit.Rule([each], then) for each in candidates.rules.conditions_used())
    return _some_rule_beats_chance(Candidates(candidates.objective, alone))


def _some_rule_beats_chance(candidates: Candidates) -> bool:
    """On the rows that the pinned rules leave."""
    objective, unit = candidates.objective, candidates.objective.row_weight
    left = objective.catch(~objective.pinned_rows)
    hits, alarms = candidates.added.hits, candidates.added.alarms
    apart = _log_likelihood(hits, alarms) + _log_likelihood(left.hits - hits, left.alarms - alarms)
    evidence = (apart - _log_likelihood(left.hits, left.alarms)) / unit
    evidence[hits * left.alarms <= alarms * left.hits] = 0  # no richer than the rest
    strongest = np.argsort(-evidence, kind="stable")[:_STRONGEST]
    return beats_luck(objective.table, candidates.rules.take(strongest), _MARGIN, evidence[strongest])


def _log_likelihood(hits: Array, alarms: Array) -> Array:
    return np.asarray(_x_log_x(hits) + _x_log_x(alarms) - _x_log_x(hits + alarms))


def _x_log_x(counts: Array) -> Array:
    return np.asarray(counts * np.log(np.where(counts > 0, counts, math.e)))
