"""Baskets in the columns of a table: a line for each order and item, or a cell that lists each row's items."""

import csv
import dataclasses
import itertools
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.reading.baskets.lines import FindSeparator
from rulekit.reading.baskets.store import BLANK, MAX_PURCHASES, Baskets, Numbering, from_purchases, from_runs
from rulekit.reading.blocks import Numbered
from rulekit.reading.compact import ChooseRows
from rulekit.reading.number_text import parse_number
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.values import Array

_SEPARATOR_CELLS = 10_000  # how far to look for one. A table that is sorted by size opens with baskets of one item
_QUANTITY = re.compile(r"quantit|(?<![a-z])(qty|units|menge|amount|sales|revenue|total)(?![a-z])", re.IGNORECASE)
_BRACKETS = ("[]", "{}")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"' r"|'(?:[^'\\]|\\.)*'")
_QUOTED_ITEMS = re.compile(rf"(?:\s*+(?:{_QUOTED.pattern})\s*+,?)+")


class LinesPiece(NamedTuple):
    """Some order lines: the cells of each column that is wanted, and what an error calls each line."""

    cells: Mapping[str, "Numbered | pd.Series[Any]"]
    place: str  # such as "orders.csv, line"
    numbers: Sequence[int] | Array

    def series(self, name: str) -> "pd.Series[Any]":
        cells = self.cells[name]
        if isinstance(cells, pd.Series):
            return cells
        return pd.Series(np.fromiter(cells.distinct, object, len(cells.distinct))[cells.codes], dtype=object)

    def take(self, kept: Array) -> "LinesPiece":
        """Those that a mask keeps. A cell that only the others had is gone."""
        if kept.all():
            return self
        cells: dict[str, Numbered | pd.Series[Any]] = {}
        for name, column in self.cells.items():
            if isinstance(column, pd.Series):
                cells[name] = column[kept]
            else:
                codes, used = pd.factorize(column.codes[kept])
                cells[name] = Numbered(codes, [column.distinct[code] for code in used.tolist()])
        return LinesPiece(cells, self.place, np.asarray(self.numbers)[kept])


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
    """Orders come as they first appear, and the lines of one may stand anywhere."""
    order_column, item_column = str(options.basket), str(options.item)
    orders = Numbering(options.missing_in(order_column), MAX_PURCHASES)
    items = Numbering(options.missing_in(item_column))
    of_orders, of_items = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    details: dict[str, _Detail] = {}
    without_item = without_order = 0
    for lines in pieces:
        if chosen is not None:
            lines = lines.take(chosen(lines.series, list(lines.cells)))
        _ask_about_returns(lines, options)
        item_numbers = _numbered(lines, item_column, items)
        has_item = item_numbers != BLANK
        lines = lines.take(has_item)
        order_numbers = _numbered(lines, order_column, orders)
        has_order = order_numbers != BLANK
        lines = lines.take(has_order)
        without_item += len(has_item) - len(has_order)
        without_order += len(has_order) - len(lines.numbers)
        of_orders.append(order_numbers[has_order])
        of_items.append(item_numbers[has_item][has_order])
        for name in detail_columns(lines.cells, options):
            details.setdefault(name, _Detail(name)).add(lines, of_orders[-1], orders.names)
    columns = {order_column: orders.first_cells, **{name: detail.cells() for name, detail in details.items()}}
    frame = pd.DataFrame({name: pd.Series(cells, dtype=object).infer_objects() for name, cells in columns.items()})
    baskets = from_purchases(np.concatenate(of_orders), np.concatenate(of_items), items.names, frame)
    skipped = (without_item, item_column, "item"), (without_order, order_column, "order")
    return dataclasses.replace(baskets, notes=tuple(unnamed_note(*each) for each in skipped if each[0]))


def _ask_about_returns(lines: LinesPiece, options: DataOptions) -> None:
    for name in quantity_columns(lines.cells, options):
        cells = lines.cells[name]
        if isinstance(cells, pd.Series):
            codes, distinct = pd.factorize(cells.astype(str) if cells.dtype == object else cells, use_na_sentinel=False)
            cells = Numbered(codes, distinct.tolist())
        is_negative = np.array([_is_negative(str(cell)) for cell in cells.distinct], bool)
        if is_negative.any():
            raise returns_error(name, f"{lines.place} {lines.numbers[int(is_negative[cells.codes].argmax())]}")


def _is_negative(text: str) -> bool:
    has_sign = "-" in text or "(" in text or "\N{MINUS SIGN}" in text  # far quicker than parsing each amount
    return has_sign and any((parse_number(text, mark) or 0) < 0 for mark in ".,")


def _numbered(lines: LinesPiece, column: str, numbering: Numbering) -> Array:
    try:
        return numbering.of(lines.cells[column])
    except TypeError:
        raise InputError(f"{column!r} holds lists. If each is a basket, give it as 'item' with no 'basket'.") from None


class _Detail:
    """A column that describes whole orders, so that all the lines of one must agree on it."""

    def __init__(self, name: str) -> None:
        self._name, self._values = name, Numbering(most=MAX_PURCHASES)
        self._of_orders = np.zeros(0, np.int32)  # with spare room at its end
        self._orders = 0

    def add(self, lines: LinesPiece, orders: Array, order_names: list[str]) -> None:
        values = self._values.of(lines.cells[self._name])
        if len(order_names) > len(self._of_orders):
            self._of_orders = np.resize(self._of_orders, 2 * len(order_names))
        new, firsts = np.unique(orders, return_index=True)
        self._of_orders[self._orders : len(order_names)] = values[firsts[new >= self._orders]]
        self._orders = len(order_names)
        if len(differing := np.flatnonzero(self._of_orders[orders] != values)):
            raise InputError(
                f"{lines.place} {lines.numbers[differing[0]]}: {self._name!r} is not as on the first line of order "
                f"{order_names[orders[differing[0]]]}. A target, a weight or a count must describe a whole order."
            )

    def cells(self) -> Array:
        return np.array([*self._values.first_cells, None], object)[self._of_orders[: self._orders]]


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
