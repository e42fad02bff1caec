"""The sample that stages search on: how many rows each class gets, and what each row then stands for."""

import abc
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rulekit.errors import plural
from rulekit.reading.options import FEWEST_SAMPLED
from rulekit.table import people
from rulekit.table.table import Table
from rulekit.table.weights import Weights
from rulekit.values import Array, Value

if TYPE_CHECKING:
    from rulekit.engines.engine import Engine

DEFAULT_ROWS = 500_000
_MOST_CELLS, _FEWEST_DEFAULT_ROWS = 10_000_000, 20_000  # by default, a wide table gets fewer rows
_STREAM = (0, 2)  # no stage's random numbers, and not those of validation


@dataclass(frozen=True, eq=False)
class Sample:
    """`table` has some of `of_rows` rows, with every row of `whole_classes`."""

    table: Table
    of_rows: int
    seed: int
    is_weighted: bool
    whole_classes: tuple[Value, ...]

    @property
    def in_words(self) -> str:
        unit = "row" if self.table.baskets is None else "basket"
        words = f"The search saw a random sample of {len(self.table):,} of the {plural(self.of_rows, unit)}"
        if self.whole_classes:
            words += f", with all that have {self.table.target} = {' or '.join(map(str, self.whole_classes))}"
        words += f". The rules were then counted on all {unit}s."
        if not self.is_weighted:
            words += " Some stage cannot honour weights, so rare classes got no more than their share of the sample."
        return words

    @property
    def as_estimate(self) -> str:
        """A note for figures that come from it alone."""
        return (
            f"These figures are estimates from a sample of {len(self.table):,} of the {self.of_rows:,} rows. "
            "An audit counts a saved model on them all."
        )

    def record(self) -> dict[str, Any]:
        """As the rules file holds it."""
        rows = {"rows": len(self.table), "of_rows": self.of_rows}
        return rows | {"seed": self.seed, "weighted": self.is_weighted, "whole_classes": list(self.whole_classes)}


@dataclass(frozen=True, eq=False)
class Draw:
    """`strata` has that of each drawn row, and `sizes` the rows of each stratum in the whole table."""

    strata: Array
    sizes: Array
    seed: int
    is_weighted: bool

    @property
    def of_rows(self) -> int:
        return int(self.sizes.sum())

    def sample_of(self, drawn: Table) -> Sample:
        """`drawn` are the rows, with whatever weights they had."""
        whole_classes: tuple[Value, ...] = ()
        if drawn.target is not None and drawn.numbers is None:
            is_part = np.bincount(drawn.labels, self.stands_for() > 1, len(drawn.classes)) > 0
            is_sorted_by_class = len(self.sizes) > 1
            whole_classes = tuple(
                label for label, part in zip(drawn.classes, is_part, strict=True) if is_sorted_by_class and not part
            )
        table = drawn.reweighted(self.weights_of(drawn) if self.is_weighted else None)
        return Sample(table, self.of_rows, self.seed, self.is_weighted, whole_classes)

    def weights_of(self, drawn: Table) -> Weights:
        """A sampled row is one draw, so its count is no evidence, and becomes part of its weight."""
        weights = self.stands_for() * (1.0 if drawn.weights is None else drawn.weights)
        has_classes = drawn.target is not None and drawn.numbers is None
        worth = _worth(weights, drawn.labels if has_classes else self.strata)
        return Weights(len(drawn), weights, worth=worth, stands_for=self.stands_for(drawn.counts))

    def stands_for(self, counts: Array | None = None) -> Array:
        """Whole numbers that differ by at most 1 within a stratum and add up to its size, times any `counts`."""
        result = np.zeros(len(self.strata))
        for stratum, size in enumerate(self.sizes.tolist()):
            members = np.flatnonzero(self.strata == stratum)
            each, left = divmod(size, len(members))
            result[members] = each + np.diff(np.arange(len(members) + 1) * left // len(members))
        return result if counts is None else result * counts


class Sampled(Table, abc.ABC):
    """A table of which only a sample is at hand."""

    is_in_memory = False
    engine: "Engine"

    @cached_property
    def group(self) -> str | None:
        """A small sample may hold only one row of each customer. Then the first rows may still show repeats."""
        if (seen := super().group) is not None or self.options.group is not None:
            return seen
        keys = filter(people.is_named_as_a_key, self._features.identifiers)
        return next((name for name in keys if people.repeat_in(self.engine.first_rows[name])), None)

    @abc.abstractmethod
    def sample(self) -> Sample: ...

    @abc.abstractmethod
    def suited(self, is_weighted: bool) -> Table:
        """The same rows, with a sample that is weighted only if it may be."""


def sample_size(option: str | float | None, rows: int, columns: int) -> int | None:
    """None if all rows are to be searched."""
    if isinstance(option, str):
        return None
    if option is None:
        usual = max(min(DEFAULT_ROWS, _MOST_CELLS // columns), _FEWEST_DEFAULT_ROWS)
        return usual if rows > 2 * usual else None  # a sample of over half would save little
    size = max(round(option * rows), FEWEST_SAMPLED) if option < 1 else int(option)
    return size if size < rows else None


def allotted(sizes: Array, wanted: int, is_weighted: bool) -> Array:
    """The rows to draw of each stratum, and at least one. Each gets an equal part, and one that needs less leaves the
    rest to the others. Without weights to make up for that, each gets its share."""
    result, left, rows_left = np.zeros(len(sizes), np.int64), wanted, int(sizes.sum())
    for done, stratum in enumerate(np.argsort(sizes, kind="stable")):
        share = 1 / (len(sizes) - done) if is_weighted else sizes[stratum] / rows_left
        result[stratum] = min(max(round(left * share), 1), sizes[stratum])
        left, rows_left = left - result[stratum], rows_left - sizes[stratum]
    return result


def sample_of(table: Table, seed: int, is_weighted: bool) -> Sample | None:
    """None for a table in memory, unless its options ask for fewer rows than it has."""
    if isinstance(table, Sampled):
        return table.sample()
    size = None if table.options.sample is None else sample_size(table.options.sample, len(table), 1)
    if size is None:
        return None
    strata = table.labels if table.target is not None and table.numbers is None else np.zeros(len(table), np.intp)
    sizes, rng = np.bincount(strata), np.random.default_rng([seed, *_STREAM])
    parts = [
        rng.choice(np.flatnonzero(strata == stratum), wanted, replace=False)
        for stratum, wanted in enumerate(allotted(sizes, size, is_weighted))
    ]
    rows = np.sort(np.concatenate(parts))
    return Draw(strata[rows], sizes, seed, is_weighted).sample_of(table.take(rows))


def _worth(weights: Array, labels: Array) -> float:
    """How many rows' worth of evidence a unit of weight is.

    Kish's formula would all but ignore a rare class that was kept whole, though its rows carry nearly all the evidence.
    This scale gives a log odds ratio between the two largest classes the variance that it has in the sample.
    """
    totals = np.bincount(labels, weights)
    largest = np.argsort(-totals, kind="stable")[:2]
    effective = totals[largest] ** 2 / np.bincount(labels, weights**2)[largest]
    return float((1 / totals[largest]).sum() / (1 / effective).sum())
