"""Which rules keep to the option `monotone`.

A rule for the class that a column raises may only hold for high values of it, and a rule for the other class only
for low ones. Any list of such rules is monotone as a whole. Say that a row gets the raised class, and then its cell
rises. The rule that decided it still covers it. No rule for the other class can newly cover it, whether above that
rule or above the default. So it keeps its class.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from rulekit.data.column import Column
from rulekit.rules.condition import LOWER_BOUNDS, UPPER_BOUNDS, Condition
from rulekit.rules.ruleset import RuleSet

Array = npt.NDArray[Any]


def keeps_directions(rules: RuleSet, pushes: Array, columns: Mapping[Column, int]) -> Array:
    """`pushes` is 1 for each rule that raises the outcome and -1 for each that lowers it."""
    by_name = {column.name: (column, direction) for column, direction in columns.items()}
    may_raise, may_lower = np.ones((2, len(rules.vocabulary) + 1), bool)
    for index, condition in enumerate(rules.vocabulary):
        if condition.column in by_name:
            column, direction = by_name[condition.column]
            upwards, downwards = _survives(column, condition)
            may_raise[index], may_lower[index] = (upwards, downwards) if direction > 0 else (downwards, upwards)
    return np.asarray(np.where(pushes > 0, may_raise[rules.if_ids].all(axis=1), may_lower[rules.if_ids].all(axis=1)))


def _survives(column: Column, condition: Condition) -> tuple[bool, bool]:
    """Whether a cell that meets the condition still does after any rise, and after any fall."""
    if condition.op in (*LOWER_BOUNDS, *UPPER_BOUNDS):
        return condition.op in LOWER_BOUNDS, condition.op in UPPER_BOUNDS
    if not condition.values:
        return True, True
    if column.kind != "text" and not column.is_flag:  # there are always other numbers on both sides
        return False, False
    steps = np.diff(column.test(condition, column.distinct).astype(int))
    return bool((steps >= 0).all()), bool((steps <= 0).all())
