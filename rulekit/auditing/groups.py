"""Splitting rows by a column's values or, if it holds dates, by period."""

import re
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean
from rulekit.reading.origin import Clues, UnreadableError
from rulekit.reading.saved import ColumnReading, Kind
from rulekit.reading.times import DAY, TIME_KINDS, parse_dates
from rulekit.table.column import Column
from rulekit.values import Array, value_text

Period: TypeAlias = Literal["day", "week", "month", "quarter", "year"]
PERIODS: tuple[Period, ...] = get_args(Period)
MOST_GROUPS = 400
"""Enough for each day of a year."""

_FIRST_DAYS = {"date": ("D", 1), "month": ("M", 1), "quarter": ("M", 3)}  # NumPy's unit, and how many make an entry
_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}


class Grouping:
    """`names` grows as rows are read. None is the group of blank cells."""

    def __init__(self, column: str, period: Period | None, saved: ColumnReading | None, most: int) -> None:
        """`saved` is how the rules read the column, if they test it."""
        if period is not None and period not in PERIODS:
            raise InputError(f"There is no period {period!r}.{did_you_mean(period, PERIODS)}")
        self.column, self.period, self._most = column, period, most
        self.reading = saved
        """None until a cell has shown whether the column holds dates."""
        self._places: dict[str | None, int] = {}

    @property
    def names(self) -> list[str | None]:
        return list(self._places)

    def in_order(self) -> list[int]:
        """The groups' positions: by the column's order if it has one, and else with 9 before 10. Blank is last."""
        order = list((self.reading and self.reading.order) or ())

        def key(name: str | None) -> tuple[Any, ...]:
            if name is None:
                return (3,)
            if name in order:
                return 0, order.index(name)
            if re.fullmatch(r"-?\d+(\.\d+)?", name):
                return 1, float(name)
            return 2, re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())

        return [self._places[name] for name in sorted(self._places, key=key)]

    def settle(self, as_text: Column) -> None:
        """Choose `reading` by the first filled cell, so that every piece is read alike."""
        if len(filled := as_text.data[~as_text.missing]):
            self.reading = ColumnReading(kind=kind_of_period(str(as_text.texts[filled[0]])))

    def of(self, column: Column) -> Array:
        """Each row's position in `names`."""
        if column.kind in _FIRST_DAYS:
            codes, names = self._periods(column)
        elif self.period is not None and not column.missing.all():
            raise InputError(f"A period needs dates, and {self.column!r} holds none.")
        else:
            codes, entries = pd.factorize(np.where(column.missing, np.nan, column.data))
            names = [value_text(column.decode(entry)) for entry in entries]
        wanted = [*names, None] if (codes < 0).any() else [*names]
        places = [self._places.setdefault(name, len(self._places)) for name in wanted]
        if len(self._places) > self._most:
            advice = "Choose a longer period." if self.period else "Choose a column of fewer values, or band this one."
            raise InputError(f"{self.column!r} splits the rows into more than {self._most:,} groups. {advice}")
        return np.asarray(np.array(places, np.intp)[codes])

    def _periods(self, column: Column) -> tuple[Array, list[str]]:
        finest: Period = "day" if column.kind == "date" else "month" if column.kind == "month" else "quarter"
        self.period = self.period or ("month" if finest == "day" else finest)
        if PERIODS.index(self.period) < PERIODS.index(finest):
            raise InputError(f"{self.column!r} holds {finest}s, so it cannot be split by {self.period}.")
        unit, size = _FIRST_DAYS[column.kind]
        codes, entries = pd.factorize(np.floor(column.data / DAY) if column.kind == "date" else column.data * size)
        days = pd.DatetimeIndex(entries.astype(np.int64).astype(f"datetime64[{unit}]").astype("datetime64[s]"))
        if self.period == "quarter":
            return codes, [f"{day.year}Q{day.quarter}" for day in days]
        return codes, list(days.strftime(_FORMATS[self.period]))


def kind_of_period(text: str) -> Kind:
    periods: tuple[Kind, ...] = ("month", "quarter")
    for kind in periods:
        if TIME_KINDS[kind].parse(text) is not None:
            return kind
    for order in ("dmy", "mdy"):
        try:
            parse_dates("", [text], order, Clues())
        except (UnreadableError, InputError):
            continue
        return "date"
    return "text"
