"""What a model's trees split on.

A *feature* is one column of the table, and the steps that its cells take on their way to a model. A *step* is what an
encoder, a scaler or an imputer does to them.
"""

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from rulekit import Array

# What the scalers hold for each column, on the last axis.
_BY_COLUMN = ("mean_", "scale_", "min_", "center_", "lambdas_", "quantiles_")


class Step:
    """Maps cells to cells."""

    def __call__(self, cells: Array) -> Array:
        raise NotImplementedError

    def trend(self, numbers: Array) -> Array:
        """The same, as if no number were a sign of a missing cell. It never falls where `numbers` rise."""
        return numbers

    @property
    def known(self) -> Sequence[Any]:
        """The values that it treats apart from all others."""
        return ()


@dataclass(frozen=True, eq=False)
class Fill(Step):
    """An imputer: `marker` becomes `value`."""

    marker: Any
    value: Any

    def __call__(self, cells: Array) -> Array:
        filled = cells.astype(object) if isinstance(self.value, str) else cells.copy()
        filled[_matches(cells, self.marker)] = self.value
        return filled

    @property
    def known(self) -> Sequence[Any]:
        return [self.marker]


@dataclass(frozen=True, eq=False)
class Flag(Step):
    """A dummy, or an imputer's indicator: 1 for `marker`, and else 0."""

    marker: Any

    def __call__(self, cells: Array) -> Array:
        return _matches(cells, self.marker).astype(float)

    def trend(self, numbers: Array) -> Array:
        return np.zeros(len(numbers))

    @property
    def known(self) -> Sequence[Any]:
        return [self.marker]


@dataclass(frozen=True, eq=False)
class Blank(Step):
    """A model takes `marker` for a missing cell. Other cells go on through the `later` steps."""

    marker: float
    later: tuple[Step, ...] = ()

    def __call__(self, cells: Array) -> Array:
        with np.errstate(over="ignore"):
            is_blank = cells.astype(np.float32) == np.float32(self.marker)
        for step in self.later:
            cells = step(cells)
        return np.where(is_blank, np.nan, cells.astype(float))

    def trend(self, numbers: Array) -> Array:
        for step in self.later:
            numbers = step.trend(numbers)
        return numbers

    @property
    def known(self) -> Sequence[Any]:
        return [self.marker]


class UnknownValueError(Exception):
    """An encoder is set to fail on this value."""


@dataclass(frozen=True, eq=False)
class Code(Step):
    """Each cell's position among `categories`. Any other comes after them all, unless the encoder is `strict`."""

    categories: Sequence[Any]
    strict: bool = False

    def __call__(self, cells: Array) -> Array:
        unknown = len(self.categories)
        positions = np.array([self._positions.get(_key(cell), unknown) for cell in cells], int)
        if self.strict and (positions == unknown).any():
            raise UnknownValueError(cells[positions.argmax()])
        return positions

    @property
    def known(self) -> Sequence[Any]:
        return self.categories

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {_key(category): position for position, category in enumerate(self.categories)}


@dataclass(frozen=True, eq=False)
class Pick(Step):
    """Follows a `Code`. `outputs` is a dense or sparse matrix with a row for each position."""

    outputs: Any
    column: int = 0

    def __call__(self, cells: Array) -> Array:
        return np.asarray(_dense(self.outputs[:, [self.column]])[cells], float)


@dataclass(frozen=True, eq=False)
class Rescale(Step):
    """One column of a fitted scaler. The scaler itself does the sums, so that they round as they did for the model."""

    scaler: Any
    column: int
    dtype: np.dtype[Any]
    is_sparse: bool

    def __call__(self, cells: Array) -> Array:
        from scipy import sparse

        limits = np.finfo(self.dtype)
        lowest = limits.tiny if getattr(self.scaler, "method", None) == "box-cox" else limits.min
        block = np.clip(cells.astype(float), lowest, limits.max).astype(self.dtype)[:, None]
        with np.errstate(all="ignore"):
            return _dense(self._alone.transform(sparse.csr_matrix(block) if self.is_sparse else block)).astype(float)

    def trend(self, numbers: Array) -> Array:
        return self(numbers)

    @cached_property
    def _alone(self) -> Any:
        alone = copy.copy(self.scaler)
        state = vars(alone)
        state.pop("feature_names_in_", None)
        state |= {name: state[name][..., [self.column]] for name in _BY_COLUMN if state.get(name) is not None}
        state |= {"n_features_in_": 1, "_sklearn_output_config": {"transform": "default"}}
        return alone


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


def as_objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _key(cell: Any) -> Any:
    """NaN does not equal itself. None is another value than NaN, as it is to scikit-learn."""
    return pd.NA if cell is not None and pd.isna(cell) else cell


def _matches(cells: Array, marker: Any) -> Array:
    """The marker NA matches every kind of missing cell."""
    if marker is pd.NA or (cells.dtype != object and pd.isna(marker)):
        return np.asarray(pd.isna(cells))
    if cells.dtype != object:
        return np.asarray(cells == marker)
    wanted = {_key(marker)}
    return np.array([_key(cell) in wanted for cell in cells], bool)


def _dense(column: Any) -> Array:
    return np.asarray(column.toarray() if hasattr(column, "toarray") else column).ravel()
