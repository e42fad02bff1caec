"""Whether a pool holds anything but luck.

Among many rules on pure noise, the best always looks good, and where classes are evenly matched it puts many rows
right. No price that lets real rules through would stop it. So the pool is tested as a whole: some candidate's
likelihood ratio must exceed the number of rules of its form that could have been tried, which is Bonferroni's bound.
"""

import math

import numpy as np

import rulekit
from rulekit import Array

_FEWEST_ROWS, _FEWEST_RARER = 250, 25  # with fewer in all, or outside the commonest class, real patterns would fail too
_THRESHOLDS = 40  # neighbouring thresholds cover much the same rows, so a column offers about this many tries
_MARGIN = 0.6  # beyond the bound, in logs of those rows: more rows can afford a stricter test, and offer more tries
_FIRST_LOOK = 200  # candidates, among which a pool with any signal nearly always shows it


def lucky_gain(table: rulekit.Table, candidates: rulekit.RuleSet, rarer: float) -> float:
    """0 if some candidate beats chance. Otherwise, more rows than the luckiest can win, if `rarer` are to be won."""
    scale = table.effective_rows / table.total
    totals = table.class_totals * scale
    rows = round(totals.sum() - totals.max(), 6)
    if not len(candidates) or table.effective_rows < _FEWEST_ROWS or rows < _FEWEST_RARER:
        return 0.0
    spread = np.arange(0, len(candidates), math.ceil(len(candidates) / _FIRST_LOOK))
    for rules in (candidates.take(spread), candidates):
        evidence = _evidence(table.coverage(rules).class_counts() * scale, totals)
        if (evidence > _log_tries(table, rules) + _MARGIN * math.log(rows)).any():
            return 0.0
    standard_deviations = math.sqrt(2 * evidence.max())
    return standard_deviations * math.sqrt(rarer)


def _evidence(counts: Array, totals: Array) -> Array:
    """For each rule, the log likelihood ratio of the class whose rate differs most between its rows and the rest."""
    rows, covered = totals.sum(), counts.sum(axis=1, keepdims=True)
    apart = _log_likelihood(counts, covered) + _log_likelihood(totals - counts, rows - covered)
    return np.asarray((apart - _log_likelihood(totals, rows)).max(axis=1).clip(min=0))


def _log_likelihood(members: Array, rows: Array) -> Array:
    return np.asarray(_x_log_x(members) + _x_log_x(rows - members) - _x_log_x(rows))


def _x_log_x(counts: Array) -> Array:
    return np.asarray(counts * np.log(np.where(counts > 0, counts, 1)))


def _log_tries(table: rulekit.Table, rules: rulekit.RuleSet) -> Array:
    """For each rule, the log of the number of rules with conditions of the same kinds, for any class."""
    used = set(rules.conditions_used())
    each = [_log_choices(table, condition) if condition in used else 0.0 for condition in rules.vocabulary]
    return np.asarray(np.append(each, 0.0)[rules.if_ids].sum(axis=1) + math.log(len(table.classes) - 1))


def _log_choices(table: rulekit.Table, condition: rulekit.Condition) -> float:
    column, columns = table.column(condition.column), math.log(len(table.features))
    values = max(len(column.distinct), 1)
    if column.is_ordered:
        return columns + math.log(min(2 * values, _THRESHOLDS))
    named = min(len(condition.values), values)
    return columns + math.lgamma(values + 1) - math.lgamma(named + 1) - math.lgamma(values - named + 1)
