"""The rules that could be a segment: of a fitting size, and different from all rows when each is read alone.

This test allows only for the size of the pool. Strong groups raise the overall rate and hide weaker ones, so the full
test, against all rules that could have been tried, waits until the segments above a rule have been set aside.

A pool is a selection, often made by looking at the target. So that test multiplies a p-value by the *tries*: the number
of rules of the same form that the table's columns allow. That is Bonferroni's bound. `helpers.log_tries` counts fewer,
since it goes with a cruder test that leaves a margin. With exact p-values, that count lets noise through in about one
run of twenty.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array, Condition
from rulekit.formats import p_value
from rulekit.helpers import Column, least_count, plural
from rulekit_plugins.selectors.segments.contrast import Population

_THRESHOLDS = 200  # neighbouring ones cover much the same rows, so trying all of a column's is like trying this many
_PAIRS_A_BLOCK = 1 << 19  # of an IF and a THEN, whose figures take some tens of megabytes


class SegmentLimits(NamedTuple):
    """The selector's options of these names."""

    max_overlap: float
    min_new: float
    max_p_value: float
    min_rows: int
    min_coverage: float
    max_coverage: float
    min_difference: float

    def beats_chance(self, evidence: Array, log_tries: Array) -> Array:
        return corrected_p(evidence, log_tries) <= self.max_p_value


class Standing(NamedTuple):
    """Rules in canonical order, with their figures on all rows, and the log of the tries that chance had at each."""

    rules: rulekit.RuleSet
    differences: Array
    p_values: Array
    log_tries: Array
    why_none: str  # what to tell the user if none of them is chosen


def corrected_p(evidence: Array, log_tries: Array) -> Array:
    return np.asarray(np.exp(np.minimum(log_tries - evidence, 0)))


def standing_out(
    pool: rulekit.RuleSet, rows: Population, thens: list[int] | None, limits: SegmentLimits, context: rulekit.Context
) -> Standing:
    """Each IF is tried with each of `thens`, or else with its own THEN."""
    given = rulekit.RuleSet(pool.vocabulary, pool.if_ids, pool.then_ids)
    given = given.unique() if thens is None else given.distinct_ifs()
    sized = given.take(have_the_size(given, rows, limits))
    sized = sized.with_columns(log_tries=_log_tries(rows.table, sized, thens))
    log_pool = math.log(max(len(given), 1) * (1 if thens is None else len(thens)))
    parts, least_p = [], math.inf
    for rules in _with_each_then(sized, rows.table, thens):
        context.progress(f"testing {plural(len(rules), 'rule')}")
        found, log_tries = rows.contrast(rules), rules.measures["log_tries"]
        differs = (found.difference > 0) & (found.difference >= least_count(limits.min_difference, 1))
        least_p = min(least_p, corrected_p(found.evidence, log_tries)[differs].min(initial=math.inf))
        p_values = corrected_p(found.evidence, np.minimum(log_tries, log_pool))
        measured = rules.with_columns(differences=found.difference, p_values=p_values)
        parts.append(measured.take(differs & (p_values <= limits.max_p_value)))
    standing = rulekit.RuleSet.pool(parts).in_canonical_order()
    return Standing(
        rulekit.RuleSet(standing.vocabulary, standing.if_ids, standing.then_ids),
        standing.measures["differences"],
        standing.measures["p_values"],
        standing.measures["log_tries"],
        _why_none(len(given), len(sized), least_p, limits, bool(rows.table.directions)),
    )


def have_the_size(rules: rulekit.RuleSet, rows: Population, limits: SegmentLimits) -> Array:
    share = rows.weights(rules) / rows.table.total
    is_large = (rows.sizes(rules) >= limits.min_rows) & (share >= least_count(limits.min_coverage, 1))
    return np.asarray(is_large & (least_count(1, share) <= limits.max_coverage) & (rules.lengths > 0))


def _with_each_then(rules: rulekit.RuleSet, table: rulekit.Table, thens: list[int] | None) -> Iterator[rulekit.RuleSet]:
    """In blocks, and without the pairs that could not be a segment."""
    if thens is None:
        yield rules
        return
    step = max(_PAIRS_A_BLOCK // len(table.thens), 1)
    for start in range(0, max(len(rules), 1), step):
        block = rules[start : start + step]
        ways = table.ways_open_to(block)
        if len(thens) > 2:
            ways &= _may_raise(block, table)
        positions, places = np.nonzero(ways[:, thens])
        paired = block.take(positions)
        yield paired.with_thens(table.thens, np.take(thens, places)).with_columns(**paired.measures)


def _may_raise(rules: rulekit.RuleSet, table: rulekit.Table) -> Array:
    """[rule, class]: whether its rate is at least the overall one. Of many classes, most need no test."""
    counts = table.coverage(rules).class_counts()
    expected = np.outer(counts.sum(axis=1), table.class_totals / table.total)
    return np.asarray(counts >= least_count(1, expected))


def _why_none(given: int, sized: int, least_p: float, limits: SegmentLimits, is_monotone: bool) -> str:
    if not sized:
        return (
            f"No candidate of the {given:,} has the size asked for: at least {plural(limits.min_rows, 'row')}, and "
            f"from {100 * limits.min_coverage:g}% to {100 * limits.max_coverage:g}% of all. "
            "See min_rows, min_coverage and max_coverage."
        )
    if math.isinf(least_p):
        margin = f" by min_difference={limits.min_difference:g}" if limits.min_difference else ""
        monotone = " that keeps to 'monotone'" if is_monotone else ""
        return f"No candidate of a fitting size{monotone} differs from all rows{margin} in the direction asked for."
    return (
        f"Chance could explain every candidate. The best has a p-value of {p_value(least_p)}, once corrected for the "
        f"rules that could have been tried, and max_p_value is {limits.max_p_value:g}. "
        "More rows, or fewer columns, help."
    )


def _log_tries(table: rulekit.Table, rules: rulekit.RuleSet, thens: list[int] | None) -> Array:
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
