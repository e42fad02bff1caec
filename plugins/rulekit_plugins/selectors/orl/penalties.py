"""The default penalties: a rule must gain more than chance would give it."""

import math
from dataclasses import dataclass

import numpy as np

import rulekit
from rulekit import Array
from rulekit.formats import round_to_digits
from rulekit.helpers import rule_evidence
from rulekit.optimising import beats_luck

READABLE_RULES = 12
"""By default, a list pays a fee for going past this many rules."""

# These set the price of a rule of two conditions, in rows. They were tuned for accuracy on unseen rows.
_LEAST_PRICE = 2.0  # on any table, a rule can be found that puts a row or two right
_FULL_PRICE_ROWS = 40  # a smaller table pays that in proportion, or it could afford no rule at all
_PRICE_OF_LUCK = 0.15  # times the root of a rarer class's rows, as a count's chance variation is
_PRICE_OF_READING = 0.003  # a share of the rarer classes' rows, which takes over on large tables to keep lists short
_CONDITION_SHARE = 1 / 6  # for each condition; much more, and a list would take extra rules to save conditions
_LEAST_SEARCHED = 10_000  # a small pool is usually the best of many more rules, and as lucky as they are
# These are for the test against luck.
_FEWEST_ROWS, _FEWEST_RARER = 250, 25  # with fewer in all, or outside the commonest class, real patterns would fail too
_MARGIN = 0.6  # beyond the bound, in logs of those rows: more rows can afford a stricter test, and offer more tries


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
    lucky = _lucky_gain(table, candidates, rarer) if test_luck else 0.0
    rule = round_to_digits(max(usual, lucky), 2) * row_cost
    condition = round_to_digits(condition, 2) * row_cost
    return Penalties(rule, condition, length={READABLE_RULES: 2 * (rule + 2 * condition)}, only_luck=lucky > usual)


def _row_cost(table: rulekit.Table, totals: Array, class_weights: Array) -> float:
    """What each row would cost in a table of equal rows that is as costly and as noisy, by Kish's formula."""
    mean, mean_square = (float(np.average(class_weights**power, weights=totals)) for power in (1, 2))
    return float(totals.sum()) / table.effective_rows * mean_square / mean


def _lucky_gain(table: rulekit.Table, candidates: rulekit.RuleSet, rarer: float) -> float:
    """0 if some candidate beats luck. Otherwise, more rows than the luckiest can win, if `rarer` are to be won.

    Among many rules on pure noise, the best always looks good, and where classes are evenly matched it puts many rows
    right. No price that lets real rules through would stop it. So the pool is tested as a whole.
    """
    totals = table.class_totals * (table.effective_rows / table.total)
    rows = round(totals.sum() - totals.max(), 6)
    if not len(candidates) or table.effective_rows < _FEWEST_ROWS or rows < _FEWEST_RARER:
        return 0.0
    if beats_luck(table, candidates, _MARGIN * math.log(rows)):
        return 0.0
    standard_deviations = math.sqrt(2 * rule_evidence(table, candidates).max())
    return standard_deviations * math.sqrt(rarer)
