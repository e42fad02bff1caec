"""A model's answers for rows in an engine, as a lazy frame of the kind that was given."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import narwhals as nw
import pandas as pd

from rulekit.engines.query import Query, any_of, first_of, one_if, sum_of, whole
from rulekit.model.beside import input_names
from rulekit.model.engine_rows import EngineRows
from rulekit.model.familiarity import unfamiliar_conditions
from rulekit.model.new_rows import NewRows
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.table.large.groups import Request, Test
from rulekit.table.large.tally import tally


class Fired:
    """Which rules cover a row, as expressions, and what a model makes its answers of."""

    def __init__(self, flags: Sequence[nw.Expr], anchor: nw.Expr) -> None:
        """`flags` are 1 or 0. `anchor` is 0 in every row, and turns a constant into a column."""
        self._flags, self._anchor = flags, anchor

    def first(self) -> nw.Expr:
        """The position of the first rule that covers the row, or the number of rules."""
        firsts = [nw.when(flag == 1).then(whole(place)) for place, flag in enumerate(self._flags)]
        return first_of([*firsts, self._anchor + whole(len(self._flags))])

    def total(self, base: float, points: Sequence[float], decimals: int | None) -> nw.Expr:
        """Added up in whole units of the last decimal, so exactly. With None, the amounts are whole numbers."""
        if decimals is None:
            terms = [flag.cast(nw.Int64) * whole(int(each)) for flag, each in zip(self._flags, points, strict=True)]
            return sum_of([self._anchor + whole(int(base)), *terms])
        units = [float(round(each * 10**decimals)) for each in (base, *points)]
        terms = [
            flag.cast(nw.Float64) * each for flag, each in zip([self._anchor + 1, *self._flags], units, strict=True)
        ]
        return sum_of(terms) / float(10**decimals)

    def one_unless_any(self) -> nw.Expr:
        return one_if(sum_of([self._anchor, *self._flags]) == 0)

    def reasons(self, order: Sequence[int], lines: Sequence[str]) -> tuple[nw.Expr, nw.Expr]:
        """The numbers of the rules that cover the row, in this order, and their lines."""
        numbers = [(self._flags[place] == 1, str(place + 1)) for place in order]
        texts = [(self._flags[place] == 1, lines[place]) for place in order]
        return _joined(numbers, " ", self._anchor), _joined(texts, "; ", self._anchor)

    one_if = staticmethod(one_if)

    @staticmethod
    def looked_up(lines: pd.DataFrame, place: nw.Expr) -> dict[str, nw.Expr]:
        """Each column of `lines`, at that position. A column of several types becomes text."""
        columns = {}
        for name, column in lines.items():
            cells = column.tolist()
            cells = cells if len(set(map(type, cells))) == 1 else list(map(str, cells))
            choices = [nw.when(place == line).then(_constant(cell)) for line, cell in enumerate(cells)]
            columns[str(name)] = first_of(choices)
        return columns

    @staticmethod
    def from_doublings(doublings: nw.Expr, most: int) -> nw.Expr:
        """The probability whose odds are even odds doubled so often."""
        return 1.0 / ((doublings.clip(-float(most), float(most)) * -math.log(2)).exp() + 1.0)


def lazy_answers(
    rules: RuleArray[Any],
    rows: NewRows,
    answers: Callable[[Fired], Mapping[str, nw.Expr]],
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
        added = dict(answers(Fired(list(map(query.flag, tests)), anchor)))
        are_odd = {name: [columns[name].meets(query, each) for each in some] for name, some in odd.items() if some}
        added["unfamiliar"] = _joined([(any_of(some, cells[0]), name) for name, some in are_odd.items()], ", ", anchor)
        added = {name: made for name, made in added.items() if wanted(name)}
        frame = query.frame().select(*cells, **{f"answer{place}": made for place, made in enumerate(added.values())})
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


def _joined(parts: Sequence[tuple[nw.Expr, str]], between: str, anchor: nw.Expr) -> nw.Expr:
    """The texts whose tests pass."""
    texts = [nw.when(test).then(nw.lit(between + text)).otherwise(nw.lit("")) for test, text in parts]
    blank = nw.when(anchor == 0).then(nw.lit(""))
    return nw.concat_str(blank, *texts).str.slice(len(between), sum(len(between + text) for _, text in parts) + 1)


def _constant(cell: Any) -> nw.Expr:
    dtypes: dict[type, Any] = {int: nw.Int64, float: nw.Float64}
    return nw.lit(cell).cast(dtypes[type(cell)]) if type(cell) in dtypes else nw.lit(cell)
