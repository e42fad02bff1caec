"""Where new rows come from: whether they are a table or baskets, and their raw pieces."""

import contextlib
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rulekit.errors import InputError
from rulekit.reading.baskets.lines import separator_for_rules
from rulekit.reading.baskets.objects import NOT_ROWS, as_baskets, is_lists, list_pieces
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.files import DataFile
from rulekit.reading.frames import is_frame, named_frame
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading
from rulekit.table.table import Table

_LISTS_A_PIECE = 50_000


class RowSource:
    """`trained` are the data options that the rules were made with, and `tested` the columns that they need."""

    def __init__(
        self, rows: Any, options: DataOptions, trained: DataOptions, tested: Mapping[str, ColumnReading]
    ) -> None:
        self.options, self.origin, self._tested = options, Origin(), tested
        self._are_items = any(reading.item for reading in tested.values())
        self._rows = rows
        if isinstance(rows, Table):
            self.are_baskets = rows.baskets is not None
        elif isinstance(rows, str | os.PathLike):
            self._rows = self._opened(Path(rows), trained)
            self.origin, self.are_baskets = self._rows.origin, self._rows.holds_baskets
        elif is_lists(rows) and not isinstance(rows, pd.Series):
            self.are_baskets = True
        else:
            self._rows = self._in_memory(rows, trained)
            self.are_baskets = isinstance(self._rows, Baskets)

    def pieces(self) -> Iterator[pd.DataFrame | Baskets]:
        """There is at least one."""
        if isinstance(self._rows, DataFile):
            yield from self._rows.baskets(self._separator) if self.are_baskets else self._rows.pieces()
        elif isinstance(self._rows, pd.DataFrame | Baskets):
            yield self._rows
        else:
            yield from list_pieces(map(self._named, self._rows), self.options, _LISTS_A_PIECE)

    def _opened(self, path: Path, trained: DataOptions) -> DataFile:
        file = DataFile(path, self.options, may_lack_header=trained.header is False)
        if file.holds_baskets or not (self._are_items or trained.item):
            return file
        names: list[str] = []
        with contextlib.suppress(InputError):  # baskets are no table, and a table's fault shows again when it is read
            names = DataFile(path, self.options, may_lack_header=trained.header is False).names()
        self._settle_layout(names, trained, str(path))
        return DataFile(path, self.options, may_lack_header=trained.header is False)

    def _in_memory(self, rows: Any, trained: DataOptions) -> pd.DataFrame | Baskets:
        if is_frame(rows):
            rows = named_frame(rows, self.options.footer)
            self._settle_layout(rows.columns, trained, "the frame")
        baskets = as_baskets(rows, self.options, self._separator) if self._may_be_baskets(rows) else None
        return rows if baskets is None else baskets

    def _may_be_baskets(self, rows: Any) -> bool:
        """To other rules, a sparse frame is a table, and a column that it lacks is an error."""
        return self._are_items or self.options.item is not None or self.options.format == "basket" or not is_frame(rows)

    def _settle_layout(self, names: Collection[str], trained: DataOptions, what: str) -> None:
        """Order lines are read as in training, if they have the same columns."""
        if self.options.item is not None or self.options.format == "basket":
            return
        columns = [name for name in (trained.basket, trained.item) if name is not None]
        if columns and all(spelled_as_in(names, name) in names for name in columns):
            self.options = self.options.model_copy(update={"basket": trained.basket, "item": trained.item})
        elif self._are_items and self.options.header is None and not any(name in self._tested for name in names):
            raise InputError(
                f"These rules are about baskets, and {what} has no column for any of their items. Set 'format' to "
                "basket if each line is a basket, or 'basket' and 'item' to the columns of order lines."
            )

    def _separator(self, lines: list[str]) -> str:
        return separator_for_rules(lines, self._tested)

    def _named(self, basket: Any) -> Any:
        """Unless the rules are known to be about items, a list of numbers is more likely a table's row."""
        if self._are_items or isinstance(basket, str | dict) or not hasattr(basket, "__iter__"):
            return basket
        items = list(basket)
        if not all(isinstance(item, str) for item in items):
            raise InputError(NOT_ROWS)
        return items
