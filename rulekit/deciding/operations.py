"""The operations that combiners and readouts are written in. Each place that runs a model implements them once."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Generic, TypeVar

from rulekit.errors import InputError
from rulekit.rules.words import decimals
from rulekit.values import LARGEST_EXACT, Value

Column = TypeVar("Column")

MOST_DOUBLINGS = 50
"""Of even odds, either way. Past this a float would round a probability to 1."""
_EXACT_POWERS_OF_TEN = 22


@dataclass(frozen=True)
class Addends:
    """What one total is made of: a base, and the points of each rule. They are all integers or all floats."""

    base: float
    points: tuple[float, ...]

    @property
    def is_whole(self) -> bool:
        """Whether the total is an integer, and not a float."""
        return isinstance(self.base, int)

    @cached_property
    def decimals(self) -> int:
        """The most digits that the total can have after the point."""
        return 0 if self.is_whole else decimals([self.base, *self.points])

    @cached_property
    def units(self) -> list[int] | None:
        """The base and then the points, in units of the last decimal. None if a float could not add those exactly."""
        units = [int(Decimal(repr(amount)).scaleb(self.decimals)) for amount in (self.base, *self.points)]
        return units if sum(map(abs, units)) <= LARGEST_EXACT and self.decimals <= _EXACT_POWERS_OF_TEN else None


class Operations(abc.ABC, Generic[Column]):
    """An implementation knows which rules fire on each row. A `Column` is whatever it uses for a value in each row.

    A place is a column of positions, which only `lookup` takes. A total comes from `total` or `totals`. So an
    implementation may keep either as a description, and write it out only when it is used.
    """

    @abc.abstractmethod
    def first(self) -> Column:
        """A place: that of the first rule that fires, or the number of rules if none does."""

    @abc.abstractmethod
    def any(self) -> Column:
        """A place: 0 if any rule fires, and otherwise 1."""

    @abc.abstractmethod
    def at_least(self, total: Column, cutoff: float) -> Column:
        """A place: 0 if the total is at least `cutoff`, and otherwise 1."""

    @abc.abstractmethod
    def largest(self, totals: Sequence[Column]) -> Column:
        """A place: that of the largest of two or more totals. Of equal ones, the first wins."""

    @abc.abstractmethod
    def lookup(self, values: Sequence[Value | None], place: Column) -> Column:
        """The value at each row's place. None is a missing one, which only a policy gives."""

    @abc.abstractmethod
    def total(self, addends: Addends) -> Column:
        """The base plus the points of the rules that fire, as added by hand: 0.1 + 0.2 is 0.3."""

    def totals(self, addends: Sequence[Addends]) -> list[Column]:
        """A total for each class. These always have `units`, so that equal totals are equal everywhere."""
        return [self.total(each) for each in addends]

    @abc.abstractmethod
    def fired(self, order: Sequence[int], texts: Sequence[str], between: str) -> Column:
        """The texts of the rules that fire, joined by `between`. `order` ranks the rules' positions."""

    @abc.abstractmethod
    def floored(self, total: Column, floor: float) -> Column:
        """The total, or `floor` if that is more."""

    @abc.abstractmethod
    def logistic(self, total: Column, even: float, points_to_double: float) -> Column:
        """1 / (1 + 2 ** ((even - total) / points_to_double)), with the power held within `MOST_DOUBLINGS` of 0."""

    @abc.abstractmethod
    def complement(self, probability: Column) -> Column:
        """1 less the probability."""

    @abc.abstractmethod
    def softmax(self, totals: Sequence[Column], points_to_double: float) -> list[Column]:
        """Shares of 2 ** ((total - the largest total) / points_to_double), with no power below -`MOST_DOUBLINGS`."""

    @abc.abstractmethod
    def shares(self, totals: Sequence[Column], priors: Sequence[float]) -> list[Column]:
        """Each total plus its prior, over the sum of all of those, which is above 0."""

    # Only head starts, referrals and reasons need these, so an implementation may go without them.

    def raised(self, total: Column, points: int) -> Column:
        """A whole total plus so many points, as another total."""
        raise InputError("this format cannot give a class a head start. Use sql or onnx.")

    def chosen(self, columns: Sequence[Column], position: Column) -> Column:
        """For each row, its text in the one of `columns` at `position`, which is a `lookup` of whole numbers."""
        raise InputError("this format cannot give referrals, or reasons for many classes. Use sql.")

    def leading(self, totals: Sequence[Column], amounts: Sequence[Sequence[int]], count: int) -> list[Column]:
        """The places of the `count` largest of some whole totals, largest first. Of equal ones, the first leads.

        Only totals above 0 count, and the place is their number where there are too few. `amounts` has all the values
        above 0 that each total can have.
        """
        raise InputError("this format cannot give reasons. Use sql or pmml.")
