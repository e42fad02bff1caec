"""Tests that show a rescaled column to an audit, even where the rules' own conditions pass few rows."""

import math

import numpy as np

from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.values import Array


def quartiles(column: Column, reading: ColumnReading) -> list[Condition]:
    """Of a column of numbers whose values are not listed, and otherwise none."""
    if reading.span is None or reading.values is not None or not (is_finite := np.isfinite(column.distinct)).any():
        return []
    values, up_to = column.distinct[is_finite], np.cumsum(column.tally(None)[is_finite])
    cuts = [_quantile(values, up_to, share) for share in (0.25, 0.5, 0.75)]
    width = cuts[2] - cuts[0] or float(np.ptp(values)) or abs(cuts[0]) or 1
    places = 1 - math.floor(math.log10(width))  # two digits of the width, so that none gives away a cell
    return [Condition(column.name, "<=", column.decode(round(each, places))) for each in cuts]


def _quantile(values: Array, up_to: Array, share: float) -> float:
    """NumPy's, of cells that are already sorted and counted: `up_to` has the rows with each of `values` or less."""
    place = share * (int(up_to[-1]) - 1)
    neighbours = values[np.searchsorted(up_to, [math.floor(place), math.ceil(place)], side="right")]
    return float(np.quantile(neighbours, place % 1))
