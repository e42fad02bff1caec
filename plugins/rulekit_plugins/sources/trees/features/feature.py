"""A feature: one column of the table, and the steps that its cells take on their way to a model."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from rulekit import Array
from rulekit_plugins.sources.trees.features.steps import Blank, Code, Fill, Flag, Pick, Step, as_objects


@dataclass(frozen=True, eq=False)
class Feature:
    """`dtype` is that of its numbers after the steps. `name` is what the model calls the column."""

    name: str
    column: str | None
    """None if the table lacks it, which matters only if the feature reaches the model."""
    dtype: np.dtype[Any]
    steps: tuple[Step, ...] = ()
    sparse_after: int | None = None
    """If it is in a sparse matrix: after how many of the steps its zeros were left out."""

    def then(self, *steps: Step, dtype: Any = None) -> Self:
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        return dataclasses.replace(self, steps=(*self.steps, *steps), dtype=dtype)

    def coded(self, categories: Sequence[Any]) -> Self:
        """As a pandas category: each cell's position among these, and missing for any other."""
        return self.then(Code(categories), Pick(np.array([*range(len(categories)), np.nan])[:, None]))

    def stored(self, sparse: bool) -> Self:
        """The same feature in a sparse matrix, or in a dense one."""
        if sparse == (self.sparse_after is not None):
            return self
        return dataclasses.replace(self, sparse_after=len(self.steps) if sparse else None)

    def with_zeros_missing(self) -> Self:
        """As XGBoost sees it, to which a cell that a sparse matrix leaves out is missing."""
        if (count := self.sparse_after) is None:
            return self
        return dataclasses.replace(self, steps=(*self.steps[:count], Blank(0, self.steps[count:])), sparse_after=None)

    def numbers(self, cells: Array) -> Array:
        for step in self.steps if len(cells) else ():  # a scaler refuses to scale nothing
            cells = step(cells)
        return cells.astype(float)

    def trend(self, numbers: Array) -> Array:
        for step in self.steps:
            numbers = step.trend(numbers)
        return numbers

    @cached_property
    def opening(self) -> tuple[Step, ...]:
        """The steps that see the table's own values: imputers, and the first step of another kind."""
        others = (count for count, step in enumerate(self.steps, 1) if not isinstance(step, Fill))
        return self.steps[: next(others, len(self.steps))]

    @property
    def is_encoded(self) -> bool:
        """Whether it goes by which value a cell has, and not by its size."""
        return any(isinstance(step, Code | Flag) for step in self.opening)

    @property
    def has_categories(self) -> bool:
        return any(isinstance(step, Code) and pd.notna(as_objects(step.categories)).any() for step in self.opening)
