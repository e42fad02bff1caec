"""Columns to items, the building blocks of mined rules."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from rulekit.errors import InputError
from rulekit.model.rulesets import RuleSet
from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.values import Array

Item = tuple[Condition, ...]
"""One condition, or the two ends of a bin."""

MAX_ITEM_BYTES = 2 * 10**9


@dataclass(frozen=True)
class PackedItems:
    """A bitset for each item, over rows regrouped so that class c owns words `starts[c]` to `starts[c + 1]`.

    A table with no target has one such group. `weights` is as `rulekit.compiled.weigh` takes it.
    """

    bits: Array
    starts: Array
    weights: Array


class Items:
    """The items of a table. A mined rule holds at most one item of each column."""

    def __init__(self, table: Table, items: Sequence[Item]) -> None:
        self.table = table
        self.items = tuple(items)
        position = {name: index for index, name in enumerate(table.frame.columns)}
        self.columns = np.array([position[item[0].column] for item in items], np.int32)
        """For each item, its column's position in the table."""
        self._conditions = [condition for item in items for condition in item]
        ends = np.cumsum([len(item) for item in items], dtype=np.int32)
        pairs = [(end - 1, end - 2 if len(item) == 2 else -1) for item, end in zip(items, ends, strict=True)]
        self._ids = np.array([*pairs, (-1, -1)], np.int32)

    @staticmethod
    def of(
        table: Table,
        *,
        negations: bool = False,
        thresholds: bool = False,
        zeros: bool = True,
        min_count: float = 0,
        rare_negations: bool = True,
    ) -> "Items":
        """`column == value` for nominal columns, and bins for ordered ones. A missing cell gives no item.

        `negations` adds `!=`, and `thresholds` gives `<=` and `>` in place of bins. A column of 0 and 1 gives
        `== 0` only with `zeros` or `negations`. A value that weighs under `min_count` gives no `==`,
        and a `!=` only with `rare_negations`.
        """
        items: list[Item] = []
        for name in table.features:
            if table.column(name).is_ordered or name in table.options.cuts or name in table.options.bins:
                items += _ordered_items(table, name, thresholds)
            else:
                negated_from = (0 if rare_negations else min_count) if negations else np.inf
                items += _nominal_items(table, name, zeros or negations, min_count, negated_from)
        return Items(table, items)

    def __len__(self) -> int:
        return len(self.items)

    def take(self, indices: npt.ArrayLike) -> "Items":
        return Items(self.table, [self.items[index] for index in np.arange(len(self))[np.asarray(indices)]])

    def class_rules(self, if_items: Array, classes: Array) -> RuleSet:
        """Rules from rows of item numbers, padded with -1, and each rule's position in `table.classes`."""
        labels = [Condition(str(self.table.target), "==", label) for label in self.table.classes]
        then_ids = len(self._conditions) + np.asarray(classes, np.int32)[:, None]
        return RuleSet([*self._conditions, *labels], self._condition_ids(if_items), then_ids)

    def association_rules(self, if_items: Array, then_items: Array) -> RuleSet:
        """Rules from rows of item numbers, padded with -1, for each side."""
        return RuleSet(self._conditions, self._condition_ids(if_items), self._condition_ids(then_items))

    def bits(self, rows: slice | Array = slice(None)) -> Array:
        """A bitset for each item. `rows` is as in `Coverage.conditions`."""
        if len(self) * len(self.table) > 8 * MAX_ITEM_BYTES:
            raise InputError(
                f"{len(self):,} items on {len(self.table):,} rows are past the limit of {MAX_ITEM_BYTES // 10**9} GB "
                "of bitsets. Raise min_support, or leave out columns of many values with 'ignore'."
            )
        alone = np.arange(len(self))[:, None]
        rules = self.association_rules(alone, alone)
        conditions = self.table.coverage(rules).conditions(rows)
        bits = conditions[rules.if_ids[:, 0]]
        for item in np.flatnonzero(rules.if_ids[:, 1:] >= 0):
            bits[item] &= conditions[rules.if_ids[item, 1]]
        return np.asarray(bits)

    def packed(self) -> PackedItems:
        table = self.table
        labels = table.labels if table.target is not None else np.zeros(len(table), np.int8)
        groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
        padded = [np.pad(group, (0, -len(group) % 64), constant_values=-1) for group in groups]
        rows = np.concatenate(padded)
        starts = np.cumsum([0, *map(len, padded)]) // 64
        return PackedItems(self.bits(rows), starts, np.zeros(0) if table.weights is None else table.weights[rows])

    def _condition_ids(self, items: Array) -> Array:
        ids = self._ids if (self._ids[:, 1] >= 0).any() else self._ids[:, :1]
        return np.asarray(ids[items].reshape(len(items), items.shape[1] * ids.shape[1]))


def _ordered_items(table: Table, name: str, thresholds: bool) -> Iterator[Item]:
    points = [table.column(name).decode(cut) for cut in (table.thresholds if thresholds else table.cuts)(name)]
    at_most = [Condition(name, "<=", point) for point in points]
    above = [Condition(name, ">", point) for point in points]
    if thresholds:
        yield from ((condition,) for condition in itertools.chain(at_most, above))
    elif points:
        yield from [(at_most[0],), *zip(above, at_most[1:], strict=False), (above[-1],)]


def _nominal_items(table: Table, name: str, zeros: bool, min_count: float, negated_from: float) -> Iterator[Item]:
    column = table.column(name)
    counts = column.tally(table.weights)
    for value, count in zip(column.levels, counts.tolist(), strict=True):
        if count >= min_count and (zeros or value or not column.is_flag):
            yield (Condition(name, "==", value),)
        if count >= negated_from and len(counts) > 2:  # with two values, != one is == the other
            yield (Condition(name, "!=", value),)
