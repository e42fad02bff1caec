"""A domain on some rows: a lever for each column that can change, in that column's own units."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

import rulekit
from rulekit import Array, Condition
from rulekit.helpers import Column
from rulekit_plugins.selectors.achievability.domain import COSTS, Change, Domain, Ordered

Columns: TypeAlias = Callable[[str], Column]


class Targets(NamedTuple):
    """What a column can move to, as ascending entries of its data."""

    entries: Array
    means: dict[str, Array]  # for each column that a `mean` effect sets, its value at each entry. NaN is no effect


@dataclass(frozen=True)
class Entry:
    """One `[[change]]`. `starts` and `ends` are entries of the column's data; None is any."""

    change: Change
    starts: Array | None
    ends: Array | None
    when: Array  # for each row

    @property
    def cost(self) -> int:
        return COSTS.index(self.change.cost)

    def matches(self, start: Array, end: Array) -> Array:
        return among(start, self.starts) & among(end, self.ends)


@dataclass(frozen=True)
class Lever:
    column: Column
    targets: Targets
    only_listed: bool
    order: Array | int | None  # the column's data from lowest to highest, or 1 or -1 for a direction
    entries: list[Entry]

    @property
    def affected(self) -> set[str]:
        """The columns that its side effects touch."""
        return {name for entry in self.entries for name in entry.change.effects}

    def height(self, data: Array) -> Array:
        """Where values stand along the order. NaN for a value that has no place in it."""
        if self.order is None or isinstance(self.order, int):
            placed = np.where(data < 0, np.nan, data) if self.column.order else data
            return np.asarray(placed * (self.order or 1), np.float64)
        sorter = np.argsort(self.order)
        place = sorter[np.searchsorted(self.order, data, sorter=sorter).clip(max=len(sorter) - 1)]
        return np.where(self.order[place] == data, place, np.nan)

    def goes_forward(self, start: Array, end: Array) -> Array:
        return start != end if self.order is None else self.height(end) > self.height(start)


def make_levers(domain: Domain, columns: Columns, targets: Mapping[str, Targets]) -> dict[str, Lever]:
    """For the columns of `targets`, from a domain that has been checked."""
    levers = {}
    for name, reachable in targets.items():
        column, role = columns(name), domain.columns[name]
        entries = [_entry(change, columns) for change in domain.change if change.column == name]
        order = _order(column, role) if isinstance(role, Ordered) else None
        levers[name] = Lever(column, reachable, role == "partial", order, entries)
    return levers


def targets_in(table: rulekit.Table, domain: Domain, positive: int) -> dict[str, Targets]:
    """A column can move to any finite value that the table has."""
    targets = {}
    for name in domain.changeable:
        column, changes = table.column(name), [change for change in domain.change if change.column == name]
        is_finite = np.isfinite(column.distinct)
        averaged = [other for change in changes for other, effect in change.effects.items() if effect.mean]
        means = {other: _means(table.column(other), column, table, positive)[is_finite] for other in averaged}
        targets[name] = Targets(column.distinct[is_finite], means)
    return targets


def among(data: Array, values: Array | None) -> Array:
    return np.ones(len(data), bool) if values is None else np.isin(data, values)


def encoded(column: Column, values: tuple[rulekit.Value, ...]) -> Array:
    return np.array([column.encode(value) for value in values], np.float64)


def decoded(column: Column, data: Array) -> Array:
    """Entries as values, with None for missing."""
    distinct, inverse = np.unique(data, return_inverse=True)
    missing = column.test(Condition(column.name, "is missing"), distinct)
    values = [None if gap else column.decode(entry) for entry, gap in zip(distinct.tolist(), missing, strict=True)]
    return np.array(values, object)[inverse]


def _order(column: Column, role: Ordered) -> Array | int:
    if isinstance(role.order, str):
        return 1 if role.order == "increasing" else -1
    return encoded(column, role.order)


def _entry(change: Change, columns: Columns) -> Entry:
    column = columns(change.column)
    when = np.ones(len(column.data), bool)
    for condition in change.conditions:
        when &= columns(condition.column).test(condition)
    starts, ends = (None if side is None else encoded(column, side) for side in (change.from_, change.to))
    return Entry(change, starts, ends, when)


def _means(column: Column, by: Column, table: rulekit.Table, positive: int) -> Array:
    """The column's mean over the positive rows with each value of `by`."""
    rows = (table.labels == positive) & ~column.missing & ~by.missing
    weights = np.ones(rows.sum()) if table.weights is None else table.weights[rows]
    sums, counts = (
        np.bincount(by.codes[rows], each, len(by.distinct)) for each in (weights * column.data[rows], weights)
    )
    return np.asarray(np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0))
