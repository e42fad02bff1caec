"""A model's answers for rows in an engine, as a lazy frame of the kind that was given."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import narwhals as nw

from rulekit.deciding.expressions import NarwhalsOperations
from rulekit.engines.query import Query, any_of, whole
from rulekit.model.beside import input_names
from rulekit.model.engine_rows import EngineRows
from rulekit.model.familiarity import unfamiliar_conditions
from rulekit.model.new_rows import NewRows
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.table.large.groups import Request, Test
from rulekit.table.large.tally import tally


def lazy_answers(
    rules: RuleArray[Any],
    rows: NewRows,
    answers: Callable[[NarwhalsOperations, bool], Mapping[str, nw.Expr]],
    wanted: Callable[[str], bool],
) -> Any:
    """The input's columns, and then the `wanted` ones of `answers` and `unfamiliar`. A pass first checks the cells."""
    source = EngineRows(rows)
    engine, columns = source.engine, {name: source.column(name, each) for name, each in rows.columns.items()}
    odd = {name: unfamiliar_conditions(name, reading) for name, reading in rows.columns.items()}
    _check_cells(source, rows, odd, rules.conditions_used())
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
    blanks = {name: Test(column, Condition(name, "is missing")) for name, column in columns.items()}
    tests = {name: [Test(columns[name], each) for each in some] for name, some in odd.items()}
    alone = list(dict.fromkeys([*blanks.values(), *(test for some in tests.values() for test in some)]))
    for condition in used:
        columns[condition.column].look_for(condition)
    ranges = [column for column in columns.values() if column.has_plain_numbers]
    found = tally(source.engine, Request({}, alone=alone, ranges=ranges), "checking the cells")
    rows.tally.rows = int(found.sums["rows"])
    for name, column in columns.items():
        seen = column.witnesses(found.ends(column), has_blank=found.passed(blanks[name])[0] > 0)
        rows.tally.add_cells(name, int(sum(found.passed(test)[0] for test in tests[name])), seen)
    source.look_for_near_misses()
    rows.conclude()
