"""Whether a pool holds anything but luck.

The prices let weak rules onto a card, since a sum profits from them. On pure noise they would let lucky ones on too.
So the pool as a whole must first pass Bonferroni's bound: some candidate has to stand out by more than the number of
rules of its form can explain.
"""

import math

import numpy as np

import rulekit

_MARGIN = 0.4  # beyond the bound, in logs of the rows: more rows can afford a stricter test
_FIRST_LOOK = 50  # candidates, among which a pool with any signal nearly always shows it


def beats_chance(table: rulekit.Table, candidates: rulekit.RuleSet) -> bool:
    margin = _MARGIN * math.log(table.effective_rows)
    spread = np.arange(0, len(candidates), math.ceil(len(candidates) / _FIRST_LOOK))
    return any(
        (rulekit.rule_evidence(table, rules) > rulekit.log_tries(table, rules) + margin).any()
        for rules in (candidates.take(spread), candidates)
    )
