"""The operations of a model as the outputs of one decision table, and as FEEL on its sum."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

from rulekit import InputError, Value
from rulekit.deciding import MOST_DOUBLINGS, Addends, Operations
from rulekit.helpers import format_literal


@dataclass(frozen=True)
class Output:
    """A value for each rule, and a last for a row that none fits. The first rule that fits gives its own."""

    values: Sequence[Value | None]


@dataclass(frozen=True)
class Formula:
    """FEEL on the table's sum."""

    text: str
    type_name: str = "number"


DmnColumn: TypeAlias = Output | Formula | None
"""None is for the rules that fire, which an engine tells by itself."""


def type_name(values: Sequence[Value | None]) -> str:
    """FEEL's type for them all."""
    names = {
        "string" if isinstance(value, str) else "boolean" if isinstance(value, bool) else "number"
        for value in values
        if value is not None
    }
    return names.pop() if len(names) == 1 else "Any"


class DmnOperations(Operations[DmnColumn]):
    """`score` is the name of the table's sum. `addends` is what that is made of, once a model has asked for it."""

    def __init__(self, rules: int, score: str) -> None:
        self._rules, self.score = rules, Formula(score)
        self.addends: Addends | None = None

    def first(self) -> Output:
        return Output(range(self._rules + 1))

    def any(self) -> Output:
        return Output([0] * self._rules + [1])

    def at_least(self, total: DmnColumn, cutoff: float) -> Formula:
        return Formula(f"{_text(total)} >= {format_literal(cutoff)}", "boolean")

    def lookup(self, values: Sequence[Value | None], place: DmnColumn) -> DmnColumn:
        if isinstance(place, Output):
            return Output([values[int(each or 0)] for each in place.values])
        passed, failed = map(format_literal, values)
        return Formula(f"if {_text(place)} then {passed} else {failed}", type_name(values))

    def total(self, addends: Addends) -> Formula:
        if self.addends not in (None, addends):
            _refuse_totals()
        self.addends = addends
        return self.score

    def fired(self, order: Sequence[int], texts: Sequence[str], between: str) -> None:
        return None

    def floored(self, total: DmnColumn, floor: float) -> Formula:
        return Formula(f"max({_text(total)}, {format_literal(floor)})")

    def logistic(self, total: DmnColumn, even: float, points_to_double: float) -> Formula:
        halvings = f"({format_literal(even)} - {_text(total)}) / {format_literal(points_to_double)}"
        return Formula(f"1 / (1 + 2 ** max(-{MOST_DOUBLINGS}, min({MOST_DOUBLINGS}, {halvings})))")

    def complement(self, probability: DmnColumn) -> Formula:
        return Formula(f"1 - ({_text(probability)})")

    def largest(self, totals: Sequence[DmnColumn]) -> NoReturn:
        _refuse_totals()

    def softmax(self, totals: Sequence[DmnColumn], points_to_double: float) -> NoReturn:
        _refuse_totals()

    def shares(self, totals: Sequence[DmnColumn], priors: Sequence[float]) -> NoReturn:
        _refuse_totals()


def _text(column: DmnColumn) -> str:
    if not isinstance(column, Formula):
        raise InputError("a decision table computes only with a sum of points, and this model does more. Use sql.")
    return column.text


def _refuse_totals() -> NoReturn:
    raise InputError("a decision table has one sum, and this model has a total for each class. Use sql or onnx.")
