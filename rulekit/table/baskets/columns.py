"""Baskets as true/false columns. No item's column is stored: its cells are spread out only when they are asked for."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.cells import CellReader
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading
from rulekit.table.column import Column
from rulekit.table.columns import Columns, require
from rulekit.values import Array

MAX_DENSE_CELLS = 2_000_000_000
"""Baskets times items, for whatever needs a cell for each."""


class ItemColumn(Column):
    """Whether each basket holds an item. All but `data` and `codes` costs next to nothing."""

    holders: Array
    rows: int

    def __init__(self, name: str, holders: Array, rows: int) -> None:
        vars(self).update(name=name, kind="boolean", holders=holders, rows=rows)  # as a frozen class must

    @property
    def data(self) -> Array:
        cells = np.zeros(self.rows)
        cells[self.holders] = 1
        return cells

    @cached_property
    def has_missing(self) -> bool:
        return False

    def take(self, rows: Array) -> Column:
        return Column(self.name, "boolean", self.data[rows])

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        counts = np.array([self.rows - len(self.holders), len(self.holders)])
        return np.flatnonzero(counts).astype(np.float64), counts[counts > 0]


class BasketColumns(Columns):
    """`frame` has only those details of the baskets that the options name, such as their weight."""

    baskets: Baskets

    def __init__(
        self, baskets: Baskets, options: DataOptions, origin: Origin, saved: Mapping[str, ColumnReading]
    ) -> None:
        super().__init__(baskets.details[_named_details(baskets, options, saved)], options, origin, saved)
        for note in baskets.notes:
            origin.note(note)
        self.baskets = baskets.with_items(name for name in saved if name not in self.frame.columns)
        self._reading = ColumnReading(kind="boolean", item=True, separator=baskets.separator)

    @cached_property
    def names(self) -> Collection[str]:
        return basket_names(self.baskets, self._options, self.saved)

    def __getitem__(self, name: str) -> Column:
        if name not in self.baskets.positions:
            require(self.names, name, "The baskets have no item")
            return super().__getitem__(name)
        column = ItemColumn(name, self.baskets.holding(self.baskets.positions[name]), len(self.baskets))
        saved = self.saved.get(name)
        if name == self._options.target or (saved is not None and saved.kind not in ("boolean", "number")):
            cells = CellReader(name, self._options, self.origin, saved).read(pd.Series(self.baskets.holds(name)))
            return Column(**vars(cells))  # such as yes and no, for rules that were learned on those
        return column

    def whole_frame(self) -> pd.DataFrame:
        baskets, items = self.baskets.by_item.shape
        if baskets * items > MAX_DENSE_CELLS:
            raise InputError(
                f"A frame of {baskets:,} baskets and {items:,} items is past the limit of {MAX_DENSE_CELLS:,} cells."
            )
        cells = pd.DataFrame(self.baskets.by_item.toarray(), self.frame.index, list(self.baskets.items), copy=False)
        return pd.concat([cells, self.frame], axis=1)

    def _unread(self, options: DataOptions, rows: Array | None) -> Columns:
        return BasketColumns(
            self.baskets if rows is None else self.baskets.take(rows), options, self.origin, self.saved
        )

    def read_as(self, saved: Mapping[str, ColumnReading]) -> Self:
        """An item that no basket holds is simply never held."""
        known = self.baskets.positions
        if all(self.saved.get(name) is each or (each.item and name in known) for name, each in saved.items()):
            return self
        return type(self)(self.baskets, self._options, self.origin, {**self.saved, **saved})

    def reading(self, name: str, may_list_values: Callable[[str], bool]) -> ColumnReading:
        if name not in self.baskets.positions or name == self._options.target:
            return super().reading(name, may_list_values)
        saved = self.saved.get(name)
        return self._reading if saved is None or saved.kind == "boolean" else saved


def basket_names(baskets: Baskets, options: DataOptions, saved: Mapping[str, ColumnReading]) -> Collection[str]:
    details = _named_details(baskets, options, saved)
    if clashing := [name for name in details if name in baskets.positions]:
        raise InputError(f"{clashing[0]!r} is both a column and an item. Rename the column.")
    return {**baskets.positions, **dict.fromkeys(details)} if details else baskets.positions


def _named_details(baskets: Baskets, options: DataOptions, saved: Mapping[str, ColumnReading]) -> list[str]:
    columns, given = baskets.details.columns, (options.target, *options.roles, *options.ignore)
    named = {spelled_as_in(columns, name) for name in given if name}
    return [name for name in columns if name in named or (name in saved and not saved[name].item)]
