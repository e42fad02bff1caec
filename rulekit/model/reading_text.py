"""How rules read their columns, as text. READ has the fields of a rules file's `reading`, and DATA those of `data`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from rulekit.errors import InputError
from rulekit.model.records import validated
from rulekit.reading.options import DataOptions
from rulekit.reading.respelling import KnownValues
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.condition import Condition
from rulekit.rules.scripts import BARE_WORD, Script, Statement, format_fields
from rulekit.rules.words import format_value
from rulekit.table.columns import implied_reading
from rulekit.values import value_text

_PLAIN = {"decimal": ".", "percent": False, "date_order": "ymd"}  # as typed rules would take them anyway
_ONLY_SEEN = {"values", "span", "infinities", "rare_share", "had_missing", "separator", "file_decimal", "lenient"}


def reading_lines(reading: Reading, conditions: Sequence[Condition], brief: bool) -> list[str]:
    columns = reading.columns
    if brief:
        tests = defaultdict(list)
        for condition in conditions:
            tests[condition.column].append(condition)
        known = {name: columns.get(name) or implied_reading(some, reading.options) for name, some in tests.items()}
        columns = {name: each for name, each in known.items() if _departs(each, tests[name])}
    lines = [_read_line(name, column) for name, column in columns.items()]
    options = {} if brief else reading.options.model_dump(exclude={"target"}, exclude_defaults=True)
    return [*lines, *([f"DATA {format_fields(options)}"] if options else [])]


def read_reading(script: Script) -> Reading:
    columns: dict[str, ColumnReading] = {}

    def read_column(line: Statement) -> None:
        name = line.word(BARE_WORD, "a column")[0]
        if name in columns:
            raise InputError(f"{name!r} already has a line of READ.")
        line.need(r"as\b", "AS and the kind of column")
        kind = line.need(r"\w+", "the kind of column").lower()
        fields = line.fields() if line.take(r"with\b") else {}
        columns[name] = validated(ColumnReading, _as_texts(fields, "missing", "order") | {"kind": kind})

    script.statements("READ", read_column)
    options = script.statements("DATA", lambda line: validated(DataOptions, _as_texts(line.fields(), "missing")), 1)
    return Reading(columns, *options)


def _read_line(name: str, column: ColumnReading) -> str:
    fields = column.model_dump(exclude={"kind"}, exclude_defaults=True)
    return f"READ {format_value(name)} AS {column.kind}" + (f" WITH {format_fields(fields)}" if fields else "")


def _departs(column: ColumnReading, tests: Sequence[Condition]) -> bool:
    """Whether typed rules with these tests could misread cells that are written as those of training were."""
    typed = implied_reading(tests, DataOptions())
    for name in ColumnReading.model_fields.keys() - _ONLY_SEEN:
        if vars(column)[name] not in (vars(typed)[name], _PLAIN.get(name, vars(typed)[name])):
            return True
    if column.kind != "text" or column.values is None:
        return False
    named = KnownValues(tests[0].column, [value_text(value) for each in tests for value in each.values])
    return bool(named.respellings(list(map(value_text, column.values))))


def _as_texts(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    """People type `missing = -999` for `missing = ["-999"]`."""
    given = {name: fields[name] for name in names if fields.get(name) is not None}
    lists = {name: each if isinstance(each, list) else [each] for name, each in given.items()}
    return fields | {name: list(map(value_text, values)) for name, values in lists.items()}
