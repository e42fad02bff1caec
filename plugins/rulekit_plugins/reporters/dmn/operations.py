"""The operations of a model as the outputs of one decision table, or as FEEL on the sums of tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rulekit import InputError, Value
from rulekit.deciding import MOST_DOUBLINGS, Addends, Operations
from rulekit.helpers import format_literal


@dataclass(frozen=True)
class Output:
    """A value for each rule, and a last for a row that none fits. The first rule that fits gives its own."""

    values: Sequence[Value | None]


@dataclass(frozen=True)
class Formula:
    """FEEL on the tables' sums."""

    text: str
    type_name: str = "number"


@dataclass(frozen=True)
class Place:
    """That of the first of these tests of the sums that passes, or their number."""

    tests: Sequence[str]


DmnColumn: TypeAlias = Output | Formula | Place | None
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
    """`free_name` names a decision. `sums` has what each table adds up, by its name, once a model has asked for it."""

    def __init__(self, rules: int, free_name: Callable[[str], str], classes: Sequence[Value]) -> None:
        self._rules, self._free_name, self._classes = rules, free_name, classes
        self.sums: dict[str, Addends] = {}

    def first(self) -> Output:
        return Output(range(self._rules + 1))

    def any(self) -> Output:
        return Output([0] * self._rules + [1])

    def at_least(self, total: DmnColumn, cutoff: float) -> Place:
        return Place([f"{_text(total)} >= {format_literal(cutoff)}"])

    def largest(self, totals: Sequence[DmnColumn]) -> Place:
        most = f"max({', '.join(map(_text, totals))})"
        return Place([f"{_text(total)} = {most}" for total in totals[:-1]])

    def lookup(self, values: Sequence[Value | None], place: DmnColumn) -> DmnColumn:
        if isinstance(place, Output):
            return Output([values[int(each or 0)] for each in place.values])
        assert isinstance(place, Place)
        return Formula(_first_of(place.tests, list(map(format_literal, values))), type_name(values))

    def chosen(self, columns: Sequence[DmnColumn], position: DmnColumn) -> Formula:
        tests = [f"({_text(position)}) = {place}" for place in range(len(columns) - 1)]
        return Formula(_first_of(tests, [f"({_text(column)})" for column in columns]), "string")

    def total(self, addends: Addends) -> Formula:
        known = next((name for name, each in self.sums.items() if each == addends), None)
        return Formula(known) if known else self._table("score", addends)

    def totals(self, addends: Sequence[Addends]) -> list[DmnColumn]:
        return [self._table(f"score_{label}", each) for label, each in zip(self._classes, addends, strict=True)]

    def raised(self, total: DmnColumn, points: int) -> Formula:
        return Formula(f"({_text(total)} + {points})")

    def fired(self, order: Sequence[int], texts: Sequence[str], between: str) -> None:
        return None

    def floored(self, total: DmnColumn, floor: float) -> Formula:
        return Formula(f"max({_text(total)}, {format_literal(floor)})")

    def logistic(self, total: DmnColumn, even: float, points_to_double: float) -> Formula:
        halvings = f"({format_literal(even)} - {_text(total)}) / {format_literal(points_to_double)}"
        return Formula(f"1 / (1 + 2 ** max(-{MOST_DOUBLINGS}, min({MOST_DOUBLINGS}, {halvings})))")

    def complement(self, probability: DmnColumn) -> Formula:
        return Formula(f"1 - ({_text(probability)})")

    def softmax(self, totals: Sequence[DmnColumn], points_to_double: float) -> list[DmnColumn]:
        """Each class has 1 over the sum of the odds of all against it."""

        def odds(rival: DmnColumn, own: DmnColumn) -> str:
            doublings = f"({_text(rival)} - {_text(own)}) / {format_literal(points_to_double)}"
            return f"2 ** max(-{MOST_DOUBLINGS}, min({MOST_DOUBLINGS}, {doublings}))"

        return [Formula(f"1 / ({' + '.join(odds(rival, own) for rival in totals)})") for own in totals]

    def shares(self, totals: Sequence[DmnColumn], priors: Sequence[float]) -> list[DmnColumn]:
        votes = [f"({_text(total)} + {format_literal(prior)})" for total, prior in zip(totals, priors, strict=True)]
        return [Formula(f"{own} / ({' + '.join(votes)})") for own in votes]

    def _table(self, wanted: str, addends: Addends) -> Formula:
        name = self._free_name(wanted)
        self.sums[name] = addends
        return Formula(name)


def _first_of(tests: Sequence[str], results: Sequence[str]) -> str:
    """The last result is for rows that pass no test."""
    return "".join(f"if {test} then {result} else " for test, result in zip(tests, results, strict=False)) + results[-1]


def _text(column: DmnColumn) -> str:
    if not isinstance(column, Formula):
        raise InputError("a decision table computes only with a sum of points, and this model does more. Use sql.")
    return column.text
