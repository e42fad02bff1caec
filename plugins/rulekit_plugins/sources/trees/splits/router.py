"""What all features share: where their missing cells go."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rulekit import Array, Condition, InputError
from rulekit_plugins.sources.trees.features import cells
from rulekit_plugins.sources.trees.features.feature import Feature
from rulekit_plugins.sources.trees.features.inputs import Inputs
from rulekit_plugins.sources.trees.features.steps import Code, UnknownValueError
from rulekit_plugins.sources.trees.tree import Region, Split, Tree

Sides: TypeAlias = tuple[Region, Region]
"""The rows that go left, and right."""
RoutedTree: TypeAlias = tuple[Tree, Callable[[Split], Sides]]
"""A tree, with the function that gives the sides of its splits."""


class Router:
    """Turns the splits of one feature into conditions."""

    def __init__(self, feature: Feature, inputs: Inputs) -> None:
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
        spellings = cells.missing_cells(self.inputs.table, self.column.name)
        return [self._as_fed(cell) for cell in spellings] or [self._blank]

    @cached_property
    def _blank(self) -> Any:
        """NaN; or None, if only that is a category, as from polars, and the table does not tell the two apart."""
        gaps = [cell for step in self.feature.opening if isinstance(step, Code) for cell in step.known if pd.isna(cell)]
        table = self.inputs.table
        tells_apart = table.path is None and pd.api.types.is_object_dtype(cells.frame_dtype(table, self.column.name))
        return None if len(gaps) == 1 and gaps[0] is None and not tells_apart else np.nan

    def _as_fed(self, cell: Any) -> Any:
        """A frame goes to a model as it is. Of a file, a cell is NaN unless the model knows that very spelling."""
        if pd.isna(cell):
            return None if cell is None and self.feature.is_encoded else self._blank
        for value in (value for step in self.feature.opening for value in step.known):
            if cells.meaning(value) == cells.meaning(cell):
                return value
        number = cells.as_number(cell)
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
