"""A batch that stays in an engine. Its pieces are groups of rows that the rules treat alike, so only sums come back."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import pandas as pd

from rulekit.auditing.batch import Batch, Piece, watched_conditions
from rulekit.auditing.movements import FILLED, OTHER_VALUES, ColumnSums, ColumnWatch
from rulekit.auditing.target import LARGEST_NUMBER, UNLABELLED
from rulekit.engines.query import Query, fails, one_if, whole
from rulekit.errors import InputError
from rulekit.model.familiarity import unfamiliar_conditions
from rulekit.model.lazy import EngineRows
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.table.clusters import ALONE, MOST_CLUSTERS
from rulekit.table.column import Column
from rulekit.table.large.columns import EngineColumn
from rulekit.table.large.group_table import GroupedColumn, GroupedTable, Keys
from rulekit.table.large.grouping import (
    FEW_RULES,
    ColumnTest,
    GroupRequest,
    Key,
    RowGroups,
    Steps,
    Term,
    count_groups,
    key_of,
    rule_keys,
    steps_of,
)
from rulekit.table.large.order_lines import OrderLines
from rulekit.table.large.quadrature import quadrature_to_fourth_powers
from rulekit.table.large.targets import TargetGrouping
from rulekit.table.weights import Weights
from rulekit.values import Array

_MOST_TERMS = 250  # in a query of an engine that allows few columns
_TERMS_OF_A_NUMBER = 7
_TRACE = 1e-9  # of a sum: what rounding may leave once all its parts are taken off


@dataclass(frozen=True, eq=False)
class _GroupedPiece(Piece):
    counted: Sequence[Mapping[Condition, tuple[float, float]]]
    """For each set of rules, the conditions that the engine counted. The first piece has those sums, and others 0."""

    def passing(self, conditions: Sequence[Condition], side: int = 0) -> Array:
        sums = super().passing(conditions, side)
        for place, condition in enumerate(conditions):
            sums[place] = self.counted[side].get(condition, sums[place])
        return sums


def summed_pieces(batch: Batch, watch: ColumnWatch | None = None) -> Iterator[Piece]:
    """Once all have been taken, a further pass gives `watch` its sums."""
    if batch.are_baskets:
        yield from _of_orders(batch)
        return
    summed = _Summed(batch)
    yield from summed.pieces()
    if watch is not None:
        summed.add_columns(watch)


class _Summed:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._source = batch, EngineRows(batch.rows)
        source = self._source
        if not len(source.first):
            raise batch.no_rows()
        batch.find_columns(source.first)
        self._sides = [source.columns_of(rules.conditions_used(), rules.reading) for rules in batch.rule_sets]
        self._thens = {name: source.column(name, reading) for name, reading in batch.then_readings.items()}
        self._outcome, self._days = self._grouped_outcome(), self._column_of_days()

    def pieces(self) -> Iterator[Piece]:
        found = count_groups(self._source.engine, self._request(), "counting the rules")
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

    def add_columns(self, watch: ColumnWatch) -> None:
        """The first rows settle how each column is read, and which of its values are counted one by one."""
        watch.read(self._source.first)
        for name in watch.names_in(self._source.first):
            if name not in watch.columns:  # it is blank in all of those
                watch.skip(name)
        engine, waiting = self._source.engine, list(watch.columns.values())
        while waiting:
            sizes = np.cumsum([len(each.values) + _TERMS_OF_A_NUMBER for each in waiting])
            count = max(int((sizes <= _MOST_TERMS).sum()), 1) if engine.has_few_columns else len(waiting)
            try:
                self._add_terms(waiting[:count])
                waiting = waiting[count:]
            except _UnreadableColumnError as error:
                watch.skip(error.args[0])
                waiting = [each for each in waiting if each.name in watch.columns]

    def _add_terms(self, columns: Sequence[ColumnSums]) -> None:
        engine, first = self._source.engine, self._source.first
        terms: dict[tuple[str, str], Term] = {}
        for sums in columns:
            is_open = sums.reading.kind == "text"
            column = _OptionalColumn(engine, sums.name, sums.reading, first.options, engine.first_rows, is_open=is_open)
            terms |= {(sums.name, name): Term(column, make) for name, make in _terms(sums, column)}
        request = GroupRequest(self._weighing(), cells=self._group_cells(), days=self._days, terms=list(terms.values()))
        names = pd.MultiIndex.from_tuples(list(terms))
        for groups in filter(len, count_groups(engine, request, "comparing the columns between groups")):
            groups = groups.reset_index(drop=True)
            found = groups[[f"term{place}" for place in range(len(terms))]].set_axis(names, axis=1)
            found = found.groupby(self._group_of_rows(groups)).sum()
            for sums in columns:
                own = pd.DataFrame(found[sums.name])
                if sums.centre is None:
                    rest = own[FILLED] - own.drop(columns=FILLED).sum(axis=1)
                    own[OTHER_VALUES] = rest.where(rest > _TRACE * own[FILLED], 0)
                sums.add(own)

    def _weighing(self) -> dict[str, EngineColumn]:
        as_number = ColumnReading(kind="number")
        return {option: self._source.column(name, as_number) for option, name in self._batch.weighing.items()}

    def _group_cells(self) -> list[str]:
        groups = self._batch.groups
        return [groups.column] if groups is not None and self._days is None else []

    def _group_of_rows(self, groups: pd.DataFrame) -> Array:
        cells = self._source.engine.as_table(groups).reindex(groups.index)
        if self._days is not None:
            cells = pd.DataFrame({self._days.name: self._days.as_days(groups["day"])})
        return self._batch.group_of_rows(self._batch.rows.table_of(cells))

    def _cluster(self, query: Query) -> nw.Expr:
        """By a hash, so that no identifier comes back. Those of a long table are bundled, as `few_clusters` would."""
        text = query.text(self._batch.columns["group"])
        is_blank = nw.col(text).is_null() | query.among(text, ["", *self._batch.group_reading.missing])
        hashed = query.hashed(text)
        cluster = hashed + whole(MOST_CLUSTERS) if self._source.engine.is_tiny else hashed % whole(MOST_CLUSTERS)
        return nw.when(fails(is_blank)).then(cluster).otherwise(whole(ALONE))

    def _grouped_outcome(self) -> TargetGrouping:
        outcome, name = self._batch.outcome, self._batch.columns.get("target")
        if name is None or (outcome.reading.kind != "number" and not outcome.cuts):
            return TargetGrouping(self._source.engine, name)
        return TargetGrouping(self._source.engine, name, self._source.column(name, outcome.reading), outcome.cuts or ())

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

    def _request(self) -> GroupRequest:
        batch, outcome = self._batch, self._outcome
        keys: list[Key] = [*outcome.keys]
        alone: list[ColumnTest] = []
        steps: list[Steps] = []
        for rules, columns in zip(batch.rule_sets, self._sides, strict=True):
            is_large = not isinstance(rules, Model) and len(rules) > FEW_RULES
            keys += rule_keys(rules, columns.__getitem__, by_condition=is_large)
            keys += self._then_keys(rules)
            wanted = watched_conditions(rules) if len(batch.rule_sets) == 1 else []
            for name, reading in rules.tested.items():
                wanted += [Condition(name, "is missing"), *unfamiliar_conditions(name, reading)]
            tests = [ColumnTest(columns[each.column], each) for each in wanted]
            keys, alone = (keys + [frozenset([each]) for each in tests], alone) if is_large else (keys, alone + tests)
            turns = rules.turns  # an audit also asks what the error would be without each rule
            at = [*turns.at, *(each - points for each in turns.at for points in turns.points)]
            steps += steps_of(rules, columns.__getitem__, at)
        number = None
        if outcome.is_number:
            examples = batch.column(self._source.first, str(outcome.name), batch.outcome.reading).data
            number = outcome.number(examples, [each for each in steps if each.cuts], by_squares=True)
        return GroupRequest(
            weighing=self._weighing(),
            keys=list(dict.fromkeys(keys)),
            cells=list(dict.fromkeys([*outcome.cells, *self._group_cells()])),
            days=self._days,
            splits=[self._cluster] if "group" in batch.columns else [],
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
        self, groups: pd.DataFrame, found: RowGroups, counted: Sequence[Mapping[Condition, tuple[float, float]]]
    ) -> Piece:
        batch, outcome, request, first = self._batch, self._outcome, found.request, self._source.first
        weights, squares, target = groups["weight"].to_numpy(), groups["squares"].to_numpy(), None
        if request.number is not None:
            if (groups[["number_low", "number_high"]].abs() > LARGEST_NUMBER).any(axis=None):
                raise InputError(
                    f"The target {outcome.name!r} is past the limit of {LARGEST_NUMBER:g} in a row. Correct it."
                )
            positions, numbers, weights, squares = quadrature_to_fourth_powers(
                groups, request.number, found.sums["weight"]
            )
            groups, target = groups.iloc[positions], Column(str(outcome.name), "number", numbers)
        groups = groups.reset_index(drop=True)
        cells = self._source.engine.as_table(groups).reindex(groups.index)
        if outcome.cells:
            target = batch.column(batch.rows.table_of(cells), str(outcome.name), batch.outcome.reading)
        elif outcome.cuts:
            target = batch.outcome.column(outcome.unbanded(groups))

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
            groups=self._group_of_rows(groups),
            clusters=groups["split0"].to_numpy(np.int64) if request.splits else ALONE,
            labels=np.full(len(groups), UNLABELLED) if target is None else batch.outcome.labels(target),
            numbers=numbers if batch.outcome.is_number else None,
            target=batch.outcome.target,
            then_columns=columns,
            counted=counted,
        )


class _UnreadableColumnError(Exception):
    """`args[0]` names it."""


class _OptionalColumn(EngineColumn):
    """One that an audit can do without."""

    def learn(self, texts: Iterable[str]) -> bool:
        try:
            return super().learn(texts)
        except InputError:
            raise _UnreadableColumnError(self.name) from None


def _terms(sums: ColumnSums, column: EngineColumn) -> Iterator[tuple[str, Callable[[Query], nw.Expr]]]:
    """Those that `ColumnSums` describes, by name."""

    def passing(condition: Condition, query: Query) -> nw.Expr:
        return one_if(column.meets(query, condition))

    @functools.cache
    def scaled(scale: str, query: Query) -> nw.Expr:
        amount = column.amount(query)
        finite = nw.when(amount.abs() <= LARGEST_NUMBER).then(amount)
        return query.value(finite - sums.centre if scale == "plain" else nw.when(finite > 0.0).then(finite).log())

    def power(scale: str, exponent: int, query: Query) -> nw.Expr:
        number = scaled(scale, query)
        return [one_if(~number.is_null()), number, number * number][exponent]

    yield FILLED, functools.partial(passing, Condition(sums.name, "is present"))
    for term, value in sums.values.items():
        yield term, functools.partial(passing, Condition(sums.name, "==", value))
    if sums.centre is not None:
        for scale, exponent in itertools.product(("plain", "log"), range(3)):
            yield f"{scale}{exponent}", functools.partial(power, scale, exponent)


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
