"""Counting, as sums over each rule's rows. Sums of some rows add up to those of all, wherever the rows are kept."""

import abc
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from rulekit.rules.array import RuleArray, distinct_rows
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.measures import Counts, NumberSums
from rulekit.values import Array, Value


@dataclass(frozen=True, eq=False)
class Summand:
    """What a row adds to a sum: its weight, if it meets all of `where`, multiplied by `times`.

    `times` names a column of numbers, or has a number for each row, such as a gradient, or is a function that gives
    those for a table. A missing one adds nothing.
    """

    where: Sequence[Condition] = ()
    times: str | Array | Callable[[Any], Array] | None = None

    @property
    def is_by_row(self) -> bool:
        """Whether it can be added up only over the very rows that it was made for."""
        return not (self.times is None or isinstance(self.times, str) or callable(self.times))


@dataclass(frozen=True, eq=False)
class Sums:
    """`by_rule` has a row for each rule and a column for each summand. `total` is over all rows."""

    by_rule: Array
    total: Array

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.by_rule + other.by_rule, self.total + other.total)


class CountedRows(Protocol):
    """What a counter must know of its rows."""

    @property
    def target(self) -> str | None: ...

    @property
    def classes(self) -> tuple[Value, ...]: ...

    @property
    def numbers(self) -> Array | None: ...

    @property
    def weights(self) -> Array | None: ...

    @property
    def importance(self) -> str | Array | float | None: ...

    def column(self, name: str) -> Column: ...

    def as_counts(self, sums: Array) -> Array: ...


class KnownCounts:
    """The counts of the rules that were last counted on some rows, since each stage and report asks for them anew."""

    def __init__(self) -> None:
        self._last: tuple[tuple[object, ...], Counts] | None = None

    def of(self, rules: RuleArray[Any]) -> Counts | None:
        """Rules never change their arrays, so the same arrays are the same rules."""
        last = self._last
        return last[1] if last and all(map(operator.is_, last[0], _arrays(rules))) else None

    def keep(self, rules: RuleArray[Any], counts: Counts) -> None:
        self._last = _arrays(rules), counts


def _arrays(rules: RuleArray[Any]) -> tuple[object, ...]:
    return rules.vocabulary, rules.if_ids, rules.then_ids


class Counter(abc.ABC):
    """Some rules on some rows. A store of rows supplies `add_up` and `add_up_first`, and the rest follows."""

    def __init__(self, rows: CountedRows, rules: RuleArray[Any], known: KnownCounts | None = None) -> None:
        self._rows, self.rules, self._known = rows, rules, known or KnownCounts()

    @abc.abstractmethod
    def add_up(self, conjunctions: Sequence[Array], summands: Sequence[Summand]) -> list[Array]:
        """For each index array into `rules.vocabulary`: [conjunction, summand], over the rows that meet it."""

    @abc.abstractmethod
    def add_up_first(self, summands: Sequence[Summand]) -> Array:
        """[rule, summand], over the rows that it is the first to cover, and then over those that none covers."""

    def sums(self, summands: Sequence[Summand], *, first: bool = False) -> Sums:
        """Over the rows that each rule covers or, with `first`, that it is the first to cover."""
        if first:
            captured = self.add_up_first(summands)
            return Sums(captured[:-1], captured.sum(axis=0))
        by_rule, total = self.add_up([self.rules.if_ids, _EVERY_ROW], summands)
        return Sums(by_rule, total[0])

    def counts(self) -> Counts:
        """The rows, by weight, that satisfy each rule's IF, its THEN, and both; and a numeric target's sums."""
        counts = self._known.of(self.rules) or self._count()
        self._known.keep(self.rules, counts)
        copies = {name: getattr(counts, name).copy() for name in ("covered", "correct", "then")}
        return replace(counts, **copies, squares=None if self._rows.importance is None else self._squares)

    def take_counts(self, counts: Counts) -> None:
        """From a miner, whose search has counted these very rules, so that they need not be counted again."""
        self._known.keep(self.rules, counts)

    def _squares(self) -> Counts:
        importance = self._rows.importance
        if isinstance(importance, float):
            covered, correct, then, total = (importance * each for each in self._sums_of_sides(Summand()))
        else:
            covered, correct, then, total = self._sums_of_sides(Summand(times=importance))
        return Counts(covered, correct, then, total.item())

    def _sums_of_sides(self, summand: Summand) -> list[Array]:
        """For each rule, over the rows that satisfy IF, both sides, and THEN; and one sum over all rows."""
        if_ids, then_ids = self.rules.if_ids, self.rules.then_ids
        firsts, then_of_rule = distinct_rows(then_ids)
        sums = self.add_up([if_ids, np.hstack([if_ids, then_ids]), then_ids[firsts], _EVERY_ROW], [summand])
        covered, correct, then, total = (each[:, 0] for each in sums)
        return [covered, correct, then[then_of_rule], total]

    def _count(self) -> Counts:
        covered, correct, then, total = map(self._rows.as_counts, self._sums_of_sides(Summand()))
        number_sums = None
        if self._rows.numbers is not None:
            if_ids, then_ids = self.rules.if_ids, self.rules.then_ids
            firsts, then_of_rule = distinct_rows(then_ids)
            of_ifs, of_thens = self.add_up([if_ids, then_ids[firsts]], [Summand(times=self._rows.target)])
            number_sums = self._number_sums(of_ifs[:, 0], of_thens[then_of_rule, 0])
        return Counts(covered, correct, then, total.item(), number_sums)

    def _number_sums(self, of_ifs: Array, of_thens: Array) -> NumberSums:
        target = self._rows.column(str(self._rows.target))
        return NumberSums(of_ifs, of_thens, target.distinct, target.tally(self._rows.weights))

    def class_counts(self) -> Array:
        """The rows, by weight, that each rule covers: a column for each class."""
        return self._rows.as_counts(self.sums(self._each_class()).by_rule)

    def captured(self) -> Array:
        """`class_counts` of the rows that each rule is the first to cover, and then of those that none covers."""
        return self._rows.as_counts(self.add_up_first(self._each_class()))

    def _each_class(self) -> list[Summand]:
        return [Summand([Condition(str(self._rows.target), "==", label)]) for label in self._rows.classes]


_EVERY_ROW = np.full((1, 1), -1, np.int32)  # a conjunction of no conditions
