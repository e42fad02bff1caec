"""The splits of a feature that rises with its column: each is a threshold in the column's own unit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulekit import Array, Condition
from rulekit_plugins.sources.trees.features import cells
from rulekit_plugins.sources.trees.features.feature import Feature
from rulekit_plugins.sources.trees.features.inputs import Inputs
from rulekit_plugins.sources.trees.splits.router import Router, Sides, all_but, among
from rulekit_plugins.sources.trees.splits.thresholds import Thresholds
from rulekit_plugins.sources.trees.tree import Region, Split


class BySize(Router):
    """`bounds` are those of all the splits that it will be asked about."""

    def __init__(self, feature: Feature, inputs: Inputs, bounds: set[float]) -> None:
        super().__init__(feature, inputs)
        stored = cells.number_dtype(inputs.table, self.column.name)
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
