"""How much each row counts: its weight, times the number of identical rows that it stands for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from rulekit.errors import InputError

Array = npt.NDArray[Any]

_RELATIVE_BITS = 36  # enough for any proof's tolerance, and too few to keep the rounding noise of a scaling


@dataclass(frozen=True, eq=False)
class Weights:
    """`importance` says how much a row matters, and `counts` how many rows it stands for. None is all ones."""

    rows: int
    importance: Array | None = None
    counts: Array | None = None

    def take(self, rows: Array) -> "Weights":
        """The weights of the rows at these positions."""
        return Weights(len(rows), *(None if part is None else part[rows] for part in (self.importance, self.counts)))

    @cached_property
    def combined(self) -> Array | None:
        product = self._or_ones(self.importance) * self._or_ones(self.counts)
        return None if (product == 1).all() else product

    @cached_property
    def total(self) -> float:
        return self.rows if self.combined is None else float(self.combined.sum())

    @cached_property
    def are_whole(self) -> bool:
        return self.combined is None or bool((self.combined % 1 == 0).all() and self.total < 2**53)

    @cached_property
    def scale(self) -> float:
        return 1.0 if self.importance is None or not self.rows else float(self.importance.min())

    @cached_property
    def relative(self) -> Array | None:
        product = self._relative_importance * self._or_ones(self.counts)
        return None if (product == 1).all() else product

    @cached_property
    def effective_rows(self) -> float:
        """Kish's effective sample size."""
        importance, counts = self._relative_importance, self._or_ones(self.counts)
        return float((counts * importance).sum() ** 2 / (counts * importance**2).sum()) if self.rows else 0.0

    @cached_property
    def _relative_importance(self) -> Array:
        return without_noise(self._or_ones(self.importance) / self.scale)

    def _or_ones(self, part: Array | None) -> Array:
        return np.ones(self.rows) if part is None else part


def without_noise(ratios: Array) -> Array:
    """Ratios, rounded so that they are the same whatever the unit of the numbers that were divided."""
    fraction, exponent = np.frexp(ratios)
    return np.asarray(np.ldexp(np.round(np.ldexp(fraction, _RELATIVE_BITS)), exponent - _RELATIVE_BITS))


def checked_weights(given: npt.ArrayLike, rows: int, what: str, whole: bool) -> Array:
    weights = np.asarray(given, np.float64)
    if weights.shape != (rows,):
        raise InputError(f"There are {rows:,} rows, and weights of shape {weights.shape}.")
    good = np.isfinite(weights) & (weights >= 0)
    if whole:
        good &= weights == np.floor(weights)
    if not good.all():
        numbers = "whole numbers" if whole else "numbers"
        raise InputError(f"{what} must hold {numbers} of 0 or more; data row {int(good.argmin()) + 1} does not.")
    return weights
