"""Which rules keep to the option `monotone`.

A rule for the class that a column raises may only hold for high values of it, and a rule for the other class only
for low ones. Any list of such rules is monotone as a whole. Say that a row gets the raised class, and then its cell
rises. The rule that decided it still covers it. No rule for the other class can newly cover it, whether above that
rule or above the default. So it keeps its class.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from rulekit.errors import InputError
from rulekit.reading.options import DataOptions
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import LOWER_BOUNDS, ORDERINGS, UPPER_BOUNDS, Condition
from rulekit.rules.formulas import Either, inner_conditions, stored_names
from rulekit.table.column import Column
from rulekit.table.columns import Columns
from rulekit.table.target import Target
from rulekit.values import Array, Value


class Directions:
    """The option, checked against a table. `positive` is the class that it is about, or None for a number."""

    def __init__(
        self, options: DataOptions, columns: Columns, target: Target, codes: Callable[[str], Collection[Value]]
    ) -> None:
        """`codes` gives a column's special codes, which have no place in its order."""
        self._options, self._columns, self._target, self._codes = options, columns, target, codes
        for name in options.monotone:
            if name == options.target:
                raise InputError(f"monotone: {name!r} is the target.")
            if not (columns[name].is_ordered or columns[name].is_flag):
                raise InputError(f"monotone: {name!r} has no order. List its values, lowest first, under 'order'.")
        for name, column in columns.derived.items():
            if name not in options.ignore and (held := options.monotone.keys() & stored_names([column])):
                raise InputError(f"monotone: {name!r} is made from {min(held)!r}, so rules on it could go either way.")
        if target.numbers is None and (count := len(target.classes)) != 2:
            raise InputError(f"monotone needs two classes or a number, and {options.target!r} has {count} classes.")
        raised = target.positive_index(None)
        self.positive: Value | None = target.classes[raised] if target.numbers is None else None
        self.signs = {name: 1 if (way == "up") == bool(raised) else -1 for name, way in options.monotone.items()}

    def in_words(self) -> str:
        target = self._options.target
        if self.positive is None:
            never = {"up": f"lowers {target}", "down": f"raises {target}"}
        else:
            outcome = f"{target} = {self.positive}"
            never = {"up": f"moves a row away from {outcome}", "down": f"moves a row towards {outcome}"}
        promises = [f"a higher {name} never {never[way]}" for name, way in self._options.monotone.items()]
        return f"By 'monotone', {', and '.join(promises)}."

    def ways_open_to(self, rules: RuleArray[Any]) -> Array:
        by_condition = np.array([*map(self._ways_of, rules.vocabulary), (True, True)])
        return np.asarray(by_condition[rules.if_ids].all(axis=1))

    def _ways_of(self, condition: Condition) -> tuple[bool, bool]:
        """Whether a rule with this condition may lower, and whether it may raise."""
        name = condition.column
        if sign := self.signs.get(name):
            if condition.op not in ORDERINGS and set(condition.values) <= set(self._codes(name)):
                return True, True
            upwards, downwards = _survives(self._columns[name], condition)
            return (downwards, upwards) if sign > 0 else (upwards, downwards)
        if isinstance(condition.truth, Either):
            inner = list(map(self._ways_of, inner_conditions(condition.truth)))
            return all(lower for lower, _ in inner), all(higher for _, higher in inner)
        is_free = self.signs.keys().isdisjoint(stored_names([name]))
        return is_free, is_free

    def kept_by(self, rules: RuleArray[Any]) -> Array:
        if self.positive is None:
            raises = np.array([each.op in LOWER_BOUNDS for each in rules.vocabulary], bool)[rules.then_ids[:, 0]]
        else:
            raises = self._target.class_indices(rules) == 1
        return np.asarray(self.ways_open_to(rules)[np.arange(len(rules)), raises.astype(int)])


def _survives(column: Column, condition: Condition) -> tuple[bool, bool]:
    """Whether a cell that meets the condition still does after any rise, and after any fall."""
    if condition.op in (*LOWER_BOUNDS, *UPPER_BOUNDS):
        return condition.op in LOWER_BOUNDS, condition.op in UPPER_BOUNDS
    if column.kind != "text" and not column.is_flag:  # there are always other numbers on both sides
        return False, False
    entries = np.arange(len(column.order)) if column.order else np.array([0.0, 1.0])
    steps = np.diff(column.test(condition, entries).astype(int))
    return bool((steps >= 0).all()), bool((steps <= 0).all())
