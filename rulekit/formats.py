"""How numbers are printed, wherever people read them. NaN, a figure that does not exist, is printed as nothing.

A model's own points and rates are another matter: `rules/words.py` writes those in full, so that they read back.
"""

import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

__all__ = [
    "Format",
    "amount",
    "amounts_like",
    "count",
    "difference",
    "format_cell",
    "interval",
    "one_place",
    "p_value",
    "percent",
    "precise",
    "ratio",
    "round_to_digits",
    "three_places",
    "with_interval",
]

Format: TypeAlias = Callable[[float], str]

_DIGITS = 4  # an estimate seldom deserves more
_NOISE = 1e-12  # what adding up floats can leave of a share that is really 0 or 1
_SMALL_SHARE = 0.01  # below it, a tenth of a point would leave one digit or none
_LEAST_SHARE = 1e-8  # a smaller one is all zeros to a reader
_PLAIN_POWERS = range(-5, 13)  # of ten. Amounts outside them get an exponent


def percent(share: float, decimals: int = 1) -> str:
    """`12.3%`. A small share keeps two digits, and only none and all are printed as 0% and 100%."""
    if not math.isfinite(share):
        return amount(share)
    if _NOISE < share < _LEAST_SHARE:
        return f"<{_LEAST_SHARE:.6%}"
    if _NOISE < abs(share) < _SMALL_SHARE:
        decimals = max(decimals, 1 - _power(round_to_digits(100 * share, 2)))
    text = f"{share:z.{decimals}%}"
    if share < 1 - _NOISE and text.startswith("100"):
        return f">{100 - 10**-decimals:.{decimals}f}%"
    return text


def count(number: float) -> str:
    """`1,200`. Rows under weights need not be whole, and keep two decimals, or two digits if they are less."""
    if not math.isfinite(number):
        return amount(number)
    decimals = max(2, 1 - _power(number)) if abs(number) > _NOISE else 2
    return f"{number:z,.{decimals}f}".rstrip("0").rstrip(".")


def amount(number: float) -> str:
    """`12.35` or `1,235,000`: an estimate in a unit of the user's, to four digits."""
    if math.isnan(number):
        return ""
    return format_cell(round_to_digits(number, _DIGITS))


def amounts_like(numbers: Iterable[float]) -> Format:
    """One format for a column of amounts, with as many decimals as give the largest of `numbers` four digits."""
    power = _power(max((abs(number) for number in numbers if math.isfinite(number)), default=0))
    if power not in _PLAIN_POWERS:
        return amount
    return lambda number: _fixed(number, max(_DIGITS - 1 - power, 0))


def one_place(number: float) -> str:
    """`4.5`, for a mean count such as that of rules."""
    return _fixed(number, 1)


def ratio(number: float) -> str:
    """`2.35`, for a multiple such as lift."""
    return _fixed(number, 2)


def three_places(number: float) -> str:
    """`0.873`, for a metric such as AUC or R²."""
    return _fixed(number, 3)


def p_value(chance: float) -> str:
    """`0.031` or `2.5e-09`."""
    return "" if math.isnan(chance) else f"{chance:.2g}"


def precise(number: float) -> str:
    """`1,234.568`: seven digits, for an objective or a bound, which are read against one another."""
    return "" if math.isnan(number) else f"{number:z,.7g}"


def difference(change: float, form: Format) -> str:
    """`+1.25`: a change in a figure that `form` prints. That of a share is in points, so it has no % sign."""
    if math.isnan(change):
        return ""
    if form is percent:
        size = _fixed(abs(100 * change), 2)
    elif form is three_places:
        size = _fixed(abs(change), 4)
    else:
        size = form(abs(change))
    if not size.strip("0."):
        return size
    return f"+{size}" if change > 0 else f"-{size}"


def interval(low: float, high: float, form: Format) -> str:
    """`10.1% to 14.9%`."""
    return "" if math.isnan(low) or math.isnan(high) else f"{form(low)} to {form(high)}"


def with_interval(value: float, low: float, high: float, form: Format) -> str:
    """`12.3% (10.1% to 14.9%)`, or the figure alone if it has no interval."""
    if math.isnan(value):
        return ""
    ends = interval(low, high, form)
    return f"{form(value)} ({ends})" if ends else form(value)


def format_cell(cell: str | float | None) -> str:
    """A cell of a grid as a reader wants it: whole numbers in full, and others to four digits or two decimals."""
    if cell is None or isinstance(cell, str | bool):
        return "" if cell is None else str(cell)
    if not math.isfinite(cell):
        return _fixed(cell, 0)
    if abs(cell) < 100 or (isinstance(cell, float) and _power(cell) > _PLAIN_POWERS[-1] + _DIGITS):
        return f"{cell:z.{_DIGITS}g}"
    return f"{cell:,}" if isinstance(cell, int) else count(cell)


def round_to_digits(number: float, digits: int) -> float:
    """The number itself, rounded to so many significant digits."""
    return float(f"{number:.{digits}g}")


def _fixed(number: float, decimals: int) -> str:
    return "" if math.isnan(number) else f"{number:z,.{decimals}f}".replace("inf", "∞")


def _power(number: float) -> int:
    """Of ten, in its first digit."""
    return math.floor(math.log10(abs(number))) if number else 0
