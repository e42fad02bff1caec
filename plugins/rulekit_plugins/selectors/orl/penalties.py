"""The default penalties: a rule must gain more than chance would give it."""

import math
from dataclasses import dataclass

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.orl.chance import lucky_gain

READABLE_RULES = 12
"""By default, a list pays a fee for going past this many rules."""

# These set the price of a rule of two conditions, in rows. They were tuned for accuracy on unseen rows.
_LEAST_PRICE = 2.0  # on any table, a rule can be found that puts a row or two right
_FULL_PRICE_ROWS = 40  # a smaller table pays that in proportion, or it could afford no rule at all
_PRICE_OF_LUCK = 0.15  # times the root of a rarer class's rows, as a count's chance variation is
_PRICE_OF_READING = 0.003  # a share of the rarer classes' rows, which takes over on large tables to keep lists short
_CONDITION_SHARE = 1 / 6  # for each condition; much more, and a list would take extra rules to save conditions
_LEAST_SEARCHED = 10_000  # a small pool is usually the best of many more rules, and as lucky as they are


@dataclass(frozen=True)
class Penalties:
    """Prices, where an error costs its row's `relative_weights` times its class weight."""

    rule: float
    condition: float
    length: dict[int, float]
    only_luck: bool
    """Whether no candidate beats chance, so that `rule` is more than any can win."""


def default_penalties(
    table: rulekit.Table, class_weights: Array, candidates: rulekit.RuleSet, test_luck: bool
) -> Penalties:
    """Prices that follow the rows outside the commonest class, since those are all that rules can win.

    The least of `class_weights` is 1. Use only them, `relative_weights` and `effective_rows`, and never `weights`,
    `total` or `class_totals`: then scaling all weights cannot change a bit of the result.
    """
    totals = np.bincount(table.labels, table.relative_weights, len(class_weights))
    costs = totals * class_weights
    row_cost = _row_cost(table, totals, class_weights)
    rarer = float(costs.sum() - costs.max()) / row_cost
    searched = math.log(max(len(candidates), _LEAST_SEARCHED), _LEAST_SEARCHED)
    luck = _PRICE_OF_LUCK * math.sqrt(searched * rarer / max(len(costs) - 1, 1))
    least = _LEAST_PRICE * min(table.effective_rows / _FULL_PRICE_ROWS, 1)
    price = max(least + luck, _PRICE_OF_READING * rarer)
    condition = _CONDITION_SHARE * price
    usual = price - 2 * condition
    lucky = lucky_gain(table, candidates, rarer) if test_luck else 0.0
    rule, condition = _two_digits(max(usual, lucky)) * row_cost, _two_digits(condition) * row_cost
    return Penalties(rule, condition, length={READABLE_RULES: 2 * (rule + 2 * condition)}, only_luck=lucky > usual)


def _row_cost(table: rulekit.Table, totals: Array, class_weights: Array) -> float:
    """What each row would cost in a table of equal rows that is as costly and as noisy, by Kish's formula."""
    mean, mean_square = (float(np.average(class_weights**power, weights=totals)) for power in (1, 2))
    return float(totals.sum()) / table.effective_rows * mean_square / mean


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")
