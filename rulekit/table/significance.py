"""How far a rule stands out from luck, and how many chances luck had.

By Bonferroni's bound, a rule is more than luck if its `rule_evidence` exceeds its `log_tries` by some margin. Both
are in nats, and neither depends on the scale of the weights.
"""

import math
from typing import Any

import numpy as np

from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.table.counting import Summand
from rulekit.table.table import Table
from rulekit.values import Array

_THRESHOLDS = 40  # neighbouring thresholds cover much the same rows, so a column offers about this many tries


def rule_evidence(table: Table, rules: RuleArray[Any]) -> Array:
    """For each rule, about minus the log of the chance that its rows differ so much from the rest. THEN is ignored."""
    scale = table.effective_rows / table.total
    if table.numbers is not None:
        return _evidence_of_ranks(table, rules, scale)
    counts, totals = table.coverage(rules).class_counts() * scale, table.class_totals * scale
    rows, covered = totals.sum(), counts.sum(axis=1, keepdims=True)
    apart = _log_likelihood(counts, covered) + _log_likelihood(totals - counts, rows - covered)
    return np.asarray((apart - _log_likelihood(totals, rows)).max(axis=1).clip(min=0))


def log_tries(table: Table, rules: RuleArray[Any]) -> Array:
    """For each rule, the log of the number of rules with conditions of the same kinds, for any class."""
    used = set(rules.conditions_used())
    each = [_log_choices(table, condition) if condition in used else 0.0 for condition in rules.vocabulary]
    outcomes = len(table.classes) - 1 if table.target is not None and table.numbers is None else 1
    return np.asarray(np.append(each, 0.0)[rules.if_ids].sum(axis=1) + math.log(outcomes))


def fisher_evidence(cells: Array) -> Array:
    """Fisher's exact test, from its first term and a geometric series that is just above the rest.

    `cells` are as `Counts.cells` gives them.
    Unlike the sum itself, this is quick for many rules, never underflows, and takes fractions of rows.
    """
    from scipy.special import gammaln

    (both, only_if), (only_then, neither) = cells
    margins = gammaln(cells.sum(axis=0) + 1).sum(axis=0) + gammaln(cells.sum(axis=1) + 1).sum(axis=0)
    log_first = margins - gammaln(cells + 1).sum(axis=(0, 1)) - gammaln(cells.sum(axis=(0, 1)) + 1)
    step = only_if * only_then / ((both + 1) * (neither + 1))
    above = both * neither > only_if * only_then
    return np.where(above, np.log1p(-step * above) - log_first, 0).clip(min=0)


def _evidence_of_ranks(table: Table, rules: RuleArray[Any], scale: float) -> Array:
    """Bernstein's bound on the sum of the target's ranks, so that neither a long tail nor many ties mislead it."""
    column = table.column(str(table.target))
    shares = column.tally(table.weights) / table.total
    ranks = np.cumsum(shares) - shares / 2 - 0.5  # centred on 0
    sums = table.coverage(rules).sums([Summand(), Summand(times=ranks[column.codes])])
    covered, excess = sums.by_rule[:, 0] * scale, np.abs(sums.by_rule[:, 1]) * scale
    variance = float(shares @ ranks**2) * covered * (1 - covered / table.effective_rows)
    room = variance + np.abs(ranks).max() * excess / 3
    return np.asarray(np.divide(excess**2 / 2, room, out=np.zeros(len(rules)), where=room > 0))


def _log_likelihood(members: Array, rows: Any) -> Array:
    return np.asarray(_x_log_x(members) + _x_log_x(rows - members) - _x_log_x(rows))


def _x_log_x(counts: Array) -> Array:
    return np.asarray(counts * np.log(np.where(counts > 0, counts, 1)))


def _log_choices(table: Table, condition: Condition) -> float:
    column, columns = table.column(condition.column), math.log(len(table.features))
    values = max(len(column.distinct), 1)
    if column.is_ordered:
        return columns + math.log(min(2 * values, _THRESHOLDS))
    named = min(len(condition.values), values)
    return columns + math.lgamma(values + 1) - math.lgamma(named + 1) - math.lgamma(values - named + 1)
