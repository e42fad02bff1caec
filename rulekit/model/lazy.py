"""New rows that stay in an engine, and a model's answers for them as a lazy frame of the kind that was given."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import narwhals as nw

from rulekit.deciding.expressions import NarwhalsOperations
from rulekit.engines.query import Query, any_of, whole
from rulekit.model.familiarity import unfamiliar_conditions
from rulekit.model.new_rows import NewRows, input_names, tested_columns
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.rules.formulas import derived_columns, stored_conditions, with_formulas
from rulekit.table.large.columns import EngineColumn
from rulekit.table.large.derived import DerivedColumn
from rulekit.table.large.grouping import ColumnTest, GroupRequest, count_groups


class EngineRows:
    """`first` has the first few of them."""

    def __init__(self, rows: NewRows) -> None:
        assert rows.engine is not None
        self._rows, self.engine = rows, rows.engine
        self.first = rows.table_of(self.engine.first_rows)
        self._columns: dict[tuple[str, ColumnReading], EngineColumn] = {}

    def column(self, name: str, reading: ColumnReading) -> EngineColumn:
        if (name, reading) not in self._columns:
            first = self._rows.reread(self.first, {name: reading}).column(name)  # which refuses it, or shows its form
            settled = reading
            if reading.is_open:
                kind = "number" if first.missing.all() else first.kind
                settled = reading.model_copy(update={"kind": kind, "is_open": False})
            self._columns[name, reading] = EngineColumn.read_as(self.engine, name, settled, self.first.options)
        return self._columns[name, reading]

    def columns_of(self, conditions: Sequence[Condition], reading: Reading) -> dict[str, EngineColumn]:
        """The stored columns behind some conditions, and the derived ones."""
        conditions = with_formulas(conditions, self._rows.derived)
        readings = tested_columns(conditions, reading)
        columns = {name: self.column(name, each) for name, each in readings.items()}
        if derived := derived_columns(conditions):
            first = self._rows.reread(self.first, readings)
            for name in derived:
                columns[name] = DerivedColumn(first.column(name), columns.__getitem__)
        return columns

    def look_for_near_misses(self) -> None:
        """After a pass, in the first rows and in the cells that it brought back."""
        self._rows.look_for_near_misses(self.first)
        for (name, reading), column in self._columns.items():
            if self._rows.columns.get(name) == reading:
                self._rows.look_for_a_near_miss(column.odd_cells)


def lazy_answers(
    rules: RuleArray[Any],
    rows: NewRows,
    answers: Callable[[NarwhalsOperations, bool], Mapping[str, nw.Expr]],
    wanted: Callable[[str], bool],
) -> Any:
    """The input's columns, and then the `wanted` ones of `answers` and `unfamiliar`. A pass first checks the cells."""
    source = EngineRows(rows)
    engine, columns = source.engine, source.columns_of(rules.conditions_used(), Reading(rows.columns))
    odd = {name: unfamiliar_conditions(name, reading) for name, reading in rows.columns.items()}
    _check_cells(source, rows, odd, stored_conditions(with_formulas(rules.conditions_used(), rows.derived)))
    with engine.reading():
        query = Query(engine, in_order=True)
        cells = list(map(query.stored, engine.names))
        anchor = query.value(whole(0))
        tests = [[columns[each.column].meets(query, each) for each in rule.conditions] for rule in rules]
        operations = NarwhalsOperations(list(map(query.flag, tests)), anchor)
        added = dict(answers(operations, wanted("reason")))
        are_odd = {name: [columns[name].meets(query, each) for each in some] for name, some in odd.items() if some}
        added["unfamiliar"] = operations.joined(
            [(any_of(some, cells[0]), name) for name, some in are_odd.items()], ", "
        )
        added = {name: made for name, made in added.items() if wanted(name)}
        frame = query.frame()
        for step in operations.steps:
            frame = frame.with_columns(**step)
        frame = frame.select(*cells, **{f"answer{place}": made for place, made in enumerate(added.values())})
        return engine.renamed(frame.to_native(), [*input_names(engine.names, added, ignore_case=True), *added])


def _check_cells(
    source: EngineRows, rows: NewRows, odd: Mapping[str, Sequence[Condition]], used: Sequence[Condition]
) -> None:
    """It learns every odd cell, and gives the notes and refusals that reading the rows here would."""
    columns = {name: source.column(name, reading) for name, reading in rows.columns.items()}
    blanks = {name: ColumnTest(column, Condition(name, "is missing")) for name, column in columns.items()}
    tests = {name: [ColumnTest(columns[name], each) for each in some] for name, some in odd.items()}
    alone = list(dict.fromkeys([*blanks.values(), *(test for some in tests.values() for test in some)]))
    for condition in used:
        columns[condition.column].look_for(condition)
    ranges = [column for column in columns.values() if column.has_plain_numbers]
    found = count_groups(source.engine, GroupRequest({}, alone=alone, ranges=ranges), "checking the cells")
    rows.tally.rows = int(found.sums["rows"])
    for name, column in columns.items():
        seen = column.witnesses(found.ends(column), has_blank=found.passed(blanks[name])[0] > 0)
        rows.tally.add_cells(name, int(sum(found.passed(test)[0] for test in tests[name])), seen)
    source.look_for_near_misses()
    rows.conclude()
