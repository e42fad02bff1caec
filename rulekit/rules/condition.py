"""One test on one column, and the algebra that keeps several of them canonical."""

import datetime
import itertools
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from rulekit.errors import InputError, did_you_mean

Value: TypeAlias = bool | int | float | str
"""A cell or a class label. A date is its ISO text."""

LOWER_BOUNDS = (">", ">=")
UPPER_BOUNDS = ("<", "<=")
OPS = ("==", "in", *LOWER_BOUNDS, *UPPER_BOUNDS, "!=", "not in", "is missing", "is present")
ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


def plain_value(value: object) -> Value:
    """`value` as a built-in type that JSON can hold."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise InputError(f"{value!r} is not text, a finite number, a date, true or false.")


def value_order(value: Value) -> tuple[bool, Value]:
    """A sort key that puts numbers before text."""
    return isinstance(value, str), value


@dataclass(frozen=True)
class Condition:
    """`column op value`. A missing cell fails it, unless `or_missing` is set or `op` is `is missing`."""

    column: str
    op: str
    value: Any = None
    or_missing: bool = False

    def __post_init__(self) -> None:
        op, value, or_missing = self.op, self.value, self.or_missing
        if not isinstance(self.column, str):
            raise InputError(f"A column's name is text, and {self.column!r} is not.")
        if op not in OPS:
            raise InputError(f"{op!r} is not an operator.{did_you_mean(op, OPS)}")
        if op in ("is missing", "is present"):
            if value is not None:
                raise InputError(f"{op!r} takes no value.")
            if op == "is present" and or_missing:
                op, value = "not in", ()  # always true
            else:
                or_missing = False
        elif op in ("in", "not in"):
            if isinstance(value, str | dict) or not isinstance(value, Iterable):
                raise InputError(f"{op!r} takes a list of values, not {value!r}.")
            value = tuple(sorted({plain_value(member) for member in value}, key=value_order))
            if len(value) == 1:
                op, value = "==" if op == "in" else "!=", value[0]
            elif not value and (op == "in") == or_missing:
                op, value, or_missing = "is missing" if or_missing else "is present", None, False
        else:
            value = plain_value(value)
        for name, normal in (("op", op), ("value", value), ("or_missing", bool(or_missing))):
            object.__setattr__(self, name, normal)

    def __str__(self) -> str:
        from rulekit.formats.text import format_conditions

        return format_conditions([self])

    @property
    def values(self) -> tuple[Value, ...]:
        """Every value that the condition names."""
        if self.value is None:
            return ()
        return self.value if isinstance(self.value, tuple) else (self.value,)

    @property
    def accepts_missing(self) -> bool:
        return self.or_missing or self.op == "is missing"

    def sort_key(self) -> tuple[Any, ...]:
        return self.column, OPS.index(self.op), tuple(map(value_order, self.values)), self.or_missing


def canonical(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The same conjunction, sorted, with the conditions on each column merged."""
    result: list[Condition] = []
    ordered = sorted(set(conditions), key=Condition.sort_key)
    for column, group in itertools.groupby(ordered, key=operator.attrgetter("column")):
        together = list(group)
        try:
            result += together if len(together) == 1 else _merge(column, together)
        except TypeError:
            raise InputError(f"The conditions on {column!r} compare both numbers and text.") from None
    return tuple(result)


def implies(conditions: Iterable[Condition], other: Condition) -> bool:
    """Whether `other` adds nothing to `conditions`, as `age > 30` adds nothing to `age > 40`."""
    known = canonical(condition for condition in conditions if condition.column == other.column)
    return canonical([*known, other]) == known


def _merge(column: str, conditions: list[Condition]) -> list[Condition]:
    or_missing = all(condition.accepts_missing for condition in conditions)
    lower = [c for c in conditions if c.op in LOWER_BOUNDS]
    upper = [c for c in conditions if c.op in UPPER_BOUNDS]
    bounds = [max(lower, key=lambda c: (c.value, c.op == ">"))] if lower else []
    bounds += [min(upper, key=lambda c: (c.value, c.op == "<="))] if upper else []

    def in_range(values: Iterable[Value]) -> set[Value]:
        return {v for v in values if all(ORDERINGS[bound.op](v, bound.value) for bound in bounds)}

    excluded = in_range(v for c in conditions if c.op in ("!=", "not in") for v in c.values)
    allowed = [set(c.values) for c in conditions if c.op in ("==", "in", "is missing")]
    if allowed:
        return [Condition(column, "in", in_range(set.intersection(*allowed)) - excluded, or_missing)]
    merged = [Condition(column, bound.op, bound.value, or_missing) for bound in bounds]
    if excluded or not merged:
        merged.append(Condition(column, "not in", excluded, or_missing))
    return merged


def is_range(low: Condition, high: Condition) -> bool:
    """Whether two neighbours in canonical order are the ends of one range."""
    return low.column == high.column and low.op in LOWER_BOUNDS and high.op in UPPER_BOUNDS
