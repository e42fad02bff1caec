"""Whatever holds some rows, as the columns of a table or of baskets."""

from collections.abc import Mapping
from typing import Any

from rulekit.errors import InputError
from rulekit.reading.baskets.objects import as_baskets
from rulekit.reading.compact import TypedFrame
from rulekit.reading.frames import is_frame, named_frame
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading
from rulekit.table.baskets.columns import BasketColumns, basket_names
from rulekit.table.columns import Columns, check_names


def columns_of(
    rows: Any, options: DataOptions, origin: Origin | None, saved: Mapping[str, ColumnReading]
) -> tuple[Columns, DataOptions]:
    """The columns, and the options with names spelled as they are there."""
    rows, typed = rows if isinstance(rows, TypedFrame) else (rows, {})
    if is_frame(rows):
        rows = named_frame(rows, options.footer if origin is None else None)  # a file has skipped its own footer
        if rows.columns.has_duplicates:
            raise InputError(
                f"The table has more than one column named {rows.columns[rows.columns.duplicated()][0]!r}."
            )
    # Rules that expect a table's columns must miss one that a sparse frame lacks, and not take it for never held.
    stays_a_table = bool(saved) and is_frame(rows) and options.item is None and options.format != "basket"
    baskets = None if stays_a_table else as_baskets(rows, options)
    names = rows.columns if baskets is None else basket_names(baskets, options, saved)
    options = options.for_columns(names)
    check_names(names, options)
    if baskets is None:
        options.check_missing(names)
        return Columns(rows, options, origin or Origin(), saved, typed), options
    return BasketColumns(baskets, options, origin or Origin(), saved), options
