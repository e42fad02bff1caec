"""The inputs, and which of their rows meet a condition."""

from collections.abc import Collection, Mapping, Sequence

import rulekit
from rulekit import Condition
from rulekit.helpers import ColumnReading, Derived, portable
from rulekit_plugins.reporters.onnx.columns import Amount, Text
from rulekit_plugins.reporters.onnx.formulas import OPERATORS, Formulas
from rulekit_plugins.reporters.onnx.graph import Graph, Tensor

_THRESHOLDS = ("<", "<=", ">", ">=")


class Inputs:
    """Numbers of the columns in `narrow` come in with 32 bits."""

    def __init__(self, graph: Graph, columns: Mapping[str, ColumnReading], narrow: Collection[str]) -> None:
        self.graph = graph
        self._columns: dict[str, Text | Amount] = {
            name: Text(graph, name, column)
            if column.kind == "text"
            else Amount.of_input(graph, name, column, name in narrow)
            for name, column in columns.items()
        }
        self._tests: dict[Condition, Tensor] = {}
        self._formulas = Formulas(graph, self._columns, self.covered, self.filled)

    def filled(self, value: rulekit.Value) -> Tensor:
        """The same value for every row."""
        shape = self.graph.apply("Shape", next(iter(self._columns)))
        return self.graph.apply("Expand", self.graph.constant(value), shape)

    def covered(self, conditions: Sequence[Condition]) -> Tensor:
        for condition in conditions:
            if condition not in self._tests:
                self._tests[condition] = self._test(condition)
        return self.graph.fold("And", [self._tests[each] for each in conditions] or [self.filled(True)])

    def _test(self, condition: Condition) -> Tensor:
        graph, name = self.graph, condition.column
        column = self._formulas.column(name) if isinstance(name, Derived) else self._columns[name]
        if condition.op == "is missing":
            return column.missing()
        if isinstance(column, Text):
            condition = portable(condition, column.reading)
        if isinstance(column, Amount) and condition.op in _THRESHOLDS:
            passed = graph.apply(OPERATORS[condition.op], column.cells, column.entry(condition.value))
        else:
            passed = graph.fold("Or", column.matches(condition.values) or [self.filled(False)])
        if condition.op in ("!=", "not in", "is present"):
            passed = graph.apply("Not", passed)
        if condition.accepts_missing:
            return graph.apply("Or", passed, column.missing())
        return graph.apply("And", passed, graph.apply("Not", column.missing()))
