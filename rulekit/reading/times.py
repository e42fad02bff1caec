"""Dates and the other kinds of time: how each is held as a number, read from text, and printed in a rule.

A date is held as microseconds since 1970. An order of day and month that is unclear is asked about.
"""

import calendar
import contextlib
import datetime
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.reading.origin import Clues, UnreadableError
from rulekit.reading.saved import Kind
from rulekit.values import Array, Ranked, plain_value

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

SECOND = 1e6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH_YEAR = 1970
_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"  # so that a code such as 4711-03 is no month
_MONTH = r"(?P<part>\d\d|[a-z]{3,9})"
_QUARTER = r"Q(?P<part>[1-4])"
_CLOCK = r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
_MONTH_NAME = r"(?P<part>[a-z]{3,9})"
_SHORT_YEAR = r"(?P<year>\d\d)"
_SHORT_MONTH = re.compile(rf"{_MONTH_NAME}(?:[-/]| ?')?{_SHORT_YEAR}", re.IGNORECASE)  # Mar 24 is more likely a day
_SHORT_QUARTERS = [
    re.compile(form, re.IGNORECASE)
    for form in (rf"{_QUARTER}(?:[-/ ]| ?'){_SHORT_YEAR}", rf"(?P<part>[1-4])Q{_SHORT_YEAR}")
]
_MONTH_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"{_YEAR}[-/M]{_MONTH}",
        rf"{_YEAR}M(?P<part>\d)",
        rf"{_YEAR} ?{_MONTH_NAME}",
        rf"{_MONTH}[-/ ]{_YEAR}",
        rf"{_MONTH_NAME}(?:[.,] )?{_YEAR}",
    )
]
_QUARTER_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (rf"{_YEAR}[- ]?{_QUARTER}", rf"{_QUARTER}[-/ ]{_YEAR}", rf"(?P<part>[1-4])Q ?{_YEAR}")
]
_TIME = re.compile(rf"{_CLOCK} ?(?P<half>[ap]m)?", re.IGNORECASE)
_DURATION = re.compile(rf"(?P<minus>-)?(?:(?P<days>\d+) days?,? ?(?P<plus>\+)?)?(?:{_CLOCK})?")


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
    values = np.full(len(iso), np.nan)
    have_offsets = np.array(["+" in text or text.count("-") > 2 for text in iso], bool)
    for some in (have_offsets, ~have_offsets):  # pandas 2 would give a time with no offset that of an earlier cell
        if some.any():
            values[some] = microseconds(pd.to_datetime(written[some], format="ISO8601", utc=True, errors="coerce"))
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


@dataclass(frozen=True)
class TimeKind:
    """`parse` gives None for a text that is not of this kind. A threshold prefers the first of `round_steps`."""

    example: str
    parse: Callable[[str], float | None]
    format: Callable[[float], str]
    round_steps: tuple[float, ...] = ()


def from_dates(kind: Kind, microseconds: Array) -> Array:
    """Dates as entries of a column of dates, months or quarters."""
    if kind == "date":
        return microseconds
    months = np.nan_to_num(microseconds).astype(np.int64).astype("datetime64[us]").astype("datetime64[M]")
    return np.where(np.isnan(microseconds), np.nan, months.astype(np.int64) // (3 if kind == "quarter" else 1))


def check_short_years(name: str, periods: Iterable[str]) -> None:
    """Refuse months or quarters whose century is unclear."""
    for text in periods:
        for form in (_SHORT_MONTH, *_SHORT_QUARTERS):
            if found := form.fullmatch(text):
                check_century(name, text, found["year"])


def may_be_days(texts: Iterable[str]) -> bool:
    """Whether all are like Mar-24, with numbers that run through a month as its days do, and as years seldom would."""
    numbers = set()
    for text in texts:
        if not (found := _SHORT_MONTH.fullmatch(text)):
            return False
        numbers.add(int(found["year"]))
    return 1 <= min(numbers) < 10 and max(numbers) in (30, 31)


def _parse_date(text: str) -> float | None:
    text = unambiguous_date(text)
    if re.match(r"\d{4}", text):  # NumPy would also take "today"
        with contextlib.suppress(ValueError, UnreadableError):
            if re.search(r":.*[-+Z]", text):  # an offset, of which NumPy would warn
                return float(_timestamps([text], [text])[0])
            return float(np.datetime64(text, "us").astype(np.int64))
    return None


def _format_date(entry: float) -> str:
    return str(plain_value(np.datetime64(int(entry), "us")))


def _parse_period(text: str, forms: list[re.Pattern[str]], parts_a_year: int) -> float | None:
    """Months or quarters since 1970."""
    for form in forms:
        if found := form.fullmatch(text):
            part = int(found["part"]) if found["part"].isdecimal() else MONTHS.get(found["part"].lower(), 0)
            if 1 <= part <= parts_a_year:
                return (full_year(found["year"]) - _EPOCH_YEAR) * parts_a_year + part - 1
    return None


def _format_period(entry: float, parts_a_year: int, form: str) -> str:
    years, part = divmod(int(entry), parts_a_year)
    return form.format(year=_EPOCH_YEAR + years, part=part + 1)


def _clock(found: re.Match[str]) -> float:
    seconds = float((found["seconds"] or "0").replace(",", "."))
    return int(found["hours"] or 0) * HOUR + int(found["minutes"] or 0) * MINUTE + round(seconds * SECOND)


def _parse_time(text: str) -> float | None:
    """Microseconds since midnight."""
    if not (found := _TIME.fullmatch(text)):
        return None
    if found["half"] is None:
        return _clock(found) if int(found["hours"]) < 24 else None
    afternoon = 12 * HOUR if found["half"].lower() == "pm" else 0
    return _clock(found) % (12 * HOUR) + afternoon if int(found["hours"]) <= 12 else None


def _format_time(entry: float) -> str:
    minutes, rest = divmod(int(entry), int(MINUTE))
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / SECOND:09.6f}".rstrip("0").rstrip(".")


def _parse_duration(text: str) -> float | None:
    """Microseconds. Without days or seconds, 45:30 could be minutes or hours, and so is neither."""
    found = _DURATION.fullmatch(text)
    if not found or not (found["days"] or found["seconds"]):
        return None
    days, clock = int(found["days"] or 0) * DAY, _clock(found)
    if found["minus"] and (found["plus"] or "," in text.partition(":")[0]):  # Python's "-1 day, 23:00:00"
        return clock - days
    return -(days + clock) if found["minus"] else days + clock


def _format_duration(entry: float) -> str:
    days, rest = divmod(abs(entry), DAY)
    words = [f"{days:.0f} {'day' if days == 1 else 'days'}"] if days else []
    if rest or not days:
        words.append(_format_time(rest))
    return Ranked(("-" if entry < 0 else "") + " ".join(words), entry)


TIME_KINDS: dict[Kind, TimeKind] = {
    "month": TimeKind(
        "2024-12",
        lambda text: _parse_period(text, [*_MONTH_FORMS, _SHORT_MONTH], 12),
        lambda entry: _format_period(entry, 12, "{year}-{part:02}"),
    ),
    "quarter": TimeKind(
        "2024Q4",
        lambda text: _parse_period(text, [*_QUARTER_FORMS, *_SHORT_QUARTERS], 4),
        lambda entry: _format_period(entry, 4, "{year}Q{part}"),
    ),
    "date": TimeKind("2024-12-31", _parse_date, _format_date, (DAY,)),
    "time": TimeKind("17:30:00", _parse_time, _format_time, (HOUR, MINUTE, SECOND)),
    "duration": TimeKind("2 days 12:00:00", _parse_duration, _format_duration, (DAY, HOUR, MINUTE, SECOND)),
}
