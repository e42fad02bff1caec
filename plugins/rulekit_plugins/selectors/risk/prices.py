"""The default prices, and the test of whether a pool holds anything but luck."""

import math
from typing import NamedTuple

import rulekit

_RULE_PRICE = 0.2
_CONDITION_PRICE = 0.2
_PRICE_OF_READING = 0.001  # a share of the loss with no rules, which keeps lists short on large tables
_FULL_PRICE_ROWS = 100  # a smaller table pays in proportion, or it could afford no rule at all
_FEWEST_TESTED_ROWS = 250  # with fewer, real patterns would fail the test of luck too
_MARGIN = 2.0  # nats beyond Bonferroni's bound


class Prices(NamedTuple):
    """In nats."""

    rule: float
    condition: float


def default_prices(table: rulekit.Table, whole_loss: float, noise: float) -> Prices:
    """`whole_loss` is that with no rules. `noise` is the share of a number's variance that rules do not explain."""
    rows = table.effective_rows
    luck = math.log(max(rows * len(table.features), 2)) * min(rows / _FULL_PRICE_ROWS, 1) * noise
    rule = max(_RULE_PRICE * luck, _PRICE_OF_READING * whole_loss * noise)
    return Prices(float(f"{rule:.2g}"), float(f"{_CONDITION_PRICE * luck:.2g}"))


def beats_chance(table: rulekit.Table, rules: rulekit.RuleSet) -> bool:
    """Whether some rule stands out more than the luckiest rule of its form would on noise."""
    if table.effective_rows < _FEWEST_TESTED_ROWS:
        return True
    return bool((rulekit.rule_evidence(table, rules) > rulekit.log_tries(table, rules) + _MARGIN).any())
