"""Figures as the plain values that JSON can hold."""

import math
from typing import Any

import numpy as np
import pandas as pd

_EXACT = 2**53  # a float holds every whole number up to here


def plain(value: Any, name: str = "") -> Any:
    """NaN becomes None, a table becomes a list of records, and a whole number of rows becomes an integer."""
    if isinstance(value, pd.DataFrame):
        value = value.reset_index(drop=value.index.name is None).to_dict("records")
    if isinstance(value, dict):
        return {key: plain(inner, key) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner, name) for inner in value]
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return None
    return int(value) if "rows" in name.split("_") and value.is_integer() and abs(value) < _EXACT else value
