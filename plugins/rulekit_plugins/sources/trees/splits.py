"""A model's splits as conditions on the table's own columns, which route rows exactly as the model does.

Each feature has a `Router`. If the feature was encoded, each side of a split is a set of the column's values. If it
rises with its column, each split is a threshold in the column's own unit.

A scaler's formula cannot simply be undone, since it rounds. So the last number that goes left is found by bisection, on
the scaler's own results. That number is long, like 45000.00031, and so it is shortened within the model's rounding.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rulekit import Array, Condition, InputError
from rulekit_plugins.sources.trees.features import Code, Feature, Fill, UnknownValueError, as_objects
from rulekit_plugins.sources.trees.inputs import (
    ModelInputs,
    as_number,
    frame_dtype,
    meaning,
    missing_cells,
    number_dtype,
    twins_error,
)
from rulekit_plugins.sources.trees.tree import Member, Region, Split, Tree

Sides: TypeAlias = tuple[Region, Region]
"""The rows that go left, and right."""
RoutedTree: TypeAlias = tuple[Tree, Callable[[Split], Sides]]
"""A tree, with the function that gives the sides of its splits."""

_STRANGER = object()  # stands for every value that no step knows
_SHORT_SET = 4  # of values. A longer side is named by what it lacks, if an encoder takes no values but its own

_LARGEST = float(np.finfo(float).max)
# How far a threshold may move, as a share of its size. A 32-bit split is two or three roundings from a round number.
_SLACK_OF_32_BITS, _SLACK_OF_64_BITS = 2.5e-7, 1e-12
_NEARLY_ZERO = 1e-30  # LightGBM and XGBoost write a split at zero as 1e-35 and the like
_MOST_DECIMALS = 6  # a column with more was never rounded
_SPARE_DECIMALS = 2  # new rows with so many more decimals than the table's still go exactly where the model sends them
_FLOAT_DIGITS = 17


class Router:
    """Turns the splits of one feature into conditions."""

    def __init__(self, feature: Feature, inputs: ModelInputs) -> None:
        self.feature, self.inputs, self.column = feature, inputs, inputs.column_of(feature)
        self._sides: dict[Split, Sides] = {}

    def sides(self, split: Split) -> Sides:
        if split not in self._sides:
            self._sides[split] = self._with_missing(split, self.present_sides(split))
        return self._sides[split]

    def present_sides(self, split: Split) -> Sides:
        """The sides of the cells that are not missing. Each conjunction has at least one condition."""
        raise NotImplementedError

    def numbers(self, fed: Sequence[Any]) -> Array:
        """What the model's trees get for these cells."""
        raise NotImplementedError

    def _with_missing(self, split: Split, sides: Sides) -> Sides:
        """A column that has no missing cell keeps its conditions plain, unless a side has nothing else."""
        if not self.column.has_missing and all(sides):
            return sides
        goes_left = split.sends_left(self._missing_numbers)
        if not len(goes_left):
            return sides
        if goes_left.any() != goes_left.all():
            fed = self._missing_cells
            raise InputError(
                f"in {self.column.name!r}, the table reads both {fed[goes_left.argmax()]!r} and "
                f"{fed[goes_left.argmin()]!r} as missing, and the model tells them apart, which no rule can. "
                "Spell missing cells in one way, or take that value out of 'missing'."
            )
        return with_missing(self.column.name, sides, bool(goes_left[0]))

    @cached_property
    def _missing_numbers(self) -> Array:
        try:
            return self.numbers(self._missing_cells)
        except UnknownValueError:
            if self.column.has_missing:
                raise self.refusal("missing cells") from None
            return np.empty(0)

    @cached_property
    def _missing_cells(self) -> list[Any]:
        """The table's missing cells, as the model would be given them."""
        spellings = missing_cells(self.inputs.table, self.column.name)
        return [self._as_fed(cell) for cell in spellings] or [self._blank]

    @cached_property
    def _blank(self) -> Any:
        """NaN; or None, if only that is a category, as from polars, and the table does not tell the two apart."""
        gaps = [cell for step in self.feature.opening if isinstance(step, Code) for cell in step.known if pd.isna(cell)]
        table = self.inputs.table
        tells_apart = table.path is None and pd.api.types.is_object_dtype(frame_dtype(table, self.column.name))
        return None if len(gaps) == 1 and gaps[0] is None and not tells_apart else np.nan

    def _as_fed(self, cell: Any) -> Any:
        """A frame goes to a model as it is. Of a file, a cell is NaN unless the model knows that very spelling."""
        if pd.isna(cell):
            return None if cell is None and self.feature.is_encoded else self._blank
        for value in (value for step in self.feature.opening for value in step.known):
            if meaning(value) == meaning(cell):
                return value
        number = as_number(cell)
        if self.inputs.is_fed_as_it_is:
            return cell if self.feature.is_encoded else number
        if not np.isnan(number):
            self.inputs.note(f"Cells of {number:g} are missing, so they go where the model sends NaN.")
        return self._blank

    def refusal(self, what: str) -> InputError:
        return InputError(
            f"the table has {what} in {self.column.name!r}, which the pipeline's encoder refuses. "
            "Leave out those rows, or fit the encoder with another handle_unknown."
        )


def routed(members: list[Member], inputs: ModelInputs, deepest: float) -> Iterator[RoutedTree]:
    """Each tree, ready for its splits down to that depth."""
    bounds: dict[Feature, set[float]] = {}
    for member in members:
        for tree in member.trees:
            for node in tree.forks(deepest):
                bounds.setdefault(member.features[tree.feature[node]], set()).add(tree.split(node).bound)
    routers = {feature: _router(feature, inputs, used) for feature, used in bounds.items()}
    for member in members:

        def sides(split: Split, features: list[Feature] = member.features) -> Sides:
            return routers[features[split.feature]].sides(split)

        for tree in member.trees:
            yield tree, sides


def _router(feature: Feature, inputs: ModelInputs, bounds: set[float]) -> Router:
    if feature.is_encoded:
        return ByValue(feature, inputs)
    column = inputs.column_of(feature)
    if column.kind not in ("number", "boolean") and len(column.distinct):
        raise InputError(
            f"the model splits {column.name!r} as a number, and the table holds {column.kind} there. "
            + inputs.advice("If it was encoded for the model, give the pipeline that does so.")
        )
    return BySize(feature, inputs, bounds)


def with_missing(column: str, sides: Sides, missing_left: bool) -> Sides:
    """The same sides, with the missing cells on one of them."""
    taker, other = sides if missing_left else sides[::-1]
    if not taker:
        taker = [(Condition(column, "is missing"),)]
    elif taker == [(Condition(column, "is present"),)]:
        taker = [()]
    else:
        taker = [tuple(dataclasses.replace(condition, or_missing=True) for condition in taker[0]), *taker[1:]]
    return (taker, other) if missing_left else (other, taker)


def among(column: str, values: Sequence[Any]) -> Region:
    return [(Condition(column, "in", values),)] if len(values) else []


def all_but(column: str, values: Sequence[Any]) -> Region:
    return [(Condition(column, "not in", values),)]


class ByValue(Router):
    def __init__(self, feature: Feature, inputs: ModelInputs) -> None:
        super().__init__(feature, inputs)
        levels = set(self.column.levels)
        # A word that an imputer puts in, such as "unknown", is a category to the encoder but no value of the column.
        fillers = [step.value for step in feature.opening if isinstance(step, Fill)]
        known = [
            (cell, value)
            for step in feature.opening
            for cell, value in inputs.values_known_to(step, self.column.name)
            if value in levels or not (isinstance(cell, str) and cell in fillers)
        ]
        self._cells = [cell for cell, _ in known]
        self._values = as_objects([value for _, value in known])
        strangers = levels.difference(self._values)
        if strangers == levels and levels and feature.has_categories:
            raise InputError(
                f"the model knows none of the values of {self.column.name!r}, such as {self.column.levels[0]!r}. "
                f"Its own are such as {feature.opening[-1].known[0]!s}. "
                + inputs.advice("Give the column as the model was given it.")
            )
        try:
            self._stranger: Array | None = self.numbers([_STRANGER])
        except UnknownValueError:
            if strangers:
                raise self.refusal(repr(min(strangers, key=str))) from None
            self._stranger = None
        self._numbers = self.numbers(self._cells)

    def numbers(self, fed: Sequence[Any]) -> Array:
        return self.feature.numbers(as_objects(fed))

    def present_sides(self, split: Split) -> Sides:
        name, goes_left = self.column.name, split.sends_left(self._numbers)
        left, right = set(self._values[goes_left]), set(self._values[~goes_left])
        if both := left & right:
            value = both.pop()
            first, second = (self._cells[(side & (self._values == value)).argmax()] for side in (goes_left, ~goes_left))
            raise twins_error(name, first, second, value)
        if self.feature.name in self.inputs.dummies:
            self._check_dummy(split)
        if self._stranger is not None:
            others_left = bool(split.sends_left(self._stranger)[0])
        elif max(len(left), len(right)) > _SHORT_SET:
            others_left = len(left) > len(right)
        else:
            return among(name, list(left)), among(name, list(right))
        named = list(right if others_left else left)
        rest = all_but(name, named)
        if self.column.kind == "boolean" and named:
            rest = among(name, [value for value in (False, True) if value not in named])
        return (rest, among(name, named)) if others_left else (among(name, named), rest)

    def _check_dummy(self, split: Split) -> None:
        """A lost column such as `contract_length` is named like a dummy of `contract`, but is not split like one."""
        numbers = self.numbers([self.feature.steps[0].known[0], _STRANGER])
        if np.ptp(split.sends_left(numbers).astype(int)) == 0:
            raise self.inputs.lacking(self.feature.name)


class Cut(NamedTuple):
    """Smaller numbers go left, and larger ones right. `value` is infinite if all go one way."""

    value: float
    goes_left: bool


class Thresholds:
    """`trend` maps a column's values, which are stored as `dtype`, to a feature's. `held` are the table's, sorted."""

    def __init__(self, trend: Callable[[Array], Array], held: Array, bounds: set[float], dtype: np.dtype[Any]) -> None:
        self._is_narrow = dtype != np.float64
        self._edges = np.concatenate([[-_LARGEST], held, [_LARGEST]])
        at_edges = np.maximum.accumulate(trend(self._edges))  # rounding can make a power dip in its last digit
        self.numbers = at_edges[1:-1]
        """The trend at each of `held`."""
        wanted = np.array([0.0, *bounds])
        self._last_left = dict(zip(wanted.tolist(), self._bisect(trend, at_edges, wanted).tolist(), strict=True))
        self._origin = self._last_left[0.0] if np.isfinite(self._last_left[0.0]) else 0.0
        with np.errstate(over="ignore"):
            decimals = [count for count in range(_MOST_DECIMALS + 1) if np.array_equal(held.round(count), held)]
        self._most_slack = 10.0 ** -(decimals[0] + _SPARE_DECIMALS) / 2 if decimals else np.inf

    def cut(self, bound: float, in_float32: bool) -> Cut:
        """The shortest threshold within rounding of the exact one that parts the table's rows in the same way."""
        exact = self._last_left[bound]
        if np.isinf(exact):
            return Cut(exact, True)
        gap = int(np.searchsorted(self._edges, exact, "right"))
        below, above = float(self._edges[gap - 1]), float(self._edges[gap])
        # The model rounded the scaled values on each side of the split, whose size grows with the way to the origin.
        width = above - below if 1 < gap < len(self._edges) - 1 else 0
        slack = (abs(exact - self._origin) + width) * (_SLACK_OF_32_BITS if in_float32 else _SLACK_OF_64_BITS)
        slack += abs(exact) * (_SLACK_OF_32_BITS if self._is_narrow else _SLACK_OF_64_BITS) + _NEARLY_ZERO
        for short in (0.0, *(float(f"{exact:.{digits}g}") for digits in range(1, _FLOAT_DIGITS))):
            if abs(short - exact) <= min(slack, self._most_slack) and below <= short <= above:
                return Cut(short, short <= exact)
        return Cut(exact, True)

    def _bisect(self, trend: Callable[[Array], Array], at_edges: Array, bounds: Array) -> Array:
        """For each bound, the largest value that the trend keeps at or below it. It starts between two rows' values."""
        gaps = np.searchsorted(at_edges, bounds, "right")
        inside = gaps.clip(1, len(self._edges) - 1)
        low, high = _ranks(self._edges[inside - 1].view(np.int64)), _ranks(self._edges[inside].view(np.int64))
        while (low + 1 < high).any():
            middle = (low >> 1) + (high >> 1) + (low & high & 1)  # their sum could overflow
            goes_left = trend(_ranks(middle).view(float)) <= bounds
            low, high = np.where(goes_left, middle, low), np.where(goes_left, high, middle)
        return np.select([gaps == 0, gaps == len(self._edges)], [-np.inf, np.inf], _ranks(low).view(float))


def _ranks(bits: Array) -> Array:
    """The bits of floats as whole numbers in the same order, with neighbours 1 apart. It is its own inverse."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)


class BySize(Router):
    """`bounds` are those of all the splits that it will be asked about."""

    def __init__(self, feature: Feature, inputs: ModelInputs, bounds: set[float]) -> None:
        super().__init__(feature, inputs)
        stored = number_dtype(inputs.table, self.column.name)
        self._dtype = stored if stored.kind == "f" else np.dtype(float)
        self._held = np.array([0.0, 1.0]) if self.column.kind == "boolean" else self.column.distinct.astype(float)
        self._held = self._held[np.isfinite(self._held)]
        self._numbers = self.numbers(self._held)
        self._thresholds = Thresholds(self._trend, self._held, bounds, self._dtype)
        # Values that stand for missing cells, such as -999 or a sparse matrix's 0, leave the trend.
        self._odd = np.flatnonzero(self._numbers != self._thresholds.numbers)

    def numbers(self, fed: Sequence[Any] | Array) -> Array:
        return self.feature.numbers(self._as_stored(np.array(fed, float)))

    def present_sides(self, split: Split) -> Sides:
        name = self.column.name
        if split.codes is not None:
            return self._by_code(split)
        if self.column.kind == "boolean" or (self.column.is_flag and len(self._odd)):
            values, goes_left = np.array([0, 1]), split.sends_left(self.numbers([0, 1]))
            return among(name, self._decoded(values[goes_left])), among(name, self._decoded(values[~goes_left]))
        goes_left = split.sends_left(self._numbers[self._odd])
        by_trend = self._thresholds.numbers[self._odd] <= split.bound
        to_left = self._decoded(self._held[self._odd][goes_left & ~by_trend])
        to_right = self._decoded(self._held[self._odd][~goes_left & by_trend])
        low, high = self._halves(split)
        return self._amended(low, to_right, to_left), self._amended(high, to_left, to_right)

    def _halves(self, split: Split) -> Sides:
        name, cut = self.column.name, self._thresholds.cut(split.bound, split.in_float32)
        if np.isinf(cut.value):
            return (all_but(name, []), []) if cut.value > 0 else ([], all_but(name, []))
        ops = ("<=", ">") if cut.goes_left else ("<", ">=")
        low, high = (Condition(name, op, self._decode(cut.value)) for op in ops)
        return [(low,)], [(high,)]

    def _amended(self, half: Region, leaving: list[Any], joining: list[Any]) -> Region:
        """No one rule says `x > 5 OR x = -999`, so values that join a half are a part of their own."""
        if leaving:
            half = [(*conditions, Condition(self.column.name, "not in", leaving)) for conditions in half]
        return half + among(self.column.name, joining)

    def _by_code(self, split: Split) -> Sides:
        """A model that was told that these numbers are codes."""
        values = np.union1d(self._held, list(split.codes or ()))
        goes_left = split.sends_left(self.numbers(values))
        if self.column.kind == "boolean":
            goes_left &= values <= 1
        named = self._decoded(values[goes_left])
        return among(self.column.name, named), all_but(self.column.name, named)

    def _trend(self, values: Array) -> Array:
        return self.feature.trend(self._as_stored(values))

    def _as_stored(self, values: Array) -> Array:
        """The table reads a 32-bit 0.3 as 0.3, and the model gets 0.30000001."""
        with np.errstate(over="ignore"):
            return values.astype(self._dtype).astype(float)

    def _decoded(self, entries: Array) -> list[Any]:
        return [self._decode(entry) for entry in entries.tolist()]

    def _decode(self, entry: float) -> Any:
        """A column with no cell filled in is read as text."""
        return entry if self.column.kind == "text" else self.column.decode(entry)
