"""Reading a batch of new rows for one or two sets of rules, a piece at a time."""

import contextlib
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from rulekit.auditing.groups import MOST_GROUPS, Grouping, Period
from rulekit.auditing.target import UNLABELLED, BatchTarget
from rulekit.errors import InputError, did_you_mean, listed, plural
from rulekit.host.output import places_of
from rulekit.logs import progress_log
from rulekit.measuring.tallies import Outcomes
from rulekit.measuring.training import one_rule_each
from rulekit.model.models import Model
from rulekit.model.new_rows import NewRows, Rows, tested_columns
from rulekit.model.sets import RuleSet
from rulekit.reading.cells import CellReader
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rulefiles.loading import rules_for
from rulekit.rules.condition import Condition
from rulekit.rules.parser import parse_conditions
from rulekit.table.clusters import ALONE, clusters_of
from rulekit.table.column import Column
from rulekit.table.counting import Summand
from rulekit.table.coverage import Bits, pack_bits, unpack_bits
from rulekit.table.people import default_group, is_named_as_a_key, what_it_names
from rulekit.table.table import Table
from rulekit.table.weights import Weights, checked_weights
from rulekit.values import Array

Rules: TypeAlias = RuleSet | str | os.PathLike[str]
"""Rules, or a file of them."""
OWN_OPTIONS = ("target", "weight", "count", "positive", "group", "time")
"""The data options that a batch takes beside those of how to read."""
_MOST_LINES_OF_ALL_GROUPS = 2_000_000  # about 100 MB of sums
_MOST_RULES_UNCOMPILED = 100  # NumPy adds up so few in less time than loading the compiled counter takes
_FIRST_CELLS = 500  # enough to show that a column has very many values
_SEEN_IN_TRAINING = {"span", "infinities", "rare_share", "had_missing"}  # none bears on how a cell is read


@dataclass(frozen=True, eq=False)
class Piece:
    """Every array has an entry for each row."""

    tables: Sequence[Table]
    """The rows, as each of the batch's sets of rules reads them."""
    row_numbers: Array
    weights: Array
    """Weight times count."""
    squares: Array
    """Squared weight times count, from which follows how much evidence some rows are."""
    groups: Array
    clusters: Any
    """A number that the rows of one `group` share, or `ALONE` for all."""
    labels: Array
    numbers: Array | None
    """The outcomes, if the rules are about a number. Unlabelled rows have NaN."""
    target: str | None
    then_columns: Mapping[str, Column]
    """Those columns of THENs that the rows have, by the rules' names for them."""

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def labelled(self) -> Array:
        return np.asarray(self.labels != UNLABELLED)

    @property
    def outcomes(self) -> Outcomes:
        actual = self.labels if self.numbers is None else self.numbers
        return Outcomes(actual, self.weights, self.squares, by=self.groups, cluster=self.clusters)

    def holds(self, then: Sequence[Condition]) -> Array:
        """For each row: 1 if it bears out a THEN, 0 if it does not, and NaN if that is not known."""
        if any(condition.column not in self.then_columns for condition in then):
            return np.full(len(self), np.nan)
        # An item that is the target has been read as a class, and so as text.
        tests = [replace(each, is_item=False) if each.column == self.target else each for each in then]
        passed = np.all([self.then_columns[condition.column].test(condition) for condition in tests], axis=0)
        needs_label = any(condition.column == self.target for condition in then)
        return np.where(self.labelled, passed, np.nan) if needs_label else passed.astype(float)

    def sums(self, rules: RuleSet, values: Sequence[Array]) -> Array:
        """[rule, value]: each of `values`, already weighted, added up over the rows that the rule covers."""
        table = self.tables[0]
        ifs = RuleSet(rules.vocabulary, rules.if_ids, rules.if_ids)  # a counter reads THENs, which the rows may lack
        distinct = {id(each): each for each in values}  # without weights or blanks, several are the same array
        if table.baskets is None and len(rules) <= _MOST_RULES_UNCOMPILED:
            sums = _sums_over(table.coverage(ifs).bits(), list(distinct.values()))
        else:
            plain = distinct.values() if table.weights is None else [each / table.weights for each in distinct.values()]
            summands = [Summand() if (each == 1).all() else Summand(times=each) for each in plain]
            sums = table.coverage(ifs).sums(summands).by_rule
        return sums[:, [list(distinct).index(id(each)) for each in values]]

    def passing(self, conditions: Sequence[Condition], side: int = 0) -> Array:
        """[condition, weight or squared weight] of the rows that meet it, as that set of rules reads them."""
        table, weights = self.tables[side], [self.weights, self.squares]
        if table.baskets is not None and not side:  # whose items have no cells at hand
            return self.sums(one_rule_each(conditions), weights)
        passes = [pack_bits(table.column(each.column).test(each)) for each in conditions]
        return _sums_over(np.array(passes), weights) if passes else np.zeros((0, len(weights)))


def _sums_over(bitsets: Bits, values: Sequence[Array]) -> Array:
    """[bitset, value]: each of `values`, added up over the rows of each bitset."""
    sums = np.zeros((len(bitsets), len(values)))
    for place, each in enumerate(values):
        if ((are_ones := each == 1) | (each == 0)).all():  # as without weights, and counting is far quicker than adding
            sums[:, place] = np.bitwise_count(bitsets & pack_bits(are_ones)).sum(axis=1)
        else:
            sums[:, place] = [(each * unpack_bits(bits, len(each))).sum() for bits in bitsets]
    return sums


def watched_conditions(rules: RuleSet) -> list[Condition]:
    remembered = [each.condition for each in rules.training.conditions] if rules.training else []
    tested = rules.tested
    return list(dict.fromkeys([*rules.conditions_used(), *(each for each in remembered if each.column in tested)]))


def as_rules(rules: Rules, data: Rows | None, options: Mapping[str, Any]) -> RuleSet:
    """`data` and its `options` are those that the rules are for."""
    if not isinstance(rules, RuleSet | str | os.PathLike):
        raise InputError(
            f"Give rules, such as a run's 'rules', or the name of their file, not a {type(rules).__name__}."
        )
    return rules_for(rules, data, options)


def files_among(*inputs: object) -> tuple[Path, ...]:
    """Rules stand for the sheet that they came from, even through a rules file."""
    places = (each.original and each.original.path if isinstance(each, RuleSet) else each for each in inputs)
    return tuple(Path(each) for each in places if isinstance(each, str | os.PathLike))


class Batch:
    """Iterating gives each `Piece`. `outcome`, `groups` and `notes` are complete once all have been read."""

    def __init__(
        self, rule_sets: list[RuleSet], data: Rows, by: str | None, period: Period | None, options: Mapping[str, Any]
    ) -> None:
        self.rule_sets, self._given = rule_sets, {name: options.get(name) for name in OWN_OPTIONS}
        self._table = data if isinstance(data, Table) else None
        self.places = places_of(data)
        self.outcome = BatchTarget(rule_sets)
        self.positive = self._given["positive"]
        by = self._column_to_split_by(by, period)
        self._saved_where = None if self._table is not None or "where" in options else _where_of(rule_sets)
        with self._explaining_where():
            self.rows = self._new_rows(data, by, {name: options[name] for name in options if name not in OWN_OPTIONS})
        self.are_baskets = self.rows.are_baskets
        self.groups = self._groups(by, period)
        self.then_readings = {
            name: column
            for rules in reversed(rule_sets)
            for name, column in tested_columns(rules.conditions_used(then=True), rules.reading).items()
            if name != self.outcome.target and not isinstance(rules, Model)
        }
        self.columns: dict[str, str] = {}
        """What the rows call their target, weight, count and group, where they have those."""
        self._notes: list[str] = []
        self._check_options()

    @property
    def notes(self) -> list[str]:
        return [*self.rows.reading_notes, *self._where_notes(), *self._notes]

    @property
    def weighing(self) -> dict[str, str]:
        """Those of `columns` that say how much a row counts."""
        return {option: name for option, name in self.columns.items() if option in ("weight", "count")}

    @property
    def can_be_summed(self) -> bool:
        """Whether an engine can count its rows. Cells that list a basket's items are read here."""
        return self.rows.engine is not None and (not self.are_baskets or self.rows.options.basket is not None)

    def __iter__(self) -> Iterator[Piece]:
        earlier_rows, total = 0, 0.0
        for table in self._tables():
            if not len(table):
                continue
            if not earlier_rows:
                self.find_columns(table)
            piece = self.piece(table, self.rows.numbers(table))
            earlier_rows, total = earlier_rows + len(table), total + piece.weights.sum()
            progress_log.info("%s done", plural(earlier_rows, "row"))
            yield piece
        if not total:
            raise InputError("Every row's weight or count is zero.") if earlier_rows else self.no_rows()

    def no_rows(self) -> InputError:
        if (where := self.rows.options.where) is None:
            return InputError("The table has no rows.")
        return InputError(" ".join([f"No row meets {where}.", *self._where_notes()]))

    def _tables(self) -> Iterator[Table]:
        with self._explaining_where():
            yield from self.rows

    @contextlib.contextmanager
    def _explaining_where(self) -> Iterator[None]:
        """The user may not know that the rules brought one."""
        try:
            yield
        except InputError as error:
            if str(error).startswith(("where:", "'where'")):
                error.args = (" ".join([str(error), *self._where_notes()]),)
            raise

    def _where_notes(self) -> list[str]:
        if self._saved_where is None:
            return []
        return [f"""The rules were made on rows where {self._saved_where}. To count all rows, set 'where' to ""."""]

    def _new_rows(self, data: Rows, by: str | None, options: dict[str, Any]) -> NewRows:
        """A column that is wholly unlike training is a finding here, and no reason to stop."""
        if isinstance(data, Table):
            data = data.with_options(unfamiliar="allow")
        else:
            options = {"unfamiliar": "allow", "where": self._saved_where} | options
        tested = {name: column for rules in reversed(self.rule_sets) for name, column in rules.tested.items()}
        trained = self._trained_options()
        reading = Reading(tested, next((each for each in trained if each.where), trained[0]))
        ifs = [condition for rules in self.rule_sets for condition in rules.conditions_used()]
        wanted = [by, *(self._given[name] or usual for name, usual in self._usual_columns().items())]
        self.named_columns = [name for name in wanted if name]
        return NewRows(data, ifs, reading, self.named_columns, **options)

    def _usual_columns(self) -> dict[str, str | None]:
        """A `Table` brings its own weights."""
        if self._table is not None:
            return {"target": self._table.target or self.outcome.target, "group": self._saved_group() or None}
        trained, group = self.rule_sets[0].reading.options, self._saved_group() or None
        return {"target": self.outcome.target, "weight": trained.weight, "count": trained.count, "group": group}

    def _saved_group(self) -> str | Literal[False] | None:
        """False says that the rows are known to be unrelated."""
        holders = [*([] if self._table is None else [self._table.options]), *self._trained_options()]
        return next((options.group for options in holders if options.group is not None), None)

    def _trained_options(self) -> list[DataOptions]:
        return [rules.reading.options for rules in self.rule_sets]

    def _column_to_split_by(self, by: str | None, period: Period | None) -> str | None:
        """`time` is `by` for dates. That of training serves where a period is asked for, and no column."""
        time = self._given["time"]
        if time and by is not None and time != by:
            raise InputError(f"'time' splits the rows by {time!r}, and 'by' splits them by {by!r}. Give one of them.")
        if by is None and time is None and period is not None:
            return next((options.time for options in self._trained_options() if options.time), None)
        return by if by is not None else time or None

    def _groups(self, by: str | None, period: Period | None) -> Grouping | None:
        if by is None:
            if period is not None:
                raise InputError("A period needs a column of dates to split by. Name one with 'by'.")
            return None
        lines = max(len(rules) for rules in self.rule_sets) + 1
        return Grouping(by, period, self.rows.columns.get(by), min(MOST_GROUPS, _MOST_LINES_OF_ALL_GROUPS // lines))

    def _check_options(self) -> None:
        given = [name for name in ("weight", "count") if self._given[name] is not None]
        if self._table is not None and given:
            raise InputError("A Table already has its options. Give them when you make it.")
        if self._given["target"] and self.outcome.target is None and not self.outcome.classes:
            raise InputError("These rules have THENs on several columns, so they take no target.")
        if self.positive is not None and not self.outcome.classes:
            raise InputError("'positive' names a class, and these rules are not about classes.")

    def find_columns(self, table: Table) -> None:
        names = dict.fromkeys(table.names)
        if table.baskets is not None:  # an item that no basket holds is never held, and a column may be absent
            items = [name for name, reading in self.then_readings.items() if reading.kind == "boolean"]
            if table.baskets.details.columns.empty and self.outcome.is_about_an_item:
                items.append(str(self.outcome.target))
            names |= dict.fromkeys([*table.baskets.details.columns, *items])
        if self.groups is not None:
            self.groups.column = _required(names, "by", self.groups.column)
        for option, name in self._usual_columns().items():
            if self._given[option]:
                self.columns[option] = _required(names, option, str(self._given[option]))
            elif self._given[option] is None and name is not None:  # an empty name means none
                self._take_as_in_training(names, option, name)
        if "group" not in self.columns and self._given["group"] is None and self._saved_group() is not False:
            self._take_a_repeating_identifier(table)
        absent = [name for name in self.then_readings if spelled_as_in(names, name) not in names]
        self.then_readings = {name: each for name, each in self.then_readings.items() if name not in absent}
        if absent:
            lacking = f"{'column' if len(absent) == 1 else 'columns'} {listed(map(repr, absent))}"
            self._notes.append(f"The rows have no {lacking}, so rules with that in THEN have no rate.")

    def _take_as_in_training(self, names: Collection[str], option: str, name: str) -> None:
        if (spelled := spelled_as_in(names, name)) in names:
            self.columns[option] = spelled
            if option == "group":
                self._notes.append(f"As in training, the rows of one {spelled!r} count as related.")
            elif option != "target":
                self._notes.append(f"As in training, {spelled!r} is each row's {option}.")
        elif option == "target":
            self._notes.append(f"The rows have no column {name!r}. If another holds the outcomes, name it as 'target'.")
        elif option == "weight":
            self._notes.append(
                f"Training rows were weighted by {name!r}, which these rows lack. That alone may move shares and rates."
            )
        elif option == "group":
            self._notes.append(
                f"The rows have no column {name!r}, the 'group' of training, so each counts as unrelated."
            )

    def _take_a_repeating_identifier(self, table: Table) -> None:
        """As a run does, though only the first piece is judged."""
        if table.baskets is not None:
            return
        taken = {*self.columns.values(), *(spelled_as_in(table.names, name) for name in self.rows.columns)}
        identifiers = _identifiers(table, [name for name in table.names if name not in taken])
        name, target = self.columns.get("target"), None
        if identifiers and name is not None:
            target = self.outcome.column(self.column(table, name, self.outcome.reading))
        if (name := default_group(identifiers, target, Weights(len(table)))) is not None:
            self.columns["group"] = name
            self._notes.append(f"""Rows with the same {name!r} count as related. If they are not, set 'group' to "".""")

    def cells(self, piece: Piece) -> pd.DataFrame:
        """The input's cells, to write beside a piece's rows. Of baskets, what is known of each beside its items."""
        table = piece.tables[0]
        return table.frame if table.baskets is None else table.baskets.details

    def piece(self, table: Table, row_numbers: Array) -> Piece:
        as_number = ColumnReading(kind="number")
        amounts = {option: self.column(table, name, as_number) for option, name in self.weighing.items()}
        weights, squares = row_weights(table, amounts, row_numbers)
        others = {name: each for name, each in self.then_readings.items() if self.rows.columns.get(name) != each}
        reread = self.rows.reread(table, others) if others else table
        columns = {name: (reread if name in others else table).column(name) for name in self.then_readings}
        labels = np.full(len(table), UNLABELLED)
        numbers = np.full(len(table), np.nan) if self.outcome.is_number else None
        if "target" in self.columns:
            column = self.outcome.column(self.column(table, self.columns["target"], self.outcome.reading))
            columns[str(self.outcome.target)], labels = column, self.outcome.labels(column)
            numbers = self.outcome.numbers(column, row_numbers) if self.outcome.is_number else None
        return Piece(
            tables=[self.as_read_by(rules, table) for rules in self.rule_sets],
            row_numbers=row_numbers,
            weights=weights,
            squares=squares,
            groups=self.group_of_rows(table),
            clusters=self._clusters(table),
            labels=labels,
            numbers=numbers,
            target=self.outcome.target,
            then_columns=columns,
        )

    def _clusters(self, table: Table) -> Any:
        if (name := self.columns.get("group")) is None:
            return ALONE
        return clusters_of(self.column(table, name, self.group_reading))

    @property
    def group_reading(self) -> ColumnReading:
        """As text, which every piece reads alike."""
        return ColumnReading(kind="text", missing=self._trained_options()[0].missing_in(self.columns["group"]))

    def column(self, table: Table, name: str, reading: ColumnReading) -> Column:
        is_read = self.rows.columns.get(name) == reading
        return (table if is_read else self.rows.reread(table, {name: reading})).column(name)

    def as_read_by(self, rules: RuleSet, table: Table) -> Table:
        tested, read = rules.tested, self.rows.columns
        agrees = all(
            each == read[name]
            or each.model_dump(exclude=_SEEN_IN_TRAINING) == read[name].model_dump(exclude=_SEEN_IN_TRAINING)
            for name, each in tested.items()
        )
        return table if agrees else self.rows.reread(table, tested)

    def group_of_rows(self, table: Table) -> Array:
        groups = self.groups
        if groups is None:
            return np.zeros(len(table), np.intp)
        if groups.reading is None:
            as_text = self.column(table, groups.column, ColumnReading(kind="text"))
            groups.settle(as_text)
            if groups.reading is None:
                return groups.of(as_text)
        return groups.of(self.column(table, groups.column, groups.reading))


def _where_of(rule_sets: list[RuleSet]) -> str | None:
    """That which the rules were made with. Rules that were never counted go along with the others."""
    counted = [rules for rules in rule_sets if rules.reading.columns or rules.training or rules.reading.options.where]
    saved = [rules.reading.options.where for rules in counted]
    if len({parse_conditions(where or "true") for where in saved}) > 1:
        old, new = (f"rows where {where}" if where else "all rows" for where in saved)
        raise InputError(
            f"The old rules were made on {old}, and the new ones on {new}. Set 'where' to the rows to compare them on, "
            'or to "" for all.'
        )
    return next(iter(saved), None)


def _identifiers(table: Table, names: Sequence[str]) -> list[Column]:
    """Those among columns that no rule reads. Each is read whole only if its name or its first cells suggest one."""

    def identifier(name: str, cells: "pd.Series[Any]") -> Column | None:
        with contextlib.suppress(InputError):  # a column that nothing needs may hold anything
            reader = CellReader(name, DataOptions(missing=table.options.missing), Origin(declares_text=False))
            column = Column(**vars(reader.read(cells)))
            return column if what_it_names(column, Weights(len(cells))) else None
        return None

    frame = table.frame
    likely = [name for name in names if is_named_as_a_key(name) or identifier(name, frame[name].head(_FIRST_CELLS))]
    return [column for name in likely if (column := identifier(name, frame[name]))]


def _required(names: Collection[str], option: str, name: str) -> str:
    if (spelled := spelled_as_in(names, name)) not in names:
        raise InputError(f"{option}: the table has no column {name!r}.{did_you_mean(name, names)}")
    return spelled


def row_weights(table: Table, columns: Mapping[str, Column], row_numbers: Array) -> tuple[Array, Array]:
    """Weight times count, and squared weight times count. If no row has a weight, they are one array.

    They are the table's own, or else from `columns`, which may have a `weight` and a `count`.
    """
    if table.weights is not None:
        return table.weights, table.weights**2 / (1 if table.counts is None else table.counts)
    amounts = {
        option: checked_weights(column.data, option, column.name, row_numbers) for option, column in columns.items()
    }
    counts = amounts.get("count", np.ones(len(table)))
    if "weight" not in amounts:
        return counts, counts
    return counts * amounts["weight"], counts * amounts["weight"] ** 2
