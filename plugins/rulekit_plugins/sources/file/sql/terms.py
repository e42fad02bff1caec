"""The columns and constants in a CASE, with the forms that an export wraps them in."""

import contextlib
import math
import re
import unicodedata
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

import rulekit
from rulekit import Value
from rulekit.helpers import Column, SqlForms, SqlStatement

Node: TypeAlias = Any
"""Of sqlglot's tree, whose classes move between its versions."""

_MICROSECONDS = 1e6  # in a second
_ASCII = range(128)  # on other codes, databases differ
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?")
_EXPORTED = (None, "sqlite", "duckdb", "postgres", "mysql", "spark")  # known even with the opening comments cut off
_TEXT_KINDS = ("text", "month", "quarter")
_FORMS = {
    "date": ("date", "zoned_date", "date_as_value", "any_moment"),
    "time": ("time", "any_moment"),
    "boolean": ("boolean",),
    **dict.fromkeys(_TEXT_KINDS, ("text", "uncollated")),
}
_CALLED = {
    exp.Like: "a pattern", exp.ILike: "a pattern", exp.Query: "a subquery", exp.Exists: "a subquery",
    exp.Window: "a window function", exp.AggFunc: "an aggregate", exp.Cast: "a cast", exp.Column: "a column",
    exp.Placeholder: "a parameter", exp.Parameter: "a parameter", exp.Case: "a CASE", exp.Func: "a function",
    exp.Add: "arithmetic", exp.Sub: "arithmetic", exp.Mul: "arithmetic", exp.Div: "arithmetic", exp.Mod: "arithmetic",
}  # fmt: skip


def called(node: Node) -> str:
    """What a refusal calls it."""
    return next((name for kind, name in _CALLED.items() if isinstance(node, kind)), "something else")


def bare(node: Node) -> Node:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def _is_cast_to(node: Node, *types: str) -> bool:
    """With no length or scale, which could cut the value short."""
    return isinstance(node, exp.Cast) and node.to.is_type(*types) and not node.to.expressions


class Terms:
    """The two sides of a comparison: a column, perhaps as an export wraps it, and constants."""

    def __init__(self, statement: SqlStatement, table: rulekit.Table) -> None:
        self._statement, self._table, self.refusal = statement, table, statement.refusal
        self._names = {name.casefold(): name for name in table.names}
        self._forms = [SqlForms.of(dialect) for dialect in dict.fromkeys([statement.dialect or None, *_EXPORTED])]
        self._parsed: dict[str, Node] = {}
        self._are_cells: dict[tuple[Node, str], bool] = {}  # an export wraps a column in the same way each time

    def column_in(self, node: Node, must_exist: bool = False) -> Column | None:
        """The first of the table's columns that it names, in any letter case."""
        for name in (column.name for column in node.find_all(exp.Column)):
            if name not in self._table.names and name.casefold() in self._names:
                return self._table.column(self._names[name.casefold()])
            if name in self._table.names or must_exist:
                return self._table.column(name)
        return None

    def is_cell(self, node: Node, column: Column) -> bool:
        """Whether it is just the column, as rulekit reads that."""
        if (asked := (bare(node), column.name)) not in self._are_cells:
            self._are_cells[asked] = self._is_cell(bare(node), column)
        return self._are_cells[asked]

    def _is_cell(self, node: Node, column: Column) -> bool:
        if isinstance(node, exp.Column):
            return True
        if any(self._has_form(node, form) for form in _FORMS.get(column.kind, ())):
            return True
        if column.kind in ("date", "time"):
            return self._stops_at_other_text(node, column)
        return column.kind in ("number", "duration") and (self._is_number(node) or self._mends_floats(node))

    def keeps_value(self, node: Node, column: Column) -> bool:
        """Whether it is a cast or a TRIM that does nothing to its argument, since rulekit reads cells so anyway."""
        if column.kind not in _TEXT_KINDS:
            return column.kind in ("number", "duration") and self.is_widening(node)
        if not isinstance(node, exp.Trim):
            return _is_cast_to(node, "text", "varchar", "nvarchar")
        has_padded_constant = any(each.name != each.name.strip() for each in node.this.find_all(exp.Literal))
        return not has_padded_constant and (not node.expression or str(self.constant(node.expression)).isspace())

    def is_widening(self, node: Node) -> bool:
        """Whether it is a cast to a float of 64 bits, which changes no number that rulekit reads."""
        is_float_wide = self._statement.dialect in ("tsql", "fabric", "sqlite")
        return _is_cast_to(node, "double") or (is_float_wide and _is_cast_to(node, "float"))

    def constant(self, node: Node) -> Value | None:
        """None for NULL."""
        node = bare(node)
        if isinstance(node, exp.Null):
            return None
        if isinstance(node, exp.Boolean):
            return bool(node.this)
        if isinstance(node, exp.Neg) and isinstance(number := self.constant(node.this), int | float):
            return -number
        if node.is_number and math.isfinite(float(node.name)):
            return int(node.name) if node.name.isdecimal() else float(node.name)
        if node.is_string or isinstance(node, exp.National):
            return self._text(node.name)
        # SQLite, MySQL, Spark and BigQuery take "rent" for text.
        if isinstance(node, exp.Column) and node.this.args.get("quoted") and not (node.table or self.column_in(node)):
            return self._text(node.name)
        if isinstance(node, exp.Concat):
            return "".join(map(self._piece, node.expressions))
        return self._wrapped_constant(node)

    def spelled(self, value: Value, column: Column) -> Value:
        """As the column has it, so that conditions on it merge. A duration may be a number of seconds."""
        if value == "":  # a blank, in a column of any kind
            return value
        if column.kind == "duration" and not isinstance(value, str):
            return column.decode(round(value * _MICROSECONDS))
        if column.kind == "date":
            value = _in_utc(str(value), column.name)
        entry = column.encode(value)
        if column.kind == "text" and entry < 0:
            return unicodedata.normalize("NFC", str(value))
        return value if column.kind == "boolean" and entry not in (0, 1) else column.decode(entry)

    def gaps(self, column: Column) -> set[Value]:
        """The values that the table takes for a missing cell."""
        gaps: set[Value] = {""}
        for gap in self._table.options.missing_in(column.name):
            with contextlib.suppress(rulekit.InputError, ValueError):
                gaps.add(self.spelled(gap, column))
            if column.kind == "duration":
                with contextlib.suppress(ValueError, OverflowError):
                    gaps.add(self.spelled(float(gap), column))
        return gaps

    def _wrapped_constant(self, node: Node) -> Value | None:
        if isinstance(node, exp.Lower | exp.Upper) and isinstance(text := self.constant(node.this), str):
            return text.lower() if isinstance(node, exp.Lower) else text.upper()
        if _is_cast_to(node, "date") and node.this.is_string:
            return str(self.constant(node.this))[: len("2024-12-31")]
        is_moment = isinstance(node, exp.Cast) and node.to.this in exp.DataType.TEMPORAL_TYPES and node.this.is_string
        if is_moment or self.is_widening(node) or _is_cast_to(node, "text", "varchar"):
            return self.constant(node.this)
        if (literal := node.find(exp.Neg, exp.Literal)) and literal is not node:
            for form in ("date_value", "time_value", "narrowed_value"):
                if self._has_form(node, form, literal):
                    return self.constant(literal)
        raise self.refusal(node, f"this is {called(node)}, where a constant is needed")

    def _text(self, text: str) -> str:
        if "\\" in text and not self._statement.is_declared:
            raise rulekit.InputError(f"databases differ on the backslash in {text!r}. Set 'dialect' to yours.")
        return text

    def _piece(self, node: Node) -> str:
        """Of a text that an export had to split, as around the backslash, CHAR(92)."""
        if node.is_string:
            return self._text(node.name)
        codes = [self.constant(code) for code in node.expressions] if isinstance(node, exp.Chr) else []
        if len(codes) == 1 and isinstance(codes[0], int) and codes[0] in _ASCII:
            return chr(codes[0])
        raise self.refusal(node, f"this is {called(node)}, where a constant text is needed")

    def _has_form(self, node: Node, name: str, value: Node = None) -> bool:
        """Whether it is exactly what the reporter `sql` writes for some dialect."""
        dialect = self._statement.dialect
        cell, value = (each.sql(dialect, comments=False) if each else "" for each in (node.find(exp.Column), value))
        for form in filter(None, (getattr(forms, name) for forms in self._forms)):
            sql = SqlForms.fill(form, cell, value)
            if sql not in self._parsed:
                try:
                    self._parsed[sql] = bare(sqlglot.parse_one(sql, dialect=dialect))
                except SqlglotError:  # another dialect's form
                    self._parsed[sql] = None
            if self._parsed[sql] == node:
                return True
        return False

    def _is_number(self, node: Node) -> bool:
        """Whether it is a column, or a CASE by which an export reads one that may hold NaN, or numbers as text."""
        if not isinstance(node, exp.Case):
            return isinstance(node, exp.Column)
        if self._has_form(node, "number"):
            return True
        outline, inner = node.copy(), node.args["ifs"][-1].args["true"]
        outline.args["ifs"][-1].set("true", exp.Null())
        if self._has_form(outline, "unless_nan", exp.Null()):
            return self._is_number(inner) and inner.find(exp.Column) == outline.find(exp.Column)
        return self._has_form(outline, "spelled_number", exp.Null())  # rulekit reads the text itself

    def _stops_at_other_text(self, node: Node, column: Column) -> bool:
        """Whether it is the COALESCE by which an export stops SQLite at a date or a time that it cannot read."""
        if not isinstance(node, exp.Coalesce) or len(node.expressions) != 1:
            return False
        other = node.expressions[0]
        if not isinstance(other, exp.Case) or not self.is_cell(node.this, column):
            return False
        gives_null = all(isinstance(branch.args["true"], exp.Null) for branch in other.args["ifs"])
        return gives_null and self._has_form(other.args.get("default") or exp.Null(), "stop")

    def _mends_floats(self, node: Node) -> bool:
        """Whether it is the CASE by which an export turns 32-bit floats into the decimals that they print as."""
        if not isinstance(node, exp.Case) or node.this or not self._is_number(node.args.get("default")):
            return False
        cell = node.args["default"].find(exp.Column)
        for branch in node.args["ifs"]:
            test, *others = branch.this.flatten() if isinstance(branch.this, exp.And) else [branch.this]
            result = branch.args["true"]
            if not (isinstance(test, exp.EQ) and test.left == cell and isinstance(result, exp.Cast)):
                return False
            printed = self.constant(result)
            if not isinstance(printed, float) or float(np.float32(printed)) != self.constant(test.right):
                return False
            if not all(self._has_form(other, "is_float32", result.this) for other in others):
                return False
        return True


def _in_utc(date: str, name: str) -> str:
    with contextlib.suppress(ValueError):
        if _ISO_DATE.fullmatch(date):
            moment = pd.Timestamp(date)
            return (moment.tz_convert(None) if moment.tzinfo else moment).isoformat()
    raise rulekit.InputError(f"{name!r} holds dates such as '2024-12-31', and {date!r} is not one.")
