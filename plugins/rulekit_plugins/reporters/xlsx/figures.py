"""Printed figures as numbers, each with the format in which a spreadsheet shows it just so."""

import functools
import re
from decimal import Decimal
from typing import NamedTuple

from rulekit.formats import format_cell

_MOST_DIGITS = 15  # Excel turns any further ones into zeros
_EXPONENTS = range(-307, 308)  # of the numbers that it holds
# No zero leads, so 007 is no figure.
_FIGURE = re.compile(
    r"(?P<bound>[<>]?)(?P<sign>[-+]?)(?P<whole>0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)"
    r"(?:\.(?P<fraction>\d+))?(?P<exponent>e[-+]\d{1,3})?(?P<percent>%?)",
    re.ASCII,
)


class Figure(NamedTuple):
    number: float
    number_format: str


@functools.lru_cache(2**14)  # a long table repeats its figures
def figure_in(text: str) -> Figure | None:
    """None if it is no figure, or if Excel could not hold it."""
    found = _FIGURE.fullmatch(text)
    if found is None:
        return None
    amount = Decimal(text.strip("<>%").replace(",", ""))
    if len(amount.as_tuple().digits) > _MOST_DIGITS or amount.adjusted() not in _EXPONENTS:
        return None
    shown = "#,##0" if "," in found["whole"] else "0"
    if found["fraction"]:
        shown += "." + "0" * len(found["fraction"])
    shown += ("E+00" if found["exponent"] else "") + found["percent"]
    if found["sign"] == "+":
        shown = f"+{shown};-{shown};{shown}"
    if found["bound"]:  # as in >99.9%
        shown = f'"{found["bound"]}"{shown}'
    return Figure(float(amount / 100 if found["percent"] else amount), shown)


def figure_of(number: float) -> Figure | None:
    """With all its digits, but shown as other reports print it."""
    printed = figure_in(format_cell(number))
    return None if printed is None else Figure(number, printed.number_format)
