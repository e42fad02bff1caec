"""Combiners turn the rules that fire on a row into its level: the one thing that settles what a model says of it."""

import abc
import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import numpy.typing as npt

from rulekit.deciding.arrays import Firing, KnownFirst, NumpyOperations, first_two
from rulekit.deciding.operations import Addends, Column, Operations
from rulekit.errors import InputError
from rulekit.table.coverage import Coverage
from rulekit.values import LARGEST_EXACT, Array, Value

MOST_LEVELS = 2000
"""The different levels that are tallied one by one. A usual scorecard has under 200."""
_DIGITS_BY_CLASS = 12  # of the largest total. A database that adds in floats can still round to these


class SpareLevels(NamedTuple):
    """An entry for each rule and row whose level would change without that rule, with the level it would have."""

    rules: Array
    rows: Array
    levels: Array


class Combiner(abc.ABC):
    """In NumPy, levels are [row], or [row, class]. In `Operations` a level is a column, or a list with one a class."""

    name: ClassVar[str]
    explanation: ClassVar[str]
    """How it decides, in a plain sentence."""
    ordered: ClassVar[bool] = False
    """Whether the order of the rules matters. A row's level is then the position of the rule that decides it."""
    has_default: ClassVar[bool] = True
    """Whether the rows on which no rule fires have a level of their own, the last. Levels are then places, and one
    rule can hide another. Otherwise levels are scores."""
    points: Array | None = None
    """[rule] or [rule, class], if the rules add to a score."""

    @abc.abstractmethod
    def level(self, operations: Operations[Column]) -> Any: ...

    @abc.abstractmethod
    def level_count(self, rules: int) -> int | None:
        """How many places there are for so many rules, or None if levels are scores."""

    @abc.abstractmethod
    def default_level(self, rules: int) -> Array:
        """The level of a row on which no rule fires, as levels of one row."""

    @abc.abstractmethod
    def spare_levels(self, coverage: Coverage, levels: Array) -> SpareLevels: ...

    def score_columns(self, level: Any, classes: Sequence[Value]) -> dict[str, Any]:
        """The columns of `predict` that show the level."""
        return {}

    def reason_order(self, rules: int) -> list[int]:
        """The rules' positions, in the order in which they are given as reasons."""
        return list(range(rules))

    def rule_columns(self, operations: Operations[Column], names: Sequence[str]) -> dict[str, Column]:
        """The column of `predict` that names the rules behind an answer. The last of `names` is the default's."""
        return {"rules": operations.fired(self.reason_order(len(names) - 1), names[:-1], " ")}

    def reason(self, operations: Operations[Column], rule_lines: Sequence[str], default_line: str) -> Column:
        """Those rules as text."""
        return operations.fired(self.reason_order(len(rule_lines)), rule_lines, "; ")

    def cases(self, coverage: Coverage) -> tuple[NumpyOperations, Array]:
        """Operations with an entry for each group of rows that must get the same answers, and each row's group."""
        firing = Firing.of(coverage)
        return NumpyOperations(firing.patterns), firing.pattern_of_row

    def levels(self, coverage: Coverage) -> Array:
        operations, case_of_row = self.cases(coverage)
        return np.asarray(np.transpose(self.level(operations))[case_of_row])

    def level_step(self) -> int | None:
        """How many neighbouring levels must share a key, for the keys to be few. None if no step would do."""
        return 1

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(type(self))

    def with_class_order(self, order: Sequence[int]) -> Self:
        """The same, for classes that come in this order of their present positions."""
        return self


class FirstRule(Combiner):
    """The level is the position of the first rule that fires, or the number of rules if none does."""

    name = "first"
    explanation = "The first rule that fits a row decides."
    ordered = True

    def level(self, operations: Operations[Column]) -> Column:
        return operations.first()

    def level_count(self, rules: int) -> int:
        return rules + 1

    def default_level(self, rules: int) -> Array:
        return np.array([rules])

    def spare_levels(self, coverage: Coverage, levels: Array) -> SpareLevels:
        first, second = first_two(coverage)
        rows = np.flatnonzero(first < len(coverage.rules))
        return SpareLevels(first[rows], rows, second[rows])

    def rule_columns(self, operations: Operations[Column], names: Sequence[str]) -> dict[str, Column]:
        return {"rule": operations.lookup(names, operations.first())}

    def reason(self, operations: Operations[Column], rule_lines: Sequence[str], default_line: str) -> Column:
        return operations.lookup([*rule_lines, default_line], operations.first())

    def cases(self, coverage: Coverage) -> tuple[NumpyOperations, Array]:
        return KnownFirst(len(coverage.rules)), coverage.first()


class AnyRule(Combiner):
    """The level is 0 if any rule fires, and otherwise 1."""

    name = "any"
    explanation = "A row is flagged if any rule fits it."

    def level(self, operations: Operations[Column]) -> Column:
        return operations.any()

    def level_count(self, rules: int) -> int:
        return 2

    def default_level(self, rules: int) -> Array:
        return np.array([1])

    def levels(self, coverage: Coverage) -> Array:
        return np.asarray(coverage.first() == len(coverage.rules), np.int64)

    def spare_levels(self, coverage: Coverage, levels: Array) -> SpareLevels:
        first, second = first_two(coverage)
        nobody = len(coverage.rules)
        rows = np.flatnonzero((first < nobody) & (second == nobody))
        return SpareLevels(first[rows], rows, np.ones(len(rows), np.int64))


class Sum(Combiner):
    """The level is `base` plus the `points` of every rule that fires.

    `points` are [rule], or [rule, class] for a total for each class. Integers give whole scores. Fractions by class
    are rounded to 12 digits of the largest possible total, so that totals which tie do so wherever the model runs.
    """

    name = "sum"
    explanation = "A row's score is the base plus the points of every rule that fits it."
    has_default = False
    points: Array

    def __init__(self, points: npt.ArrayLike, base: npt.ArrayLike = 0) -> None:
        amounts = _checked_amounts(np.asarray(points), np.asarray(base))
        if amounts.ndim == 2 and amounts.dtype.kind == "f":
            amounts = _to_safe_digits(amounts)
        amounts.flags.writeable = False
        self.base: Any = amounts[0].tolist()
        """A number, or a list with one for each class."""
        self.points = amounts[1:]
        by_total = amounts.reshape(len(amounts), -1).T.tolist()
        self.addends = [Addends(each[0], tuple(each[1:])) for each in by_total]
        """What each total is made of."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sum) and type(other) is type(self) and other.addends == self.addends

    def __hash__(self) -> int:
        return hash(tuple(self.addends))

    @property
    def by_class(self) -> bool:
        return self.points.ndim == 2

    def level(self, operations: Operations[Column]) -> Column | list[Column]:
        return operations.totals(self.addends) if self.by_class else operations.total(self.addends[0])

    def level_count(self, rules: int) -> None:
        return None

    def default_level(self, rules: int) -> Array:
        return np.array([self.base])

    def spare_levels(self, coverage: Coverage, levels: Array) -> SpareLevels:
        rules, rows = np.nonzero(coverage.matrix())
        spare = levels[rows] - self.points[rules]
        if all(each.units is not None for each in self.addends):
            spare = spare.round(max(each.decimals for each in self.addends))
        return SpareLevels(rules, rows, spare)

    def score_columns(self, level: Any, classes: Sequence[Value]) -> dict[str, Any]:
        if not self.by_class:
            return {"score": level}
        return {f"score_{label}": total for label, total in zip(classes, level, strict=True)}

    def reason_order(self, rules: int) -> list[int]:
        """From the most points either way to the fewest."""
        sizes = np.abs(self.points).max(axis=1) if self.by_class else np.abs(self.points)
        return list(np.argsort(-sizes, kind="stable").tolist())

    def level_step(self) -> int | None:
        if 2 ** len(self.points) <= MOST_LEVELS:
            return 1
        if self.by_class or not self.addends[0].is_whole:
            return None
        unit = math.gcd(*self.points.tolist()) or 1
        width = int(np.abs(self.points).sum())
        return 1 if width // unit < MOST_LEVELS else math.ceil(width / MOST_LEVELS)

    def with_class_order(self, order: Sequence[int]) -> Self:
        return type(self)(self.points[:, list(order)], np.array(self.base)[list(order)]) if self.by_class else self


def _checked_amounts(points: Array, base: Array) -> Array:
    """The base and then the points, as one array of 64-bit integers or floats."""
    if points.ndim not in (1, 2) or base.shape not in ((), points.shape[1:]):
        raise InputError("Points are [rule] with one base, or [rule, class] with one base or one for each class.")
    amounts = np.concatenate([np.broadcast_to(base, (1, *points.shape[1:])), points])
    if amounts.dtype.kind not in "iuf" or not np.isfinite(amounts).all():
        raise InputError("The base and the points must be finite numbers.")
    if amounts.dtype.kind == "f":
        return amounts.astype(np.float64) + 0.0
    if np.abs(amounts.astype(np.float64)).sum(axis=0).max(initial=0) > LARGEST_EXACT:
        raise InputError("Whole points must add up to a number of at most 15 digits.")
    return amounts.astype(np.int64)


def _to_safe_digits(amounts: Array) -> Array:
    largest = np.abs(amounts).sum(axis=0).max(initial=0)
    if largest >= 10**_DIGITS_BY_CLASS:
        raise InputError(f"Points by class must add up to less than {10**_DIGITS_BY_CLASS:,}. Scale them down.")
    places = _DIGITS_BY_CLASS - math.ceil(math.log10(max(largest, 10.0**-8)))  # at most 20, as a float has 10 ** 20
    return np.array([[round(amount, places) + 0.0 for amount in line] for line in amounts.tolist()])
