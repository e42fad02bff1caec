"""Columns that are worked out from others. A name carries its formula, so that goes wherever a condition does."""

import abc
from typing import ClassVar, Self

from rulekit.rules.words import format_value

MOST_BRACKETS = 20
"""Inside one another, in a condition. sqlglot runs out of stack not far beyond."""


class Formula(abc.ABC):
    """How a column follows from others. `formulas.py` has the kinds."""

    is_truth: ClassVar[bool] = False
    """Whether it is true or false in each row. It is false where a cell that it needs is missing."""

    @property
    @abc.abstractmethod
    def text(self) -> str:
        """As it stands in a rule."""


class Derived(str):
    """The name of a derived column. One that was given no name goes by the text of its formula."""

    formula: Formula
    is_named: bool

    def __new__(cls, formula: Formula, name: str | None = None) -> Self:
        derived = super().__new__(cls, formula.text if name is None else name)
        derived.formula, derived.is_named = formula, name is not None
        return derived

    def __reduce__(self) -> tuple[type[Self], tuple[Formula, str | None]]:
        return type(self), (self.formula, str(self) if self.is_named else None)

    def __eq__(self, other: object) -> bool:
        """Two models may give one name to different formulas. Plain text is equal if it has the same letters."""
        if str.__eq__(self, other) is not True:
            return False
        return not isinstance(other, Derived) or self.formula is other.formula or self.formula == other.formula

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def is_unnamed(name: str) -> bool:
    """Whether it is a derived column that goes by its formula."""
    return isinstance(name, Derived) and not name.is_named


def format_name(name: str) -> str:
    """A column, as the text grammar writes it."""
    return str(name) if is_unnamed(name) else format_value(name)
