"""The column to predict: its classes, or its numbers."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.options import ClassWeight
from rulekit.reading.number_text import MISSING_WORDS
from rulekit.reading.options import DataOptions
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.screening import case_twins
from rulekit.table.weights import Weights
from rulekit.values import Array, Value, value_text

MAX_CLASSES = 200
LARGEST_NUMBER = 1e100  # so that sums of squares stay finite
_FEW_ROWS, _FEW_SHARE = 10, 0.01  # at each end of a number, the larger of these many rows can be strays
_MOST_STRAYS = 0.1  # as a share of a small table
STRAY_GAP = 10  # times the range of all other rows. The longest natural tails leave smaller gaps
_FEW_VALUES, _GAP_AFTER_FEW = 10, 1000  # where the others have so few values, their range says less of what is usual


class Target:
    """`numbers` is None if it holds classes."""

    def __init__(self, column: Column, options: DataOptions, weights: Weights) -> None:
        self._column, self._options, name = column, options, column.name
        self._weights, self._counts = weights.relative, weights.counts
        if column.has_missing:
            raise InputError(
                f"The target {name!r} is missing in {plural(int(column.missing.sum()), 'row')}, first in data row "
                f"{int(column.missing.argmax()) + 1}. Fill in or remove those rows."
            )
        if name not in options.nominal:
            _refuse_doubtful_labels(column)
        self.numbers = _numbers(column, options)

    @cached_property
    def tamed_numbers(self) -> Array:
        """`numbers`, with a few that lie far from all others pulled in to those."""
        assert self.numbers is not None
        column = self._column
        rows = column.tally(self._counts)
        few = min(max(_FEW_ROWS, _FEW_SHARE * rows.sum()), _MOST_STRAYS * rows.sum())
        low = int(np.searchsorted(np.cumsum(rows), few, side="right"))
        high = len(rows) - 1 - int(np.searchsorted(np.cumsum(rows[::-1]), few, side="right"))
        if high == low:  # nearly all rows have one value, and the others are what is to be predicted
            return self.numbers
        gap = STRAY_GAP if high - low >= _FEW_VALUES else _GAP_AFTER_FEW
        top = _last_before_a_gap(column.distinct[low:], high - low, gap)
        bottom = -_last_before_a_gap(-column.distinct[high::-1], high - low, gap)
        return self.numbers.clip(bottom, top)

    @cached_property
    def thens(self) -> tuple[Condition, ...]:
        name = self._column.name
        if self.numbers is None:
            return tuple(Condition(name, "==", label) for label in self.classes)
        return self.sides_of(float(np.average(self.tamed_numbers, weights=self._weights)))

    def sides_of(self, mean: float) -> tuple[Condition, ...]:
        """At most a number's mean, and above it."""
        deviation = float(np.average(np.abs(self.tamed_numbers - mean), weights=self._weights))
        if deviation:  # to a tenth of that or finer, so that the short number still parts the rows as the mean does
            mean = round(mean, 1 - math.floor(math.log10(deviation)))
        is_whole = mean.is_integer() and abs(mean) < 2**53
        return tuple(Condition(self._column.name, op, int(mean) if is_whole else mean) for op in ("<=", ">"))

    def positive_index(self, label: Value | None) -> int:
        name = self._column.name
        label = self._options.positive if label is None else label
        if self.numbers is not None:
            if label is not None:
                raise InputError(f"'positive' names a class, and {name!r} is a number.")
            return 1
        if label is not None:
            return self.class_index(label)
        if len(self.classes) != 2:
            raise InputError(f"{name!r} has {len(self.classes)} classes. Name the one that matters with 'positive'.")
        first, second = np.bincount(self.labels, self._weights)
        return int(second <= first or math.isclose(first, second))

    @property
    def classes(self) -> tuple[Value, ...]:
        return self.as_classes().levels

    @property
    def labels(self) -> Array:
        return self.as_classes().codes

    def class_index(self, label: Value) -> int:
        column = self.as_classes()
        try:
            return int(np.flatnonzero(column.distinct == column.encode(label))[0])
        except (IndexError, InputError):
            hint = did_you_mean(label, self.classes)
            raise InputError(f"{column.name!r} has no class {value_text(label)!r}.{hint}") from None

    def class_indices(self, rules: RuleArray[Any]) -> Array:
        name = self.as_classes().name
        by_then = np.full(len(rules.vocabulary) + 1, -1, np.int32)
        for then in rules.conditions_used(then=True):
            if then.column == name and then.op == "==" and not then.or_missing:
                by_then[rules.vocabulary.index(then)] = self.class_index(then.value)
        indices = np.where((rules.then_ids[:, 1:] >= 0).any(axis=1), -1, by_then[rules.then_ids[:, 0]])
        if (indices < 0).any():
            raise InputError(f"This rule does not predict a class of {name!r}: {rules[int(indices.argmin())]}")
        return indices

    def class_costs(self, class_weight: ClassWeight) -> Array:
        totals = np.bincount(self.labels, self._weights, len(self.classes))
        if class_weight == "balanced":
            return np.asarray(totals.sum() / (len(totals) * totals))
        costs = np.ones(len(totals))
        try:
            for label, cost in class_weight.items():
                costs[self.class_index(label)] = cost
        except InputError as error:
            raise InputError(f"class_weight: {error}") from None
        return costs

    def notes(self) -> Iterator[str]:
        if self.numbers is not None and len(strays := np.flatnonzero(self.numbers != self.tamed_numbers)):
            yield (
                f"The target {self._column.name!r} lies far from all its other values in {plural(len(strays), 'row')}, "
                f"first in data row {strays[0] + 1}. So that these do not swamp the rest, a model takes each as the "
                "nearest usual value. If they are errors, correct or remove them."
            )

    def check(self) -> None:
        """Refuse a target that leaves nothing to predict."""
        column = self._column if self.numbers is not None else self.as_classes()
        if len(column.distinct) == 1:
            kind = "class" if self.numbers is None else "value"
            raise InputError(
                f"The target {column.name!r} has one {kind}, {column.levels[0]!r}, so there is nothing to predict."
            )

    def as_classes(self) -> Column:
        """The column, unless it has too many values for that."""
        column, count = self._column, len(self._column.distinct)
        if self.numbers is not None:
            as_codes = ", or list it under 'nominal' if each value is a class" if count <= MAX_CLASSES else ""
            raise InputError(
                f"The target {column.name!r} is a number, with {count:,} different values. "
                f"To make classes of it, give it 'cuts'{as_codes}."
            )
        if count > MAX_CLASSES:
            raise InputError(
                f"The target {column.name!r} has {count:,} different values, which is past the limit of "
                f"{MAX_CLASSES} classes. Choose another target, or group its values into classes."
            )
        return column


def _numbers(column: Column, options: DataOptions) -> Array | None:
    can_be = column.kind == "number" and column.name not in options.nominal
    if options.numeric and not can_be:
        raise InputError(f"'numeric' needs a target of numbers, and {column.name!r} holds classes.")
    if can_be and (beyond := np.abs(column.data) > LARGEST_NUMBER).any():
        row = int(beyond.argmax())
        size = "infinite" if np.isinf(column.data[row]) else f"past the limit of {LARGEST_NUMBER:g}"
        raise InputError(f"The target {column.name!r} is {size} in data row {row + 1}. Correct or remove it.")
    return column.data if can_be and not options.holds_labels(column.name, len(column.distinct)) else None


def _last_before_a_gap(ascending: Array, start: int, gap: float) -> float:
    """The first value from position `start` on that a gap of so many ranges follows, or else the last."""
    ranges, gaps = ascending[start:-1] - ascending[0], np.diff(ascending[start:])
    return float(ascending[start + np.append(gaps > gap * ranges, True).argmax()])


def _refuse_doubtful_labels(column: Column) -> None:
    name = column.name
    if pair := case_twins(column.texts):
        raise InputError(
            f"The target {name!r} holds both {pair[0]!r} and {pair[1]!r}. Spell each class one way or, if they "
            f"are different classes, list {name!r} under 'nominal'."
        )
    if gaps := [index for index, text in enumerate(column.texts) if str(text).lower() in MISSING_WORDS]:
        rows = np.flatnonzero(column.data == gaps[0])
        raise InputError(
            f"The target {name!r} is {column.texts[gaps[0]]!r} in {plural(len(rows), 'row')}, first in data row "
            f"{rows[0] + 1}. If that means missing, fill in or remove those rows. If it is a class, list {name!r} "
            "under 'nominal'."
        )
