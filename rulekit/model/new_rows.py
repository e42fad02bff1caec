"""New rows, from wherever they come, read as the rules' training rows were. Python and the commands both use this."""

import contextlib
import os
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from rulekit.engines.opening import engine_for, files_of, lazy_library
from rulekit.errors import InputError, did_you_mean
from rulekit.logs import note_log
from rulekit.model.familiarity import NearMisses, UnfamiliarCells
from rulekit.reading.baskets.files import basket_pieces
from rulekit.reading.baskets.lines import opens_with_header, separator_for_rules
from rulekit.reading.baskets.objects import NOT_ROWS, as_baskets, is_lists, list_pieces
from rulekit.reading.baskets.orders import detail_columns, listed_baskets, named_columns, order_batches
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.compact import ChooseRows
from rulekit.reading.files import DataFile
from rulekit.reading.frames import is_frame, named_frame
from rulekit.reading.options import NEW_ROW_OPTIONS, DataOptions, spelled_as_in
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.condition import SORTS_AS_TEXT, Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import stored_conditions, stored_names, with_formulas
from rulekit.table.calculating import derived_by
from rulekit.table.column import Column
from rulekit.table.columns import implied_readings
from rulekit.table.loading import Data
from rulekit.table.table import Table
from rulekit.table.where import Where
from rulekit.values import Array

if TYPE_CHECKING:
    from rulekit.engines.engine import Engine

_LISTS_A_PIECE = 50_000

Rows: TypeAlias = Data
"""A frame of any kind, a file, a folder, an address, a `Table`, or baskets of item names."""
_ChooseColumns: TypeAlias = Callable[[list[str]], list[str]]


class RowSource:
    """`trained` are the data options that the rules were made with, and `tested` the columns that they need."""

    def __init__(
        self, rows: Any, options: DataOptions, trained: DataOptions, tested: Mapping[str, ColumnReading]
    ) -> None:
        self.options, self.origin, self._tested = options, Origin(), tested
        self._are_items = any(reading.item for reading in tested.values())
        self._rows = rows
        if trained.header and options.header is None and isinstance(rows, str | os.PathLike):
            self._inherit_header(files_of(rows), trained)
        self.engine = None if isinstance(rows, Table) else engine_for(rows, self.options, streams_text=True)
        if isinstance(rows, Table):
            if not rows.is_in_memory:
                raise InputError(
                    "This Table holds only a sample. Give the rows themselves: their frame, folder or address."
                )
            self.are_baskets = rows.baskets is not None
        elif self.engine is not None:
            self._inherit_layout(self.engine.names, trained)
            self.origin, self.are_baskets = self.engine.origin, self.options.item is not None
            if self.are_baskets:
                self.options = named_columns(self.engine.names, self.options)
            else:
                self._require_items(self.engine.names, self.engine.label)
        elif isinstance(rows, str | os.PathLike):
            self._rows = self._opened(Path(rows), trained)
            self.origin, self.are_baskets = self._rows.origin, self._rows.holds_baskets
        elif is_lists(rows) and not isinstance(rows, pd.Series):
            self.are_baskets = True
        else:
            self._rows = self._in_memory(rows, trained)
            self.are_baskets = isinstance(self._rows, Baskets)

    def pieces(self, chosen: ChooseRows | None, wanted: _ChooseColumns | None) -> Iterator[pd.DataFrame | Baskets]:
        """There is at least one. Of a file, `chosen` picks order lines or listed baskets, and `wanted` the columns."""
        if self.engine is not None:
            yield from self._of_engine(self.engine)
        elif isinstance(self._rows, DataFile):
            file = self._rows
            yield from basket_pieces(file, self._separator, chosen=chosen) if self.are_baskets else file.pieces(wanted)
        elif isinstance(self._rows, pd.DataFrame | Baskets):
            yield self._rows
        else:
            yield from list_pieces(map(self._named, self._rows), self.options, _LISTS_A_PIECE)

    def _of_engine(self, engine: "Engine") -> Iterator[pd.DataFrame | Baskets]:
        from rulekit.table.large.order_lines import lines_in

        if self.options.basket is not None:
            yield from order_batches(lines_in(engine, self.options), self.options)
            return
        for piece in engine.rows("reading the rows"):
            yield listed_baskets(piece, self.options, self._separator) if self.are_baskets else piece

    def _opened(self, path: Path, trained: DataOptions) -> DataFile:
        def file() -> DataFile:
            return DataFile(path, self.options, may_lack_header=trained.header is False)

        if (self._are_items or trained.item) and path.is_file() and not file().holds_baskets:  # a pipe is read once
            names: list[str] = []
            with contextlib.suppress(InputError):  # baskets are no table
                names = file().names()
            self._inherit_layout(names, trained)
            if self.options.item is None:
                self._require_items(names, str(path))
        return file()

    def _in_memory(self, rows: Any, trained: DataOptions) -> pd.DataFrame | Baskets:
        if is_frame(rows):
            rows = named_frame(rows, self.options.footer)
            self._inherit_layout(rows.columns, trained)
        if self._may_be_baskets(rows) and (baskets := as_baskets(rows, self.options, self._separator)) is not None:
            return baskets
        frame: pd.DataFrame = rows
        self._require_items(frame.columns, "the frame")
        return frame

    def _may_be_baskets(self, rows: Any) -> bool:
        """To other rules, a sparse frame is a table, and a column that it lacks is an error."""
        return self._are_items or self.options.item is not None or self.options.format == "basket" or not is_frame(rows)

    def _inherit_header(self, files: list[Path], trained: DataOptions) -> None:
        """Training's header holds for a file that needs it and fits it, so a clean file is read as it is."""
        if not files or not files[0].is_file():  # a pipe is read once
            return
        path, options = files[0], self.options.model_copy(update={"header": trained.header})
        order_columns = [name for name in (options.basket or trained.basket, options.item or trained.item) if name]
        needed = order_columns or list(self._tested)
        with contextlib.suppress(InputError):  # which reading it will explain
            file = DataFile(path, options)
            if file.format == "basket":
                fits = opens_with_header(file.lines(self._separator), options, self._tested)
            else:
                fits = not _has_columns(DataFile(path, self.options), needed) and _has_columns(file, needed)
            if fits:
                self.options = options

    def _inherit_layout(self, names: Collection[str], trained: DataOptions) -> None:
        """Order lines are read as in training, if they have the same columns."""
        columns = [name for name in (trained.basket, trained.item) if name is not None]
        is_open = self.options.item is None and self.options.format != "basket"
        if is_open and columns and all(spelled_as_in(names, name) in names for name in columns):
            self.options = self.options.model_copy(update={"basket": trained.basket, "item": trained.item})

    def _require_items(self, names: Collection[str], what: str) -> None:
        """Of a table. If its format is given and its names cannot be read, reading it will say why."""
        lacking = (
            name for name, reading in self._tested.items() if reading.item and spelled_as_in(names, name) not in names
        )
        if (len(names) or self.options.format is None) and (item := next(lacking, None)) is not None:
            raise InputError(
                f"The rules test {item!r}, and {what} has no such column.{did_you_mean(item, names)} Set 'format' to "
                "basket if each line is a basket, or 'basket' and 'item' to the columns of order lines."
            )

    def _separator(self, text: str) -> str:
        return separator_for_rules(text, self._tested)

    def _named(self, basket: Any) -> Any:
        """Unless the rules are known to be about items, a list of numbers is more likely a table's row."""
        if self._are_items or isinstance(basket, str | dict) or not hasattr(basket, "__iter__"):
            return basket
        items = list(basket)
        if not all(isinstance(item, str) for item in items):
            raise InputError(NOT_ROWS)
        return items


def _has_columns(file: DataFile, needed: Collection[str]) -> bool:
    try:
        names = file.names()
    except InputError:
        return False
    return all(spelled_as_in(names, name) in names for name in needed)


def tested_columns(conditions: Sequence[Condition], reading: Reading) -> dict[str, ColumnReading]:
    """How to read each stored column behind some conditions. For typed rules, the conditions tell."""
    known = reading.columns
    unknown = [each for each in conditions if isinstance(each.column, Derived) or each.column not in known]
    implied = implied_readings(unknown, reading.options)
    return {name: known.get(name) or implied[name] for name in stored_names(each.column for each in conditions)}


def with_exact_text(reading: Reading, conditions: Sequence[Condition]) -> Reading:
    """The same, but that the text which these conditions test matches only as it is spelled, as it does in SQL."""
    texts = {name: each for name, each in tested_columns(conditions, reading).items() if each.kind == "text"}
    for condition in stored_conditions(conditions):
        is_known = condition.column in reading.columns
        if not is_known and any(SORTS_AS_TEXT.match(str(value)) for value in condition.values):
            texts.pop(condition.column, None)
    exact = {name: each.model_copy(update={"exact": True}) for name, each in texts.items()}
    return Reading({**reading.columns, **exact}, reading.options)


class NewRows:
    """Iterating gives a `Table` for each piece, and logs the notes before the last. `options` say how to read."""

    _keeps_untested_columns = True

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
        options = {"unfamiliar": reading.options.unfamiliar, **options}
        self.options = rows.options if isinstance(rows, Table) else DataOptions.checked(**options)
        self.derived = derived_by(self.options)
        """The columns of the option `derive`, which rules may name with no formula of their own."""
        conditions = with_formulas(conditions, self.derived) if self.derived else conditions
        self.columns = tested_columns(conditions, reading)
        keeping = self.options.model_copy(update={"keep": tuple(details)})
        self._where = (
            None if isinstance(rows, Table) else Where.of(_as_in_training(self.options, reading.options), self.columns)
        )
        self._wanted = None if self._keeps_untested_columns else self._needed_columns(reading.options)
        if self._wanted is not None and is_frame(rows) and not lazy_library(rows):
            rows = _with_only(rows, self._wanted)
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
        self.tally = UnfamiliarCells({} if self.are_baskets else self.columns)
        self._near_misses = NearMisses(stored_conditions(conditions), self.columns, reading)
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
        stored = piece.frame.drop(columns=list(self.derived)) if self.derived else piece.frame
        return Table(stored, saved=columns, origin=self._origin, **dict(self.options))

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

    def quietly(self) -> Iterator[Table]:
        """The pieces, with no notes or questions, for a pass that another will follow."""
        return self._tables()

    def conclude(self) -> None:
        """Once `tally` has all rows: refuse them, or log the notes."""
        if self.options.unfamiliar == "ask":
            self._near_misses.ask()
            self.tally.refuse_a_strange_column()
        for note in [*self.reading_notes, *self.tally.notes()]:
            self.log(note)

    def log(self, note: str) -> None:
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

    def _needed_columns(self, trained: DataOptions) -> _ChooseColumns | None:
        """None if the rows may be baskets, or if `missing` must be checked against all names."""
        options = self.options
        may_be_baskets = options.item or trained.item or any(reading.item for reading in self.columns.values())
        if may_be_baskets or options.basket or options.format == "basket" or options.missing:
            return None
        needed = [*self.columns, *options.order, *(self._where.by_column if self._where else ())]
        needed += stored_names(self.derived.values())

        def among(names: list[str]) -> list[str]:
            """If one is lacking, all stay, so that the error can suggest another."""
            spelled = {spelled_as_in(names, name) for name in needed}
            return [name for name in names if name in spelled] if spelled and spelled <= set(names) else names

        return among

    def _numbered(self, piece: Table, numbers: Array) -> Table:
        self._numbers[piece] = numbers
        return piece

    def _tables(self) -> Iterator[Table]:
        if isinstance(self._rows, Table):
            yield self._numbered(self._rows.read_as(self.columns), self._rows.row_numbers)
            return
        where, earlier = self._where if self._chosen is None else None, 0
        for piece in self._source.pieces(where, self._wanted):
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


class TestedCells(NewRows):
    """For callers that give back none of the input. Its tables may lack the columns that no rule tests."""

    _keeps_untested_columns = False


def _with_only(frame: Any, wanted: _ChooseColumns) -> Any:
    """Before a frame of another library is turned into one of pandas, which takes time for each column."""
    if isinstance(frame, pd.DataFrame):
        return frame
    import narwhals

    given = narwhals.from_native(frame, eager_only=True)
    names = wanted(given.columns)
    return frame if names == given.columns else given[:, names].to_native()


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


def input_names(theirs: Collection[str], ours: Collection[str], ignore_case: bool = False) -> list[str]:
    """The input's names, each with `input_` in front for as long as it would clash."""
    key = str.casefold if ignore_case else str
    our_keys, their_keys, names = set(map(key, ours)), set(map(key, theirs)), []
    for name in theirs:
        renamed = name
        while key(name) in our_keys and (key(renamed) in our_keys or key(renamed) in their_keys):
            renamed = f"input_{renamed}"
        names.append(renamed)
    return names
