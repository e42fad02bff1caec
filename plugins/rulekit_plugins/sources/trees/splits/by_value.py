"""The splits of a feature that was encoded: each side is a set of the column's values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulekit import Array, InputError
from rulekit_plugins.sources.trees.features import cells
from rulekit_plugins.sources.trees.features.feature import Feature
from rulekit_plugins.sources.trees.features.inputs import Inputs
from rulekit_plugins.sources.trees.features.steps import Fill, UnknownValueError, as_objects
from rulekit_plugins.sources.trees.splits.router import Router, Sides, all_but, among
from rulekit_plugins.sources.trees.tree import Split

_STRANGER = object()  # stands for every value that no step knows
_SHORT_SET = 4  # of values. A longer side is named by what it lacks, if an encoder takes no values but its own


class ByValue(Router):
    def __init__(self, feature: Feature, inputs: Inputs) -> None:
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
            raise cells.twins_error(name, first, second, value)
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
