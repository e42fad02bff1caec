"""Derived columns in SQL. Every number is a 64-bit float, so each step rounds as it does in `predict`."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulekit import Condition, InputError
from rulekit.helpers import Calculator, Cell, Column, ColumnReading, Constant, Derived, Like
from rulekit_plugins.reporters.sql.patterns import matching
from rulekit_plugins.reporters.sql.writer import Writer, chained, float_text

_OPERATORS = {"==": "=", "!=": "<>", "in": "IN", "not in": "NOT IN"}
_BINDINGS = {**dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 0), "+": 1, "-": 1, "*": 2, "/": 2}
_TIGHTEST = 3
_DECIMAL_CONSTANTS = (None, "postgres")  # in which even 1e0 is a DECIMAL


class Term(NamedTuple):
    """`binding` is how tightly it holds together. Needless brackets would soon fill the stack of SQLite's parser."""

    sql: str
    binding: int = _TIGHTEST


class StoredColumns(abc.ABC):
    """What formulas need to know of the columns that rows have."""

    @abc.abstractmethod
    def of(self, conditions: Sequence[Condition]) -> str:
        """A test that they all hold."""

    @abc.abstractmethod
    def reading(self, name: str) -> ColumnReading: ...

    @abc.abstractmethod
    def cell(self, name: str) -> str:
        """In the dialect's form for its kind, and NULL if it is missing."""

    @abc.abstractmethod
    def respelled(self, name: str) -> str:
        """The `cell` of a text, with RED as a known red wherever `predict` takes it so."""

    @abc.abstractmethod
    def has_fractions(self, name: str) -> bool: ...

    @abc.abstractmethod
    def was_float32(self, name: str) -> bool: ...


class Formulas(Calculator[Term]):
    def __init__(self, stored: StoredColumns, writer: Writer) -> None:
        self._stored, self._writer, self._forms = stored, writer, writer.forms

    def test(self, name: Derived, condition: Condition) -> str:
        """For a condition on this derived column."""
        cell = self.worked_out(name).sql
        column = Column(name, "boolean" if name.formula.is_truth else "number", np.array([0.0, 1.0]))
        if name.formula.is_truth:  # which is never missing: where SQL has NULL, it is false
            if_false, if_true = column.test(condition).tolist()
            if if_false == if_true:
                return f"1 = {int(if_true)}"
            return cell if if_true else f"CASE WHEN {cell} THEN 1 ELSE 0 END = 0"
        op, values = condition.op, [float_text(column.encode(value)) for value in condition.values]
        if op in ("is missing", "is present"):
            return f"{cell} IS NULL" if op == "is missing" else f"{cell} IS NOT NULL"
        if not values:
            return f"1 = {int(op == 'not in')}"
        other = values[0] if len(values) == 1 else f"({', '.join(values)})"
        test = f"{cell} {_OPERATORS.get(op, op)} {other}"
        return f"({test} OR {cell} IS NULL)" if condition.or_missing else test

    def kind(self, name: str) -> str:
        return self._stored.reading(name).kind

    def amount(self, name: str) -> Term:
        kind, cell, literal = self.kind(name), self._stored.cell(name), self._writer.literal
        if kind == "number":
            return self._stored_number(name)
        if kind == "boolean":
            return self._float(f"CASE {cell} WHEN {literal(True)} THEN 1 WHEN {literal(False)} THEN 0 END")
        if kind == "duration":
            return self._float(f"ROUND({self._float(cell).sql} * 1000000)")
        form = {"date": self._forms.date_micros, "time": self._forms.time_micros}.get(kind)
        if form is None:
            raise self._refusal(f"compute with the {kind}s of {name!r}")
        return self._float(self._forms.fill(form, cell))

    def constant(self, number: float) -> Term:
        text = float_text(number)
        return self._float(text) if self._writer.dialect in _DECIMAL_CONSTANTS else Term(text)

    def apply(self, function: str, *arguments: Term) -> Term:
        first, last = arguments[0], arguments[-1]
        if function == "floor":  # which gives an integer in some databases
            return self._float(self._forms.fill(self._forms.floor, first.sql))
        if function == "coalesce" and len(arguments) == 1:
            return first
        if function not in _BINDINGS:
            return Term(f"{function.upper()}({', '.join(each.sql for each in arguments)})")
        binding = _BINDINGS[function]
        left = f"({first.sql})" if first.binding < binding else first.sql
        right = f"({last.sql})" if last.binding <= binding else last.sql
        return Term(f"{left} {_OPERATORS.get(function, function)} {right}", binding)

    def compare_texts(self, op: str, left: Cell | Constant, right: Cell | Constant) -> Term:
        form = self._forms.by_codes or ("CELL" if op in ("==", "!=") else None)
        if form is None:
            raise self._refusal("put text in the order of its character codes")
        sides = [
            self._text(part.name) if isinstance(part, Cell) else self._writer.literal(str(part.value))
            for part in (left, right)
        ]
        return self.apply(op, *(Term(self._forms.fill(form, side)) for side in sides))

    def like(self, like: Like) -> Term:
        return Term(matching(self._text(like.name, like.ignores_case), like, self._writer))

    def either(self, ways: Sequence[Sequence[Condition]]) -> Term:
        first, *others = list(map(self._stored.of, ways)) or ["1 = 0"]
        lines = chained([first], [f"OR {test}" for test in others])
        return Term(f"({' '.join(line.lstrip() for line in lines)})")

    def _stored_number(self, name: str) -> Term:
        reading, cell, form = self._stored.reading(name), self._stored.cell(name), self._forms.printed_number
        if reading.infinities:  # one less another is NaN, which some databases take for the largest number
            raise self._refusal(f"compute with the infinities of {name!r}")
        if reading.float32_as_stored or not self._stored.has_fractions(name):
            return self._float(cell)
        if self._stored.was_float32(name) and (form is None or self._writer.dialect == "mysql"):  # it prints 6 digits
            raise self._refusal(f"take the 32-bit floats of {name!r} for the decimals that they print as")
        return self._float(cell if form is None else self._forms.fill(form, cell))

    def _text(self, name: str, in_any_case: bool = False) -> str:
        """Whole numbers, such as postcodes, go by their digits."""
        kind = None if isinstance(name, Derived) else self.kind(name)
        if kind == "text":
            return self._stored.cell(name) if in_any_case else self._stored.respelled(name)
        if kind != "number" or self._stored.has_fractions(name):
            raise self._refusal(f"take {str(name)!r} for text")
        (whole,) = self._writer.cast([self._stored.cell(name)], "bigint")
        return self._forms.fill(self._forms.text, whole)

    def _float(self, number: str) -> Term:
        return Term(self._writer.cast([number], "double")[0])

    def _refusal(self, what: str) -> InputError:
        if self._writer.dialect is None:
            return InputError(f"SQL with no dialect cannot {what}. Set 'dialect' to your database.")
        return InputError(f"SQL for {self._writer.dialect} cannot {what}. Store the result as a column, and test that.")
