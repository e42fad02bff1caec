"""Whether a pool holds anything but luck.

Among many rules on pure noise, the best always looks good, and where classes are evenly matched it puts many rows
right. No price that lets real rules through would stop it. So the pool is tested as a whole: some candidate's
likelihood ratio must exceed the number of rules of its form that could have been tried, which is Bonferroni's bound.
"""

import math

import numpy as np

import rulekit
from rulekit.helpers import log_tries, rule_evidence

_FEWEST_ROWS, _FEWEST_RARER = 250, 25  # with fewer in all, or outside the commonest class, real patterns would fail too
_MARGIN = 0.6  # beyond the bound, in logs of those rows: more rows can afford a stricter test, and offer more tries
_FIRST_LOOK = 200  # candidates, among which a pool with any signal nearly always shows it


def lucky_gain(table: rulekit.Table, candidates: rulekit.RuleSet, rarer: float) -> float:
    """0 if some candidate beats chance. Otherwise, more rows than the luckiest can win, if `rarer` are to be won."""
    totals = table.class_totals * (table.effective_rows / table.total)
    rows = round(totals.sum() - totals.max(), 6)
    if not len(candidates) or table.effective_rows < _FEWEST_ROWS or rows < _FEWEST_RARER:
        return 0.0
    spread = np.arange(0, len(candidates), math.ceil(len(candidates) / _FIRST_LOOK))
    for rules in (candidates.take(spread), candidates):
        evidence = rule_evidence(table, rules)
        if (evidence > log_tries(table, rules) + _MARGIN * math.log(rows)).any():
            return 0.0
    standard_deviations = math.sqrt(2 * evidence.max())
    return standard_deviations * math.sqrt(rarer)
