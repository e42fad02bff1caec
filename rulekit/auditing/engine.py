"""A batch that stays in an engine. Its pieces are groups of rows that the rules treat alike, so only sums come back."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulekit.auditing.batch import Batch, Piece, watched_conditions
from rulekit.auditing.outcome import LARGEST_NUMBER, UNLABELLED
from rulekit.errors import InputError
from rulekit.model.engine_rows import EngineRows
from rulekit.model.familiarity import unfamiliar_conditions
from rulekit.model.rulesets import Model, RuleSet
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.large.columns import EngineColumn
from rulekit.table.large.grouped import GroupedColumn, GroupedTable, Keys
from rulekit.table.large.groups import FEW_RULES, Groups, Key, Request, Steps, Test, key_of, rule_keys, steps_of
from rulekit.table.large.order_lines import OrderLines
from rulekit.table.large.outcomes import Outcome
from rulekit.table.large.stand_ins import with_fourth_powers
from rulekit.table.large.tally import tally
from rulekit.table.weights import Weights
from rulekit.values import Array


@dataclass(frozen=True, eq=False)
class _GroupedPiece(Piece):
    counted: Sequence[Mapping[Condition, tuple[float, float]]]
    """For each set of rules, the conditions that the engine counted. The first piece has those sums, and others 0."""

    def passing(self, conditions: Sequence[Condition], side: int = 0) -> Array:
        sums = super().passing(conditions, side)
        for place, condition in enumerate(conditions):
            sums[place] = self.counted[side].get(condition, sums[place])
        return sums


def summed_pieces(batch: Batch) -> Iterator[Piece]:
    return _of_orders(batch) if batch.are_baskets else _Summed(batch).pieces()


class _Summed:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._source = batch, EngineRows(batch.rows)
        source = self._source
        if not len(source.first):
            raise batch.no_rows()
        batch.find_columns(source.first)
        self._sides = [
            {name: source.column(name, each) for name, each in rules.tested.items()} for rules in batch.rule_sets
        ]
        self._thens = {name: source.column(name, reading) for name, reading in batch.then_readings.items()}
        self._outcome, self._days = self._grouped_outcome(), self._column_of_days()

    def pieces(self) -> Iterator[Piece]:
        found = tally(self._source.engine, self._request(), "counting the rules")
        self._source.look_for_near_misses()
        if not found.sums["rows"]:
            raise (
                InputError("Every row's weight or count is zero.") if found.request.weighing else self._batch.no_rows()
            )
        counted = [
            {each.condition: found.passed(each) for each in found.request.alone if each.column in side.values()}
            for side in self._sides
        ]
        for groups in filter(len, found):
            yield self._piece(groups, found, counted)
            counted = [dict.fromkeys(each, (0.0, 0.0)) for each in counted]

    def _grouped_outcome(self) -> Outcome:
        outcome, name = self._batch.outcome, self._batch.columns.get("target")
        if name is None or (outcome.reading.kind != "number" and not outcome.cuts):
            return Outcome(self._source.engine, name)
        return Outcome(self._source.engine, name, self._source.column(name, outcome.reading), outcome.cuts or ())

    def _column_of_days(self) -> EngineColumn | None:
        groups = self._batch.groups
        if groups is None:
            return None
        if groups.reading is None:
            groups.settle(self._batch.column(self._source.first, groups.column, ColumnReading(kind="text")))
        return (
            self._source.column(groups.column, groups.reading)
            if groups.reading and groups.reading.kind == "date"
            else None
        )

    def _request(self) -> Request:
        batch, outcome = self._batch, self._outcome
        keys: list[Key] = [*outcome.keys]
        alone: list[Test] = []
        steps: list[Steps] = []
        for rules, columns in zip(batch.rule_sets, self._sides, strict=True):
            is_large = not isinstance(rules, Model) and len(rules) > FEW_RULES
            keys += rule_keys(rules, columns.__getitem__, by_condition=is_large)
            keys += self._then_keys(rules)
            wanted = watched_conditions(rules) if len(batch.rule_sets) == 1 else []
            for name, reading in rules.tested.items():
                wanted += [Condition(name, "is missing"), *unfamiliar_conditions(name, reading)]
            tests = [Test(columns[each.column], each) for each in wanted]
            keys, alone = (keys + [frozenset([each]) for each in tests], alone) if is_large else (keys, alone + tests)
            turns = rules.turns  # an audit also asks what the error would be without each rule
            at = [*turns.at, *(each - points for each in turns.at for points in turns.points)]
            steps.append(steps_of(rules, columns.__getitem__, at))
        number = None
        if outcome.is_number:
            examples = batch.column(self._source.first, str(outcome.name), batch.outcome.reading).data
            number = outcome.number(examples, [each for each in steps if each.cuts], by_squares=True)
        by = [batch.groups.column] if batch.groups is not None and self._days is None else []
        amounts = {option: name for option, name in batch.columns.items() if option != "target"}
        return Request(
            weighing={
                option: self._source.column(name, ColumnReading(kind="number")) for option, name in amounts.items()
            },
            keys=list(dict.fromkeys(keys)),
            cells=list(dict.fromkeys([*outcome.cells, *by])),
            days=self._days,
            number=number,
            alone=list(dict.fromkeys(alone)),
        )

    def _then_keys(self, rules: RuleSet) -> list[Key]:
        """A THEN on a target of classes needs none, since rows are grouped by its cells."""
        columns = dict(self._thens)
        if self._outcome.is_number and not isinstance(rules, Model) and self._outcome.column is not None:
            columns[str(self._batch.outcome.target)] = self._outcome.column
        thens = (each for each in rules.conditions_used(then=True) if each.column in columns)
        return [key_of([each], columns.__getitem__) for each in thens]

    def _piece(
        self, groups: pd.DataFrame, found: Groups, counted: Sequence[Mapping[Condition, tuple[float, float]]]
    ) -> Piece:
        batch, outcome, request, first = self._batch, self._outcome, found.request, self._source.first
        weights, squares, target = groups["weight"].to_numpy(), groups["squares"].to_numpy(), None
        if request.number is not None:
            if (groups[["number_low", "number_high"]].abs() > LARGEST_NUMBER).any(axis=None):
                raise InputError(
                    f"The target {outcome.name!r} is past the limit of {LARGEST_NUMBER:g} in a row. Correct it."
                )
            positions, numbers, weights, squares = with_fourth_powers(groups, request.number, found.sums["weight"])
            groups, target = groups.iloc[positions], Column(str(outcome.name), "number", numbers)
        groups = groups.reset_index(drop=True)
        cells = self._source.engine.as_table(groups).reindex(groups.index)
        if outcome.cells:
            target = batch.column(batch.rows.table_of(cells), str(outcome.name), batch.outcome.reading)
        elif outcome.cuts:
            target = batch.outcome.column(outcome.unbanded(groups))
        if self._days is not None:
            cells = pd.DataFrame({self._days.name: self._days.as_days(groups["day"])})

        then_keys = Keys(request.keys, self._thens.values())
        columns: dict[str, Column] = {
            name: GroupedColumn.of(each.odd_cells, then_keys, groups) for name, each in self._thens.items()
        }
        columns |= {} if target is None else {str(batch.outcome.target): target}
        numbers = np.full(len(groups), np.nan) if target is None else target.data
        tables = [
            GroupedTable(
                batch.as_read_by(rules, first),
                Keys(request.keys, side.values()),
                groups,
                pd.DataFrame(),
                {},
                Weights(len(groups)),
            )
            for rules, side in zip(batch.rule_sets, self._sides, strict=True)
        ]
        return _GroupedPiece(
            tables=tables,
            row_numbers=np.arange(len(groups)) + 1,
            weights=weights,
            squares=squares,
            groups=batch.group_of_rows(batch.rows.table_of(cells)),
            labels=np.full(len(groups), UNLABELLED) if target is None else batch.outcome.labels(target),
            numbers=numbers if batch.outcome.is_number else None,
            target=batch.outcome.target,
            then_columns=columns,
            counted=counted,
        )


def _of_orders(batch: Batch) -> Iterator[Piece]:
    """A piece has one basket for all the orders that hold the same of the items that matter."""
    rows = batch.rows
    assert rows.engine is not None
    details = [name for name in rows.order_columns if name not in (rows.options.basket, rows.options.item)]
    lines = OrderLines(rows.engine, rows.options, details, {})
    named = {name.casefold() for name in (*rows.columns, *batch.then_readings, *batch.named_columns)}
    found = lines.kinds([item for item in sorted(lines.weights) if item.casefold() in named], "counting the rules")
    is_first = True
    for kinds in found:
        if not kinds.orders.any():
            raise batch.no_rows()
        table = rows.table_of(kinds.baskets)
        if is_first:
            rows.look_for_near_misses(table)
            batch.find_columns(table)
        piece, is_first = batch.piece(table, table.row_numbers), False
        yield dataclasses.replace(piece, weights=piece.weights * kinds.orders, squares=piece.squares * kinds.orders)
