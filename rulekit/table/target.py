"""The column to predict: its classes, or its numbers and which of those are *far* from the usual ones.

A natural tail, however long, thins out: of the rows beyond some distance from the median, most lie within three times
that distance. Where hardly any do, those rows are of another kind, such as transplants among visits, or typing errors.
"""

import math
import shlex
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.options import ClassWeight
from rulekit.reading.number_text import is_missing_word
from rulekit.reading.options import DataOptions
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition, format_conditions
from rulekit.table import doubtful_targets
from rulekit.table.column import Column
from rulekit.table.cuts import short_threshold
from rulekit.table.screening import case_twins
from rulekit.table.weights import Weights
from rulekit.values import LARGEST_EXACT, Array, Value, value_text

MAX_CLASSES = 200
LARGEST_NUMBER = 1e100  # so that sums of squares stay finite
_FEW_ROWS, _FEW_SHARE = 10, 0.01  # far values are pulled in if they are at most the larger of these many rows
_COMMON_SHARE = 0.075  # with more of them, they are a part of the mean at which THENs part the rows

_MOST_FAR = 1 / 8  # of the rows, at each end. More are a part of the usual picture
_STRETCH = 3.0  # times the distance of the last usual value
LONE_STRETCH = 11.0
"""The same for one row alone, or its root for several. Long natural tails leave such a gap in one table of 100."""
_MOST_NEAR = 0.2  # of the far rows, which may lie within that stretch, as those of a widely spread group do


class Target:
    """`numbers` is None if it holds classes."""

    def __init__(self, column: Column, options: DataOptions, weights: Weights, row_numbers: Array) -> None:
        self._column, self._options, name = column, options, column.name
        self._row_weights, self._weights, self._counts = weights, weights.relative, weights.counts
        if column.has_missing:
            raise InputError(
                f"The target {name!r} is missing in {plural(int(column.missing.sum()), 'row')}, first in data row "
                f"{row_numbers[column.missing.argmax()]}. Fill in or remove those rows."
            )
        if name not in options.nominal:
            _refuse_doubtful_labels(column, row_numbers)
        self.numbers = _numbers(column, options, row_numbers)

    @cached_property
    def far_sides(self) -> Array:
        """For each row: 1 if its number lies far above the usual ones, -1 if far below, and else 0."""
        assert self.numbers is not None
        low, high = _usual_range(self._column.distinct, self._column.tally(self._counts))
        return np.asarray((self.numbers > high).astype(np.int8) - (self.numbers < low))

    @cached_property
    def tamed_numbers(self) -> Array:
        """`numbers`, with far values pulled in to the usual ones if they are few."""
        assert self.numbers is not None
        usual = self.numbers[self.far_sides == 0]
        if self._far_rows > max(_FEW_ROWS, _FEW_SHARE * self._rows):
            return self.numbers
        return self.numbers.clip(usual.min(), usual.max())

    @cached_property
    def thens(self) -> tuple[Condition, ...]:
        name = self._column.name
        if self.numbers is None:
            return tuple(Condition(name, "==", label) for label in self.classes)
        return self.sides_of(self._typical_mean(self.numbers))

    def sides_of(self, mean: float) -> tuple[Condition, ...]:
        """At most a number's mean, and above it."""
        assert self.numbers is not None
        deviation = self._typical_mean(np.abs(self.numbers - mean))
        if deviation:  # to a tenth of that or finer, so that the short number still parts the rows as the mean does
            mean = round(mean, 1 - math.floor(math.log10(deviation)))
        return tuple(Condition(self._column.name, op, _whole_if_it_is(mean)) for op in ("<=", ">"))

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
        if self.numbers is None or not self.far_sides.any():
            return
        name, limits = self._column.name, []
        for side, op in ((-1, ">"), (1, "<=")):
            if (self.far_sides == side).any():
                limit = short_threshold(self._column, self.numbers[self.far_sides <= min(side, 0)].max())
                limits.append(Condition(name, op, _whole_if_it_is(float(limit))))
        yield (
            f"The target {name!r} lies far from its usual values in {plural(self._far_rows, 'row')}. Every figure "
            "counts them as they are. If they are errors, correct them, or leave them out with "
            f"--where {shlex.quote(format_conditions(limits))}."
        )

    def check(self) -> None:
        """Refuse a target that leaves nothing to predict, or that could be read in two ways."""
        column = self._column if self.numbers is not None else self.as_classes()
        if len(column.distinct) == 1:
            kind = "class" if self.numbers is None else "value"
            raise InputError(
                f"The target {column.name!r} has one {kind}, {column.levels[0]!r}, so there is nothing to predict."
            )
        if self.numbers is None:
            totals = column.tally(self._weights)
            self.ask_if_amounts(totals * (self._row_weights.effective_rows / totals.sum()))
        elif column.name not in self._options.keep:
            doubtful_targets.ask_about_codes(column, column.tally(self._counts))

    def ask_if_amounts(self, rows: Array) -> None:
        """Refuse classes that may be amounts, unless the options say what they are. `rows` are those of each."""
        options = self._options
        if options.numeric is None and self._column.name not in (*options.keep, *options.nominal, *options.cuts):
            doubtful_targets.ask_if_amounts(self._column, rows)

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

    @property
    def _rows(self) -> float:
        return float(len(self._column.data) if self._counts is None else self._counts.sum())

    @property
    def _far_rows(self) -> float:
        is_far = self.far_sides != 0
        return float(is_far.sum() if self._counts is None else self._counts[is_far].sum())

    def _typical_mean(self, numbers: Array) -> float:
        """Without the rows of far values, unless those are common."""
        is_kept = (self.far_sides == 0) | (self._far_rows > max(_FEW_ROWS, _COMMON_SHARE * self._rows))
        return float(np.average(numbers[is_kept], weights=None if self._weights is None else self._weights[is_kept]))


def _numbers(column: Column, options: DataOptions, row_numbers: Array) -> Array | None:
    can_be = column.kind == "number" and column.name not in options.nominal
    if options.numeric and not can_be:
        raise InputError(f"'numeric' needs a target of numbers, and {column.name!r} holds classes.")
    if can_be and (beyond := np.abs(column.data) > LARGEST_NUMBER).any():
        row = int(beyond.argmax())
        size = "infinite" if np.isinf(column.data[row]) else f"past the limit of {LARGEST_NUMBER:g}"
        raise InputError(f"The target {column.name!r} is {size} in data row {row_numbers[row]}. Correct or remove it.")
    return column.data if can_be and not options.holds_labels(column.name, len(column.distinct)) else None


def _whole_if_it_is(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < LARGEST_EXACT else number


def _refuse_doubtful_labels(column: Column, row_numbers: Array) -> None:
    name = column.name
    if pair := case_twins(column.texts):
        raise InputError(
            f"The target {name!r} holds both {pair[0]!r} and {pair[1]!r}. Spell each class one way or, if they "
            f"are different classes, list {name!r} under 'nominal'."
        )
    if gaps := [index for index, text in enumerate(column.texts) if is_missing_word(str(text))]:
        rows = np.flatnonzero(column.data == gaps[0])
        raise InputError(
            f"The target {name!r} is {column.texts[gaps[0]]!r} in {plural(len(rows), 'row')}, first in data row "
            f"{row_numbers[rows[0]]}. If that means missing, list it under 'missing' to skip those rows. If it is a "
            f"class, list {name!r} under 'nominal'."
        )


def _usual_range(values: Array, rows: Array) -> tuple[float, float]:
    """The least and the greatest usual value. `values` ascend, and `rows` says how many rows have each."""
    middle = _median_place(rows)
    distances, off_middle = np.abs(values - values[middle]), np.where(np.arange(len(rows)) == middle, 0, rows)
    if not off_middle.any():
        return float(values[middle]), float(values[middle])
    # Where most rows have one value, such as a cost of 0, the others show what is usual.
    by_distance = np.argsort(distances, kind="stable")
    width = 2 * float(distances[by_distance[_median_place(off_middle[by_distance])]])
    most = min(_MOST_FAR * rows.sum(), off_middle.sum() / 2)
    below = _last_usual(distances[middle::-1], rows[middle::-1], width, most)
    above = _last_usual(distances[middle:], rows[middle:], width, most)
    return float(values[middle - below]), float(values[middle + above])


def _median_place(rows: Array) -> int:
    return int(np.searchsorted(np.cumsum(rows), rows.sum() / 2))


def _last_usual(distances: Array, rows: Array, width: float, most: float) -> int:
    """Its position among ascending `distances`, which count as no less than `width`. At most `most` rows lie beyond."""
    up_to, last = np.cumsum(rows), len(rows) - 1
    first = int(np.searchsorted(up_to, up_to[-1] - most))
    distances = np.maximum(distances, width)
    while first < last:  # far values may come in several tiers, and the clearest is cut off first
        beyond = up_to[last] - up_to[first:last]
        stretches = np.maximum(LONE_STRETCH ** (1 / beyond), _STRETCH)
        ends = np.searchsorted(distances[: last + 1], stretches * distances[first:last]) - 1
        near = (up_to[ends] - up_to[first:last]) / beyond
        if near.min() > _MOST_NEAR:
            break
        # The nearest rows beyond that point may still be usual ones, so the cut goes in the widest gap among them.
        start = first + int(near.argmin())
        stop = int(np.searchsorted(up_to, up_to[start] + _MOST_NEAR * beyond[start - first], side="right"))
        last = start + int(np.diff(np.log(distances[start : stop + 1])).argmax())
    return last
