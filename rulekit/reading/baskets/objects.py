"""Baskets in Python: lists of items, sparse frames and matrices, and frames that the options describe."""

import itertools
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.reading.baskets import orders
from rulekit.reading.baskets.lines import FindSeparator, basket_separator
from rulekit.reading.baskets.store import Baskets, Numbering, from_purchases, from_runs, no_details
from rulekit.reading.blocks import batches
from rulekit.reading.frames import is_frame
from rulekit.reading.options import DataOptions, spelled_as_in

NOT_ROWS = (
    "Rows must be a pandas or polars DataFrame, an Arrow table, a file, or baskets that each list names of items."
)


def is_lists(rows: object) -> bool:
    """Whether it can only be meant as one list of items after another. A matrix or a dict is more likely a table."""
    is_other = isinstance(rows, str | bytes | dict | np.ndarray) or _is_sparse_matrix(rows)
    return isinstance(rows, Iterable) and not is_other and not isinstance(rows, Baskets) and not is_frame(rows)


def as_baskets(rows: Any, options: DataOptions, find_separator: FindSeparator = basket_separator) -> Baskets | None:
    """None if the rows are an ordinary table. A frame comes as `named_frame` gives it."""
    if isinstance(rows, Baskets):
        return rows
    if _is_sparse_matrix(rows):
        return _of_matrix(rows)
    if is_lists(rows):
        if options.item is not None:
            raise InputError("'basket' and 'item' name columns, so the rows must be a frame.")
        return of_lists(rows, options, _named_levels(rows.index) if isinstance(rows, pd.Series) else None)
    if not isinstance(rows, pd.DataFrame):
        raise InputError(f"{NOT_ROWS[:-1]}, and not {type(rows).__name__}.")
    if options.item is not None:
        return _of_columns(rows, orders.named_columns(rows.columns, options), find_separator)
    return _of_flags(rows, options)


def of_lists(lists: Iterable[Any], options: DataOptions, details: pd.DataFrame | None = None) -> Baskets:
    """None and NaN, which pad short baskets, are no items. An empty basket still counts."""
    baskets = [_checked(basket) for basket in lists]
    numbering = Numbering(options.missing_in(None))
    try:
        items = numbering.of(list(itertools.chain.from_iterable(baskets)))
    except TypeError:
        raise InputError(NOT_ROWS) from None
    if any(map(_is_a_measurement, numbering.first_cells)):
        raise InputError(NOT_ROWS)
    return from_runs(np.fromiter(map(len, baskets), np.int64, len(baskets)), items, numbering.names, details)


def list_pieces(lists: Iterable[Any], options: DataOptions, size: int) -> Iterator[Baskets]:
    return (of_lists(batch, options) for batch in batches(lists, size))


def _is_a_measurement(cell: object) -> bool:
    """A flag or a fraction names no item, so the lists are more likely a table's rows."""
    return isinstance(cell, bool | np.bool_) or (isinstance(cell, float) and not cell.is_integer())


def _named_levels(index: pd.Index) -> pd.DataFrame:
    """The order numbers that `groupby` leaves in an index."""
    levels = {str(name): index.get_level_values(at) for at, name in enumerate(index.names) if name is not None}
    return pd.DataFrame(levels, index)


def _checked(basket: Any) -> Collection[Any]:
    if type(basket) is list:
        return basket
    if isinstance(basket, str | bytes | dict) or not isinstance(basket, Iterable):
        raise InputError(NOT_ROWS)
    return list(basket)


def _of_columns(frame: pd.DataFrame, options: DataOptions, find_separator: FindSeparator) -> Baskets:
    if options.basket is None:
        return orders.listed_baskets(frame, options, find_separator)
    wanted = frame[orders.wanted_columns(frame.columns, options)]
    return orders.order_baskets(orders.numbered_lines([wanted], "Data row"), options)


def _of_flags(frame: pd.DataFrame, options: DataOptions) -> Baskets | None:
    """A frame whose columns are sparse and 0/1, with no target; or any frame, if its format is said to be basket."""
    if options.target is not None and options.format != "basket":
        return None
    aside = (*options.roles, *options.ignore)
    others = [
        name for name in dict.fromkeys(spelled_as_in(frame.columns, each) for each in aside if each) if name in frame
    ]
    types = frame.dtypes.drop(others)
    are_sparse = len(types) > 0 and all(isinstance(dtype, pd.SparseDtype) for dtype in types)
    if (not are_sparse and options.format != "basket") or frame.columns.has_duplicates:
        return None
    cells = frame.drop(columns=others)
    holders = [_rows_holding(column) for _, column in cells.items()]
    if all(rows is not None for rows in holders):
        found = [rows for rows in holders if rows is not None]
        items = np.repeat(np.arange(len(found)), list(map(len, found)))
        return from_purchases(np.concatenate([items[:0], *found]), items, list(cells.columns), frame[others])
    return of_lists(cells.to_numpy(object).tolist(), options, frame[others]) if options.format == "basket" else None


def _rows_holding(column: "pd.Series[Any]") -> Any:
    """The rows that have 1, or None if some row has neither 0 nor 1."""
    cells = column.array
    if isinstance(cells, pd.arrays.SparseArray) and (pd.isna(cells.fill_value) or cells.fill_value == 0):
        rows, values = cells.sp_index.to_int_index().indices, cells.sp_values
    else:
        rows, values = np.arange(len(column)), column.to_numpy()
    if values.dtype.kind not in "biuf" or not ((values == 0) | (values == 1)).all():
        return None
    return rows[values == 1]


def _is_sparse_matrix(rows: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(rows))


def _of_matrix(matrix: Any) -> Baskets:
    """Its items are named by their column numbers, from 0."""
    cells = matrix.tocoo()
    if cells.ndim != 2 or not np.isin(cells.data, (0, 1)).all():
        raise InputError("A sparse matrix of baskets needs a row for each, of only 0 and 1. Give matrix > 0.")
    held, names = cells.data == 1, list(map(str, range(cells.shape[1])))
    return from_purchases(cells.row[held], cells.col[held], names, no_details(cells.shape[0]))
