"""Numbers and lists as the page prints them. NaN, a figure that does not exist, is printed as nothing."""

import math
from collections.abc import Sequence

from rulekit.helpers import format_cell

_MOST_NAMED = 7  # a sentence with a longer list is not read


def count(number: float) -> str:
    """Rows, which under weights need not be whole."""
    return "" if math.isnan(number) else f"{number:,.2f}".rstrip("0").rstrip(".")


def percent(share: float) -> str:
    """To a tenth of a point, or to two digits where that would hide a small share."""
    if math.isnan(share):
        return ""
    decimals = 1 - math.floor(math.log10(100 * share)) if 0 < share < 0.01 else 1
    return f"{share:.{decimals}%}"


def ratio(number: float) -> str:
    return "" if math.isnan(number) else f"{number:,.2f}"


def amount(number: float) -> str:
    """To four digits, as an estimate deserves."""
    return "" if math.isnan(number) else format_cell(float(f"{number:.4g}")).replace("inf", "∞")


def listed(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
