"""What every export needs of a model's reading, for a system that knows only numbers, text, dates and times."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.model.sets import RuleSet
from rulekit.reading.saved import ColumnReading
from rulekit.reading.times import SECOND, TIME_KINDS
from rulekit.rules.condition import ORDERINGS, Condition
from rulekit.table.table import Table
from rulekit.values import Value


def portable(condition: Condition, column: ColumnReading) -> Condition:
    """The same test, with a threshold on ordered text as the set of values that pass, and a duration in seconds."""
    if column.order is not None and condition.op in ORDERINGS:
        passes, limit = ORDERINGS[condition.op], column.order.index(condition.value)
        members = [value for rank, value in enumerate(column.order) if passes(rank, limit)]
        return Condition(condition.column, "in", members, condition.or_missing)
    if column.kind != "duration" or not condition.values:
        return condition
    seconds = [_seconds(value) for value in condition.values]
    return dataclasses.replace(condition, value=seconds if isinstance(condition.value, tuple) else seconds[0])


def export_notes(rules: RuleSet) -> Iterator[str]:
    """The form that an export expects of each column whose kind does not make it plain."""
    for name, column in rules.tested.items():
        if column.kind == "duration":
            yield f"{name!r} must be a number of seconds."
        elif column.kind in ("month", "quarter"):
            yield f"{name!r} must be text such as {TIME_KINDS[column.kind].example}."
        elif column.percent:
            yield f"{name!r} must hold 12% as 12, and not as 0.12."
        elif column.unit:
            yield f"{name!r} must be a number of {column.unit}."
        elif column.bands:
            yield f"{name!r} must hold the bands of training. Any other is neither above nor below a threshold."


def check_periods(rules: RuleSet, table: Table) -> None:
    """An export compares months and quarters as text, which is right for only one way of writing them."""
    for name, reading in rules.tested.items():
        if reading.kind in ("month", "quarter"):
            column, example = table.column(name), TIME_KINDS[reading.kind].example
            for text, entry in written_cells(table, name).items():
                if not np.isnan(entry) and text.strip() != column.decode(entry):
                    raise InputError(
                        f"{name!r} has {reading.kind}s such as {text!r}, and an export can compare them only as text "
                        f"such as {example}. Write them so in the data, and export from that."
                    )


def written_cells(table: Table, name: str) -> dict[str, float]:
    """Each different cell that came as text, with its entry in the column's `data`."""
    cells = table.frame[name].reset_index(drop=True)
    if pd.api.types.is_numeric_dtype(cells):
        return {}
    firsts = cells.drop_duplicates()
    entries = table.column(name).data[firsts.index].tolist()
    return {cell: entry for cell, entry in zip(firsts, entries, strict=True) if isinstance(cell, str)}


def _seconds(duration: Value) -> float:
    return (TIME_KINDS["duration"].parse(str(duration)) or 0) / SECOND
