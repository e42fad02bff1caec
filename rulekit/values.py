"""The plain values that cells, conditions and class labels share."""

import datetime
import math
import unicodedata
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from rulekit.errors import InputError
from rulekit.plain import Value as Value

Array: TypeAlias = npt.NDArray[Any]

LARGEST_EXACT = 2**53
"""A float holds every whole number up to here."""


class Ranked(str):
    """Text that compares by its `rank` and not by the alphabet, such as a size or a duration."""

    rank: float

    def __new__(cls, text: str, rank: float = 0) -> Self:
        ranked = super().__new__(cls, text)
        ranked.rank = rank
        return ranked

    def __lt__(self, other: str) -> bool:
        return self.rank < other.rank if isinstance(other, Ranked) else super().__lt__(other)

    def __le__(self, other: str) -> bool:
        return self.rank <= other.rank if isinstance(other, Ranked) else super().__le__(other)

    def __gt__(self, other: str) -> bool:
        return not self <= other

    def __ge__(self, other: str) -> bool:
        return not self < other


def plain_value(value: object) -> Value:
    """`value` as a built-in type that JSON can hold."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise InputError(f"{value!r} is not text, a finite number, a date, true or false.")


def value_order(value: Value) -> tuple[bool, Value]:
    """A sort key that puts numbers before text, and text in the order of the alphabet."""
    return (True, str(value)) if isinstance(value, str) else (False, value)


def value_text(value: object) -> str:
    """The text by which a value is matched, so that 2, 2.0 and "2" are the same, as are both ways to code an é."""
    if isinstance(value, bytes):  # as older programs write text to Parquet
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(plain_value(value) if isinstance(value, datetime.date) else value)


def check_seed(seed: object) -> None:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number of 0 or more, not {seed!r}.")
