"""Numbers and dates as people spell them. What is ambiguous is asked about, never guessed."""

import calendar
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.errors import InputError

Floats = npt.NDArray[np.float64]

_DECORATION = str.maketrans({"\N{MINUS SIGN}": "-", **dict.fromkeys("$€£¥%")})
_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other}{_GROUPING}]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?"
        r"|[-+]?inf(inity)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].*)?")
_DATE = re.compile(
    r"(\d{1,4}|[a-z]{3,9})\.?([ ./-])(\d{1,2}|[a-z]{3,9})[ ./,-]{1,2}(\d{1,4})(?:,?[ T](\d\d?:\d\d.*))?", re.IGNORECASE
)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: str(number) for number, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}


class UnreadableError(ValueError):
    """The text in `args[0]` is not of the kind that was tried."""


def parse_number(text: str, mark: str) -> float | None:
    """`text` read with `mark` as its decimal mark, or None if it is no number that way."""
    text = text.translate(_DECORATION).strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if not _NUMBER[mark].fullmatch(text):
        return None
    return float(re.sub(rf"[^-+\w{mark}]", "", text).replace(",", "."))


@dataclass
class Spelling:
    """How one file spells numbers and dates. It remembers what each column settled, for its later rows."""

    decimal: str | None = None
    date_order: str | None = None
    doubt_points: bool = False
    """Whether 1.234 may be a thousand, as it may in a file of semicolons."""
    settled: dict[str, str] = field(default_factory=dict)

    def learn_decimal(self, cells: Iterable[str]) -> None:
        """Take the decimal mark from a sample of the whole file, if it shows only one."""
        marks = set()
        for cell in cells:
            readable = [mark for mark in ".," if mark in cell and parse_number(cell, mark) is not None]
            if len(readable) == 1 and parse_number(cell, "." if readable == [","] else ",") is None:
                marks.add(readable[0])
        if self.decimal is None and len(marks) == 1:
            self.decimal = marks.pop()
        self.doubt_points &= self.decimal is None

    def numbers(self, name: str, texts: Sequence[str]) -> Floats:
        readings, failures = {}, []
        for mark in ".,":
            values: list[float] = []
            for text in texts:
                if (value := parse_number(text, mark)) is None:
                    failures.append((len(values), text))
                    break
                values.append(value)
            else:
                readings[mark] = np.array(values)
        if not readings:
            raise UnreadableError(max(failures)[1])
        example = _first_difference(texts, readings)
        plain = "." if example and "," not in example and not self.doubt_points else None
        chosen = self._choose(name, readings, example, self.decimal or plain)
        if chosen is None:
            raise InputError(
                f"In {name!r}, {example!r} could be a decimal or a number of thousands. "
                "Set 'decimal' to the file's decimal mark: . or ,"
            )
        return chosen

    def dates(self, name: str, texts: Sequence[str]) -> Floats:
        """Microseconds since 1970. Times with a zone are moved to UTC."""
        readings, failures = {}, []
        for order in ("dmy", "mdy", *(["ymd"] if self.date_order == "ymd" else [])):
            try:
                readings[order] = _timestamps([_iso_date(name, text, order) for text in texts], texts)
            except UnreadableError as error:
                failures.append(error.args[0])
        if not readings and len(set(failures)) > 1 and all(map(_DATE.fullmatch, failures)):
            raise InputError(f"The dates in {name!r} mix day and month orders: {failures[0]!r}, {failures[1]!r}.")
        if not readings:
            raise UnreadableError(failures[0])
        example = _first_difference(texts, readings)
        chosen = self._choose(name, readings, example, self.date_order)
        if chosen is None:
            raise InputError(
                f"In {name!r}, the date {example!r} could have its day or its month first. "
                "Set 'date_order' to dmy or mdy."
            )
        return chosen

    def _choose(self, name: str, readings: dict[str, Floats], example: str | None, hint: str | None) -> Floats | None:
        if len(readings) == 1:
            self.settled[name] = next(iter(readings))
        if example is None:
            return next(iter(readings.values()))
        return readings.get(self.settled.get(name) or hint or "")


def microseconds(stamps: "pd.Series[Any]") -> Floats:
    naive = pd.to_datetime(stamps, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.where(np.isnat(naive), np.nan, naive.astype(np.int64))


def _first_difference(texts: Sequence[str], readings: dict[str, Floats]) -> str | None:
    first, *others = readings.values()
    return next((texts[int((first != other).argmax())] for other in others if (first != other).any()), None)


def _iso_date(name: str, text: str, order: str) -> str:
    if _ISO_DATE.fullmatch(text):
        return text
    if not (found := _DATE.fullmatch(text)):
        raise UnreadableError(text)
    first, between, second, third, time = found.groups()
    if first.isalpha():
        order = "mdy"
    elif len(first) == 4:
        order = "ymd"
    elif second.isalpha() and order == "mdy":
        order = "dmy"
    part = dict(zip(order, (first, second, third), strict=True))
    year, month, day = part["y"], _MONTHS.get(part["m"].lower(), part["m"]), part["d"]
    like_a_version = between == "." and len(year) == 2 and min(len(first), len(second)) == 1
    if len(year) not in (2, 4) or like_a_version or not (year + month + day).isdecimal():
        raise UnreadableError(text)
    if not (1 <= int(month) <= 12 and 1 <= int(day) <= calendar.monthrange(2000, int(month))[1]):
        raise UnreadableError(text)
    if len(year) == 2 and 40 <= int(year) < 70:
        raise InputError(f"In {name!r}, the century of {text!r} is unclear. Save the years with four digits.")
    century = "" if len(year) == 4 else "20" if int(year) < 40 else "19"
    return f"{century}{year}-{month:0>2}-{day:0>2} {time or ''}".strip()


def _timestamps(iso: list[str], texts: Sequence[str]) -> Floats:
    written = pd.Series(iso, dtype=object)
    values = microseconds(pd.to_datetime(written, format="ISO8601", utc=True, errors="coerce"))
    for clock in ("%I:%M %p", "%I:%M:%S %p"):
        if (unread := np.isnan(values)).any():
            values[unread] = microseconds(pd.to_datetime(written[unread], format=f"%Y-%m-%d {clock}", errors="coerce"))
    if np.isnan(values).any():
        raise UnreadableError(texts[int(np.isnan(values).argmax())])
    return values
