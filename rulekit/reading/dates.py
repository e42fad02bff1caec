"""A column of dates, as microseconds since 1970. An order of day and month that is unclear is asked about."""

import calendar
import contextlib
import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.reading.origin import Clues, UnreadableError
from rulekit.values import Array

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:size]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
"""By English name, in full or cut short."""

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?")
_DATE = re.compile(
    r"(\d{1,4}|[a-z]{3,9})\.?([ ./-])(\d{1,2}|[a-z]{3,9})[ ./,-]{1,2}(\d{1,4})(?:,?[ T](\d\d?:\d\d.*))?", re.IGNORECASE
)
_SAS_DATE = re.compile(
    r"(\d\d?)-?([a-z]{3})-?(\d{4}|\d\d)(?:[: T](\d\d?:\d\d.*))?", re.IGNORECASE
)  # 05MAR2023:14:30:00
_SHORT_ISO_DATE = re.compile(r"\d\d-\d\d-\d\d\b")  # whose year may well come first
_UNCLEAR_YEARS = range(40, 70)  # of two digits: a birth in the last century, or an end date in this one


def parse_dates(name: str, texts: Sequence[str], order: str | None, clues: Clues) -> Array:
    """Times with a zone are moved to UTC. `order` is what the user or training said."""
    order = order or clues.date_order
    if all(map(_ISO_DATE.fullmatch, texts)):
        clues.date_order = order
        return _timestamps(list(texts), texts)
    if order is None:
        return _in_any_order(name, texts, clues)
    try:
        values = _in_order(name, texts, order)
    except UnreadableError as error:
        if _readings(name, [error.args[0]], ["dmy", "mdy"])[0]:
            raise InputError(
                f"The dates in {name!r} are read as {order}, and {error.args[0]!r} cannot be. "
                "Correct the cell, or set 'date_order' to the file's order."
            ) from None
        raise
    clues.date_order = order
    return values


def microseconds(stamps: "pd.Series[Any]") -> Array:
    naive = pd.to_datetime(stamps, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.where(np.isnat(naive), np.nan, naive.astype(np.int64))


def full_year(year: str) -> int:
    """Of two digits or four."""
    return int(year) if len(year) > 2 else int(year) + (2000 if int(year) < _UNCLEAR_YEARS.start else 1900)


def check_century(name: str, text: str, year: str) -> None:
    if len(year) == 2 and int(year) in _UNCLEAR_YEARS:
        raise InputError(
            f"In {name!r}, the century of {text!r} is unclear. Save the years with four digits, "
            "or list the column under 'nominal' or 'ignore'."
        )


def unambiguous_date(text: str) -> str:
    """A date such as 05MAR2023 in ISO's form. Any other text is unchanged."""
    if (found := _SAS_DATE.fullmatch(text)) and len(found[3]) == 4:
        with contextlib.suppress(UnreadableError):
            return _iso_date("", text, "dmy")
    return text


def _in_any_order(name: str, texts: Sequence[str], clues: Clues) -> Array:
    orders = ["dmy", "mdy", "ymd"] if all(map(_SHORT_ISO_DATE.match, texts)) else ["dmy", "mdy"]
    readings, failures = _readings(name, texts, orders)
    if not readings:
        if failures[0] != failures[1] and all(map(_DATE.fullmatch, failures)):
            raise InputError(f"The dates in {name!r} mix day and month orders: {failures[0]!r}, {failures[1]!r}.")
        raise UnreadableError(failures[0])
    first, *others = readings.values()
    for other in others:
        if (first != other).any():
            parts = "its day, its month or its year" if "ymd" in readings else "its day or its month"
            raise InputError(
                f"In {name!r}, the date {texts[int((first != other).argmax())]!r} could have {parts} first. "
                f"Set 'date_order' to {' or '.join(readings)}."
            )
    if not others:
        clues.date_order = next(iter(readings))
    return first


def _readings(name: str, texts: Sequence[str], orders: list[str]) -> tuple[dict[str, Array], list[str]]:
    """The dates in each order that fits them all, and a cell that rules out each other order."""
    readings, failures = {}, []
    for order in orders:
        try:
            readings[order] = _in_order(name, texts, order)
        except UnreadableError as error:
            failures.append(error.args[0])
    return readings, failures


def _in_order(name: str, texts: Sequence[str], order: str) -> Array:
    return _timestamps([_iso_date(name, text, order) for text in texts], texts)


def _iso_date(name: str, text: str, order: str) -> str:
    if _ISO_DATE.fullmatch(text):
        return text
    if found := _DATE.fullmatch(text):
        first, between, second, third, time = found.groups()
    elif found := _SAS_DATE.fullmatch(text):
        between, (first, second, third, time) = "", found.groups()
    else:
        raise UnreadableError(text)
    if first.isalpha():
        order = "mdy"
    elif len(first) == 4:
        order = "ymd"
    elif second.isalpha() and order == "mdy":
        order = "dmy"
    part = dict(zip(order, (first, second, third), strict=True))
    year, month, day = part["y"], str(MONTHS.get(part["m"].lower(), part["m"])), part["d"]
    like_a_version = between == "." and len(year) == 2 and min(len(first), len(second)) == 1
    if len(year) not in (2, 4) or like_a_version or not (year + month + day).isdecimal():
        raise UnreadableError(text)
    if not (1 <= int(month) <= 12 and 1 <= int(day) <= calendar.monthrange(2000, int(month))[1]):
        raise UnreadableError(text)
    check_century(name, text, year)
    return f"{full_year(year):04}-{month:0>2}-{day:0>2} {time or ''}".strip()


def _timestamps(iso: list[str], texts: Sequence[str]) -> Array:
    written = pd.Series(iso, dtype=object)
    values = microseconds(pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce"))
    for clock in ("%I:%M %p", "%I:%M:%S %p"):
        if (unread := np.isnan(values)).any():
            values[unread] = microseconds(pd.to_datetime(written[unread], format=f"%Y-%m-%d {clock}", errors="coerce"))
    for place in np.flatnonzero(np.isnan(values)).tolist():  # pandas 2 stops at 2262, yet 9999-12-31 is common
        try:
            moment = datetime.datetime.fromisoformat(iso[place])
        except ValueError:
            raise UnreadableError(texts[place]) from None
        since = moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - datetime.datetime.fromtimestamp(0, datetime.UTC)
        values[place] = since // datetime.timedelta(microseconds=1)
    return values
