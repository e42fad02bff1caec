"""Figures as the plain values that JSON can hold."""

import math
from typing import Any

import numpy as np
import pandas as pd

_EXACT = 2**53  # a float holds every whole number up to here


def plain(value: Any, name: str = "") -> Any:
    """NaN becomes None, a table becomes a list of records, and a whole number of rows becomes an integer."""
    if isinstance(value, pd.DataFrame):
        table = value.reset_index(drop=value.index.name is None)
        columns = [_cells(cells.tolist(), str(column)) for column, cells in table.items()]
        names = list(table.columns)
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(value, dict):
        return {key: plain(inner, key) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner, name) for inner in value]
    return _cells([value], name)[0]


def _cells(values: list[Any], name: str) -> list[Any]:
    are_rows = "rows" in name.split("_")

    def cell(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, float):
            return value
        if not math.isfinite(value):
            return None
        return int(value) if are_rows and value.is_integer() and abs(value) < _EXACT else value

    return list(map(cell, values))
