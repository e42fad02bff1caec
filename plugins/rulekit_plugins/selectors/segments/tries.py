"""How many tries chance had at each rule.

A pool is a selection, often made by looking at the target. So a p-value is multiplied, not by the size of the pool,
but by the number of rules of the same form that the table's columns allow. That is Bonferroni's bound.

`helpers.log_tries` counts fewer, since it goes with a cruder test that leaves a margin. With exact p-values, that count
lets noise through in about one run of twenty.
"""

import math

import numpy as np

import rulekit
from rulekit import Array, Condition
from rulekit.helpers import Column

_THRESHOLDS = 200  # neighbouring ones cover much the same rows, so trying all of a column's is like trying this many


def log_tries(table: rulekit.Table, rules: rulekit.RuleSet, thens: list[int] | None) -> Array:
    """For each rule, the log of how many IFs of its form there are, times the THENs that each could have."""
    if thens is not None:
        return np.asarray(_log_forms(table, rules) + math.log(len(thens)))
    mirrored = rulekit.RuleSet(rules.vocabulary, rules.then_ids, rules.if_ids)
    return np.asarray(_log_forms(table, rules) + _log_forms(table, mirrored))


def _log_forms(table: rulekit.Table, rules: rulekit.RuleSet) -> Array:
    """Rules of one condition get half of the chance allowed, those of two a quarter, and so on."""
    from scipy.special import gammaln

    used = set(rules.conditions_used())
    each = [_log_choices(table.column(test.column), test) if test in used else 0.0 for test in rules.vocabulary]
    of_columns = rules.lengths * math.log(2 * len(table.features)) - gammaln(rules.lengths + 1)  # in any order
    return np.asarray(of_columns + np.append(each, 0.0)[rules.if_ids].sum(axis=1))


def _log_choices(column: Column, condition: Condition) -> float:
    """The conditions like this one on its column."""
    values, of_missing = len(column.distinct), math.log(2) * column.has_missing
    if column.is_ordered:
        return of_missing + math.log(min(2 * max(values - 1, 1), _THRESHOLDS))
    named = min(len(condition.values), values)
    of_sets = math.lgamma(values + 1) - math.lgamma(named + 1) - math.lgamma(values - named + 1)
    of_sizes = math.log(max(values - 1, 1))  # a set may have any size, whichever side names it
    return of_missing + of_sets + of_sizes
