"""Points, means and rates as the text grammar writes them: in full, so that what is printed is the model."""

from collections.abc import Iterable
from decimal import Decimal


def format_amount(amount: float, signed: bool = False) -> str:
    return format(_exact(amount), "+f" if signed else "f")


def format_rate(rate: float) -> str:
    return f"{_exact(rate).scaleb(2):f}%"


def decimals(amounts: Iterable[float]) -> int:
    """The most digits that any of them has after the point."""
    return max((len(format_amount(amount).partition(".")[2]) for amount in amounts), default=0)


def rest_of_one(rates: Iterable[float]) -> float:
    """1 less their sum, as it would be worked out by hand."""
    return float(1 - sum(map(_exact, rates)))


def _exact(number: float) -> Decimal:
    return Decimal(repr(float(number) + 0.0)).normalize()  # adding 0 turns -0 into 0
