"""What a model's text says beside its rules: how columns are read, and the training rows behind probabilities.

READ has the fields of a rules file's `reading`, and DATA those of its `data`.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rulekit.errors import InputError
from rulekit.model.outcomes import checked_classes
from rulekit.model.records import validated
from rulekit.reading.options import DataOptions
from rulekit.reading.respelling import KnownValues
from rulekit.reading.saved import ColumnReading, Reading, Spelling
from rulekit.rules.condition import Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import derived_columns, named_column, stored_conditions
from rulekit.rules.scripts import BARE_WORD, Script, Statement, format_datum, format_fields
from rulekit.rules.words import format_amount, format_item, format_value
from rulekit.table.columns import implied_readings
from rulekit.values import Array, Value, value_text

_MOST_ROWS = 1e300  # so that they add up to a finite number
_PLAIN = {"decimal": ".", "percent": False, "date_order": "ymd"}  # as typed rules would take them anyway
_HEEDED = {"missing", "date_order"}
_OF_ROWS = {"where", "basket", "item", "weight", "count", "group"}
_ONLY_SEEN = {"values", "span", "infinities", "rare_share", "had_missing", "separator", "file_decimal", "lenient"}


def reading_lines(
    reading: Reading, conditions: Sequence[Condition], brief: bool, target: str | None = None
) -> list[str]:
    """With the `target` of a model, even brief lines say which rows it is measured on, and how."""
    columns, options = reading.columns, reading.options.model_dump(exclude={"target", "derive"}, exclude_defaults=True)
    if brief:
        columns, options = _briefly(reading, conditions)
        options |= {} if target is None else _for_measuring(reading.options, target)
    named = (each for each in derived_columns(conditions) if each.is_named)
    lines = [f"DERIVE {format_value(name)} = {name.formula.text}" for name in named]
    lines += [_read_line(name, column) for name, column in columns.items()]
    return [*lines, *([f"DATA {format_fields(options)}"] if options else [])]


def _briefly(reading: Reading, conditions: Sequence[Condition]) -> tuple[dict[str, ColumnReading], dict[str, Any]]:
    """The data options that typed rules heed, if any bears on them, and the columns that need more than those."""
    conditions = [each for each in conditions if not each.is_item]  # a shop has thousands, and a name says all
    tests = defaultdict(list)
    for condition in stored_conditions(conditions):
        tests[condition.column].append(condition)
    heeded = reading.options.model_dump(include=_HEEDED, exclude_defaults=True)
    bare, told = (implied_readings(conditions, DataOptions.model_validate(each)) for each in ({}, heeded))
    columns, needs_options = {}, False
    for name, some in tests.items():
        column = reading.columns.get(name) or told[name]
        if _departs(column, some, told[name]):
            columns[name] = column
        elif heeded and _departs(column, some, bare[name]):
            needs_options = True
    return columns, heeded if needs_options else {}


def _for_measuring(options: DataOptions, target: str) -> dict[str, Any]:
    names = _OF_ROWS | (_HEEDED if options.missing_in(target) else set())
    found = options.model_dump(include=names, exclude_defaults=True)
    return found | ({"cuts": {target: options.cuts[target]}} if target in options.cuts else {})


def read_reading(script: Script) -> Reading:
    columns: dict[str, ColumnReading] = {}

    def read_column(line: Statement) -> None:
        name = line.word(BARE_WORD, "a column")[0]
        if name in columns:
            raise InputError(f"{name!r} already has a line of READ.")
        line.need(r"as\b", "AS and the kind of column")
        kind = line.need(r"\w+", "the kind of column").lower()
        fields = line.fields() if line.take(r"with\b") else {}
        spelling = validated(Spelling, _as_texts(fields, "missing", "order"))
        columns[name] = validated(ColumnReading, dict(spelling) | {"kind": kind})

    script.statements("READ", read_column)
    options = script.statements("DATA", lambda line: validated(DataOptions, _as_texts(line.fields(), "missing")), 1)
    return Reading(columns, *options)


def read_derived(script: Script) -> dict[str, Derived]:
    """Each may use those above it."""
    columns: dict[str, Derived] = {}

    def read(line: Statement) -> None:
        name = line.word(BARE_WORD, "a column")[0]
        line.need("=", "= and a formula")
        if name in columns:
            raise InputError(f"{name!r} already has a line of DERIVE.")
        columns[name] = named_column(name, line.formula(), columns)

    script.statements("DERIVE", read)
    return columns


def about_line(name: str, attributes: Mapping[str, Value]) -> list[str]:
    """A line of ABOUT, if a rule has more attributes than its id."""
    said = {key: value for key, value in attributes.items() if key != "id"}
    return [f"ABOUT {format_item(name)} WITH {format_fields(said)}"] if said else []


def _read_line(name: str, column: ColumnReading) -> str:
    fields = column.model_dump(exclude={"kind"}, exclude_defaults=True)
    return f"READ {format_value(name)} AS {column.kind}" + (f" WITH {format_fields(fields)}" if fields else "")


def _departs(column: ColumnReading, tests: Sequence[Condition], typed: ColumnReading) -> bool:
    """Whether typed rules with these tests could misread cells that are written as those of training were."""
    for name in vars(column).keys() - _ONLY_SEEN - ({"kind", "is_open"} if typed.is_open else set()):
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


def class_lines(classes: Sequence[Value], named: Iterable[Value]) -> list[str]:
    """A line of CLASSES, unless they are just those that the text has `named`, sorted."""
    return [] if list(classes) == checked_classes(None, named) else [f"CLASSES {format_datum(classes)}"]


def read_classes(script: Script) -> list[Value] | None:
    return next(iter(script.statements("CLASSES", Statement.members, most=1)), None)


def format_rows(counts: Array, classes: Sequence[Value]) -> str:
    """Training rows by class, as `{no: 120, yes: 3}`."""
    given = zip(classes, counts.tolist(), strict=True)
    return format_datum({label: int(rows) if rows % 1 == 0 else rows for label, rows in given if rows})


def read_rows(line: Statement) -> dict[Value, float]:
    rows = line.datum()
    if not isinstance(rows, dict) or not all(
        type(each) in (int, float) and 0 <= each < _MOST_ROWS for each in rows.values()
    ):
        raise InputError("ROWS has the training rows of each class, as in ROWS {no: 120, yes: 3}.")
    return rows


def evidence_lines(
    labels: Sequence[Value], classes: Sequence[Value], captured: Array | None, row_weight: float
) -> list[str]:
    """What else probabilities depend on, beside the training rows at each level."""
    if captured is None:
        return class_lines(classes, labels)
    weight = [] if row_weight == 1 else [f"ROW WEIGHT {format_amount(row_weight)}"]
    return [*class_lines(classes, [*labels, *itertools.compress(classes, captured.any(axis=0))]), *weight]


class Evidence:
    """It takes `evidence_lines` from a text."""

    def __init__(self, script: Script) -> None:
        self._classes = read_classes(script)
        self._row_weight = next(iter(script.statements("ROW WEIGHT", _read_row_weight, most=1)), 1.0)

    def settled(
        self, labels: Sequence[Value], rows: Sequence[Mapping[Value, float] | None]
    ) -> tuple[Sequence[Value], Array | None, float]:
        """The classes, the counts and the row weight. Among lines with rows, one that was typed in has none."""
        classes = checked_classes(self._classes, [*labels, *(label for line in rows for label in line or ())])
        if all(line is None for line in rows):
            return classes, None, 1.0
        return classes, np.array([[(line or {}).get(label, 0) for label in classes] for line in rows]), self._row_weight


def _read_row_weight(line: Statement) -> float:
    if (weight := float(line.number())) <= 0:
        raise InputError("ROW WEIGHT must be above 0.")
    return weight
