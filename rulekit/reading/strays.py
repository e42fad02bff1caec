"""Telling a column of numbers, dates or bands with a few stray words from one of text, and numbers from grades."""

import re
from collections.abc import Callable, Sequence

from rulekit.errors import InputError
from rulekit.reading.bands import MOST_BANDS, band_order, is_band
from rulekit.reading.number_text import is_number
from rulekit.reading.times import TIME_KINDS
from rulekit.reading.units import different_units, is_unit, measure, mixed_units

_FEW_VALUES = 20  # so few do no harm as categories
_FEWEST_NUMBERS = 3  # two split the rows alike as numbers and as text
_DATE_START = re.compile(r"(\d{4}[./-]\d\d?[./-]\d\d?|\d\d?([./-]\d\d?[./-]|-?[A-Za-z]{3}-?)\d{4})([ T:]|$)")
# Marks, the special missing values of SAS and Stata, and what programs print for nothing.
_PLACEHOLDER = re.compile(r"[-\N{EN DASH}\N{EM DASH}.*_?#]+|\.[A-Za-z]|None|NaT|(?i:<na>|[(<\[]null[)>\]]|nil|n\.a\.?)")
_TESTS: dict[str, Callable[[str], object]] = {
    "numbers": is_number,
    "dates": _DATE_START.match,
    "months": lambda text: TIME_KINDS["month"].parse(text) is not None,
}


def refuse_nearly_typed(name: str, texts: Sequence[str], unread_date: str) -> None:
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
    if len(_failing(texts, lambda text: measure(text) or is_number(text), allowed + 1)) <= allowed:
        _refuse_unclear_units(name, texts)


def _refuse_unclear_units(name: str, texts: Sequence[str]) -> None:
    """Words such as apples and pears may be no units at all, so a mix of those is just text."""
    units = different_units(found.unit for found in map(measure, texts) if found)
    if len(units) > 1 and all(map(is_unit, units)):
        raise InputError(mixed_units(name, units))
    if len(units) == 1 and (strays := _failing(texts, measure, len(texts))):
        raise _holds_strays(name, f"numbers in {units[0]}", strays)


def refuse_nearly_bands(name: str, texts: Sequence[str]) -> None:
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


def are_grades(texts: Sequence[str]) -> bool:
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
