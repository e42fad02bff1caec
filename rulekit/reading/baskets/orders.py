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

from rulekit.errors import InputError, did_you_mean
from rulekit.reading.baskets.lines import FindSeparator
from rulekit.reading.baskets.store import BLANK, MAX_PURCHASES, Baskets, Numbering, from_purchases, from_runs
from rulekit.reading.blocks import Numbered
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.values import Array

_SEPARATOR_CELLS = 10_000  # how far to look for one. A table that is sorted by size opens with baskets of one item
_BRACKETS = ("[]", "{}")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"' r"|'(?:[^'\\]|\\.)*'")
_QUOTED_ITEMS = re.compile(rf"(?:\s*+(?:{_QUOTED.pattern})\s*+,?)+")


class Lines(NamedTuple):
    """Some order lines: the cells of each column that is wanted, and what an error calls each line."""

    cells: Mapping[str, "Numbered | pd.Series[Any]"]
    place: str  # such as "orders.csv, line"
    numbers: Sequence[int]


def named_columns(names: Collection[str], options: DataOptions) -> DataOptions:
    """The options, with the columns of order lines spelled as in `names`."""
    spelled = {}
    for option in ("basket", "item"):
        if (given := getattr(options, option)) is not None:
            spelled[option] = spelled_as_in(names, given)
            if spelled[option] not in names:
                raise InputError(f"{option}: the table has no column {given!r}.{did_you_mean(given, names)}")
    options.check_missing(names)
    return options.model_copy(update=spelled)


def wanted_columns(names: Collection[str], options: DataOptions) -> list[str]:
    """The order, the item, and what the options say of each order, such as its weight. No other column is read."""
    given = (options.basket, options.item, options.target, options.weight, options.count, *options.keep)
    return [name for name in dict.fromkeys(spelled_as_in(names, each) for each in given if each) if name in names]


def order_baskets(pieces: Iterable[Lines], options: DataOptions) -> Baskets:
    """Orders come as they first appear, and the lines of one may stand anywhere."""
    order_column, item_column = str(options.basket), str(options.item)
    orders = Numbering(options.missing_in(order_column), MAX_PURCHASES)
    items = Numbering(options.missing_in(item_column))
    of_orders, of_items = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    details: dict[str, _Detail] = {}
    for lines in pieces:
        of_orders.append(_numbered(lines, order_column, orders, "order"))
        of_items.append(_numbered(lines, item_column, items, "item"))
        for name in (name for name in lines.cells if name not in (order_column, item_column)):
            details.setdefault(name, _Detail(name)).add(lines, of_orders[-1], orders.names)
    columns = {order_column: orders.first_cells, **{name: detail.cells() for name, detail in details.items()}}
    frame = pd.DataFrame({name: pd.Series(cells, dtype=object).infer_objects() for name, cells in columns.items()})
    return from_purchases(np.concatenate(of_orders), np.concatenate(of_items), items.names, frame)


def _numbered(lines: Lines, column: str, numbering: Numbering, what: str) -> Array:
    try:
        numbers = numbering.of(lines.cells[column])
    except TypeError:
        raise InputError(f"{column!r} holds lists. If each is a basket, give it as 'item' with no 'basket'.") from None
    if len(numbers) and numbers.min() == BLANK:
        raise InputError(
            f"{lines.place} {lines.numbers[int(numbers.argmin())]}: {column!r} names no {what}. "
            "Fill it in, or remove the line."
        )
    return numbers


class _Detail:
    """A column that describes whole orders, so that all the lines of one must agree on it."""

    def __init__(self, name: str) -> None:
        self._name, self._values = name, Numbering(most=MAX_PURCHASES)
        self._of_orders = np.zeros(0, np.int32)  # with spare room at its end
        self._orders = 0

    def add(self, lines: Lines, orders: Array, order_names: list[str]) -> None:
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
    separator = (
        ","
        if not texts or texts[0].startswith(tuple(pair[0] for pair in _BRACKETS))
        else find_separator("\n".join(texts))
    )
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
