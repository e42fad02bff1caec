"""The kinds of time: how each is held as a number, read from one text, and printed in a rule."""

import contextlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from rulekit.reading.dates import MONTHS, check_century, full_year, unambiguous_date
from rulekit.reading.saved import Kind
from rulekit.values import Array, Ranked, plain_value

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
        with contextlib.suppress(ValueError):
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
