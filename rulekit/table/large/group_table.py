"""Groups of rows as a table in memory, on which the usual code counts the rules that they were grouped for."""

import dataclasses
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rulekit.reading.options import DataOptions
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.columns import Columns
from rulekit.table.coverage import Coverage
from rulekit.table.large.columns import EngineColumn
from rulekit.table.large.grouping import WORD_BITS, Key
from rulekit.table.table import Table
from rulekit.table.weights import Weights
from rulekit.values import Array


class Keys:
    """The keys of a grouping that are made of `columns`. The column `free` needs none, since its cells are known."""

    def __init__(self, keys: Sequence[Key], columns: Collection[EngineColumn], free: str | None = None) -> None:
        self._free = free
        self._bits = {
            frozenset(test.condition for test in key): bit
            for bit, key in enumerate(keys)
            if all(test.column in columns for test in key)
        }
        self.masks: dict[Condition, dict[str, int]] = {}
        """For each condition and word, the bits of the keys that hold it."""
        for conditions, bit in self._bits.items():
            for condition in conditions:
                masks, word = self.masks.setdefault(condition, {}), f"word{bit // WORD_BITS}"
                masks[word] = masks.get(word, 0) | 1 << bit % WORD_BITS

    def settle(self, vocabulary: Sequence[Condition], conjunctions: Iterable[Array]) -> bool:
        """Whether each of these is a union of keys, so that the groups tell which rows meet it."""
        is_known = np.array(
            [*(each.column == self._free or frozenset([each]) in self._bits for each in vocabulary), True]
        )
        for ids in conjunctions:
            for row in ids[~is_known[ids].all(axis=1)]:
                conditions = {vocabulary[index] for index in row if index >= 0}
                known = set().union(*(key for key in self._bits if key <= conditions))
                if any(vocabulary[index] not in known for index in row[~is_known[row]]):
                    return False
        return True


@dataclass(frozen=True, eq=False)
class GroupedColumn(Column):
    """`data` has each group's position, and no cell. A condition is taken to hold where a key that has it does, which
    is right for every union of keys. `like` is the same column in other rows."""

    like: Column = field(kw_only=True)
    keys: Keys = field(kw_only=True)
    groups: pd.DataFrame = field(kw_only=True)

    @staticmethod
    def of(like: Column, keys: Keys, groups: pd.DataFrame) -> "GroupedColumn":
        about = {each.name: getattr(like, each.name) for each in dataclasses.fields(Column) if each.name != "data"}
        return GroupedColumn(**about, data=np.arange(len(groups)), like=like, keys=keys, groups=groups)

    @cached_property
    def distinct(self) -> Array:
        return self.like.distinct

    def take(self, rows: Array) -> Column:
        return dataclasses.replace(self, data=self.data[rows])

    def test(self, condition: Condition, data: Array | None = None) -> Array:
        self.like.test(condition, self.like.data[:0])  # which refuses what does not suit the column
        passed = np.zeros(len(self.groups), bool)
        for word, mask in self.keys.masks.get(condition, {}).items():
            passed |= self.groups[word].to_numpy(np.int64) & mask != 0
        return np.asarray(passed[self.data if data is None else data])


class _GroupedColumns(Columns):
    """`frame` has the cells that the rows were grouped by."""

    def __init__(
        self, frame: pd.DataFrame, options: DataOptions, like: Columns, keys: Keys, groups: pd.DataFrame
    ) -> None:
        super().__init__(frame, options, like.origin, like.saved)
        self._like, self._keys, self._groups = like, keys, groups

    @property
    def names(self) -> Collection[str]:
        return self._like.names

    def give(self, columns: Mapping[str, Column]) -> None:
        self._typed |= columns

    def afresh(self, options: DataOptions, rows: Array | None = None) -> Columns:
        some = slice(None) if rows is None else rows
        return _GroupedColumns(self.frame.iloc[some], options, self._like, self._keys, self._groups.iloc[some])

    def _from_frame(self, name: str) -> Column:
        if name in self.frame:
            return super()._from_frame(name)
        return GroupedColumn.of(self._like[name], self._keys, self._groups)


@dataclass(frozen=True, eq=False)
class GroupWeights(Weights):
    """Each group counts as so many equal rows as have its `sums` of weights, and of their squares."""

    sums: Array = field(kw_only=True)
    are_counts: bool = field(kw_only=True)

    @staticmethod
    def of(sums: Array, squares: Array, are_whole: bool) -> "GroupWeights":
        importance = None if np.allclose(sums, squares, rtol=1e-12, atol=0) else squares / sums
        counts = sums if importance is None else sums / importance
        return GroupWeights(len(sums), importance, counts, sums=sums, are_counts=are_whole)

    @cached_property
    def combined(self) -> Array | None:
        return self.sums

    @cached_property
    def are_whole(self) -> bool:
        return self.are_counts


class GroupedTable(Table):
    """`like` is a table of some of the rows. Raw `cells` and typed `columns` have a row for each group."""

    def __init__(
        self,
        like: Table,
        keys: Keys,
        groups: pd.DataFrame,
        cells: pd.DataFrame,
        columns: Mapping[str, Column],
        weights: Weights,
    ) -> None:
        options = like.options
        if like.target is not None and like.column(like.target).kind == "number":
            options = options.model_copy(update={"numeric": like.numbers is not None})
        own = _GroupedColumns(
            cells.set_axis(groups.index) if len(cells.columns) else groups[[]], options, like._columns, keys, groups
        )
        own.give(columns)
        self._assemble(own, options, weights, uuid.uuid4())
        self._features, self._keys, self._like = like._features, keys, like

    @property
    def thens(self) -> tuple[Condition, ...]:
        return super().thens if self.numbers is None else self._like.thens

    def coverage(self, rules: RuleArray[Any]) -> Coverage:
        if not self._keys.settle(rules.vocabulary, [rules.if_ids]):
            raise ValueError("these rows were grouped for other rules")
        return super().coverage(rules)

    def read_as(self, saved: Mapping[str, Any]) -> Table:
        """The cells were read before they were grouped."""
        return self
