"""Working out derived columns. What a formula means is written once, in steps that each place implements."""

import abc
import dataclasses
import functools
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulekit.errors import InputError
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.times import DAY, TIME_KINDS
from rulekit.rules.condition import ORDERINGS, Condition
from rulekit.rules.derived import Derived, Formula
from rulekit.rules.formulas import Call, Cell, Comparison, Constant, Either, Like, named_column, refitted
from rulekit.table.column import Column
from rulekit.values import Array, value_text

Cells = TypeVar("Cells")

ARITHMETIC: Mapping[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
}  # fmt: skip
COMPARISONS: Mapping[str, Callable[[Any, Any], Any]] = {"==": operator.eq, "!=": operator.ne, **ORDERINGS}
_MOST_DECIMALS = 6  # of a factor that is taken as a fraction. With more, it is no rate that someone wrote


class _Term(NamedTuple, Generic[Cells]):
    kind: str | None
    """None fits any kind: that of a column with no cell to tell it by."""
    cells: Cells


class Calculator(abc.ABC, Generic[Cells]):
    """`Cells` is whatever an implementation uses for a value in each row. A missing cell makes a result missing."""

    @abc.abstractmethod
    def kind(self, name: str) -> str | None:
        """Of a stored column."""

    @abc.abstractmethod
    def amount(self, name: str) -> Cells:
        """A stored column as floats, as a `Column` has them. So a date is its microseconds since 1970."""

    @abc.abstractmethod
    def constant(self, number: float) -> Cells: ...

    @abc.abstractmethod
    def apply(self, function: str, *arguments: Cells) -> Cells:
        """One of `ARITHMETIC` or `COMPARISONS`, or `abs`, `floor`, `coalesce` or `nullif`, on amounts."""

    @abc.abstractmethod
    def compare_texts(self, op: str, left: Cell | Constant, right: Cell | Constant) -> Cells: ...

    @abc.abstractmethod
    def like(self, like: Like) -> Cells: ...

    @abc.abstractmethod
    def either(self, ways: Sequence[Sequence[Condition]]) -> Cells: ...

    def worked_out(self, name: Derived) -> Cells:
        """Its amounts or, for a truth, a test that is true in just the rows where it holds."""
        try:
            return self._truth(name.formula) if name.formula.is_truth else self._number(name.formula)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def _truth(self, formula: Formula) -> Cells:
        if isinstance(formula, Either):
            return self.either(formula.ways)
        if isinstance(formula, Like):
            return self.like(formula)
        assert isinstance(formula, Comparison)
        op, left, right = formula.op, formula.left, formula.right
        if isinstance(left, Cell | Constant) and isinstance(right, Cell | Constant):
            kinds = {self._kind_alone(left), self._kind_alone(right)} - {None}
            if not kinds and any(isinstance(each, Constant) for each in (left, right)):  # so every cell is missing
                kinds = {"text"}
            if "text" in kinds and (kinds == {"text"} or op not in ORDERINGS):
                return self.compare_texts(op, left, right)
        return self.apply(op, *self._alike([left, right])[1])

    def _kind_alone(self, part: Cell | Constant) -> str | None:
        if isinstance(part, Constant):
            return None
        return "number" if isinstance(part.name, Derived) else self.kind(part.name)

    def _number(self, formula: Formula) -> Cells:
        term = self._term(formula)
        if term.kind not in ("number", None):
            raise InputError(f"this gives a {term.kind}, where a number is needed.")
        return term.cells

    def _term(self, formula: Formula) -> _Term[Cells]:
        match formula:
            case Cell(Derived() as name):
                return self._term(name.formula)
            case Cell(name):
                if (kind := self.kind(name)) == "text":
                    raise InputError(f"{name!r} holds text, which cannot be computed with.")
                return _Term("number" if kind == "boolean" else kind, self.amount(name))
            case Constant(str() as text):
                for kind, time in TIME_KINDS.items():
                    if (entry := time.parse(text)) is not None:
                        return _Term(kind, self.constant(entry))
                raise InputError(f"{text!r} is neither a number nor a date such as {TIME_KINDS['date'].example}.")
            case Constant(value):
                return _Term("number", self.constant(float(value)))
            case Call():
                return self._call(formula)
        raise InputError("a test cannot be computed with.")

    def _call(self, call: Call) -> _Term[Cells]:
        function, arguments = call.function, call.arguments
        if function in ("coalesce", "nullif"):
            kind, cells = self._alike(arguments)
            return _Term(kind, self.apply(function, *cells))
        if function in ("+", "-"):
            return self._sum(function, *map(self._term, arguments))
        if function == "days":
            kind, moments = self._alike(arguments)
            if kind not in ("date", None):
                raise InputError(f"DATEDIFF takes dates, and not {kind}s.")
            start, end = (self.apply("floor", self._in_days(each)) for each in moments)
            return _Term("number", self.apply("-", end, start))
        if function == "*":
            return _Term("number", self._product(*arguments))
        numbers = list(map(self._number, arguments))
        if function == "/":
            numbers[1] = self.apply("nullif", numbers[1], self.constant(0.0))
        return _Term("number", self.apply(function, *numbers))

    def _product(self, left: Formula, right: Formula) -> Cells:
        """In floats, 100 * 1.1 is more than 110. In SQL it is not, and nor is 100 * 11 / 10."""
        factor, other = (left, right) if isinstance(left, Constant) else (right, left)
        if isinstance(factor, Constant) and isinstance(factor.value, float):
            top, bottom = Decimal(repr(factor.value)).as_integer_ratio()
            if bottom & (bottom - 1) and 10**_MOST_DECIMALS % bottom == 0:  # a float holds halves and quarters exactly
                times = self.apply("*", self._number(other), self.constant(float(top)))
                return self.apply("/", times, self.constant(float(bottom)))
        return self.apply("*", self._number(left), self._number(right))

    def _sum(self, function: str, left: _Term[Cells], right: _Term[Cells]) -> _Term[Cells]:
        kinds = (left.kind, right.kind)
        if None in kinds:
            return _Term(None, self.apply(function, left.cells, right.cells))
        if kinds == ("number", "number"):
            return _Term("number", self.apply(function, left.cells, right.cells))
        if kinds == ("date", "date") and function == "-":
            return _Term("number", self._in_days(self.apply("-", left.cells, right.cells)))
        if kinds == ("date", "number") or (kinds == ("number", "date") and function == "+"):
            date, days = (left, right) if left.kind == "date" else (right, left)
            return _Term("date", self.apply(function, date.cells, self.apply("*", days.cells, self.constant(DAY))))
        raise InputError(f"a {left.kind} {function} a {right.kind} has no meaning.")

    def _in_days(self, microseconds: Cells) -> Cells:
        return self.apply("/", microseconds, self.constant(DAY))

    def _alike(self, formulas: Sequence[Formula]) -> tuple[str | None, list[Cells]]:
        terms = list(map(self._term, formulas))
        kinds = list(dict.fromkeys(each.kind for each in terms if each.kind))
        if len(kinds) > 1:
            raise InputError(f"a {kinds[0]} cannot be set against a {kinds[1]}.")
        return next(iter(kinds), None), [each.cells for each in terms]


class InMemory(Calculator[Array]):
    """For the columns of a table."""

    def __init__(self, column: Callable[[str], Column], rows: int) -> None:
        self._column, self._rows = column, rows

    def column(self, name: Derived) -> Column:
        with np.errstate(all="ignore"):
            cells = np.broadcast_to(self.worked_out(name), self._rows) + 0.0  # which also turns -0 into 0
        return Column(name, "boolean" if name.formula.is_truth else "number", cells)

    def kind(self, name: str) -> str | None:
        column = self._column(name)
        return None if column.kind == "text" and not len(column.texts) else column.kind

    def amount(self, name: str) -> Array:
        column = self._column(name)
        return np.full(self._rows, np.nan) if column.kind == "text" else column.data

    def constant(self, number: float) -> Array:
        return np.array(number)

    def apply(self, function: str, *arguments: Array) -> Array:
        first, last = arguments[0], arguments[-1]
        if function in COMPARISONS:
            return np.asarray(COMPARISONS[function](first, last) & ~np.isnan(first) & ~np.isnan(last))
        if function == "coalesce":
            return functools.reduce(lambda known, other: np.where(np.isnan(known), other, known), arguments)
        if function == "nullif":
            return np.where(first == last, np.nan, first)
        if function in ("abs", "floor"):
            return np.abs(first) if function == "abs" else np.floor(first)
        return np.asarray(ARITHMETIC[function](first, last))

    def compare_texts(self, op: str, left: Cell | Constant, right: Cell | Constant) -> Array:
        """By each text's rank among those of both sides."""
        sides = [self._texts(left), self._texts(right)]
        rank_of = {text: rank for rank, text in enumerate(sorted({text for texts, _ in sides for text in texts}))}
        return self.apply(op, *(np.array([*map(rank_of.get, texts), np.nan])[codes] for texts, codes in sides))

    def like(self, like: Like) -> Array:
        """Arrow matches in linear time, whatever the pattern."""
        texts, codes = self._texts(Cell(like.name))
        cells = pa.array(texts, pa.large_string())
        fits = pc.match_substring_regex(pc.utf8_lower(cells) if like.ignores_case else cells, like.regex)
        return np.asarray(np.append(fits.to_numpy(zero_copy_only=False) != like.is_negated, False)[codes])

    def either(self, ways: Sequence[Sequence[Condition]]) -> Array:
        passed = np.zeros(self._rows, bool)
        for way in ways:
            passed |= np.all([self._column(each.column).test(each) for each in way], axis=0)
        return passed

    def _texts(self, part: Cell | Constant) -> tuple[list[str], Array]:
        """The different ones, and each row's position among them or -1."""
        if isinstance(part, Constant):
            return [value_text(part.value)], np.array(0)
        column = self._column(part.name)
        return list(map(value_text, column.levels)), column.codes


def derived_by(options: DataOptions, names: Collection[str] = ()) -> Mapping[str, Derived]:
    """The columns of the option `derive`, by name. Each may use those before it, and `names` in any letter case."""

    def spelled(condition: Condition) -> Condition:
        name = condition.column
        own = refitted(name, spelled) if isinstance(name, Derived) else spelled_as_in(names, name)
        return dataclasses.replace(condition, column=own)

    found = _derived(tuple(options.derive.items())) if options.derive else {}
    return {name: refitted(column, spelled) for name, column in found.items()}


@functools.lru_cache
def _derived(formulas: tuple[tuple[str, str], ...]) -> Mapping[str, Derived]:
    from rulekit.rules.sql import parse_formula  # which loads sqlglot

    columns: dict[str, Derived] = {}
    for name, text in formulas:
        try:
            columns[name] = named_column(name, parse_formula(text), columns)
        except InputError as error:
            raise InputError(f"derive: in {name!r}, {error}") from None
    return columns
