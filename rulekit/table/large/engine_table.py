"""A table in an engine, as stages and reports see it."""

import abc
import functools
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rulekit.engines.engine import Engine
from rulekit.errors import InputError, WholeTableError
from rulekit.reading.options import DataOptions
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.table.columns import Columns
from rulekit.table.counting import Counter, KnownCounts, Summand
from rulekit.table.coverage import Coverage
from rulekit.table.measures import NumberSums
from rulekit.table.sampling import Draw, Sample, Sampled
from rulekit.table.table import Table
from rulekit.table.target import LONE_STRETCH
from rulekit.values import Array

MOST_GROUPS = 5_000_000
"""That are held in memory at once."""
_ABOUT_ROWS = re.compile(r"data row|^The target .* in [\d,]+ row")


class EngineTable(Sampled):
    """It answers for two populations, each from a table in memory.

    Whatever has an entry for each row comes from `_sample_rows`, with weights that make it an estimate of all rows.
    Totals come from `all_rows`, and the sums of `coverage` from `parts`, so those are exact.
    """

    def __init__(self, engine: Engine, sample_rows: Table, draw: Draw, redraw: Callable[[bool], Table]) -> None:
        """`redraw` gives this table with another sample, weighted or not."""
        self.engine, self._sample_rows, self._draw, self._redraw = engine, sample_rows, draw, redraw
        self._assemble(sample_rows._columns, sample_rows.options, draw.weights_of(sample_rows), sample_rows.identity)

    def __repr__(self) -> str:
        return f"<Table of {self._draw.of_rows:,} rows in {self.engine.label}, with a sample of {len(self):,}>"

    # The sample

    def suited(self, is_weighted: bool) -> Table:
        return self if is_weighted or not self._draw.is_weighted else self._redraw(False)

    def sample(self) -> Sample:
        return self._draw.sample_of(self._sample_rows)

    @cached_property
    def notes(self) -> list[str]:
        return list(map(of_the_sample, self._sample_rows.notes))

    def _changed(self, columns: Columns, options: DataOptions) -> Table:
        return self._with_sample(self._sample_rows._changed(columns, options), is_reread=columns is not self._columns)

    @abc.abstractmethod
    def _with_sample(self, sample_rows: Table, is_reread: bool) -> Table:
        """The same table. What has been counted still holds, unless cells have been read in another way."""

    # All rows

    @property
    @abc.abstractmethod
    def all_rows(self) -> Table:
        """All rows, grouped by little more than their outcome."""

    @abc.abstractmethod
    def parts(
        self, rules: RuleArray[Any], conjunctions: Sequence[Array], summands: Sequence[Summand]
    ) -> Iterator[Table]:
        """Tables in memory whose sums for these add up to those of all rows. There is at least one."""

    def known_sums(self, rules: RuleArray[Any], conjunctions: Sequence[Array]) -> list[Array] | None:
        """The weight of each conjunction's rows, if that is known without `parts`."""
        return None

    @cached_property
    def total(self) -> float:
        return self.all_rows.total

    @cached_property
    def effective_rows(self) -> float:
        return self.all_rows.effective_rows

    @cached_property
    def class_totals(self) -> Array:
        return self.all_rows.class_totals

    @cached_property
    def overall_mean(self) -> float:
        """Of a target that is a number."""
        return float(np.average(np.asarray(self.all_rows.numbers), weights=self.all_rows.weights))

    def as_counts(self, sums: Array) -> Array:
        return self.all_rows.as_counts(sums)

    def coverage(self, rules: RuleArray[Any]) -> Coverage:
        return _AllRowsCoverage(self, rules, self._known_counts)

    # Both

    @cached_property
    def has_far_values(self) -> bool:
        """Of those that the sample missed, only the least and the greatest are known."""
        if self.numbers is None or self.far_sides.any():
            return self.numbers is not None
        return bool(np.ptp(np.asarray(self.all_rows.numbers)) > LONE_STRETCH * np.ptp(self.numbers))

    @cached_property
    def thens(self) -> tuple[Condition, ...]:
        """A number parts at the mean of all rows, unless there are far values in that."""
        if self.numbers is None or self.has_far_values:
            return self._target.thens
        return self._target.sides_of(self.overall_mean)

    def check(self) -> None:
        """A sample favours rare classes, so all rows must tell whether those may be amounts."""
        has_classes = self.target is not None and self.numbers is None
        sample_rows = self._sample_rows.with_options(numeric=False) if has_classes else self._sample_rows
        try:
            sample_rows.check()
        except InputError as error:
            raise InputError(of_the_sample(str(error))) from None
        if has_classes:
            self._target.ask_if_amounts(self.class_totals * (self.effective_rows / self.total))


class _AllRowsCoverage(Coverage):
    """Sums are of all rows, and bitsets of the sample. So is a sum of numbers that are given for each sampled row."""

    table: EngineTable

    def __init__(self, table: EngineTable, rules: RuleArray[Any], known: KnownCounts) -> None:
        super().__init__(table, rules, known)

    def add_up(self, conjunctions: Sequence[Array], summands: Sequence[Summand]) -> list[Array]:
        if any(each.is_by_row for each in summands):
            return super().add_up(conjunctions, summands)
        is_plain = len(summands) == 1 and not summands[0].where and summands[0].times is None
        if is_plain and (known := self.table.known_sums(self.rules, conjunctions)) is not None:
            return [each[:, None] for each in known]
        sums = (counter.add_up(conjunctions, summands) for counter in self._counters(conjunctions, summands))
        return functools.reduce(lambda ours, theirs: list(map(operator.add, ours, theirs)), sums)

    def add_up_first(self, summands: Sequence[Summand]) -> Array:
        if any(each.is_by_row for each in summands):
            return super().add_up_first(summands)
        return np.asarray(sum(each.add_up_first(summands) for each in self._counters([self.rules.if_ids], summands)))

    def _number_sums(self, of_ifs: Array, of_thens: Array) -> NumberSums:
        """The shape of the target's distribution is the sample's, moved to have the mean of all rows."""
        sums = super()._number_sums(of_ifs, of_thens)
        shift = self.table.overall_mean - sums.overall_mean
        return replace(sums, values=sums.values + shift)

    def _counters(self, conjunctions: Sequence[Array], summands: Sequence[Summand]) -> Iterator[Counter]:
        for part in self.table.parts(self.rules, conjunctions, summands):
            yield Coverage(part, self.rules) if part.baskets is None else part.coverage(self.rules)


def of_the_sample(message: str) -> str:
    """A message on a table's rows that numbers or counts them, as it stands for a sample."""
    return f"{message} Those are rows of the sample." if _ABOUT_ROWS.search(message) else message


def too_many_groups(count: int) -> InputError:
    return WholeTableError(
        f"These rules part the rows into {count:,} groups, past the limit of {MOST_GROUPS:,}. Use fewer rules."
    )
