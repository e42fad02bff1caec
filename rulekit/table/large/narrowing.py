"""Leaving out some of an engine's rows: those that fail `where`, and those with no target."""

from collections.abc import Sequence

from rulekit.engines.engine import Engine
from rulekit.engines.query import all_of, narrow
from rulekit.reading.options import DataOptions
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.table.columns import Columns
from rulekit.table.large.columns import EngineColumn
from rulekit.table.large.grouping import ColumnTest, GroupRequest, count_groups, passed
from rulekit.table.table import blank_targets_note
from rulekit.table.where import Where


def apply_where(engine: Engine, where: Where, may_be_empty: bool = False) -> None:
    where.origin = engine.origin
    where.meets(engine.first_rows.__getitem__, engine.names)  # which settles how the columns are read
    tests = []
    for name, conditions in where.by_column.items():
        column = EngineColumn.read_as(engine, name, where.reading_of(name, engine.names), where.options)
        tests += [ColumnTest(column, condition) for condition in conditions]
    where.count(*_narrow_to(engine, tests, "finding the rows that meet 'where'"))
    where.conclude(may_be_empty)


def skip_blank_targets(engine: Engine, name: str, options: DataOptions) -> int:
    """How many rows it skipped."""
    plain = options.model_copy(update={"target": None})
    first = Columns(engine.first_rows, plain, engine.origin, {})
    reading = first.reading(name, lambda _: False)
    if first[name].missing.all() and not engine.stored[name].has_numbers:
        reading = ColumnReading(kind="text", missing=reading.missing)
    test = ColumnTest(EngineColumn.read_as(engine, name, reading, plain), Condition(name, "is present"))
    rows, kept = _narrow_to(engine, [test], "finding the rows that have a target")
    if kept < rows:
        engine.origin.note(blank_targets_note(name, rows - kept, kept, "row" if options.basket is None else "line"))
    return rows - kept


def _narrow_to(engine: Engine, tests: Sequence[ColumnTest], purpose: str) -> tuple[int, int]:
    """How many rows there were, and are. The pass that counts them also shows the columns every odd cell."""
    groups = count_groups(engine, GroupRequest({}, keys=[frozenset(tests)]), purpose).whole()
    narrow(engine, lambda query: all_of([column.meets(query, condition) for column, condition in tests]))
    return int(groups["rows"].sum()), int(groups["rows"][passed(groups, 0)].sum())
