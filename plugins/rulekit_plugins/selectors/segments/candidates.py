"""The rules that could be a segment if each stood alone: large enough, different enough, and more than chance.

A pool is a selection, often made by looking at the target. So a p-value is multiplied, not by the size of the pool,
but by the number of rules of the same form that the table's columns allow. That is Bonferroni's bound.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array, plural
from rulekit_plugins.selectors.segments.contrast import Rows


class Limits(NamedTuple):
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
    """Rules in canonical order, with their evidence on all rows, and the log of the tries that chance had."""

    rules: rulekit.RuleSet
    evidence: Array
    log_tries: Array


def corrected_p(evidence: Array, log_tries: Array) -> Array:
    return np.asarray(np.exp(np.minimum(log_tries - evidence, 0)))


def standing_out(
    pool: rulekit.RuleSet, rows: Rows, thens: list[int] | None, limits: Limits, context: rulekit.Context
) -> Standing:
    """Each IF is tried with each of `thens`, or else with its own THEN. If none stands out, a warning says why."""
    table = rows.table
    given = rulekit.RuleSet(pool.vocabulary, pool.if_ids, pool.then_ids)
    given = given.unique() if thens is None else given.distinct_ifs()
    log_tries = _log_tries(table, given, thens)
    share, sizes = table.coverage(given).sums([rulekit.Summand()]).by_rule[:, 0] / table.total, rows.sizes(given)
    fits = (sizes >= limits.min_rows) & (given.lengths > 0)
    fits &= (share >= rulekit.least_count(limits.min_coverage, 1)) & (
        rulekit.least_count(1, share) <= limits.max_coverage
    )
    sized, parts, least_p = given.take(fits).with_columns(log_tries=log_tries[fits]), [], math.inf
    for rules in _with_each_then(sized, table, thens):
        context.progress(f"testing {plural(len(rules), 'rule')}")
        found, tries = rows.contrast(rules), rules.measures["log_tries"]
        differs = (found.difference > 0) & (found.difference >= rulekit.least_count(limits.min_difference, 1))
        least_p = min(least_p, corrected_p(found.evidence, tries)[differs].min(initial=math.inf))
        passes = differs & limits.beats_chance(found.evidence, tries)
        parts.append(rules.with_columns(evidence=found.evidence).take(passes))
    standing = rulekit.RuleSet.pool(parts).in_canonical_order()
    if len(given) and not len(standing):
        context.warn(_why_none(len(given), len(sized), least_p, limits, bool(table.directions)))
    bare = rulekit.RuleSet(standing.vocabulary, standing.if_ids, standing.then_ids)
    return Standing(bare, standing.measures["evidence"], standing.measures["log_tries"])


def _with_each_then(rules: rulekit.RuleSet, table: rulekit.Table, thens: list[int] | None) -> Iterator[rulekit.RuleSet]:
    if thens is None:
        yield rules
        return
    ways = table.ways_open_to(rules)
    for then in thens:
        yield rules.with_thens(table.thens, then).with_columns(**rules.measures).take(ways[:, then])


def _log_tries(table: rulekit.Table, rules: rulekit.RuleSet, thens: list[int] | None) -> Array:
    """For each rule, the log of how many IFs of its form there are, times the THENs that each could have."""
    if thens is not None:
        return np.asarray(_log_forms(table, rules) + math.log(len(thens)))
    mirrored = rulekit.RuleSet(rules.vocabulary, rules.then_ids, rules.if_ids)
    return np.asarray(_log_forms(table, rules) + _log_forms(table, mirrored))


def _log_forms(table: rulekit.Table, rules: rulekit.RuleSet) -> Array:
    """`rulekit.log_tries`, without its count of classes, and with a range choosing its column only once."""
    of_classes = rulekit.log_tries(table, rulekit.RuleSet([], [[-1]], [[-1]]))
    of_ranges = rules.range_ends().sum(axis=1) * math.log(len(table.features))
    return np.asarray(rulekit.log_tries(table, rules) - of_classes - of_ranges)


def _why_none(given: int, sized: int, least_p: float, limits: Limits, is_monotone: bool) -> str:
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
        f"Chance could explain every candidate. The best has a p-value of {least_p:.2g}, once corrected for the rules "
        f"that could have been tried, and max_p_value is {limits.max_p_value:g}. More rows, or fewer columns, help."
    )
