"""Raw cells to a typed column. Numbers, dates or bands with a few stray words are refused, and not taken for text."""

import contextlib
import decimal
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from rulekit.errors import InputError
from rulekit.reading.bands import MOST_BANDS, band_order, is_band, with_new_bands
from rulekit.reading.bulk import BulkCells, converted, is_filled
from rulekit.reading.number_text import (
    MISSING_WORDS,
    TRUTH,
    TRUTH_WORDS,
    different_units,
    is_missing_word,
    is_number,
    is_unit,
    mixed_units,
    numbers_among,
    plain_spelling,
    quantity,
    zeros_tell_apart,
)
from rulekit.reading.numbers import OTHER_VALUE, NumberReader, widened
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Clues, Origin, UnreadableError
from rulekit.reading.respelling import KnownValues
from rulekit.reading.saved import ColumnReading, Kind
from rulekit.reading.times import TIME_KINDS, check_short_years, from_dates, may_be_days, microseconds, parse_dates
from rulekit.values import LARGEST_EXACT, Array, Ranked, Value, plain_value, value_order, value_text

Series: TypeAlias = "pd.Series[Any]"

_NUMBER_TYPES = (int, float, np.number, decimal.Decimal)
_LONGEST_MISSING_WORD = max(map(len, MISSING_WORDS))
# Durations come before numbers, which would take 2 days for a 2 with a unit.
_GUESSES: tuple[Kind, ...] = ("month", "quarter", "time", "duration", "number", "boolean", "date")

_FEW_VALUES = 20  # so few do no harm as categories
_CELLS_TO_JUDGE_BY = 100  # if most of so many are words, then far more than the few strays of a long column are
_FEWEST_NUMBERS = 3  # two split the rows alike as numbers and as text
_DATE_START = re.compile(r"(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?([./-]\d\d?[./-]|-?[A-Za-z]{3}-?)\d{4})([ T:]|$)")
_DAY_AND_CLOCK = re.compile(r"\d+[./-]\d+[./-]\d+([ T]\d\d?:\d\d[^T]*)?")
# Marks, the special missing values of SAS and Stata, and what programs print for nothing.
_PLACEHOLDER = re.compile(r"[-\N{EN DASH}\N{EM DASH}.*_?#]+|\.[A-Za-z]|None|NaT|(?i:<na>|[(<\[]null[)>\]]|nil|n\.a\.?)")
_TESTS: dict[str, Callable[[str], object]] = {
    "numbers": is_number,
    "dates": _DATE_START.match,
    "months": lambda text: TIME_KINDS["month"].parse(text) is not None,
}


@dataclass(frozen=True, eq=False)
class Cells:
    """For text, `data` holds positions in `texts`, with -1 for missing.

    Otherwise it holds floats, with NaN for missing: booleans as 0 and 1; dates as microseconds since 1970, and
    months and quarters as their count since then; times of day and durations as microseconds.
    """

    name: str
    kind: Kind
    data: Array
    nominal: bool = False
    texts: Sequence[Value] = ()
    floats: bool = False
    """Whole numbers come back as floats, as a target's labels must if they arrived so."""
    order: tuple[str, ...] = ()
    """For ordered text, the values that have a place in the order. `texts` starts with them."""
    bands: bool = False
    """Whether that order is of bands such as 18-24, and comes from their numbers."""
    gap_words: tuple[str, ...] = ()
    """Cells such as n/a that were missing among bands. In other text they are values."""
    unit: str | None = None
    """What was written beside the numbers, as in 85 m2."""


@dataclass(frozen=True)
class _Distinct:
    """The different cells of a column. `codes` has each row's position among them, or -1."""

    codes: Array
    raw: Array
    texts: Array
    are_numbers: Array
    filled: Array

    @cached_property
    def present(self) -> Array:
        """Those that are filled, and not with a word such as NA."""
        are_gaps = [len(text) <= _LONGEST_MISSING_WORD and is_missing_word(text) for text in self.texts]
        return np.asarray(self.filled & ~np.array(are_gaps, bool))


class CellReader:
    """Types one column. `saved` is how rules expect it to be read; without that, the cells decide."""

    def __init__(self, name: str, options: DataOptions, origin: Origin, saved: ColumnReading | None = None) -> None:
        self._name, self._options, self._origin, self._saved = name, options, origin, saved
        self._kind = None if saved is None or saved.is_open else saved.kind
        self._missing = [value_text(text) for text in (*options.missing_in(name), *(saved.missing if saved else ()))]
        self._is_label = options.holds_labels(name)
        self._nominal = self._is_label or name in options.nominal
        self._order = options.order.get(name) or (saved.order if saved else None)
        self._has_bands = saved is not None and saved.bands and name not in options.order
        self._numbers = NumberReader(name, options, origin, saved)

    def read(self, cells: Series) -> Cells:
        cells = self._unwrapped(cells)
        if self._order is not None:
            self._kind = "text"
        if (typed := self._already_typed(cells)) is not None:
            return typed
        if (typed := self._in_bulk(cells)) is not None:
            return typed
        distinct = self._distinct(cells)
        stays_text = self._kind is None and self._nominal and any(isinstance(cell, str) for cell in distinct.raw)
        if stays_text and self._is_label and not self._options.holds_labels(self._name, len(distinct.raw)):
            parsed = self._parsed(distinct)
            return parsed if parsed is not None and parsed.kind == "number" else self._as_text(distinct)
        if self._kind != "text" and not stays_text and (parsed := self._parsed(distinct)) is not None:
            return parsed
        if self._kind is None and not self._nominal:
            texts = list(dict.fromkeys(distinct.texts[distinct.present]))
            self._order = band_order(self._name, texts, self._options.decimal)
            self._has_bands = self._order is not None
            if not self._has_bands:
                _refuse_nearly_bands(self._name, texts)
        return self._as_bands(distinct) if self._has_bands else self._as_text(distinct)

    def _unwrapped(self, cells: Series) -> Series:
        """Without the types that only wrap others."""
        if isinstance(cells.dtype, pd.CategoricalDtype):
            self._heed_categories(cells.dtype)
            cells = cells.astype(object)
        if cells.dtype == object and not (len(cells) and isinstance(cells.iloc[0], str)):
            inferred = cells.infer_objects()
            blurs = pd.api.types.is_float_dtype(inferred) and (inferred.abs() >= LARGEST_EXACT).any()
            cells = cells if blurs and pd.api.types.infer_dtype(cells).startswith("integer") else inferred
        if isinstance(cells.dtype, pd.PeriodDtype):
            unit = cells.dtype.name.removeprefix("period[")[0]
            if unit == "Y":
                return cells.dt.year.where(cells.notna())
            if unit not in "MQ" and self._kind != "text":
                return cells.dt.start_time
        return cells

    def _heed_categories(self, dtype: pd.CategoricalDtype) -> None:
        categories = dtype.categories
        if self._nominal or not dtype.ordered:
            self._nominal = True
        elif self._saved is None and self._order is None:
            in_own_order = categories.dtype.kind in "iufmM" and categories.is_monotonic_increasing
            self._order = None if in_own_order else tuple(value_text(each).strip() for each in categories)

    def _already_typed(self, cells: Series) -> Cells | None:
        """Cells that need no parsing."""
        kind, types = self._kind, pd.api.types
        if types.is_datetime64_any_dtype(cells) and kind in (None, "date", "month", "quarter"):
            return self._typed(kind or "date", from_dates(kind or "date", microseconds(cells)))
        if types.is_timedelta64_dtype(cells) and kind in (None, "duration", "time"):
            spans = cells.to_numpy("timedelta64[us]")
            return self._typed(kind or "duration", np.where(np.isnat(spans), np.nan, spans.astype(np.int64)))
        if not types.is_numeric_dtype(cells) or kind not in (None, "number", "boolean"):
            return None
        numbers = cells.to_numpy(np.float64, na_value=np.nan)
        if kind is None and types.is_integer_dtype(cells) and (np.abs(numbers) >= LARGEST_EXACT).any():
            return None
        if kind == "boolean" and not np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
            return None
        size = getattr(cells.dtype, "itemsize", numbers.itemsize)
        is_narrow = types.is_float_dtype(cells) and size < numbers.itemsize
        if is_narrow and not (self._saved and self._saved.float32_as_stored):
            numbers = widened(numbers.astype(f"f{size}"))
        return self._typed(
            kind or ("boolean" if types.is_bool_dtype(cells) else "number"),
            numbers,
            floats=self._is_label and types.is_float_dtype(cells),
        )

    def _in_bulk(self, cells: Series) -> Cells | None:
        """Many different cells, if they are plainly text, numbers or dates. A few of them show which."""
        kind, has_values = self._kind, self._saved is not None and self._saved.values is not None
        if has_values or self._order is not None or self._has_bands or kind not in (None, "text", "number", "date"):
            return None
        if (bulk := BulkCells.of(cells, self._missing)) is None:
            return None
        if self._is_label:
            is_a_number = kind in (None, "number") and not self._options.holds_labels(self._name, len(bulk.sample))
            return self._numbers_in_bulk(bulk) if is_a_number else None
        if kind == "text" or (kind is None and (self._nominal or self._is_plainly_text(bulk.sample))):
            return self._text_in_bulk(bulk)
        numbers = None if kind == "date" else self._numbers_in_bulk(bulk)
        return numbers if numbers is not None or kind == "number" else self._dates_in_bulk(bulk)

    def _is_plainly_text(self, sample: list[str]) -> bool:
        """Whether they fit no kind, and most are so unlike any that they could not be strays."""
        some = sample[:: len(sample) // _CELLS_TO_JUDGE_BY + 1]
        words = [text for text in some if not is_missing_word(text) and not quantity(text)]
        if 2 * sum(not any(passes(text) for passes in _TESTS.values()) for text in words) <= len(some):
            return False
        trial = CellReader(self._name, self._options, Origin())
        with contextlib.suppress(InputError):
            return trial._parsed(trial._distinct(pd.Series(some, dtype=object))) is None
        return False

    def _text_in_bulk(self, bulk: BulkCells) -> Cells:
        codes, texts = bulk.as_text()
        return Cells(self._name, "text", codes, nominal=True, texts=texts)

    def _dates_in_bulk(self, bulk: BulkCells) -> Cells | None:
        if bulk.shapes is None or not all(map(_DAY_AND_CLOCK.fullmatch, examples := bulk.shapes.filled_examples)):
            return None
        for stamp in (pa.timestamp("us"), pa.timestamp("us", "UTC")):  # Arrow reads ISO's form
            fits = converted(pa.array(examples), stamp, {}) is not None
            if fits and (values := bulk.converted(stamp, {})) is not None:
                self._parse_dates(examples)  # for its clues
                return self._typed("date", values)
        days, clocks = bulk.halves()  # moments may all differ, but their days are few, and so are their times of day
        has_day = np.array(list(map(is_filled, days.distinct)))
        midnights, moments = np.full(len(has_day), np.nan), [f"1970-01-01 {each}".strip() for each in clocks.distinct]
        try:
            since_midnight = parse_dates(self._name, moments, None, Clues())
            midnights[has_day] = self._parse_dates(list(itertools.compress(days.distinct, has_day)))
        except (UnreadableError, InputError):  # which the usual way will explain by a whole cell
            return None
        return self._typed("date", midnights[days.codes] + since_midnight[clocks.codes])

    def _numbers_in_bulk(self, bulk: BulkCells) -> Cells | None:
        """One cell of each shape settles the decimal mark and raises any question, as all the cells would."""
        if (shapes := bulk.shapes) is None:
            return None
        examples, patterns = shapes.filled_examples, list(filter(is_filled, shapes.patterns))
        if not all(map(is_number, patterns)):
            return None
        try:
            numbers = self._numbers.parse(examples)
        except UnreadableError:
            return None
        if self._kind is None and self._would_merge(examples, numbers):
            return None if self._is_label else self._text_in_bulk(bulk)
        meant = self._numbers.parse(patterns)  # which have no zero by which two readings could agree
        for replacements in (plain_spelling("".join(patterns), mark) for mark in ".,"):
            found = converted(pa.array(patterns), pa.float64(), replacements)
            if found is not None and np.array_equal(found, meant):
                values = bulk.converted(pa.float64(), replacements)
                if values is None or (self._kind is None and self._might_merge(patterns, values)):
                    return None
                has_sign = np.array(["%" in pattern for pattern in shapes.patterns])
                return self._typed("number", values, has_sign[shapes.codes] if has_sign.any() else None)
        return None

    def _might_merge(self, patterns: list[str], numbers: Array) -> bool:
        """Whether `_would_merge` has to see every cell."""
        is_padded = any(re.match(r"0\d", pattern) for pattern in patterns) and len(set(map(len, patterns))) > 1
        is_large = max(np.nanmax(numbers), -np.nanmin(numbers)) >= LARGEST_EXACT
        return self._origin.declares_text or is_padded or bool(is_large)

    def _typed(self, kind: Kind, data: Array, signed: Array | None = None, floats: bool = False) -> Cells:
        if kind in TIME_KINDS:
            gaps = [entry for entry in map(TIME_KINDS[kind].parse, self._missing) if entry is not None]
        else:
            gaps = numbers_among(self._missing)
        if gaps:
            data = np.where(np.isin(data, gaps), np.nan, data)
        if kind == "number":
            data = self._numbers.in_one_scale(data, np.zeros(len(data), bool) if signed is None else signed)
        return Cells(
            self._name, kind, data, self._nominal, floats=floats, unit=self._numbers.unit if kind == "number" else None
        )

    def _distinct(self, cells: Series) -> _Distinct:
        try:
            codes, uniques = pd.factorize(cells)
        except TypeError:
            raise InputError(
                f"The column {self._name!r} holds lists or other containers. Leave it out with 'ignore'."
            ) from None
        raw = np.array(list(uniques.to_numpy()), object) if uniques.dtype == np.float32 else uniques.to_numpy(object)
        if pd.api.types.infer_dtype(raw) == "string" and "".join(raw).isascii():  # the usual case, and a quick one
            texts, are_numbers = np.array([cell.strip() for cell in raw], object), np.zeros(len(raw), bool)
        else:
            texts = np.array([value_text(cell).strip() for cell in raw], object)
            are_numbers = np.array([isinstance(cell, _NUMBER_TYPES) and type(cell) is not bool for cell in raw], bool)
        return _Distinct(codes, raw, texts, are_numbers, ~pd.Index(texts, dtype=object).isin(["", *self._missing]))

    def _parsed(self, distinct: _Distinct) -> Cells | None:
        """As the first kind that fits every cell. None means that they are just text."""
        present = distinct.present
        texts = distinct.texts[present].tolist()
        if self._kind is None and (not texts or _are_grades(texts) or may_be_days(texts)):
            return None
        values, unread = np.full(len(present) + 1, np.nan), ""
        for kind in (self._kind,) if self._kind else _GUESSES:
            try:
                values[:-1][present] = self._parse(kind, texts, distinct.are_numbers[present])
            except UnreadableError as error:
                unread = error.args[0]
                continue
            if kind in ("month", "quarter"):
                check_short_years(self._name, texts)
            if kind != "number":
                return self._typed(kind, values[distinct.codes])
            if self._kind is None and self._would_merge(texts, values[:-1][present]):
                return None
            signed = None
            if "%" in "".join(texts):
                signed = np.array([*("%" in text for text in distinct.texts), False])[distinct.codes]
            return self._typed(kind, values[distinct.codes], signed)
        if self._kind:
            raise InputError(
                f"The rules read {self._name!r} as {self._kind}s, and it holds {unread!r}. "
                "Correct the cell, or list it under 'missing'."
            )
        _refuse_nearly_typed(self._name, texts, unread)
        return None

    def _parse(self, kind: Kind, texts: list[str], are_numbers: Array) -> Array:
        if kind == "number":
            if not are_numbers.any():
                return self._numbers.parse(texts)
            values, cells = np.empty(len(texts)), np.array(texts, object)
            values[~are_numbers] = self._numbers.parse(cells[~are_numbers].tolist())
            values[are_numbers] = cells[are_numbers].astype(np.float64)
            return values
        if kind == "date":
            return self._parse_dates(texts)
        if self._kind in ("month", "quarter"):  # a spreadsheet turns 2024-03 into the first of March
            with contextlib.suppress(UnreadableError):
                return from_dates(kind, self._parse_dates(texts))
        return np.array([self._parse_one(kind, text) for text in texts], np.float64)

    def _parse_dates(self, texts: list[str]) -> Array:
        order = self._options.date_order or (self._saved.date_order if self._saved else None)
        return parse_dates(self._name, texts, order, self._origin.clues[self._name])

    def _parse_one(self, kind: Kind, text: str) -> float:
        if kind == "boolean":
            value = (TRUTH_WORDS if self._kind else TRUTH).get(text.lower())
        else:
            value = TIME_KINDS[kind].parse(text)
        if value is None and not (self._saved and self._saved.lenient):
            raise UnreadableError(text)
        return OTHER_VALUE if value is None else value

    def _would_merge(self, texts: list[str], numbers: Array) -> bool:
        """Whether different cells would become one number: long ids, 0123 and 123, or codes that are declared text."""
        if self._numbers.unit is not None:
            return False
        if any(texts[index].lstrip("-").isdecimal() for index in np.flatnonzero(np.abs(numbers) >= LARGEST_EXACT)):
            return True
        return len(np.unique(numbers)) < len(set(texts)) if self._origin.declares_text else zeros_tell_apart(texts)

    def _as_bands(self, distinct: _Distinct) -> Cells:
        self._order, holders = with_new_bands(self._order or (), distinct.texts[distinct.present])
        self._note_respelling(holders)
        texts = np.array([holders.get(text, text) for text in distinct.texts], object)
        cells = self._as_text(replace(distinct, texts=texts, filled=distinct.present))
        if (unplaced := next(filter(is_band, map(str, cells.texts[len(cells.order) :])), None)) is not None:
            self._origin.note(
                f"In {self._name!r}, {unplaced!r} has no one place among the rules' bands, so it passes no threshold."
            )
        return replace(cells, bands=True, gap_words=tuple(sorted(set(texts[distinct.filled & ~distinct.present]))))

    def _as_text(self, distinct: _Distinct) -> Cells:
        texts = distinct.texts.copy()
        if self._is_label:  # labels keep their types
            for index, cell in enumerate(distinct.raw):
                if isinstance(cell, bool | int | float | np.number | np.bool_):
                    texts[index] = plain_value(cell)
        known = self._order or (self._saved.values if self._saved else None)
        if known is not None:
            texts = self._respelled(distinct, [value_text(value) for value in known])
        order = tuple(Ranked(value_text(text), rank) for rank, text in enumerate(self._order or ()))
        others = sorted(set(texts[distinct.filled]) - set(order), key=value_order)
        if order and others and self._saved is None:
            more = f" and {len(others) - 1:,} more" if len(others) > 1 else ""
            raise InputError(f"The order of {self._name!r} lacks {others[0]!r}{more}. List every value, lowest first.")
        position = {level: index for index, level in enumerate([*order, *others])}
        recoded = [position[text] if filled else -1 for text, filled in zip(texts, distinct.filled, strict=True)]
        data = np.array([*recoded, -1], np.min_scalar_type(-len(position) - 2))[distinct.codes]
        return Cells(self._name, "text", data, nominal=not order, texts=tuple(position), order=order)

    def _respelled(self, distinct: _Distinct, known: list[str]) -> Array:
        texts = distinct.texts[distinct.filled & ~distinct.are_numbers]
        numbers = distinct.texts[distinct.filled & distinct.are_numbers]
        if not len(numbers) and set(known).issuperset(texts):
            return distinct.texts
        values = KnownValues(self._name, known)
        is_exact = self._saved is not None and self._saved.exact
        changes = ({} if is_exact else values.respellings(texts)) | values.for_numbers(numbers)
        self._note_respelling(changes)
        return np.array([changes.get(text, text) for text in distinct.texts], object)

    def _note_respelling(self, changes: dict[str, str]) -> None:
        if changes and not self._origin.clues[self._name].respelled:
            self._origin.clues[self._name].respelled = True
            text, value = next(iter(changes.items()))
            self._origin.note(f"In {self._name!r}, cells such as {text!r} are read as the known value {value!r}.")


def _refuse_nearly_typed(name: str, texts: Sequence[str], unread_date: str) -> None:
    """Stray words among many numbers or dates would silently make every one of those a category."""
    if any(re.fullmatch(r"0\d+", text) for text in texts[:1000]):  # codes such as 007
        return
    if len(texts) <= _FEW_VALUES:
        words = _failing(texts, is_number, len(texts))
        if words and len(texts) - len(words) >= _FEWEST_NUMBERS and all(map(_PLACEHOLDER.fullmatch, words)):
            raise _holds_strays(name, "numbers", words)
        return
    allowed = _most_strays(texts)
    for what, passes in _TESTS.items():
        strays = _failing(texts, passes, allowed + 1)
        if len(strays) > allowed:
            continue
        if not strays and what == "numbers":
            raise InputError(f"The column {name!r} mixes decimal points with decimal commas. Use one.")
        raise _holds_strays(name, what, strays or [unread_date])
    if len(_failing(texts, lambda text: quantity(text) or is_number(text), allowed + 1)) <= allowed:
        _refuse_unclear_units(name, texts)


def _refuse_unclear_units(name: str, texts: Sequence[str]) -> None:
    """Words such as apples and pears may be no units at all, so a mix of those is just text."""
    units = different_units(found.unit for found in map(quantity, texts) if found)
    if len(units) > 1 and all(map(is_unit, units)):
        raise InputError(mixed_units(name, units))
    if len(units) == 1 and (strays := _failing(texts, quantity, len(texts))):
        raise _holds_strays(name, f"numbers in {units[0]}", strays)


def _refuse_nearly_bands(name: str, texts: Sequence[str]) -> None:
    """One stray word would take away the order of many bands."""
    if _FEW_VALUES < len(texts) <= MOST_BANDS:
        strays = _failing(texts, is_band, _most_strays(texts) + 1)
        if 0 < len(strays) <= _most_strays(texts) and band_order(name, set(texts) - set(strays), "."):
            raise _holds_strays(name, "bands", strays)


def _most_strays(texts: Sequence[str]) -> int:
    """Past this many different words, they are part of a scheme of codes, as V45 and E880 are among diagnoses."""
    return max(min(len(texts) // 3, _FEW_VALUES), len(texts) // 50)


def _holds_strays(name: str, what: str, strays: Sequence[str]) -> InputError:
    named = ", ".join(map(repr, strays[:_FEW_VALUES]))
    more = f" and {len(strays) - _FEW_VALUES:,} more" if len(strays) > _FEW_VALUES else ""
    return InputError(
        f"The column {name!r} holds {what}, but also {named}{more}. Correct those cells, list their text "
        "under 'missing', or list the column under 'nominal' or 'ignore'."
    )


def _are_grades(texts: Sequence[str]) -> bool:
    """Whether a minus after a number marks a grade, as in 2-, and is not a ledger's sign, as in 250.00-."""
    is_short = len(texts) <= 2 * _FEW_VALUES and all(re.fullmatch(r"\d\d?-?", text) for text in texts)
    return is_short and any(text.endswith("-") for text in texts)


def _failing(texts: Sequence[str], passes: Callable[[str], object], most: int) -> list[str]:
    failing = []
    for text in texts:
        if not passes(text):
            failing.append(text)
            if len(failing) == most:
                break
    return failing
