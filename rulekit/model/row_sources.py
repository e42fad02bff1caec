"""Where new rows come from: whether they are a table or baskets, and their raw pieces."""

import contextlib
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from rulekit.engines.opening import engine_for, files_of
from rulekit.errors import InputError, did_you_mean
from rulekit.reading.baskets.files import basket_pieces
from rulekit.reading.baskets.lines import opens_with_header, separator_for_rules
from rulekit.reading.baskets.objects import NOT_ROWS, as_baskets, is_lists, list_pieces
from rulekit.reading.baskets.orders import listed_baskets, named_columns
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.compact import ChooseRows
from rulekit.reading.files import DataFile
from rulekit.reading.frames import is_frame, named_frame
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading
from rulekit.table.table import Table

if TYPE_CHECKING:
    from rulekit.engines.engine import Engine

_LISTS_A_PIECE = 50_000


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

    def pieces(self, chosen: ChooseRows | None = None) -> Iterator[pd.DataFrame | Baskets]:
        """There is at least one. `chosen` picks among the order lines or listed baskets of a file."""
        if self.engine is not None:
            yield from self._of_engine(self.engine)
        elif isinstance(self._rows, DataFile):
            file = self._rows
            yield from basket_pieces(file, self._separator, chosen=chosen) if self.are_baskets else file.pieces()
        elif isinstance(self._rows, pd.DataFrame | Baskets):
            yield self._rows
        else:
            yield from list_pieces(map(self._named, self._rows), self.options, _LISTS_A_PIECE)

    def _of_engine(self, engine: "Engine") -> Iterator[pd.DataFrame | Baskets]:
        from rulekit.engines.baskets import all_orders

        if self.options.basket is not None:
            yield all_orders(engine, self.options)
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
