"""Cells that an engine can compare with a threshold by itself. These are *plain*, and all others are *odd*."""

import abc
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from rulekit.engines.engine import Stored
from rulekit.engines.query import Query, fails
from rulekit.reading.number_text import quantity, without_unit
from rulekit.reading.numbers import SURE_DIGITS, widened
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Clues
from rulekit.reading.saved import DATE_KINDS, ColumnReading, Kind
from rulekit.reading.times import DAY, HOUR, MINUTE

_NUMBERS = (Stored.WHOLE, Stored.FRACTION, Stored.FLOAT32, Stored.BOOLEAN)
_FLOAT32 = np.finfo(np.float32)
_LARGEST_WHOLE = 2**62

_DAY, _MONTH, _YEAR = "(0[1-9]|[12][0-9]|3[01])", "(0[1-9]|1[0-2])", "[0-9]{4}"
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
_IN_UTC = f"([ T]{_CLOCK}(Z|[+]00(:?00)?)?)?"
_DAY_LENGTH, _MOMENT_DIGITS, _TIME_DIGITS = len("2024-12-31"), len("20241231173000000000"), len("173000000000")
_DAYS_A_MONTH = 30.6  # from March on, rounding its multiples gives the first day of each month
_DAY_OF_THE_EPOCH = 719_469.0  # 1 January 1970, where 1 March of the year 0 is day 1


class PlainAndOdd(NamedTuple):
    """Columns of a query. Each is NULL where the other is not, and both are for a NULL."""

    plain: str
    odd: str | None


class PlainCells(abc.ABC):
    """How one column's plain cells are told from its odd ones, and compared."""

    per_cent = False
    """Whether a plain 0.12 is read as 12."""

    @abc.abstractmethod
    def split(self, query: Query, name: str) -> PlainAndOdd: ...

    @abc.abstractmethod
    def bounds(self, entry: float) -> tuple[Any, Any]:
        """The plain cells from the first to the second are read as this entry of a column's `data`."""

    def is_plain(self, text: str) -> bool:
        return False

    def amount(self, query: Query, name: str, plain: str) -> nw.Expr:
        """A plain number as it is read."""
        return nw.col(plain).cast(nw.Float64) * 100.0 if self.per_cent else nw.col(plain).cast(nw.Float64)

    def day(self, query: Query, name: str) -> nw.Expr:
        """For dates, a cell that all moments of a day share: days since 1970, or else text."""
        raise NotImplementedError


class Numbers(PlainCells):
    """Numbers, dates and durations that are stored as such."""

    def __init__(self, stored: Stored, reading: ColumnReading, per_cent: bool) -> None:
        self._stored, self._kind, self.per_cent = stored, reading.kind, per_cent
        self._is_narrow = stored is Stored.FLOAT32 and not reading.float32_as_stored

    def split(self, query: Query, name: str) -> PlainAndOdd:
        return PlainAndOdd(query.number(name), None)

    def bounds(self, entry: float) -> tuple[Any, Any]:
        low, high = _as_fractions(entry) if self.per_cent else _microseconds(self._kind, entry)
        if self._is_narrow:
            return _below_float32(low), -_below_float32(-high)
        is_whole = self._stored not in (Stored.FRACTION, Stored.FLOAT32) and abs(low) < _LARGEST_WHOLE
        return (math.ceil(low), math.floor(high)) if is_whole else (low, high)

    def amount(self, query: Query, name: str, plain: str) -> nw.Expr:
        if self._is_narrow:  # every engine prints one as the shortest decimal that it could be
            plain = query.cell(nw.when(~nw.col(plain).is_null()).then(nw.col(query.text(name))))
        return super().amount(query, name, plain)

    def day(self, query: Query, name: str) -> nw.Expr:
        return (nw.col(query.number(name)).cast(nw.Float64) / DAY).floor()


class NumbersInText(PlainCells):
    """Digits with the column's decimal mark. Signs of money and marks of thousands too, if some example has them."""

    def __init__(
        self, stored: Stored, mark: str | None, is_percentage: bool, examples: Sequence[str], unit: str | None
    ) -> None:
        self._unit = _unit_pattern(unit, examples)
        self._has_numbers, self._mark = stored is Stored.MIXED, mark or "."
        self._ending = " ?%" if is_percentage else ""
        fraction = f"([{self._mark}][0-9]+)?"
        self._pattern = f"^ *-?[0-9]{{1,99}}{fraction}([eE][-+]?[0-9]{{1,2}})?{self._ending} *$"
        self._strays = " %" if is_percentage else None
        thousands = {".": ", '", ",": ". '", None: " '"}[mark]
        dressed = f"^ *-?[$€£¥]?([0-9]{{1,99}}|[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+){fraction}( ?[$€£¥])?"
        dressed += f"{self._ending} *$"
        if any(re.match(dressed, self._bare(text)) and not self.is_plain(text) for text in examples):
            self._pattern, self._strays = dressed, f"{thousands}$€£¥%"
        self._parses = not self._has_numbers or any(map(self.is_plain, examples))
        if self._strays is None and any(" " in self._bare(text) for text in filter(self.is_plain, examples)):
            self._strays = " "
        if self._strays is None:
            self._pattern = self._pattern.replace(" *", "")

    def is_plain(self, text: str) -> bool:
        return re.fullmatch(self._pattern, self._bare(text)) is not None

    def _bare(self, text: str) -> str:
        return re.sub(self._unit, "", text) if self._unit else text

    def split(self, query: Query, name: str) -> PlainAndOdd:
        text = nw.col(query.text(name))
        if self._has_numbers:
            stored = nw.col(query.number(name))
            text = nw.when(stored.is_null()).then(text)
            if not self._parses:
                return PlainAndOdd(query.number(name), query.cell(text))
        bare = text.str.replace_all(self._unit, "") if self._unit else text
        is_plain = bare.str.contains(self._pattern)
        digits = nw.when(is_plain).then(bare)
        if self._strays:
            digits = digits.str.replace_all(f"[{self._strays}]", "")
        if self._mark == ",":
            digits = digits.str.replace_all(",", ".", literal=True)
        number = nw.coalesce(stored, digits.cast(nw.Float64)) if self._has_numbers else digits.cast(nw.Float64)
        return PlainAndOdd(query.cell(number), query.cell(nw.when(fails(is_plain)).then(text)))

    def bounds(self, entry: float) -> tuple[Any, Any]:
        return entry, entry


class TimesInText(PlainCells):
    """Dates in UTC, or times of day, with every leading zero. Their digits, year first, compare as they do."""

    def __init__(self, kind: Kind, order: str | None) -> None:
        self._kind, self._order = kind, order
        days = {"dmy": (_DAY, _MONTH, _YEAR), "mdy": (_MONTH, _DAY, _YEAR)}.get(str(order))
        day = "[./-]".join(days) if days else f"{_YEAR}-{_MONTH}-{_DAY}"
        self._pattern = f"^{_CLOCK}$" if kind == "time" else f"^{day}{_IN_UTC}$"
        self._length = _TIME_DIGITS if kind == "time" else _MOMENT_DIGITS

    def is_plain(self, text: str) -> bool:
        return re.fullmatch(self._pattern, text) is not None

    def split(self, query: Query, name: str) -> PlainAndOdd:
        text = nw.col(query.text(name))
        is_plain = text.str.contains(self._pattern)
        parts = [text]
        if self._order is not None:
            first, second, year, rest = (text.str.slice(*place) for place in ((0, 2), (3, 2), (6, 4), (10, 30)))
            parts = [year, second, first, rest] if self._order == "dmy" else [year, first, second, rest]
        digits = nw.concat_str(*parts, nw.lit("0" * self._length)).str.replace_all("[^0-9]", "")
        plain = nw.when(is_plain).then(digits.str.slice(0, self._length))
        return PlainAndOdd(query.cell(plain), query.cell(nw.when(fails(is_plain)).then(text)))

    def bounds(self, entry: float) -> tuple[Any, Any]:
        low, high = (np.datetime64(int(end), "us") for end in _microseconds(self._kind, entry))
        return re.sub(r"\D", "", str(low))[-self._length :], re.sub(r"\D", "", str(high))[-self._length :]

    def amount(self, query: Query, name: str, plain: str) -> nw.Expr:
        def digits(start: int, length: int) -> nw.Expr:
            return nw.col(plain).str.slice(start, length).cast(nw.Float64)

        clock = self._length - _TIME_DIGITS
        since_midnight = digits(clock, 2) * HOUR + digits(clock + 2, 2) * MINUTE + digits(clock + 4, 8)
        if self._kind == "time":
            return since_midnight
        # Years that start in March end with the leap day, so each month starts on a fixed day of them.
        months = digits(0, 4) * 12.0 + digits(4, 2) - 3.0
        years = ((months + 0.5) / 12.0).floor()
        leap_days = (years / 4.0).floor() - ((years + 0.5) / 100.0).floor() + ((years + 0.5) / 400.0).floor()
        before_month = ((months - years * 12.0) * _DAYS_A_MONTH + 0.5).floor()
        return (years * 365.0 + leap_days + before_month + digits(6, 2) - _DAY_OF_THE_EPOCH) * DAY + since_midnight

    def day(self, query: Query, name: str) -> nw.Expr:
        text = nw.col(query.text(name))
        return nw.when(text.str.contains(self._pattern)).then(text.str.slice(0, _DAY_LENGTH)).otherwise(text)


def plain_cells_of(
    stored: Stored, reading: ColumnReading, options: DataOptions, clues: Clues, examples: Sequence[str]
) -> PlainCells | None:
    """None if every cell is odd. `examples` are cells of text, and `clues` what reading those has shown."""
    kind, is_text = reading.kind, stored in (Stored.TEXT, Stored.MIXED)
    if kind == "number" and is_text and not (stored is Stored.MIXED and reading.percent):
        mark = options.decimal or clues.decimal or reading.decimal
        # A gap such as "0 kg" is matched as text, so then no cell with the unit is plain.
        has_such_gap = any(quantity(gap.rpartition("=")[2].strip()) for gap in (*options.missing, *reading.missing))
        unit = None if has_such_gap else reading.unit or clues.unit
        return NumbersInText(stored, mark, bool(reading.percent), examples, unit)
    if kind == "number" and stored in _NUMBERS:
        meaning = options.percent or reading.bare_percent
        return Numbers(stored, reading, bool(reading.percent) and meaning == "fraction")
    kinds = {Stored.BOOLEAN: ("boolean",), Stored.MOMENT: DATE_KINDS, Stored.DURATION: ("duration", "time")}
    if kind in kinds.get(stored, ()):
        return Numbers(stored, reading, per_cent=False)
    if not is_text or kind not in (*DATE_KINDS, "time"):
        return None
    order = options.date_order or reading.date_order or clues.date_order
    forms = [TimesInText(kind, None)]
    if order in ("dmy", "mdy") and kind != "time":
        forms.append(TimesInText(kind, order))
    return max(forms, key=lambda form: sum(map(form.is_plain, examples)))


def _unit_pattern(unit: str | None, examples: Sequence[str]) -> str | None:
    """For the unit as it stands before or after the number in most examples."""
    forms: Counter[str] = Counter()
    for text in filter(None, map(str.strip, examples)):
        before, _, after = text.partition(without_unit(text, unit))
        if re.fullmatch(r"[\w /°.]+", before + after):  # engines differ on how to escape any other sign
            forms[(f"^{before}" if before else f"{after}$").replace(".", "[.]")] += 1
    return max(forms, key=forms.__getitem__, default=None)


def _microseconds(kind: Kind, entry: float) -> tuple[float, float]:
    """The first and the last of a month or a quarter. Any other entry is both."""
    if kind not in ("month", "quarter"):
        return entry, entry
    months = 3 if kind == "quarter" else 1
    starts = np.array([entry * months, (entry + 1) * months], np.int64).astype("datetime64[M]")
    first, next_first = starts.astype("datetime64[us]").astype(np.int64).tolist()
    return first, next_first - 1


def _as_fractions(percentage: float) -> tuple[float, float]:
    """Reading multiplies by 100, and then rounds."""
    half_a_digit = 10.0 ** (math.floor(math.log10(abs(percentage))) + 1 - SURE_DIGITS) / 2 if percentage else 0.0
    return (percentage - half_a_digit) / 100, (percentage + half_a_digit) / 100


def _below_float32(least: float) -> float:
    """A number midway between the 32-bit floats that are read as `least` or more, and the others."""
    nearest = np.float32(np.clip(least, _FLOAT32.min / 2, _FLOAT32.max / 2))
    around = np.array([np.nextafter(nearest, _FLOAT32.min), nearest, np.nextafter(nearest, _FLOAT32.max)])
    first = 1 if widened(around)[1] >= least else 2
    return (float(around[first - 1]) + float(around[first])) / 2
