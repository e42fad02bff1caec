"""Baskets in memory. They take room for the items bought, however many are on offer."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.reading.blocks import Numbered
from rulekit.values import Array, value_text

Sparse: TypeAlias = Any
"""One of SciPy's sparse arrays. SciPy is imported only where there are baskets, since that takes a while."""

MAX_ITEMS = 5_000_000
MAX_PURCHASES = 2_000_000_000  # so that a position among them fits 32 bits
BLANK = -1
"""The number of a cell that names nothing."""
_UNSEEN = -2


@dataclass(frozen=True, eq=False)
class Baskets:
    """`by_item[basket, item]` is true where the basket holds the item. It is stored by column, with rows ascending."""

    positions: Mapping[str, int]
    """Each item's name and number, in that order."""
    by_item: Sparse
    details: pd.DataFrame
    """A row for each basket, of whatever else is known of it, such as its order number."""
    separator: str | None = None
    """What stood between the items, if they were written as text."""
    notes: tuple[str, ...] = ()
    """What the user should know of how they were read."""

    def __len__(self) -> int:
        return len(self.details)

    @cached_property
    def items(self) -> tuple[str, ...]:
        return tuple(self.positions)

    @cached_property
    def by_basket(self) -> Sparse:
        """`by_item`, stored by row."""
        return self.by_item.tocsr()

    def holding(self, item: int) -> Array:
        """The positions of the baskets that hold an item."""
        starts = self.by_item.indptr
        return np.asarray(self.by_item.indices[starts[item] : starts[item + 1]])

    def holds(self, name: str) -> Array:
        """For each basket, whether it holds an item."""
        held = np.zeros(len(self), bool)
        held[self.holding(self.positions[name])] = True
        return held

    def counts(self, weights: Array | None = None) -> Array:
        """For each item, the baskets that hold it, by weight."""
        return np.asarray(np.diff(self.by_item.indptr) if weights is None else weights @ self.by_item)

    def take(self, rows: Array | slice) -> "Baskets":
        """Some baskets, with all the items."""
        return replace(self, by_item=self.by_basket[rows].tocsc(), details=self.details.iloc[rows])

    def with_items(self, names: Iterable[str]) -> "Baskets":
        """The same baskets, with these items too. Those that are new are in no basket."""
        from scipy.sparse import csc_array

        new = [name for name in names if name not in self.positions]
        if not new:
            return self
        positions = {**self.positions, **dict(zip(new, itertools.count(len(self.positions))))}
        arrays = self.by_item.data, self.by_item.indices, np.pad(self.by_item.indptr, (0, len(new)), "edge")
        return replace(self, positions=positions, by_item=csc_array(arrays, shape=(len(self), len(positions))))


class Numbering(dict[Any, int]):
    """Numbers the names of items or orders as they first appear. Padding, and how a space or an accent is coded,
    do not matter.

    A cell is cleaned only when it is first seen, so the usual one costs a single look-up.
    """

    def __init__(self, missing: Collection[str] = (), most: int = MAX_ITEMS) -> None:
        super().__init__(dict.fromkeys(["", None, *missing], BLANK))
        self.names: list[str] = []
        self.first_cells: list[Any] = []
        """Each name as it first came, in its own type."""
        self._most = most

    def __missing__(self, cell: Any) -> int:
        if type(cell) is not str and _is_gap(cell):
            return BLANK
        name = value_text(cell).strip().replace("\N{NO-BREAK SPACE}", " ")
        number = self.get(name)
        if number is None:
            if len(self.names) == self._most:
                raise InputError(f"There are more different items than the limit of {self._most:,}. Group them.")
            number = self[name] = len(self.names)
            self.names.append(name)
            self.first_cells.append(name if isinstance(cell, str) else cell)
        self[cell] = number
        return number

    def of(self, cells: list[Any] | Numbered) -> Array:
        """Each cell's number, or `BLANK`."""
        if isinstance(cells, list):
            return np.fromiter(map(self.__getitem__, cells), np.int32, len(cells))
        return np.asarray(self.of_distinct(cells.distinct)[cells.codes])

    def of_distinct(self, cells: list[Any]) -> Array:
        """The same, of cells that all differ."""
        numbers = np.fromiter(map(self.get, cells, itertools.repeat(_UNSEEN)), np.int32, len(cells))
        unseen = np.flatnonzero(numbers == _UNSEEN)
        numbers[unseen] = self._of_unseen(list(map(cells.__getitem__, unseen.tolist())))
        return numbers

    def _of_unseen(self, cells: list[Any]) -> Array:
        """All at once if none needs cleaning, since a shop may have millions of items."""
        first, stop = len(self.names), len(self.names) + len(cells)
        are_plain = set(map(type, cells)) == {str} and "".join(cells).isascii()
        if stop > self._most or not are_plain or list(map(str.strip, cells)) != cells:
            return self.of(cells)
        self.update(zip(cells, range(first, stop), strict=True))
        self.names += cells
        self.first_cells += cells
        return np.arange(first, stop)


def _is_gap(cell: object) -> bool:
    return cell is pd.NA or (isinstance(cell, float) and math.isnan(cell))


class Assortment:
    """Items in alphabetical order, which several pieces of baskets may share."""

    def __init__(self, names: Sequence[str]) -> None:
        order = sorted(range(len(names)), key=names.__getitem__)
        self._places = np.empty(len(names), np.int32)
        self._places[order] = np.arange(len(names))
        self._positions = dict(zip(map(names.__getitem__, order), itertools.count()))

    def baskets(self, baskets: Array, items: Array, details: pd.DataFrame) -> Baskets:
        """From the basket of each purchase, and its item as a position among the `names`. Repeats count once."""
        from scipy.sparse import csc_array

        if len(items) > MAX_PURCHASES:
            raise InputError(
                f"The baskets hold more items in all than the limit of {MAX_PURCHASES:,}. Use fewer baskets."
            )
        cells = np.ones(len(items), bool), (baskets.astype(np.int32, copy=False), self._places[items])
        return Baskets(self._positions, csc_array(cells, shape=(len(details), len(self._places))), details)


def from_purchases(baskets: Array, items: Array, names: Sequence[str], details: pd.DataFrame) -> Baskets:
    return Assortment(names).baskets(baskets, items, details)


def from_runs(sizes: Array, items: Array, names: Sequence[str], details: pd.DataFrame | None = None) -> Baskets:
    """From the cells of one basket after another, and how many each has. `BLANK` cells are passed over."""
    baskets, named = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes), items != BLANK
    if not named.all():
        baskets, items = baskets[named], items[named]
    return from_purchases(baskets, items, names, no_details(len(sizes)) if details is None else details)


def no_details(baskets: int) -> pd.DataFrame:
    return pd.DataFrame(index=pd.RangeIndex(baskets))
