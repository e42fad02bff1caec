"""A frame of any library as a pandas one, with nothing lost."""

import os
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from rulekit.errors import InputError
from rulekit.reading.blocks import as_series
from rulekit.reading.bulk import MANY_CELLS

Frame: TypeAlias = Any
"""A pandas or polars DataFrame, an Arrow table, or any other frame in memory that Narwhals knows."""


def is_frame(rows: object) -> bool:
    if isinstance(rows, pd.DataFrame):
        return True
    if isinstance(rows, str | os.PathLike):  # which spares the import
        return False
    import narwhals

    return isinstance(narwhals.from_native(rows, pass_through=True), narwhals.DataFrame | narwhals.LazyFrame)


def as_pandas(rows: Frame) -> pd.DataFrame:
    """A frame of any kind as a pandas DataFrame."""
    if isinstance(rows, pd.DataFrame):
        return rows
    import narwhals

    frame = narwhals.from_native(rows, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise InputError(
            f"The rows of a {type(rows).__name__} are not in memory. Collect them first, or use Chain.run."
        )
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(f"Rows must be a pandas or polars DataFrame or an Arrow table, not {type(rows).__name__}.")
    if frame.implementation.is_pyarrow():
        return from_arrow(frame.to_native())
    columns = {name: _column(frame.get_column(name)) for name in frame.columns}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)), copy=False)


def named_frame(rows: Frame, footer: int | None) -> pd.DataFrame:
    """`as_pandas`, with text for names, and without the last so many rows."""
    frame = as_pandas(rows)
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    return frame.iloc[:-footer] if footer else frame


def from_arrow(table: Any) -> pd.DataFrame:
    """Whole numbers stay exact beside a null, and a named index becomes a column again."""
    frame: pd.DataFrame = table.to_pandas(integer_object_nulls=True)
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).reset_index(drop=True)


def _column(series: Any) -> "pd.Series[Any]":
    import narwhals

    dtype = series.dtype
    if dtype == narwhals.Enum:
        return pd.Series(pd.Categorical(series.to_list(), dtype.categories, ordered=True))
    if dtype == narwhals.Categorical:
        return pd.Series(pd.Categorical(series.to_list()))
    has_own_gap = dtype.is_float() or dtype in (narwhals.Datetime, narwhals.Duration)
    if has_own_gap or ((dtype.is_integer() or dtype == narwhals.Boolean) and not series.null_count()):
        return pd.Series(series.to_numpy())
    if dtype == narwhals.String and len(series) >= MANY_CELLS and not series.null_count():
        return as_series(series.to_arrow().cast(pa.large_string()))
    return pd.Series(series.to_list(), dtype=object)
