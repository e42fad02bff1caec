"""A derived column in an engine, worked out there from the columns that it rests on."""

from collections.abc import Callable, Sequence

import narwhals as nw

from rulekit.engines.query import Query, all_of, any_of, fails, first_of, one_if
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import ORDERINGS, Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import Cell, Constant, Like, stored_names
from rulekit.table.calculating import ARITHMETIC, COMPARISONS, Calculator
from rulekit.table.column import Column
from rulekit.table.large.columns import EngineColumn
from rulekit.values import value_text


class DerivedColumn(EngineColumn):
    """`example` is the same column on some rows in memory, and `column` gives those that its formula names."""

    def __init__(self, example: Column, column: Callable[[str], EngineColumn]) -> None:
        assert isinstance(example.name, Derived)
        self.name, self.reading, self.plain_cells = example.name, ColumnReading(kind=example.kind), None
        self.odd_cells = Column(example.name, example.kind, example.data[:0])
        self._derived, self._column = example.name, column

    @property
    def stored_columns(self) -> Sequence[EngineColumn]:
        return list(map(self._column, stored_names([self._derived])))

    def meets(self, query: Query, condition: Condition) -> nw.Expr:
        if self._derived.formula.is_truth and condition.asks_for_true:
            return _InAnEngine(query, self._column).worked_out(self._derived)
        amount, op = self.amount(query), condition.op
        entries = [nw.lit(self.odd_cells.encode(value), nw.Float64) for value in condition.values]
        if op in ORDERINGS:
            passes: nw.Expr = ORDERINGS[op](amount, entries[0])
        else:
            passes = any_of([amount == entry for entry in entries], like=query.any_column())
            passes = passes if op in ("==", "in", "is missing") else ~amount.is_null() & fails(passes)
        return passes | amount.is_null() if condition.accepts_missing else passes

    def amount(self, query: Query) -> nw.Expr:
        cells = _InAnEngine(query, self._column).worked_out(self._derived)
        return one_if(cells).cast(nw.Float64) if self._derived.formula.is_truth else cells

    def look_for(self, condition: Condition) -> None:
        """It has no cells of its own."""


class _InAnEngine(Calculator[nw.Expr]):
    def __init__(self, query: Query, column: Callable[[str], EngineColumn]) -> None:
        self._query, self._column, self._any_column = query, column, query.any_column()

    def kind(self, name: str) -> str:
        return self._column(name).reading.kind

    def amount(self, name: str) -> nw.Expr:
        return self._column(name).amount(self._query)

    def constant(self, number: float) -> nw.Expr:
        """As a column, since Polars divides by a constant as a product with its inverse."""
        return one_if(nw.col(self._any_column).is_null(), 0).cast(nw.Float64) + nw.lit(number, nw.Float64)

    def apply(self, function: str, *arguments: nw.Expr) -> nw.Expr:
        first, last = arguments[0], arguments[-1]
        if function == "coalesce":
            return first_of(arguments)
        if function == "nullif":
            return nw.when(fails(first == last)).then(first)
        if function in ("abs", "floor"):
            return first.abs() if function == "abs" else first.floor()
        result: nw.Expr = {**ARITHMETIC, **COMPARISONS}[function](first, last)
        return result

    def compare_texts(self, op: str, left: Cell | Constant, right: Cell | Constant) -> nw.Expr:
        sides = (
            self._column(part.name).text(self._query) if isinstance(part, Cell) else nw.lit(value_text(part.value))
            for part in (left, right)
        )
        result: nw.Expr = COMPARISONS[op](*sides)
        return result

    def like(self, like: Like) -> nw.Expr:
        text = self._column(like.name).text(self._query)
        fits = (text.str.to_lowercase() if like.ignores_case else text).str.contains(like.regex)
        return ~fits if like.is_negated else fits

    def either(self, ways: Sequence[Sequence[Condition]]) -> nw.Expr:
        tests = [all_of([self._column(each.column).meets(self._query, each) for each in way]) for way in ways]
        return any_of(tests, like=self._any_column)
