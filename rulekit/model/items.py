"""Columns to items, the building blocks of mined rules."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from rulekit.errors import InputError
from rulekit.model.sets import RuleSet
from rulekit.reading.baskets.store import Baskets, Sparse
from rulekit.rules.condition import Condition
from rulekit.table.baskets.columns import MAX_DENSE_CELLS
from rulekit.table.counting import Summand
from rulekit.table.coverage import unpack_bits
from rulekit.table.special import apart_from_codes
from rulekit.table.table import Table
from rulekit.values import Array

Item = tuple[Condition, ...]
"""One condition or the two ends of a bin, perhaps with another that leaves out special codes."""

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
        self.items = items if isinstance(items, _HeldItems) else tuple(items)

    @cached_property
    def columns(self) -> Array:
        """For each item, its column's position in the table."""
        if isinstance(self.items, _HeldItems):
            return self.items.numbers.astype(np.int32)
        position = {name: index for index, name in enumerate(self.table.names)}
        return np.array([position[item[0].column] for item in self.items], np.int32)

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
        if table.baskets is not None and table.target is None and not (zeros or negations):
            counts = table.baskets.counts(table.weights)
            is_wanted = (counts >= min_count) & (counts > 0)
            is_wanted[
                [table.baskets.positions[name] for name in table.options.ignore if name in table.baskets.positions]
            ] = False
            return Items(table, _HeldItems(table.baskets, np.flatnonzero(is_wanted)))
        if table.baskets is not None and len(table.features) * len(table) > MAX_DENSE_CELLS:
            raise InputError(
                f"Conditions on what baskets lack take a cell for each basket and item, and {len(table):,} baskets of "
                f"{len(table.features):,} items are past the limit of {MAX_DENSE_CELLS:,}. Leave out 'negations'."
            )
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
        chosen = np.arange(len(self))[np.asarray(indices)]
        if isinstance(self.items, _HeldItems):
            return Items(self.table, _HeldItems(self.items.baskets, self.items.numbers[chosen]))
        return Items(self.table, [self.items[index] for index in chosen])

    def class_rules(self, if_items: Array, classes: Array) -> RuleSet:
        """Rules from rows of item numbers, padded with -1, and each rule's position in `table.classes`."""
        labels = [Condition(str(self.table.target), "==", label) for label in self.table.classes]
        conditions, (if_ids,) = self._as_conditions(if_items)
        return RuleSet([*conditions, *labels], if_ids, len(conditions) + np.asarray(classes, np.int32)[:, None])

    def association_rules(self, if_items: Array, then_items: Array) -> RuleSet:
        """Rules from rows of item numbers, padded with -1, for each side."""
        conditions, (if_ids, then_ids) = self._as_conditions(if_items, then_items)
        return RuleSet(conditions, if_ids, then_ids)

    def counts(self) -> Array:
        """The rows that hold each item, by weight, as floats."""
        if isinstance(self.items, _HeldItems):
            return self.items.baskets.counts(self.table.weights)[self.items.numbers].astype(np.float64)
        return self.table.coverage(self._alone()).sums([Summand()]).by_rule[:, 0]

    def lists(self) -> Sparse:
        """[row, item], as a SciPy array that stores the rows of each item. Baskets never become bitsets on the way."""
        from scipy.sparse import csc_array

        if isinstance(self.items, _HeldItems):
            return self.items.baskets.by_item[:, self.items.numbers]
        rows = [np.flatnonzero(unpack_bits(bits, len(self.table))).astype(np.int32) for bits in self.bits()]
        starts, listed = np.cumsum([0, *map(len, rows)], dtype=np.int32), np.concatenate([np.zeros(0, np.int32), *rows])
        return csc_array((np.ones(len(listed), bool), listed, starts), shape=(len(self.table), len(self)))

    def bits(self, rows: slice | Array = slice(None)) -> Array:
        """A bitset for each item. `rows` is as in `Coverage.conditions`."""
        if len(self) * len(self.table) > 8 * MAX_ITEM_BYTES:
            raise InputError(
                f"{len(self):,} items on {len(self.table):,} rows are past the limit of {MAX_ITEM_BYTES // 10**9} GB "
                "of bitsets. Raise min_support, or leave out columns of many values with 'ignore'."
            )
        rules = self._alone()
        conditions = self.table.coverage(rules).conditions(rows)
        bits = conditions[rules.if_ids[:, 0]]
        for item, place in zip(*np.nonzero(rules.if_ids[:, 1:] >= 0), strict=True):
            bits[item] &= conditions[rules.if_ids[item, place + 1]]
        return np.asarray(bits)

    def packed(self) -> PackedItems:
        table = self.table
        labels = table.labels if table.target is not None else np.zeros(len(table), np.int8)
        groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
        padded = [np.pad(group, (0, -len(group) % 64), constant_values=-1) for group in groups]
        rows = np.concatenate(padded)
        starts = np.cumsum([0, *map(len, padded)]) // 64
        return PackedItems(self.bits(rows), starts, np.zeros(0) if table.weights is None else table.weights[rows])

    def _alone(self) -> RuleSet:
        """A rule for each item, whose IF is that item."""
        alone = np.arange(len(self))[:, None]
        return self.association_rules(alone, alone)

    def _as_conditions(self, *sides: Array) -> tuple[list[Condition], list[Array]]:
        """The conditions of the items that some side has, and each side as positions among those."""
        sides = tuple(side.astype(np.intp, copy=False) for side in sides)
        is_used = np.zeros(len(self) + 1, bool)
        for side in sides:
            is_used[side] = True
        is_used[-1] = False
        used = list(self.take(np.flatnonzero(is_used)).items)
        sizes = np.array([len(item) for item in used], np.int32)
        ids = np.full((len(self) + 1, sizes.max(initial=1)), -1, np.int32)
        for place in range(ids.shape[1]):
            ids[is_used, place] = np.where(place < sizes, np.cumsum(sizes) - sizes + place, -1)
        shaped = [ids.take(side, axis=0).reshape(len(side), side.shape[1] * ids.shape[1]) for side in sides]
        return list(itertools.chain.from_iterable(used)), shaped


class _HeldItems(Sequence[Item]):
    """Some items of baskets. A condition is made only for those that end up in a rule."""

    def __init__(self, baskets: Baskets, numbers: Array) -> None:
        self.baskets, self.numbers = baskets, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Item]:
        names = self.baskets.items
        return ((Condition.item(names[number]),) for number in self.numbers.tolist())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _HeldItems(self.baskets, self.numbers[index])
        return (Condition.item(self.baskets.items[self.numbers[index]]),)


def _ordered_items(table: Table, name: str, thresholds: bool) -> list[Item]:
    points = [table.column(name).decode(cut) for cut in (table.thresholds if thresholds else table.cuts)(name)]
    at_most = [Condition(name, "<=", point) for point in points]
    above = [Condition(name, ">", point) for point in points]
    items: list[Item] = [(condition,) for condition in (*at_most, *above)]
    if points and not thresholds:
        items = [(at_most[0],), *zip(above, at_most[1:], strict=False), (above[-1],)]
    if codes := table.codes(name):
        items = [apart_from_codes(item, table.amounts(name), codes) for item in items]
        items += [(Condition(name, "==", code),) for code in codes]
    return list(dict.fromkeys(items))


def _nominal_items(table: Table, name: str, zeros: bool, min_count: float, negated_from: float) -> Iterator[Item]:
    column = table.column(name)
    counts = column.tally(table.weights)
    for value, count in itertools.compress(zip(column.levels, counts.tolist(), strict=True), table.may_name(name)):
        if count >= min_count and (zeros or value or not column.is_flag):
            yield (Condition(name, "==", value),)
        if count >= negated_from and len(counts) > 2:  # with two values, != one is == the other
            yield (Condition(name, "!=", value),)
