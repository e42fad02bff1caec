"""The reporter `sql`. sqlglot does all the quoting."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from pydantic import Field

import rulekit
from rulekit import Condition


class Sql(rulekit.Reporter):
    """SQL to put after SELECT: one CASE expression for a list, or a predicate for each rule of a set."""

    name: ClassVar[str] = "sql"
    api_version: ClassVar[int] = 2
    suffixes: ClassVar[tuple[str, ...]] = (".sql",)

    dialect: str | None = Field(
        None,
        description="A sqlglot dialect, such as postgres, sqlite, duckdb, mysql or bigquery. By default, standard SQL.",
    )

    def check(self, table: rulekit.Table) -> None:
        from sqlglot.dialects.dialect import Dialects

        known = [dialect.value for dialect in Dialects if dialect.value]
        if self.dialect not in (None, *known):
            raise rulekit.InputError(
                f"there is no dialect {self.dialect!r}.{rulekit.did_you_mean(self.dialect, known)}"
            )

    def report(self, run: rulekit.Run) -> Iterator[str]:
        self.check(run.table)
        rules, writer = run.rules, _Writer(run.rules.tested, self.dialect)
        yield from map(_comment, filter(None, [run.proof, *run.notes, *rulekit.export_notes(rules)]))
        if not isinstance(rules, rulekit.RuleList):
            for number, rule in enumerate(rules, 1):
                yield _comment(f"THEN {rulekit.format_conditions(rule.then)}")
                yield f"({writer.predicate(rule)}) AS rule_{number}{',' * (number < len(rules))}\n"
            return
        *labels, default = (writer.text(writer.literal(label)) for label in rules.labels)
        cases = [f"  WHEN {writer.predicate(rule)} THEN {label}\n" for rule, label in zip(rules, labels, strict=True)]
        yield "".join(["CASE\n", *(cases or [f"  WHEN 1 = 0 THEN {default}\n"]), f"  ELSE {default}\nEND\n"])


def _comment(text: str) -> str:
    return "-- " + "".join(char if char.isprintable() else " " for char in text) + "\n"


class _Writer:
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
        if isinstance(value, float) and len(repr(value)) > 15 and "e" not in repr(value):
            return self.exp.Literal.number(f"{value!r}e0")  # a float, where a long decimal might be rounded twice
        return self.exp.convert(value)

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


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Sql
