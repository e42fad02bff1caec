"""Plain cells: those that read the same beside any others, and need no note. Any other is left to `CellReader`."""

import datetime
import functools
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rulekit.reading.options import DataOptions
from rulekit.reading.saved import ColumnReading
from rulekit.reading.times import TIME_KINDS

Converters: TypeAlias = dict[type, Callable[[Any], float]]
"""By a cell's exact type, what gives its entry in `Cells.data`. It raises one of `NOT_PLAIN` for any other cell."""

NOT_PLAIN = (ValueError, OverflowError)
BLANK_TYPES = (type(None), type(pd.NA), type(pd.NaT))

_INTEGER_TYPES = (int, *(np.dtype(code).type for code in np.typecodes["AllInteger"]))
_NUMBER_TYPES: tuple[type, ...] = (*_INTEGER_TYPES, float, np.float64, Decimal)
_TRUTH_TYPES: tuple[type, ...] = (*_INTEGER_TYPES, float, np.float64, bool, np.bool_)
_ISO_MOMENT = re.compile(
    r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:[0-5]\d)?)?", re.ASCII
)
_MOST_DAYS = 4096  # whose texts are remembered: those of over ten years
_EPOCH = datetime.datetime(1970, 1, 1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)


def converters_for(reading: ColumnReading, options: DataOptions) -> Converters:
    """For any kind of column but text."""
    converters: Converters = dict.fromkeys(BLANK_TYPES, lambda _: math.nan)
    converters |= dict.fromkeys((float, np.float64), _only_nan)
    if reading.kind == "number":
        return converters | _of_numbers(reading, options)
    if reading.kind == "boolean":
        return converters | dict.fromkeys(_TRUTH_TYPES, _truth)
    if reading.kind == "date":
        moments = dict.fromkeys((datetime.datetime, pd.Timestamp), _moment)
        return converters | moments | {str: _iso_moment, datetime.date: _day, np.datetime64: _numpy_moment}
    if reading.kind == "duration":
        converters |= dict.fromkeys((datetime.timedelta, pd.Timedelta), _duration)
    return converters | {str: _time_parser(reading)}


def missing_entries(reading: ColumnReading) -> list[float]:
    """Those that stand for a missing cell, as -999 may."""
    if reading.kind not in TIME_KINDS:
        return reading.missing_numbers
    return [entry for entry in map(TIME_KINDS[reading.kind].parse, reading.missing) if entry is not None]


def _of_numbers(reading: ColumnReading, options: DataOptions) -> Converters:
    if reading.percent and (options.percent or reading.bare_percent) != "whole":  # 0.12 may stand for 12%
        return {}
    has_decimal_commas = "," in (options.decimal, reading.decimal)

    def written(text: str) -> float:
        if "_" in text or (has_decimal_commas and "." in text):  # 1_000 is no number, and 1.234 may be 1,234
            raise ValueError
        return float(text)

    return {**dict.fromkeys(_NUMBER_TYPES, float), str: written, np.str_: written}


def _only_nan(cell: float) -> float:
    if not math.isnan(cell):
        raise ValueError
    return math.nan


def _truth(cell: float) -> float:
    return float(cell) if cell in (0, 1) else _only_nan(cell)


def _moment(cell: datetime.datetime) -> float:
    """One with a zone is moved to UTC."""
    if isinstance(cell, pd.Timestamp):  # whose own arithmetic is many times slower
        cell = cell.to_pydatetime(warn=False)
    return _duration(cell - (_EPOCH if cell.tzinfo is None else _EPOCH_IN_UTC))


@functools.lru_cache(_MOST_DAYS)
def _iso_moment(text: str) -> float:
    if not _ISO_MOMENT.fullmatch(text):
        raise ValueError
    return _moment(datetime.datetime.fromisoformat(text))


def _day(cell: datetime.date) -> float:
    return _duration(cell - _EPOCH.date())


def _numpy_moment(cell: np.datetime64) -> float:
    return math.nan if np.isnat(cell) else float(cell.astype("datetime64[us]").astype(np.int64))


def _duration(cell: datetime.timedelta) -> float:
    return float(cell // _MICROSECOND)


def _time_parser(reading: ColumnReading) -> Callable[[str], float]:
    parse, has_year = TIME_KINDS[reading.kind].parse, reading.kind in ("month", "quarter")

    def parsed(text: str) -> float:
        may_lack_century = has_year and not text[:4].isdecimal()
        if may_lack_century or not text.isascii() or (entry := parse(text)) is None:
            raise ValueError
        return entry

    return parsed
