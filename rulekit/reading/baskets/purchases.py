"""Order lines in a compact form: each is a few numbers, and only a piece's different orders have their names."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulekit.errors import InputError
from rulekit.reading.baskets.store import BLANK, MAX_PURCHASES, Assortment, Baskets, Numbering
from rulekit.values import Array, value_text

Keys: TypeAlias = Any
"""One of Arrow's arrays of bytes: the name of each order, as `Numbering` cleans it."""


class Coded(NamedTuple):
    """Each cell's position among the distinct ones or, for a gap, `BLANK`. Those come as they first appear."""

    codes: Array
    distinct: "pd.Index[Any]"

    @staticmethod
    def of(cells: "pd.Series[Any]") -> "Coded":
        codes, distinct = pd.factorize(cells)
        return Coded(codes.astype(np.int32), distinct)

    def take(self, rows: Array) -> "Coded":
        codes, used = _recoded(self.codes[rows])
        return Coded(codes, self.distinct.take(used))

    def numbers(self, numbering: Numbering) -> Array:
        """Each cell's number, or `BLANK`."""
        return _renumbered(self.codes, numbering.of_distinct(self.distinct.to_numpy(object).tolist()))


class Orders(NamedTuple):
    """The order of each line, as a position among `keys`, or `BLANK`. Those come as they first appear."""

    codes: Array
    keys: Keys
    cells: Array | None
    """Each as it was written, in its own type. None says that the keys are that text."""

    @staticmethod
    def of(lines: Coded, missing: Collection[str]) -> "Orders":
        """Most files name their orders plainly, and then none of the millions becomes an object of Python."""
        texts = _plain_texts(lines.distinct)
        if texts is None:
            numbering = Numbering(missing, MAX_PURCHASES)
            codes = lines.numbers(numbering)
            keys = pa.array([name.encode(errors="surrogatepass") for name in numbering.names], pa.large_binary())
            return Orders(codes, keys, np.fromiter(numbering.first_cells, object, len(keys)))
        is_named = ~np.asarray(pc.is_in(texts, pa.array(["", *missing], texts.type)))
        codes = _renumbered(lines.codes, np.where(is_named, np.cumsum(is_named) - 1, BLANK))
        cells = lines.distinct[is_named].to_numpy(np.int64) if lines.distinct.dtype.kind == "i" else None
        return Orders(codes, texts.filter(is_named).cast(pa.large_binary()), cells)

    def take(self, rows: Array) -> "Orders":
        codes, used = _recoded(self.codes[rows])
        return Orders(codes, self.keys.take(used), None if self.cells is None else self.cells[used])


class Purchases(NamedTuple):
    """Some lines that name both an order and an item. Items are numbered alike in all pieces."""

    orders: Orders
    items: Array
    details: Mapping[str, Coded]
    place: str
    numbers: "pd.Index[int] | None"
    """What an error about the details calls each line."""

    def take(self, rows: Array) -> "Purchases":
        details = {name: cells.take(rows) for name, cells in self.details.items()}
        numbers = None if self.numbers is None else self.numbers.take(rows)
        return Purchases(self.orders.take(rows), self.items[rows], details, self.place, numbers)


def numbered_keys(parts: Sequence[Keys]) -> tuple[Array, Array]:
    """Of all parts together: each key's position among the different ones, and where each of those first stands."""
    codes = np.asarray(pa.concat_arrays(parts).dictionary_encode().indices)
    return codes, _first_places(codes)


def as_baskets(pieces: Sequence[Purchases], order_column: str, assortment: Assortment) -> Baskets:
    """A basket for each order, as they first appear. There is at least one piece."""
    numbers, firsts = numbered_keys([piece.orders.keys for piece in pieces])
    by_piece = np.split(numbers, np.cumsum([len(piece.orders.keys) for piece in pieces]))
    orders = np.concatenate([some[piece.orders.codes] for some, piece in zip(by_piece, pieces, strict=False)])
    names = _order_cells([piece.orders for piece in pieces], firsts)
    details = {name: _detail(name, pieces, orders, names) for name in pieces[0].details}
    frame = pd.DataFrame({order_column: names, **details})
    return assortment.baskets(orders, np.concatenate([piece.items for piece in pieces]), frame)


def _order_cells(parts: Sequence[Orders], chosen: Array) -> "pd.Series[Any]":
    if not len(chosen):
        return pd.Series([], dtype=object)
    if all(part.cells is None for part in parts):
        keys = pa.concat_arrays([part.keys for part in parts])
        return pd.Series(keys.take(chosen).cast(pa.large_string()).to_pandas())
    cells = [np.asarray(part.keys.cast(pa.large_string())) if part.cells is None else part.cells for part in parts]
    return pd.Series(np.concatenate(cells)[chosen]).infer_objects()


def _detail(name: str, pieces: Sequence[Purchases], orders: Array, names: "pd.Series[Any]") -> "pd.Series[Any]":
    """Each order's cell in a column that describes whole orders, so that all the lines of one must agree on it."""
    numbering = Numbering(most=MAX_PURCHASES)
    values = np.concatenate([piece.details[name].numbers(numbering) for piece in pieces])
    of_orders = values[_first_places(orders)]
    if len(differing := np.flatnonzero(of_orders[orders] != values)):
        line = np.concatenate([np.asarray(piece.numbers) for piece in pieces])[differing[0]]
        order = value_text(names.iloc[orders[differing[0]]])
        raise InputError(
            f"{pieces[0].place} {line}: {name!r} is not as on the first line of order {order}. "
            "A target, a weight or a count must describe a whole order."
        )
    return pd.Series(np.array([*numbering.first_cells, None], object)[of_orders], dtype=object).infer_objects()


def _plain_texts(cells: "pd.Index[Any]") -> Any:
    """In Arrow, if they are whole numbers, or text that is already there and needs no cleaning. Otherwise None."""
    if cells.dtype.kind == "i":
        return pa.array(cells.to_numpy(np.int64)).cast(pa.large_string())
    if not isinstance(cells.array, pd.arrays.ArrowExtensionArray) or not pd.api.types.is_string_dtype(cells.dtype):
        return None
    texts = pa.chunked_array(cells.array.__arrow_array__()).combine_chunks().cast(pa.large_string())
    are_plain = pc.and_(pc.string_is_ascii(texts), pc.equal(pc.utf8_trim_whitespace(texts), texts))
    return texts if pc.all(are_plain, min_count=0).as_py() else None


def _renumbered(codes: Array, numbers: Array) -> Array:
    """`BLANK` stays so."""
    return np.asarray(np.append(numbers, BLANK).astype(np.int32)[codes])


def _recoded(codes: Array) -> tuple[Array, Array]:
    """Codes that count from 0 again as they first appear, and what each was before."""
    new, is_filled = np.full(len(codes), BLANK, np.int32), codes != BLANK
    new[is_filled], used = pd.factorize(codes[is_filled])
    return new, used


def _first_places(codes: Array) -> Array:
    """Where each first stands, of codes that count from 0 as they first appear."""
    highest = np.maximum.accumulate(codes)
    return np.flatnonzero(np.append(highest[:1] == 0, highest[1:] != highest[:-1]))
