"""Whether a pool holds anything but luck.

On pure noise the best of many rules always looks good, and a wide one earns an F1 that no price would outweigh. So the
pool is tested as a whole, by Bonferroni's bound: the likelihood ratio of some candidate that is rich in positive rows,
or of one of its conditions, must exceed the number of rules of its form that could have been tried.
"""

import math

import numpy as np

import rulekit
from rulekit import Array
from rulekit.optimising import beats_luck
from rulekit_plugins.selectors.alerts.candidates import Candidates
from rulekit_plugins.selectors.alerts.objective import Objective
from rulekit_plugins.selectors.alerts.prices import row_weight

_FEWEST_ROWS, _FEWEST_POSITIVES = 250, 25  # with fewer, real patterns would fail the test too
_MARGIN = 2.5  # nats beyond the bound, which leaves noise less than one chance in twelve
_STRONGEST = 500  # candidates to test. Weaker ones would pass only by being far shorter than all of those


def can_be_tested(objective: Objective) -> bool:
    unit = row_weight(objective)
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
    objective, unit = candidates.objective, row_weight(candidates.objective)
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
