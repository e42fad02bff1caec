"""One test on one column, its text, and the algebra that keeps several of them canonical."""

import itertools
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rulekit.errors import InputError, did_you_mean
from rulekit.rules.derived import Derived, Formula, format_name
from rulekit.rules.words import format_item, format_value
from rulekit.values import Ranked, Value, plain_value, value_order

LOWER_BOUNDS = (">", ">=")
UPPER_BOUNDS = ("<", "<=")
OPS = ("==", "in", *LOWER_BOUNDS, *UPPER_BOUNDS, "!=", "not in", "is missing", "is present")
ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
SORTS_AS_TEXT = re.compile(r"\d{4}(-\d\d|Q\d)|\d\d:\d\d")  # ISO dates, months, quarters and times
FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
"""What an ordering becomes when its sides change places."""
_PAIRS = [("==", "!="), ("in", "not in"), ("<", ">="), (">", "<="), ("is missing", "is present")]
OPPOSITE = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])}
"""Of two such tests, a present cell passes exactly one."""
_column_of = operator.attrgetter("column")


@dataclass(frozen=True)
class Condition:
    """`column op value`. A missing cell fails it, unless `or_missing` is set or `op` is `is missing`."""

    column: str
    op: str
    value: Any = None
    or_missing: bool = False
    is_item: bool = field(default=False, compare=False, repr=False)
    """It says that a basket holds the item `column`. That means `column = true`, and is written as the name alone."""

    @staticmethod
    def item(name: str) -> "Condition":
        """`Condition(name, "==", True, is_item=True)`, but with nothing to check, as there may be very many."""
        item = object.__new__(Condition)
        vars(item).update(column=name, op="==", value=True, or_missing=False, is_item=True)
        return item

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
                op, value = ("==" if op == "in" else "!="), value[0]
            elif not value and op == "in" and or_missing:
                op, value, or_missing = "is missing", None, False
            elif not value and op == "not in" and not or_missing:
                op, value = "is present", None
        else:
            value = plain_value(value)
        for name, normal in (("op", op), ("value", value), ("or_missing", bool(or_missing))):
            object.__setattr__(self, name, normal)
        if self.is_item and not self.asks_for_true:  # as after dataclasses.replace
            object.__setattr__(self, "is_item", False)

    def __str__(self) -> str:
        if self.is_item:
            return format_item(self.column)
        if self.truth is not None:
            return str(self.column)
        test = "=" if self.op == "==" else self.op
        if self.op in ("in", "not in"):
            test += " {" + ", ".join(map(format_value, self.values)) + "}"
        elif self.values:
            test += " " + format_value(self.value)
        text = f"{format_name(self.column)} {test}"
        return f"({text} OR missing)" if self.or_missing else text

    @property
    def values(self) -> tuple[Value, ...]:
        """Every value that the condition names."""
        if self.value is None:
            return ()
        return self.value if isinstance(self.value, tuple) else (self.value,)

    @property
    def asks_for_true(self) -> bool:
        """Whether it is `column = true` or `column = 1`, as an item is."""
        return self.op == "==" and self.value == 1 and not self.or_missing

    @property
    def truth(self) -> Formula | None:
        """The formula, if all that it says is that one with no name is true. It is then written as that alone."""
        name = self.column
        if isinstance(name, Derived) and name.formula.is_truth and not name.is_named and self.asks_for_true:
            return name.formula
        return None

    @property
    def accepts_missing(self) -> bool:
        return self.or_missing or self.op == "is missing"

    def sort_key(self) -> tuple[Any, ...]:
        return self.column, OPS.index(self.op), tuple(map(value_order, self.values)), self.or_missing


def canonical(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The same conjunction, sorted, with the conditions on each column merged."""
    result: list[Condition] = []
    for column, group in itertools.groupby(sorted(conditions, key=_column_of), key=_column_of):
        together = list(group)
        if len(together) > 1:
            together = sorted(set(together), key=Condition.sort_key)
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
    comparable = _have_a_known_order([value for c in conditions for value in c.values])
    if comparable:
        lower = [max(lower, key=lambda c: (c.value, c.op == ">"))] if lower else []
        upper = [min(upper, key=lambda c: (c.value, c.op == "<="))] if upper else []
    bounds = list(dict.fromkeys(Condition(column, c.op, c.value, or_missing) for c in lower + upper))

    def in_range(values: Iterable[Value]) -> set[Value]:
        return {v for v in values if not comparable or all(ORDERINGS[c.op](v, c.value) for c in bounds)}

    excluded = in_range(v for c in conditions if c.op in ("!=", "not in") for v in c.values)
    allowed = [set(c.values) for c in conditions if c.op in ("==", "in", "is missing")]
    if allowed:
        members = Condition(column, "in", in_range(set.intersection(*allowed)) - excluded, or_missing)
        return [members] if comparable else [members, *bounds]
    return [*bounds, Condition(column, "not in", excluded, or_missing)] if excluded or not bounds else bounds


def _have_a_known_order(values: list[Value]) -> bool:
    """Whether `M` is below `L` is unknown until a table ranks them, so their bounds wait to be merged."""
    texts = [value for value in values if isinstance(value, str)]
    return all(isinstance(text, Ranked) for text in texts) or all(map(SORTS_AS_TEXT.match, texts))


def is_range(low: Condition, high: Condition) -> bool:
    """Whether two neighbours in canonical order are the ends of one range."""
    return low.column == high.column and low.op in LOWER_BOUNDS and high.op in UPPER_BOUNDS


def format_conditions(conditions: Sequence[Condition]) -> str:
    """Canonical conditions joined by AND, with a range as one."""
    return join_conditions(conditions, [str(condition) for condition in conditions])


def join_conditions(conditions: Sequence[Condition], texts: Sequence[str]) -> str:
    """`format_conditions`, given the text of each."""
    parts: list[str] = []
    for position, condition in enumerate(conditions):
        if position and is_range(conditions[position - 1], condition):
            parts[-1] = _format_range(conditions[position - 1], condition)
        else:
            parts.append(texts[position])
    return " AND ".join(parts) or "TRUE"


def _format_range(low: Condition, high: Condition) -> str:
    words = format_value(low.value), low.op.replace(">", "<"), format_name(low.column), high.op
    text = " ".join([*words, format_value(high.value)])
    return f"({text} OR missing)" if low.or_missing else text
