"""Baskets in the columns of a table: a line for each order and item, or a cell that lists each row's items."""

import csv
import dataclasses
import itertools
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.reading.baskets.lines import FindSeparator
from rulekit.reading.baskets.purchases import Coded, Orders, Purchases, as_baskets
from rulekit.reading.baskets.regrouping import whole_orders
from rulekit.reading.baskets.store import BLANK, Assortment, Baskets, Numbering, from_runs
from rulekit.reading.compact import ChooseRows
from rulekit.reading.number_text import parse_number
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.threads import in_parallel

LINES_A_PIECE = 250_000  # at least, since each piece's different items are looked up one by one
_PIECES_AHEAD = 2  # more would only take memory
_SEPARATOR_CELLS = 10_000  # how far to look for one. A table that is sorted by size opens with baskets of one item
_QUANTITY = re.compile(r"quantit|(?<![a-z])(qty|units|menge|amount|sales|revenue|total)(?![a-z])", re.IGNORECASE)
_BRACKETS = ("[]", "{}")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"' r"|'(?:[^'\\]|\\.)*'")
_QUOTED_ITEMS = re.compile(rf"(?:\s*+(?:{_QUOTED.pattern})\s*+,?)+")


class LinesPiece(NamedTuple):
    """Some order lines: the columns that are wanted, with the number that an error calls each line as the index."""

    cells: pd.DataFrame
    place: str  # such as "orders.csv, line"


def numbered_lines(frames: Iterable[pd.DataFrame], place: str) -> Iterator[LinesPiece]:
    """Counted from 1."""
    first = 1
    for frame in frames:
        yield LinesPiece(frame.set_axis(pd.RangeIndex(first, first + len(frame))), place)
        first += len(frame)


def named_columns(names: Collection[str], options: DataOptions) -> DataOptions:
    """The options, with the columns of order lines spelled as in `names`."""
    spelled = {}
    for option, given in {"basket": options.basket, "item": options.item}.items():
        if given is not None:
            spelled[option] = spelled_as_in(names, given)
            if spelled[option] not in names:
                raise InputError(f"{option}: the table has no column {given!r}.{did_you_mean(given, names)}")
    options.check_missing(names)
    return options.model_copy(update=spelled)


def detail_columns(names: Collection[str], options: DataOptions) -> list[str]:
    """Those that the options say describe a whole order, such as its weight."""
    given = (options.target, *options.roles, *options.keep)
    spelled = dict.fromkeys(spelled_as_in(names, each) for each in given if each)
    return [name for name in spelled if name in names and name not in (options.basket, options.item)]


def quantity_columns(names: Collection[str], options: DataOptions) -> list[str]:
    """Those in which a negative number marks a return. A `where` on any of them has settled what to do with those."""
    taken = (options.basket, options.item, *detail_columns(names, options))
    found = [name for name in names if _QUANTITY.search(name) and name not in taken]
    return [] if any(map(options.may_test, found)) else found


def wanted_columns(names: Collection[str], options: DataOptions) -> list[str]:
    """The order, the item, the details, and what tells which lines are purchases. No other column is read."""
    telling = [*filter(options.may_test, names), *quantity_columns(names, options)]
    return list(dict.fromkeys([str(options.basket), str(options.item), *detail_columns(names, options), *telling]))


def returns_error(name: str, place: str) -> InputError:
    column = name if name.isidentifier() else f"'{name}'"
    return InputError(
        f"{place}: {name!r} is negative, as in a return, which would count as a purchase. To skip such lines, set "
        f"""'where' to "{column} > 0". To count them, set it to "{column} != 0"."""
    )


def unnamed_note(lines: float, column: str, what: str) -> str:
    return f"Skipped {plural(lines, 'line')} in which {column!r} names no {what}."


def order_baskets(pieces: Iterable[LinesPiece], options: DataOptions, chosen: ChooseRows | None = None) -> Baskets:
    """Orders come as they first appear, and the lines of one may stand anywhere. There is at least one piece."""
    reader = _LinesReader(options, chosen)
    return reader.baskets(list(reader.purchases(pieces)))


def order_batches(
    pieces: Iterable[LinesPiece], options: DataOptions, chosen: ChooseRows | None = None
) -> Iterator[Baskets]:
    """The same baskets in the same order, a bounded number at a time."""
    reader = _LinesReader(options, chosen)
    return map(reader.baskets, whole_orders(reader.purchases(pieces)))


class _LinesReader:
    """All `purchases` must be taken before any `baskets` are made, since those list every item."""

    def __init__(self, options: DataOptions, chosen: ChooseRows | None) -> None:
        self._options, self._chosen = options, chosen
        self._order, self._item = str(options.basket), str(options.item)
        self._items = Numbering(options.missing_in(self._item))
        self._without_item = self._without_order = 0

    def purchases(self, pieces: Iterable[LinesPiece]) -> Iterator[Purchases]:
        kept = map(self._kept, _enlarged(pieces))
        return itertools.starmap(self._purchases, in_parallel(self._coded, kept, _PIECES_AHEAD))

    def baskets(self, pieces: Sequence[Purchases]) -> Baskets:
        skipped = (self._without_item, self._item, "item"), (self._without_order, self._order, "order")
        notes = tuple(unnamed_note(*each) for each in skipped if each[0])
        return dataclasses.replace(as_baskets(pieces, self._order, self._assortment), notes=notes)

    @cached_property
    def _assortment(self) -> Assortment:
        return Assortment(self._items.names)

    def _kept(self, lines: LinesPiece) -> LinesPiece:
        if self._chosen is None:
            return lines
        return lines._replace(cells=lines.cells[self._chosen(lines.cells.__getitem__, list(lines.cells.columns))])

    def _coded(self, lines: LinesPiece) -> tuple[LinesPiece, dict[str, Coded]]:
        """The part of the work that threads can do."""
        _ask_about_returns(lines, self._options)
        names = [self._item, self._order, *detail_columns(lines.cells.columns, self._options)]
        return lines, {name: _coded(lines.cells[name]) for name in names}

    def _purchases(self, lines: LinesPiece, columns: dict[str, Coded]) -> Purchases:
        items, order_cells = columns[self._item].numbers(self._items), columns[self._order]
        rows = np.flatnonzero(items != BLANK)
        if len(rows) < len(items):
            self._without_item += len(items) - len(rows)
            order_cells = order_cells.take(rows)
        orders = Orders.of(order_cells, self._options.missing_in(self._order))
        if not (has_order := orders.codes != BLANK).all():
            self._without_order += len(rows) - int(has_order.sum())
            rows, orders = rows[has_order], orders._replace(codes=orders.codes[has_order])
        details = {name: cells for name, cells in columns.items() if name not in (self._item, self._order)}
        numbers = lines.cells.index
        if len(rows) < len(items):
            items, numbers = items[rows], numbers.take(rows)
            details = {name: cells.take(rows) for name, cells in details.items()}
        return Purchases(orders, items, details, lines.place, numbers if details else None)


def _enlarged(pieces: Iterable[LinesPiece]) -> Iterator[LinesPiece]:
    """Small pieces are joined, but not across a change of types, where pandas would round or convert."""
    held: list[LinesPiece] = []

    def joined() -> LinesPiece:
        return held[0]._replace(cells=pd.concat([piece.cells for piece in held])) if len(held) > 1 else held[0]

    lines = 0
    for piece in pieces:
        if held and (lines >= LINES_A_PIECE or not piece.cells.dtypes.equals(held[0].cells.dtypes)):
            yield joined()
            held, lines = [], 0
        held.append(piece)
        lines += len(piece.cells)
    yield joined()


def _coded(cells: "pd.Series[Any]") -> Coded:
    try:
        return Coded.of(cells)
    except TypeError:
        raise InputError(
            f"{cells.name!r} holds lists. If each is a basket, give it as 'item' with no 'basket'."
        ) from None


def _ask_about_returns(lines: LinesPiece, options: DataOptions) -> None:
    for name in quantity_columns(lines.cells.columns, options):
        cells = lines.cells[name]
        codes, distinct = Coded.of(cells.astype(str) if cells.dtype == object else cells)
        if negative := [code for code, cell in enumerate(distinct.to_numpy(object)) if _is_negative(str(cell))]:
            raise returns_error(name, f"{lines.place} {cells.index[int(np.isin(codes, negative).argmax())]}")


def _is_negative(text: str) -> bool:
    has_sign = "-" in text or "(" in text or "\N{MINUS SIGN}" in text  # far quicker than parsing each amount
    return has_sign and any((parse_number(text, mark) or 0) < 0 for mark in ".,")


def listed_baskets(frame: pd.DataFrame, options: DataOptions, find_separator: FindSeparator) -> Baskets:
    """A basket for each row. Its cell is a list, or text such as `milk, bread` or `["milk", "bread"]`."""
    cells = frame[options.item].tolist()
    texts = [cell for cell in cells[:_SEPARATOR_CELLS] if isinstance(cell, str)]
    are_plain = bool(texts) and not texts[0].startswith(tuple(pair[0] for pair in _BRACKETS))
    separator = find_separator("\n".join(texts)) if are_plain else ","
    lists = [_listed(cell, separator) for cell in cells]
    numbering = Numbering(options.missing_in(options.item))
    try:
        items = numbering.of(list(itertools.chain.from_iterable(lists)))
    except TypeError:
        raise InputError(f"The lists in {options.item!r} must hold names of items, and not further lists.") from None
    sizes = np.fromiter(map(len, lists), np.int64, len(lists))
    baskets = from_runs(sizes, items, numbering.names, frame.drop(columns=options.item))
    return dataclasses.replace(baskets, separator=separator if texts else None)


def _listed(cell: Any, separator: str) -> Collection[Any]:
    if not isinstance(cell, str):
        return cell if isinstance(cell, Collection) and not isinstance(cell, bytes) else [cell]
    text = cell.strip()
    if text[:1] + text[-1:] not in _BRACKETS:
        return text.split(separator)
    # A list as a program prints it: JSON, a database's array, or Python, whose quotes vary from item to item.
    inner = text[1:-1]
    if quoted := _QUOTED_ITEMS.fullmatch(inner):
        return [_unquoted(each) for each in _QUOTED.findall(quoted[0])]
    return next(csv.reader([" ".join(inner.splitlines())], delimiter=separator, skipinitialspace=True), [])


def _unquoted(item: str) -> str:
    try:
        return str(json.loads(item)) if item[0] == '"' else item[1:-1].replace("\\'", "'")
    except ValueError:
        return item[1:-1]
