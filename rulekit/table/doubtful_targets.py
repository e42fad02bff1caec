"""Targets that could be read in two ways, about which the user is asked."""

import re
from typing import NoReturn

import numpy as np

from rulekit.errors import InputError, plural
from rulekit.reading.number_text import parse_number
from rulekit.reading.options import MOST_NUMBERED_CLASSES
from rulekit.table.column import Column
from rulekit.values import Array

_NINES = re.compile(r"9+[0-9]?(\.9+)?|7{2,}|8{2,}")  # as in 99, 9998, 999.9 and 888
_SMALL_NEGATIVES = set(range(-9, 0))
_INTEGER_LIMITS = {2.0**bits - less for bits in (7, 8, 15, 16, 31, 32, 63) for less in (0, 1)}
_FEWEST_REPEATS = 3  # rows. Fewer could have a code's value by accident, unless it is very far off
_FEWEST_ALIKE = 5  # the same for a value that looks like no code
_CODE_GAP = 3  # times the widest gap between other values
_MOST_SCATTERED = 4  # classes whose numbers do not count up from 0 or 1, such as 2 and 7, or 200, 404 and 500
_THIN_TAIL = 0.02  # of the rows. The highest of some counts has fewer, and half that if they stop at 2
_CHANCE = 3  # standard deviations by which a count in a thinning tail may be commoner than the one before


def ask_about_codes(column: Column, rows: Array) -> None:
    """Refuse a number that ends in a value such as -999, set apart from the others. `rows` are those of each value."""
    values = column.distinct
    for end in (slice(None), slice(None, None, -1)):
        inward, inward_rows = values[end], rows[end]
        codes = next((place for place, value in enumerate(inward) if not is_like_a_code(value)), len(inward))
        for count in range(1, min(codes, len(inward) - 2) + 1):
            if _are_apart(inward[:count], inward_rows[:count], inward[count:], inward_rows[count:]):
                _ask_about_code(column, float(inward[0]), float(inward_rows[0]))


def ask_about_strays(column: Column, strays: Array, repeats: Array) -> None:
    """Refuse far values that no rule explains, if most are one exact value where other values vary freely."""
    if not len(strays) or len(column.distinct) <= MOST_NUMBERED_CLASSES:
        return
    values, places = np.unique(strays, return_inverse=True)
    rows = np.bincount(places, repeats)
    if rows.max() >= _FEWEST_ALIKE and 2 * rows.max() > rows.sum() and values[rows.argmax()] != 0:
        _ask_about_code(column, float(values[rows.argmax()]), float(rows.max()))


def ask_if_amounts(column: Column, rows: Array) -> None:
    """Refuse classes whose labels look like counts or measurements. `rows` are those of each class."""
    numbers = column.distinct if column.kind == "number" else _as_numbers(column)
    if numbers is None:
        return
    order = np.argsort(numbers)
    if sign := sign_of_amounts(numbers[order], rows[order]):
        raise InputError(
            f"The target {column.name!r} has only {len(numbers)} different values, as classes do, but {sign}. "
            "Set 'numeric' to true to predict it as a number, or to false if each value is a class."
        )


def sign_of_amounts(numbers: Array, rows: Array) -> str | None:
    """Why a few ascending numbers look like counts or measurements, if they do. `rows` are those of each."""
    if len(numbers) < 3:
        return None
    if (numbers % 1).any():
        return "they have fractions, as measurements do"
    are_scattered = np.abs(numbers).max() > 2 * len(numbers)
    if are_scattered and len(numbers) > _MOST_SCATTERED:
        return "they are scattered, as amounts are"
    return "they grow rarer as they rise, as counts do" if _thin_out(numbers, rows) else None


def _ask_about_code(column: Column, value: float, rows: float) -> NoReturn:
    name, code = column.name, f"{value:.17g}" if value.is_integer() else value
    raise InputError(
        f"The target {name!r} is exactly {code} in {plural(rows, 'row')}, apart from its other values. If that stands "
        f'for a missing value, skip those rows with --missing "{name}={code}". If it is real, list {name!r} under '
        "'keep'."
    )


def is_like_a_code(value: float) -> bool:
    digits = f"{abs(value):.15g}"
    return value in _SMALL_NEGATIVES or abs(value) in _INTEGER_LIMITS or _NINES.fullmatch(digits) is not None


def _are_apart(codes: Array, code_rows: Array, others: Array, other_rows: Array) -> bool:
    """Both run from one end of the values inwards."""
    gap, steps = abs(others[0] - codes[-1]), np.abs(np.diff(others))
    if code_rows.sum() < _FEWEST_REPEATS:
        return bool(gap > _CODE_GAP * steps.sum())
    if codes.max() < 0 <= others.min():  # nothing else is negative, so any gap or pile of rows is a sign
        return bool(gap > _CODE_GAP * np.median(steps) or code_rows.sum() > other_rows[0] or others[0] > 0)
    return bool(gap > _CODE_GAP * steps.max())


def _as_numbers(column: Column) -> Array | None:
    """Labels such as $1.50 stay text. Which decimal mark is meant makes no difference here."""
    for mark in ".,":
        numbers = [parse_number(str(text), mark) for text in column.texts]
        if numbers and None not in numbers:
            return np.array(numbers)
    return None


def _thin_out(numbers: Array, rows: Array) -> bool:
    """Whether rows fall away from the commonest value to the highest, which very few have."""
    tail = rows[rows.argmax() :]
    if len(tail) < 3 or numbers[0] < 0 or (np.diff(tail) > _CHANCE * np.sqrt(tail[:-1] + tail[1:])).any():
        return False
    if len(numbers) == 3:  # these are the usual codes of three classes, so it takes a clearer sign
        is_rare = numbers[0] == 0 and tail[-1] < _THIN_TAIL / 2 * rows.sum()
    else:
        is_rare = tail[-1] <= max(_THIN_TAIL * rows.sum(), _FEWEST_REPEATS - 1)
    return bool(is_rare and 2 * tail[-2] < tail[0])
