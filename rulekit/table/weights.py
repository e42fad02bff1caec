"""How much each row counts: its weight, times the number of identical rows that it stands for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt

from rulekit.errors import InputError
from rulekit.reading.options import DataOptions
from rulekit.table.columns import Columns
from rulekit.values import LARGEST_EXACT, Array

_RELATIVE_BITS = 36  # enough for any proof's tolerance, and too few to keep the rounding noise of a scaling


@dataclass(frozen=True, eq=False)
class Weights:
    """`importance` says how much a row matters, and `counts` how many rows it stands for. None is all ones."""

    rows: int
    importance: Array | None = None
    counts: Array | None = None
    from_arrays: bool = False
    worth: float | None = None
    """For a sample, how many rows' worth of evidence a unit of weight is."""
    stands_for: Array | None = None
    """For a sample, how many rows of the whole each row was drawn for."""

    def take(self, rows: Array) -> "Weights":
        """The weights of the rows at these positions."""
        parts = self.importance, self.counts, self.stands_for
        importance, counts, stands_for = (None if part is None else part[rows] for part in parts)
        return Weights(len(rows), importance, counts, self.from_arrays, self.worth, stands_for)

    @cached_property
    def combined(self) -> Array | None:
        if self.importance is None and self.counts is None:
            return None
        product = self._or_ones(self.importance) * self._or_ones(self.counts)
        return None if (product == 1).all() else product

    @cached_property
    def total(self) -> float:
        return self.rows if self.combined is None else float(self.combined.sum())

    @cached_property
    def are_whole(self) -> bool:
        return self.combined is None or bool((self.combined % 1 == 0).all() and self.total < LARGEST_EXACT)

    @cached_property
    def scale(self) -> float:
        return 1.0 if self.importance is None or not self.rows else float(self.importance.min())

    @cached_property
    def relative(self) -> Array | None:
        if self.importance is None:
            return self.combined
        product = self._relative_importance * self._or_ones(self.counts)
        return None if (product == 1).all() else product

    @cached_property
    def effective_rows(self) -> float:
        """Kish's effective sample size."""
        if self.worth is not None:
            return self.total * self.worth
        if self.importance is None:
            return float(self.total)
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


def read_weights(
    columns: Columns, options: DataOptions, weights: npt.ArrayLike | None, counts: npt.ArrayLike | None
) -> Weights:
    """From the columns that the options name, or from arrays."""
    result = Weights(
        len(columns.frame),
        _read(columns, "weight", options.weight, weights),
        _read(columns, "count", options.count, counts),
        from_arrays=weights is not None or counts is not None,
    )
    if result.rows and result.total == 0:
        raise InputError("Every row's weight or count is zero.")
    return result


def _read(columns: Columns, what: str, name: str | None, given: npt.ArrayLike | None) -> Array | None:
    rows = len(columns.frame)
    if name is not None and given is not None:
        raise InputError(f"Give either a {what} column or an array of {what}s, not both.")
    if name is not None:
        given = columns[name].data if columns[name].kind == "number" else np.full(rows, np.nan)
    if given is None:
        return None
    values = np.asarray(given, np.float64)
    if name is None:  # an array is also for the rows that have been left out
        if values.shape != (columns.given_rows,):
            raise InputError(f"There are {columns.given_rows:,} rows, and {what}s of shape {values.shape}.")
        values = values if columns.positions is None else values[columns.positions]
    return checked_weights(values, what, name, columns.row_numbers)


def checked_weights(values: Array, what: str, name: str | None, row_numbers: Array) -> Array:
    """`what` is weight or count, and `name` their column."""
    good = np.isfinite(values) & (values >= 0)
    if what == "count":
        good &= values == np.floor(values)
    if not good.all():
        where = f"The {what} column {name!r}" if name else f"The {what}s"
        numbers = "whole numbers" if what == "count" else "numbers"
        row = row_numbers[good.argmin()]
        raise InputError(f"{where} must hold {numbers} of 0 or more; data row {row} does not.")
    return values
