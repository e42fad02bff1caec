"""Cells out of a small frame, and answers into one.

pandas takes longer to make a Series for each column, or to check a new frame, than a model takes to answer. So this
uses its private `_get_column_array` and `_from_arrays`.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

MOST_ROWS = 500
"""Past about so many, NumPy's speed on whole columns makes up for the time that it takes to start."""
_FLOAT_BYTES = 8
_MOST_TEXTS = 256  # that are kept as arrays of one row, since pandas copies one far sooner than it makes one


class SmallFrame(NamedTuple):
    names: list[str]
    rows: int
    cells_at: Callable[[int], list[Any]]
    """Those of the column at a position, each of a type that still says how the column is read."""


def small_frame(rows: Any) -> SmallFrame | None:
    """None unless it is a pandas or polars frame, of one row or a few."""
    if isinstance(rows, pd.DataFrame) and 0 < (count := len(rows)) <= MOST_ROWS:
        return SmallFrame(list(map(str, _listed(rows.columns.values))), count, functools.partial(_pandas_cells, rows))
    polars = sys.modules.get("polars")  # which has been imported if the rows are its own
    if polars is not None and isinstance(rows, polars.DataFrame) and 0 < (count := len(rows)) <= MOST_ROWS:
        return SmallFrame(rows.columns, count, functools.partial(_polars_cells, rows))
    return None


def _pandas_cells(frame: Any, position: int) -> list[Any]:
    return _listed(frame._get_column_array(position))


def _listed(cells: Any) -> list[Any]:
    """Those of an array of NumPy or of pandas."""
    dtype = cells.dtype
    if isinstance(cells, np.ndarray):
        return list(cells) if _is_narrow(dtype) else cells.tolist()
    if isinstance(cells, pd.arrays.ArrowStringArray):  # which pandas lists several times more slowly than Arrow does
        return list(cells.__arrow_array__().to_pylist())
    if isinstance(dtype, pd.SparseDtype):  # whose frame may stand for baskets, so no cell of it is plain
        return [cells] * len(cells)
    return list(cells.to_numpy(dtype.numpy_dtype, na_value=np.nan) if _is_narrow(dtype) else cells.tolist())


def _is_narrow(dtype: Any) -> bool:
    """Whether they are floats of under 64 bits, which Python's own would not be read as."""
    return bool(dtype.kind == "f" and dtype.itemsize < _FLOAT_BYTES)


def _polars_cells(frame: Any, position: int) -> list[Any]:
    column = frame.to_series(position)
    dtype = column.dtype
    is_narrow = dtype.is_float() and dtype != sys.modules["polars"].Float64
    return list(column.to_numpy()) if is_narrow else column.to_list()


class AnswerColumns:
    """Gives the answers for some rows the names and the types that `example` has."""

    def __init__(self, example: pd.DataFrame) -> None:
        self._names, self._types = example.columns, dict(example.dtypes)
        self._alone = functools.lru_cache(_MOST_TEXTS)(lambda name, text: pd.array([text], self._types[name]))

    def array(self, answers: Sequence[dict[str, Any]], name: str) -> Any:
        dtype, values = self._types[name], [each[name] for each in answers]
        if isinstance(dtype, np.dtype):
            return np.array(values, dtype)
        return self._alone(name, values[0]).copy() if len(values) == 1 else pd.array(values, dtype)

    def frame(self, answers: Sequence[dict[str, Any]], rows: Any) -> pd.DataFrame:
        """With the index of `rows`, if they have one."""
        index = rows.index.view() if isinstance(rows, pd.DataFrame) else pd.RangeIndex(len(answers))
        arrays = [self.array(answers, name) for name in self._types]
        frame: pd.DataFrame = pd.DataFrame._from_arrays(  # type: ignore[attr-defined]
            arrays, self._names.view(), index, verify_integrity=False
        )
        return frame
