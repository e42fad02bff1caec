"""Tests that show a rescaled column to an audit, even where the rules' own conditions pass few rows."""

import math

import numpy as np

from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.table.column import Column


def quartiles(column: Column, reading: ColumnReading) -> list[Condition]:
    """Of a column of numbers whose values are not listed, and otherwise none."""
    if reading.span is None or reading.values is not None or not np.isfinite(column.data).any():
        return []
    cuts = np.quantile(column.data[np.isfinite(column.data)], [0.25, 0.5, 0.75]).tolist()
    width = cuts[2] - cuts[0] or float(np.ptp(column.distinct[np.isfinite(column.distinct)])) or abs(cuts[0]) or 1
    places = 1 - math.floor(math.log10(width))  # two digits of the width, so that none gives away a cell
    return [Condition(column.name, "<=", column.decode(round(each, places))) for each in cuts]
