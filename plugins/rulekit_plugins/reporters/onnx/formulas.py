"""Derived columns in ONNX. NaN is a missing number, as it is in `predict`."""

import math
from collections.abc import Callable, Mapping, Sequence

from rulekit import Condition, InputError, Value
from rulekit.helpers import Calculator, Cell, ColumnReading, Constant, Derived, Like
from rulekit_plugins.reporters.onnx.columns import Amount, Text
from rulekit_plugins.reporters.onnx.graph import Graph, Tensor

OPERATORS = {
    "+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "abs": "Abs", "floor": "Floor",
    "==": "Equal", "<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual",
}  # fmt: skip


class Formulas(Calculator[Tensor]):
    """`covered` gives the rows that meet some conditions, and `filled` the same value for every row."""

    def __init__(
        self,
        graph: Graph,
        columns: Mapping[str, Text | Amount],
        covered: Callable[[Sequence[Condition]], Tensor],
        filled: Callable[[Value], Tensor],
    ) -> None:
        self._graph, self._columns, self._covered, self._filled = graph, columns, covered, filled

    def column(self, name: Derived) -> Amount:
        cells = self.worked_out(name)
        if name.formula.is_truth:
            return Amount(self._graph, name, ColumnReading(kind="boolean"), self._graph.as_double(cells))
        return Amount(self._graph, name, ColumnReading(kind="number"), cells)

    def kind(self, name: str) -> str:
        return self._columns[name].reading.kind

    def amount(self, name: str) -> Tensor:
        column = self._columns[name]
        assert isinstance(column, Amount)
        if column.is_inexact:
            raise InputError(f"ONNX cannot take the 32-bit floats of {name!r} for the decimals that they print as.")
        return self._graph.apply("Where", column.missing(), math.nan, column.cells)

    def constant(self, number: float) -> Tensor:
        """As a column, since onnxruntime turns 1 / a * b into b / a, which rounds otherwise."""
        return self._filled(float(number))

    def apply(self, function: str, *arguments: Tensor) -> Tensor:
        graph, first, last = self._graph, arguments[0], arguments[-1]
        if function == "coalesce":
            for other in arguments[1:]:
                first = graph.apply("Where", graph.apply("IsNaN", first), other, first)
            return first
        if function == "nullif":
            return graph.apply("Where", graph.apply("Equal", first, last), math.nan, first)
        if function == "!=":  # which NaN must fail
            return graph.apply("Or", self.apply("<", first, last), self.apply(">", first, last))
        return graph.apply(OPERATORS[function], *arguments)

    def compare_texts(self, op: str, left: Cell | Constant, right: Cell | Constant) -> Tensor:
        raise InputError("ONNX cannot trim and compare two texts. Use sql.")

    def like(self, like: Like) -> Tensor:
        column = self._columns.get(like.name)
        if not isinstance(column, Text):
            raise InputError(f"ONNX matches a pattern only with text, which {str(like.name)!r} is not.")
        return column.fits(like)

    def either(self, ways: Sequence[Sequence[Condition]]) -> Tensor:
        return self._graph.fold("Or", list(map(self._covered, ways)) or [self._filled(False)])
