"""New rows, read as the rules' training rows were. The command line and Python both come through here."""

import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rulekit.engines.opening import lazy_library
from rulekit.errors import InputError, did_you_mean
from rulekit.logs import note_log
from rulekit.model.familiarity import Tally
from rulekit.model.near_misses import NearMisses
from rulekit.model.row_sources import RowSource
from rulekit.reading.baskets.orders import detail_columns
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.frames import is_frame, named_frame
from rulekit.reading.options import NEW_ROW_OPTIONS, DataOptions
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.columns import implied_reading
from rulekit.table.loading import Data
from rulekit.table.table import Table
from rulekit.table.where import Where
from rulekit.values import Array

Rows: TypeAlias = Data
"""A frame of any kind, a file, a folder, an address, a `Table`, or baskets of item names."""


def tested_columns(conditions: Sequence[Condition], reading: Reading) -> dict[str, ColumnReading]:
    """How to read each column of some conditions. For rules that were typed by hand, the conditions tell."""
    known = reading.columns
    unknown: dict[str, list[Condition]] = {}
    for condition in conditions:
        if condition.column not in known:
            unknown.setdefault(condition.column, []).append(condition)
    implied = {name: implied_reading(some, reading.options) for name, some in unknown.items()}
    return {each.column: implied.get(each.column) or known[each.column] for each in conditions}


class NewRows:
    """Iterating gives a `Table` for each piece, and logs the notes before the last. `options` say how to read."""

    def __init__(
        self,
        rows: Rows,
        conditions: Sequence[Condition],
        reading: Reading,
        details: Sequence[str] = (),
        /,
        **options: Any,
    ) -> None:
        """Of order lines, those of `details` that they have are kept with each order, for `reread`."""
        if unknown := [option for option in options if option not in NEW_ROW_OPTIONS]:
            raise InputError(f"New rows take no option {unknown[0]!r}.{did_you_mean(unknown[0], NEW_ROW_OPTIONS)}")
        if options and isinstance(rows, Table):
            raise InputError("A Table already has its options. Give them when you make it.")
        self._rows = rows
        self.columns = tested_columns(conditions, reading)
        options = {"unfamiliar": reading.options.unfamiliar, **options}
        self.options = rows.options if isinstance(rows, Table) else DataOptions.checked(**options)
        keeping = self.options.model_copy(update={"keep": tuple(details)})
        self._where = (
            None if isinstance(rows, Table) else Where.of(_as_in_training(self.options, reading.options), self.columns)
        )
        self._chosen: Array | None = None
        if self._where is not None and is_frame(rows) and not lazy_library(rows):  # before its lines become baskets
            frame = named_frame(rows, keeping.footer)
            self._chosen = np.flatnonzero(self._where(frame.__getitem__, frame.columns))
            rows = frame.iloc[self._chosen]
            keeping = keeping.model_copy(update={"footer": None})
        self._source = RowSource(rows, keeping, reading.options, self.columns)
        self.options = self._source.options.model_copy(update={"keep": self.options.keep})
        self._origin, self.are_baskets = self._source.origin, self._source.are_baskets
        self.engine = self._source.engine
        """Where the rows are, unless they are in memory or in a file that is read here."""
        if self._where is not None:
            self._where.origin, self._where.options = self._origin, _as_in_training(self.options, reading.options)
        if self._where is not None and self.engine is not None:
            from rulekit.table.large.narrowing import apply_where  # which loads Narwhals

            apply_where(self.engine, self._where, may_be_empty=True)
            self._where = None
        self.tally = Tally({} if self.are_baskets else self.columns)
        self._near_misses = NearMisses(conditions, self.columns, reading)
        self._numbers = weakref.WeakKeyDictionary[Table, Array]()

    @property
    def count(self) -> int:
        """The rows read so far."""
        return self.tally.rows

    @property
    def reading_notes(self) -> list[str]:
        """What the user should know of how the rows so far were read."""
        return [*self._origin.notes, *self._near_misses.notes()]

    @property
    def order_columns(self) -> list[str]:
        """Of order lines in an engine: those that are read."""
        assert self.engine is not None
        options = self._source.options
        return [str(options.basket), str(options.item), *detail_columns(self.engine.names, options)]

    def reread(self, piece: Table, columns: Mapping[str, ColumnReading]) -> Table:
        """The rows of a piece, with these columns read so: an outcome, say, or those of other rules."""
        if piece.baskets is not None:
            return piece.read_as(columns)
        if isinstance(self._rows, Table):
            return self._rows.read_as(columns)
        return Table(piece.frame, saved=columns, origin=self._origin, **dict(self.options))

    def __iter__(self) -> Iterator[Table]:
        """Each piece is held back until the next is read, so that a refusal of a short batch comes before any of it."""
        held: Table | None = None
        for table in self._tables():
            self.tally.add(table)
            self.look_for_near_misses(table)
            if held is not None:
                yield held
            held = table
        self.conclude()
        if held is not None:
            yield held

    def conclude(self) -> None:
        """Once `tally` has all rows: refuse them, or log the notes."""
        if self.options.unfamiliar == "ask":
            self._near_misses.ask()
            self.tally.refuse_a_strange_column()
        for note in [*self.reading_notes, *self.tally.notes()]:
            note_log.warning("%s", note)

    def table_of(self, piece: pd.DataFrame | Baskets) -> Table:
        return Table(piece, saved=self.columns, origin=self._origin, **dict(self.options))

    def numbers(self, piece: Table) -> Array:
        """Each row's number in the file or frame, from 1. Baskets, and rows in an engine, are counted after `where`."""
        return self._numbers[piece]

    def cells(self, piece: Table) -> pd.DataFrame:
        """The input's cells, to write beside each row of a piece. Of baskets, the items that the rules test."""
        if piece.baskets is None:
            return piece.frame
        held = {name: piece.baskets.holds(name) for name in self.columns if name in piece.baskets.positions}
        return pd.concat([piece.baskets.details, pd.DataFrame(held, piece.index)], axis=1)

    def look_for_near_misses(self, table: Table) -> None:
        self._near_misses.look_in(table)

    def look_for_a_near_miss(self, column: Column) -> None:
        self._near_misses.look_in_column(column)

    def _numbered(self, piece: Table, numbers: Array) -> Table:
        self._numbers[piece] = numbers
        return piece

    def _tables(self) -> Iterator[Table]:
        if isinstance(self._rows, Table):
            yield self._numbered(self._rows.read_as(self.columns), self._rows.row_numbers)
            return
        where, earlier = self._where if self._chosen is None else None, 0
        for piece in self._source.pieces(where):
            given, places = len(piece), np.arange(len(piece))
            if isinstance(piece, pd.DataFrame) and self._chosen is not None:
                places = self._chosen
            elif isinstance(piece, pd.DataFrame) and where is not None:
                places = np.flatnonzero(where(piece.__getitem__, piece.columns))
                piece = piece.iloc[places]
            yield self._numbered(self.table_of(piece), earlier + places + 1)
            earlier += given
        if self._where is not None:
            self._where.conclude(may_be_empty=True)


def _as_in_training(options: DataOptions, trained: DataOptions) -> DataOptions:
    """For `where`. It may test columns that no rule does, of which only the options of training tell."""
    if options.where is None:
        return options
    names = Where(options).by_column
    gaps = [f"{name}={gap}" for name in names for gap in trained.missing_in(name)]
    changes = {
        "missing": (*options.missing, *gaps),
        "order": trained.order | options.order,
        "nominal": trained.nominal,
        "date_order": options.date_order or trained.date_order,
    }
    return options.model_copy(update=changes)
