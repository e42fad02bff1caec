"""A column of numbers: its decimal mark and its scale. What is ambiguous is asked about, never guessed.

For new rows, no cell's value may depend on the cells beside it. Where a doubtful cell would be read one way if it
came alone, other cells may contradict that, which is an error, but they never overturn it.
"""

import contextlib
import itertools
import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rulekit.errors import InputError
from rulekit.reading.number_text import (
    CURRENCY_SIGNS,
    TRUTH_WORDS,
    common_unit,
    mixed_units,
    parse_number,
    quantity,
    without_unit,
)
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin, UnreadableError
from rulekit.reading.saved import ColumnReading
from rulekit.values import Array

OTHER_VALUE = math.inf
"""What a lenient reading makes of a cell of another kind: present, and equal to no value of a condition."""

SURE_DIGITS = 15
"""All that a 64-bit float is sure to hold."""

_THOUSANDS = r"[-+]?[1-9]\d{0,2}\.\d{3}$"
_DOUBTFUL_POINT = re.compile(rf"^{_THOUSANDS}", re.MULTILINE)
_DECIMAL_POINT = re.compile(rf"^(?!{_THOUSANDS}).*\..*", re.MULTILINE)
_PLAIN_CHARACTERS = "0123456789.+-eE"
_LARGEST_FRACTION = 20  # nobody writes 2000% as a fraction, so a column that went past this was not one
_EXACT_POWERS_OF_TEN = 22


class NumberReader:
    """`saved` is None in training."""

    def __init__(self, name: str, options: DataOptions, origin: Origin, saved: ColumnReading | None) -> None:
        self._name, self._options, self._origin, self._saved = name, options, origin, saved
        self._clues = origin.clues[name]
        # Typed rules say nothing of how cells are written, so the first unit that comes holds for all.
        self._takes_any_unit = saved is not None and saved.percent is None and saved.unit is None

    @property
    def unit(self) -> str | None:
        return self._clues.unit if self._saved is None or self._takes_any_unit else self._saved.unit

    def parse(self, texts: Sequence[str]) -> Array:
        joined = "\n".join(texts)
        if (plain := _plain_numbers(texts, joined)) is not None:
            if "." in joined:
                decimal, doubtful = _DECIMAL_POINT.search(joined), _DOUBTFUL_POINT.search(joined)
                self._learn({".": decimal[0]} if decimal else {}, [doubtful[0]] if doubtful else [])
            if self._mark() != "," or "." not in joined:
                return plain
        texts = self._without_units(texts)
        by_point, by_comma = np.array([self._both_ways(text) for text in texts]).reshape(-1, 2).T
        self._learn_dressing(texts)
        only = {".": np.isnan(by_comma), ",": np.isnan(by_point)}
        marks = {mark: texts[int(cells.argmax())] for mark, cells in only.items() if cells.any()}
        if self._saved is None and len(marks) > 1:
            raise UnreadableError(marks[","])
        self._learn(marks, list(itertools.compress(texts, (by_point < by_comma) | (by_point > by_comma))))
        chosen, other = (by_comma, by_point) if self._mark() == "," else (by_point, by_comma)
        return np.asarray(np.where(np.isnan(chosen), other, chosen))

    def in_one_scale(self, values: Array, signed: Array) -> Array:
        """`values` on training's scale, where a percentage may be written as 12%, 12 or 0.12.

        `signed` marks the cells that had a % sign.
        """
        saved = self._saved
        self._clues.percent |= bool(signed.any())
        if saved is None and signed.any():
            return self._as_percentages(values, signed, float(np.abs(values[signed]).max()))
        if saved is not None and saved.percent:
            return self._as_percentages(values, signed, max(map(abs, saved.span or [100])))
        if saved is not None and saved.percent is False and signed.any():
            meaning = self._options.percent
            if meaning is None and max(map(abs, saved.span or [0])) <= _LARGEST_FRACTION:
                raise InputError(
                    f"In {self._name!r}, these rows have % signs and the training rows had none. "
                    "Set 'percent' to fraction if they wrote 12% as 0.12, or to whole if they wrote it as 12."
                )
            return np.where(signed, _without_rounding_error(values / 100), values) if meaning == "fraction" else values
        return values

    def _as_percentages(self, values: Array, signed: Array, largest: float) -> Array:
        bare = pd.unique(values[~signed & np.isfinite(values) & (values != 0)])
        meaning = self._options.percent or (self._saved.bare_percent if self._saved else None)
        may_be_fractions = bare[np.abs(bare) * 100 <= largest]
        if meaning is None and len(bare) and 2 * len(may_be_fractions) >= len(bare):
            example = may_be_fractions[0]
            raise InputError(
                f"{self._name!r} holds percentages, and {example:g} has no % sign. Set 'percent' to fraction if it "
                f"means {100 * example:g}%, as it does in a workbook, or to whole if it means {example:g}%."
            )
        self._clues.bare_percent = meaning if len(bare) else None
        return np.where(signed, values, _without_rounding_error(values * 100)) if meaning == "fraction" else values

    def _without_units(self, texts: Sequence[str]) -> Sequence[str]:
        if self._saved is None:
            self._clues.unit = common_unit(texts)
        elif self._takes_any_unit and self._clues.unit is None:
            self._clues.unit = next((found.unit for found in map(quantity, texts) if found), None)
        if (unit := self.unit) is None:
            return texts
        numbers = [without_unit(text, unit) for text in texts]
        if (other := next(filter(quantity, numbers), None)) is not None:
            raise InputError(
                f"{self._name!r} is read in {unit}, and it holds {other!r}. "
                "Convert the cell, or list it under 'missing'."
            )
        return numbers

    def _learn_dressing(self, texts: Sequence[str]) -> None:
        """Refuse two currencies, unless the rules are not known to be of one."""
        dressing = {*(self._clues.dressing or ""), *"".join(texts)} - set(_PLAIN_CHARACTERS)
        self._clues.dressing = "".join(sorted(dressing))
        trained = "" if self._saved is None else self._saved.marks
        if trained is not None and len(signs := [sign for sign in CURRENCY_SIGNS if sign in {*dressing, *trained}]) > 1:
            if self._saved is None:
                raise InputError(mixed_units(self._name, signs))
            raise InputError(
                f"{self._name!r} has both {signs[0]} and {signs[1]}, here or in training. Convert it to one."
            )

    def _both_ways(self, text: str) -> tuple[float, float]:
        """With a decimal point and with a decimal comma. NaN means that it is no number that way."""
        point, comma = parse_number(text, "."), parse_number(text, ",")
        if point is not None or comma is not None:
            return math.nan if point is None else point, math.nan if comma is None else comma
        saved = self._saved
        if saved is not None and text.lower() in TRUTH_WORDS and (saved.lenient or saved.values == (0, 1)):
            return TRUTH_WORDS[text.lower()], TRUTH_WORDS[text.lower()]
        if saved is not None and saved.lenient:
            return OTHER_VALUE, OTHER_VALUE
        raise UnreadableError(text)

    def _learn(self, marks: dict[str, str], doubtful: list[str]) -> None:
        clues = self._clues
        clues.marks = marks | clues.marks
        known = [clues.doubtful] if clues.doubtful else []
        clues.doubtful = max([*known, *doubtful], key=lambda text: "," in text, default=None)

    def _mark(self) -> str | None:
        clues, origin = self._clues, self._origin
        shown = next(iter(clues.marks)) if len(clues.marks) == 1 else None
        if clues.doubtful is None:
            clues.decimal = shown or self._options.decimal or origin.decimal
            return clues.decimal
        # A file of semicolons comes from a country where 1.234 may be a thousand. Elsewhere it hardly ever is.
        usual = "." if "," not in clues.doubtful and origin.separator != ";" else None
        if presumed := self._options.decimal or self._presumed(usual):
            self._refuse_contradiction(presumed)
        clues.decimal = presumed or shown or origin.decimal or (usual if self._saved is None else None)
        if clues.decimal is None:
            raise InputError(
                f"In {self._name!r}, {clues.doubtful!r} could be a decimal or a number of thousands. "
                "Set 'decimal' to the file's decimal mark: . or ,"
            )
        return clues.decimal

    def _presumed(self, usual: str | None) -> str | None:
        """The mark for a doubtful cell of a new row that came alone. Training's holds for files of its own kind."""
        saved = self._saved
        if saved is None:
            return None
        if saved.decimal is not None and self._origin.separator in (None, saved.separator):
            return saved.decimal
        return None if saved.decimal == "," else usual

    def _refuse_contradiction(self, mark: str) -> None:
        clues, other = self._clues, "," if mark == "." else "."
        in_training = self._saved.file_decimal if self._saved else None
        file_differs = self._origin.decimal == other != in_training and mark not in clues.marks
        if other in clues.marks:
            evidence = f"{clues.marks[other]!r} has {other!r}"
        elif file_differs and self._options.decimal is None:
            evidence = f"other columns have {other!r}"
        else:
            return
        raise InputError(
            f"In {self._name!r}, {clues.doubtful!r} would be read with {mark!r} as its decimal mark, but {evidence}. "
            "Correct the cell, or set 'decimal' to the file's decimal mark."
        )


def _plain_numbers(texts: Sequence[str], joined: str) -> Array | None:
    """The usual case, in which Python itself reads every cell, many times faster."""
    if "_" not in joined:
        with contextlib.suppress(ValueError):
            return np.array(texts, np.float64)
    return None


def widened(narrow: Array) -> Array:
    """Floats of 32 or 16 bits as the decimals that they print as, so that their 0.3 is the 0.3 of a text file."""
    result = wide = narrow.astype(np.float64)
    sure = np.finfo(narrow.dtype).precision  # so many digits always survive, and up to two more may
    for digits in (sure + 2, sure + 1, sure):
        rounded = _to_digits(wide, digits)
        with np.errstate(over="ignore"):
            result = np.where(rounded.astype(narrow.dtype) == narrow, rounded, result)
    return result


def _without_rounding_error(values: Array) -> Array:
    return _to_digits(values, SURE_DIGITS)


def _to_digits(values: Array, digits: int) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        places = digits - 1 - np.floor(np.log10(np.abs(values)))
    exact = np.abs(places) <= _EXACT_POWERS_OF_TEN
    power = 10.0 ** np.abs(np.where(exact, places, 0))
    rounded = np.where(places > 0, np.round(values * power) / power, np.round(values / power) * power)
    return np.where(exact, rounded, values)
