"""Conditions, values and the pieces of an expression, in one dialect. sqlglot does all the quoting."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import rulekit
from rulekit import Condition

Lines: TypeAlias = list[str]
"""An expression. A quoted name or value may hold a line break of its own, so a line is never split or searched."""

_EXACT_DIGITS = 15  # a decimal of up to so many digits becomes the nearest float in any database


def wrapped(before: str, lines: Lines, after: str) -> Lines:
    result = [before + lines[0], *lines[1:]]
    result[-1] += after
    return result


def number_texts(numbers: Sequence[float]) -> list[str]:
    """Numbers that meet in one expression, which a database widens to one DECIMAL. Too wide, they become floats."""
    texts = [rulekit.format_amount(number) for number in numbers]
    parts = [text.lstrip("-").partition(".") for text in texts]
    width = max(len(whole) for whole, _, _ in parts) + max(len(fraction) for _, _, fraction in parts)
    return texts if width <= _EXACT_DIGITS else [float_text(number) for number in numbers]


def float_text(number: float) -> str:
    """With an exponent, by which most databases tell a float from a DECIMAL."""
    text = repr(float(number))
    return text if "e" in text else f"{text}e0"


class Writer:
    """NULL fails every comparison, just as a missing cell does."""

    def __init__(self, columns: Mapping[str, rulekit.ColumnReading], dialect: str | None) -> None:
        from sqlglot import exp

        self.exp, self.columns, self.dialect = exp, columns, dialect
        self._written: dict[Condition, str] = {}

    def text(self, expression: Any) -> str:
        return str(expression.sql(dialect=self.dialect))

    def predicate(self, rule: rulekit.Rule) -> str:
        for condition in set(rule.conditions) - self._written.keys():
            self._written[condition] = self.text(self._condition(condition))
        return " AND ".join(self._written[condition] for condition in rule.conditions) or "1 = 1"

    def literal(self, value: rulekit.Value) -> Any:
        if isinstance(value, float) and len(repr(value)) > _EXACT_DIGITS and "e" not in repr(value):
            return self.exp.Literal.number(f"{value!r}e0")  # a float, where a long decimal might be rounded twice
        return self.exp.convert(value)

    def identifier(self, name: str) -> str:
        return self.text(self.exp.to_identifier(name, quoted=True))

    def cast(self, lines: Lines, kind: str) -> Lines:
        if kind == "double" and self.dialect is None:  # sqlglot's own DOUBLE is not standard
            return wrapped("CAST(", lines, " AS DOUBLE PRECISION)")
        before, _, after = self.text(self.exp.cast(self.exp.var("cell"), kind)).partition("cell")
        return wrapped(before, lines, after)

    def between(self, low: str, lines: Lines, high: str) -> Lines:
        """The value, but no less than `low` and no more than `high`."""
        least, greatest = ("MIN", "MAX") if self.dialect == "sqlite" else ("LEAST", "GREATEST")
        return wrapped(f"{greatest}({low}, {least}({high}, ", lines, "))")

    def concatenation(self, parts: Sequence[str]) -> Lines:
        """Of one or more texts, none of them NULL."""
        sample = self.text(self.exp.DPipe(this=self.exp.var("a"), expression=self.exp.var("b")))
        if sample.startswith("CONCAT"):
            return [f"CONCAT({parts[0]}", *(f"  , {part}" for part in parts[1:]), ")"]
        operator = "+" if "+" in sample else "||"
        return [parts[0], *(f"  {operator} {part}" for part in parts[1:])]

    def _condition(self, condition: Condition) -> Any:
        exp, column = self.exp, self.columns[condition.column]
        condition = rulekit.portable(condition, column)
        cell: Any = exp.column(condition.column, quoted=True)
        values = [self.literal(value) for value in condition.values]
        gaps: Sequence[rulekit.Value] = []
        if column.kind in ("text", "month", "quarter"):  # as rulekit reads cells: without padding, and blank is missing
            cell, gaps = exp.Trim(this=cell), ["", *column.missing]
        elif column.kind in ("number", "duration"):
            gaps = column.missing_numbers
        elif column.kind != "boolean" and self.dialect == "sqlite":  # which keeps dates and times as text
            cell, *values = (exp.Anonymous(this="JULIANDAY", expressions=[each]) for each in (cell, *values))
        elif column.kind != "boolean":
            values = [exp.cast(value, "timestamp" if column.kind == "date" else "time") for value in values]
        op = condition.op
        if op not in ("==", "in") or condition.or_missing:
            for gap in gaps:
                cell = exp.Nullif(this=cell, expression=self.literal(gap))
        is_null = cell.copy().is_(exp.null())
        comparisons = {"==": exp.EQ, "!=": exp.NEQ, "<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE}
        if op in comparisons:
            test: Any = comparisons[op](this=cell, expression=values[0])
        elif op in ("is missing", "is present"):
            test = is_null if op == "is missing" else exp.Not(this=is_null)
        elif not values:
            test = exp.convert(1).eq(int(op == "not in"))
        else:
            test = cell.isin(*values) if op == "in" else exp.Not(this=exp.paren(cell.isin(*values)))
        return exp.paren(exp.or_(test, is_null)) if condition.or_missing else test
