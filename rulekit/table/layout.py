"""Whatever holds some rows, as the columns of a table or of baskets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rulekit.errors import InputError
from rulekit.reading.baskets.objects import as_baskets
from rulekit.reading.compact import TypedFrame
from rulekit.reading.frames import is_frame, named_frame
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading
from rulekit.table.baskets.columns import BasketColumns, basket_names
from rulekit.table.columns import Columns, check_names, with_derived
from rulekit.table.where import Where


def columns_of(
    rows: Any, options: DataOptions, origin: Origin | None, saved: Mapping[str, ColumnReading]
) -> tuple[Columns, DataOptions]:
    """The columns, and the options with names spelled as they are there.

    Rows that come with an `origin` have been through a reader, which has seen to `footer` and `where`.
    """
    where = Where.of(options, saved) if origin is None else None
    # A file's reader leaves each row's position in the index. No array of weights goes with those, so no total is kept.
    positions = rows.frame.index.to_numpy() if isinstance(rows, TypedFrame) and options.where else None
    given_rows = 0
    rows, typed, is_packed = rows if isinstance(rows, TypedFrame) else (rows, {}, False)
    if is_frame(rows):
        rows = named_frame(rows, options.footer if origin is None else None)
        if rows.columns.has_duplicates:
            raise InputError(
                f"The table has more than one column named {rows.columns[rows.columns.duplicated()][0]!r}."
            )
        if where is not None:
            given_rows = len(rows)
            positions = np.flatnonzero(where(rows.__getitem__, rows.columns))
            rows = rows.iloc[positions]
    if where is not None:
        where.conclude()
        origin = where.origin
    # Rules that expect a table's columns must miss one that a sparse frame lacks, and not take it for never held.
    stays_a_table = bool(saved) and is_frame(rows) and options.item is None and options.format != "basket"
    baskets = None if stays_a_table else as_baskets(rows, options)
    names = rows.columns if baskets is None else basket_names(baskets, options, saved)
    if baskets is not None and options.derive:
        raise InputError("'derive' works on the columns of a table, and these are baskets.")
    names = with_derived(names, options)
    options = options.for_columns(names)
    check_names(names, options)
    if baskets is None:
        options.check_missing(names)
        columns = Columns(rows, options, origin or Origin(), saved, typed, is_packed)
    else:
        columns = BasketColumns(baskets, options, origin or Origin(), saved)
    if positions is not None and options.basket is None:
        columns.positions, columns.given_rows = positions, given_rows
    return columns, options
