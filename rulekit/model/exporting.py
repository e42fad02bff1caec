"""What every export needs of a model's reading, for a system that knows only numbers, text, dates and times."""

import dataclasses
from collections.abc import Iterator

from rulekit.model.rulesets import RuleSet
from rulekit.reading.saved import ColumnReading
from rulekit.reading.times import SECOND, TIME_KINDS
from rulekit.rules.condition import ORDERINGS, Condition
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


def _seconds(duration: Value) -> float:
    return (TIME_KINDS["duration"].parse(str(duration)) or 0) / SECOND
