"""New rows, read as the rules' training rows were. The command line and Python both come through here."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from rulekit.engines.opening import lazy_library
from rulekit.errors import InputError, did_you_mean
from rulekit.logs import note_log
from rulekit.model.familiarity import Tally
from rulekit.model.row_sources import RowSource
from rulekit.reading.baskets.orders import detail_columns
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.frames import is_frame, named_frame
from rulekit.reading.options import NEW_ROW_OPTIONS, DataOptions
from rulekit.reading.respelling import KnownValues
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.columns import implied_reading
from rulekit.table.loading import Data
from rulekit.table.table import Table
from rulekit.table.where import Where
from rulekit.values import value_text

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
        self._rows, self._conditions = rows, conditions
        self.columns = tested_columns(conditions, reading)
        options = {"unfamiliar": reading.options.unfamiliar, **options}
        self.options = rows.options if isinstance(rows, Table) else DataOptions.checked(**options)
        keeping = self.options.model_copy(update={"keep": tuple(details)})
        self._where = None if isinstance(rows, Table) else Where.of(self.options, self.columns)
        self._is_chosen = False
        if self._where is not None and is_frame(rows) and not lazy_library(rows):  # before its lines become baskets
            frame = named_frame(rows, keeping.footer)
            rows, self._is_chosen = frame[self._where(frame.__getitem__, frame.columns)], True
            keeping = keeping.model_copy(update={"footer": None})
        self._source = RowSource(rows, keeping, reading.options, self.columns)
        self.options = self._source.options.model_copy(update={"keep": self.options.keep})
        self._origin, self.are_baskets = self._source.origin, self._source.are_baskets
        self.engine = self._source.engine
        """Where the rows are, unless they are in memory or in a file that is read here."""
        if self._where is not None:
            self._where.origin, self._where.options = self._origin, self.options
        if self._where is not None and self.engine is not None:
            from rulekit.table.large.narrowing import apply_where  # which loads Narwhals

            apply_where(self.engine, self._where, may_be_empty=True)
            self._where = None
        self.tally = Tally({} if self.are_baskets else self.columns)
        self._near_misses: dict[str, str] = {}

    @property
    def count(self) -> int:
        """The rows read so far."""
        return self.tally.rows

    @property
    def reading_notes(self) -> list[str]:
        """What the user should know of how the rows so far were read."""
        return [*self._origin.notes, *self._near_misses.values()]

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
            self.tally.refuse_a_strange_column()
        for note in [*self.reading_notes, *self.tally.notes()]:
            note_log.warning("%s", note)

    def table_of(self, piece: pd.DataFrame | Baskets) -> Table:
        return Table(piece, saved=self.columns, origin=self._origin, **dict(self.options))

    def cells(self, piece: Table) -> pd.DataFrame:
        """The input's cells, to write beside each row of a piece. Of baskets, the items that the rules test."""
        if piece.baskets is None:
            return piece.frame
        held = {name: piece.baskets.holds(name) for name in self.columns if name in piece.baskets.positions}
        return pd.concat([piece.baskets.details, pd.DataFrame(held, piece.index)], axis=1)

    def _tables(self) -> Iterator[Table]:
        if isinstance(self._rows, Table):
            yield self._rows.read_as(self.columns)
            return
        where = None if self._is_chosen else self._where
        for piece in self._source.pieces(where):
            if where is not None and isinstance(piece, pd.DataFrame):
                piece = piece[where(piece.__getitem__, piece.columns)]
            yield self.table_of(piece)
        if self._where is not None:
            self._where.conclude(may_be_empty=True)

    def look_for_near_misses(self, table: Table) -> None:
        """Without the values of training, RED may or may not be the red of a rule. So it is not, and that is said."""
        if table.baskets is not None and not self._near_misses:
            known = {name.casefold(): name for name in self.columns}
            others = (item for item in table.baskets.items if item.casefold() in known and item not in self.columns)
            if (item := next(others, None)) is not None:
                self._near_misses[item] = (
                    f"The rules say {known[item.casefold()]!r} and the baskets say {item!r}. "
                    "Letter case matters here, so these do not match."
                )
        for name, saved in self.columns.items():
            if saved.kind == "text":
                self.look_for_a_near_miss(table.column(name))

    def look_for_a_near_miss(self, column: Column) -> None:
        name = column.name
        if self.columns[name].values is None and name not in self._near_misses:
            named = [value_text(v) for each in self._conditions if each.column == name for v in each.values]
            if twins := KnownValues(name, named).respellings(list(map(str, column.texts))):
                cell, value = next(iter(twins.items()))
                self._near_misses[name] = (
                    f"In {name!r}, the rules say {value!r} and the rows say {cell!r}. "
                    "Letter case and spelling matter here, so these do not match."
                )
