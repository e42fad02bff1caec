"""The default penalties."""

import math
from dataclasses import dataclass

import numpy as np

import rulekit
from rulekit import Array

READABLE_RULES = 12
"""By default, a list pays a fee for going past this many rules."""


@dataclass(frozen=True)
class Penalties:
    """Prices, where an error costs its row's `relative_weights` times its class weight."""

    rule: float
    condition: float
    length: dict[int, float]
    min_captured: float
    """In `relative_weights`, without class weights. 0 sets no minimum."""


def default_penalties(table: rulekit.Table, class_weights: Array, candidates: rulekit.RuleSet) -> Penalties:
    """What a useless rule can gain by chance grows with the rows and with the candidates, and so does its price.

    The least of `class_weights` is 1. Use only them, `relative_weights` and `effective_rows`, and never `weights`,
    `total` or `class_totals`: then scaling all weights cannot change a bit of the result.
    """
    rows, row_cost = _effective_rows_and_cost(table, class_weights)
    # The constants are empirical. On large tables a share of the rows takes over, to keep the list short.
    usual = max(0.085 * rows**0.42 * math.sqrt(math.log(len(candidates) + 2)), 0.0005 * rows)
    rule, condition = _two_digits(usual) * row_cost, _two_digits(usual / 7) * row_cost
    return Penalties(rule, condition, length={READABLE_RULES: 2 * rule}, min_captured=0)


def _effective_rows_and_cost(table: rulekit.Table, class_weights: Array) -> tuple[float, float]:
    """How many rows of equal cost would be as noisy as these, by Kish's formula, and what each would cost."""
    totals = np.bincount(table.labels, table.relative_weights, len(class_weights))
    mean, mean_square = (float(np.average(class_weights**power, weights=totals)) for power in (1, 2))
    rows = table.effective_rows * mean**2 / mean_square
    return rows, float(totals.sum()) * mean / rows


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")
