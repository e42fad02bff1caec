"""A domain on some rows: a lever for each column that can change, in that column's own units.

`checked_levers` also holds the domain against a table, before any mining.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

import rulekit
from rulekit import Array, Condition, InputError
from rulekit.helpers import Column, did_you_mean, listed
from rulekit_plugins.selectors.achievability.domain import COSTS, Change, Domain, Ordered

Columns: TypeAlias = Callable[[str], Column]


class Targets(NamedTuple):
    """What a column can move to, as ascending entries of its data."""

    entries: Array
    means: dict[str, Array]  # for each column that a `mean` effect sets, its value at each entry. NaN is no effect


@dataclass(frozen=True)
class ChangeEntry:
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
    entries: list[ChangeEntry]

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


def _entry(change: Change, columns: Columns) -> ChangeEntry:
    column = columns(change.column)
    when = np.ones(len(column.data), bool)
    for condition in change.conditions:
        when &= columns(condition.column).test(condition)
    starts, ends = (None if side is None else encoded(column, side) for side in (change.from_, change.to))
    return ChangeEntry(change, starts, ends, when)


def _means(column: Column, by: Column, table: rulekit.Table, positive: int) -> Array:
    """The column's mean over the positive rows with each value of `by`."""
    rows = (table.labels == positive) & ~column.missing & ~by.missing
    weights = np.ones(rows.sum()) if table.weights is None else table.weights[rows]
    sums, counts = (
        np.bincount(by.codes[rows], each, len(by.distinct)) for each in (weights * column.data[rows], weights)
    )
    return np.asarray(np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0))


def checked_levers(domain: Domain, table: rulekit.Table, positive: int) -> dict[str, Lever]:
    for name, role in domain.columns.items():
        with _about(f"[columns] {name}"):
            column = _column(table, name)
            if isinstance(role, Ordered):
                _check_order(column, role)
    for change in domain.change:
        with _about(_title(domain, change)):
            _check_change(change, domain, table)
    if not domain.change and all(domain.columns[name] == "partial" for name in domain.changeable):
        raise InputError(
            "[columns]: nothing is actionable. Mark a column actionable or ordered, or list a change for a partial one."
        )
    levers = make_levers(domain, table.column, targets_in(table, domain, positive))
    for lever in levers.values():
        for pair in itertools.combinations(lever.entries, 2):
            _check_overlap(domain, lever, table.labels != positive, table.row_numbers, *pair)
    _check_conflicts(domain, table)
    return levers


@contextlib.contextmanager
def _about(entry: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{entry}: {error}") from None


def _title(domain: Domain, change: Change) -> str:
    number = next(number for number, each in enumerate(domain.change, 1) if each is change)
    return f"change {number} ({change.column})"


def _column(table: rulekit.Table, name: str) -> Column:
    if name == table.target:
        raise InputError(f"{name!r} is the target, which the domain may not touch.")
    return table.column(name)


def _known(column: Column, values: tuple[rulekit.Value, ...]) -> Array:
    entries = encoded(column, values)
    for value, entry in zip(values, entries, strict=True):
        if not column.is_numeric and entry not in column.distinct:
            raise InputError(f"{column.name!r} has no value {value!r}.{did_you_mean(value, column.levels)}")
    return entries


def _check_order(column: Column, role: Ordered) -> None:
    if isinstance(role.order, str):
        if column.kind == "text" and not column.order:
            raise InputError(f"text cannot be {role.order}. List its values from lowest to highest.")
        return
    order = _known(column, role.order)
    if len(set(order.tolist())) < len(order):
        raise InputError("the order lists a value twice.")
    if left_out := [repr(column.decode(entry)) for entry in np.setdiff1d(column.distinct, order)]:
        raise InputError(f"the order lacks {listed(left_out)}. It needs every value of the column.")


def _check_change(change: Change, domain: Domain, table: rulekit.Table) -> None:
    column = _column(table, change.column)
    if column.name not in domain.changeable:
        raise InputError("that column is stable. List it under [columns] as partial, actionable or ordered.")
    with _about("when"):
        for condition in change.conditions:
            tested = _column(table, condition.column)
            _known(tested, condition.values if tested.kind == "text" else ())
            tested.test(condition, tested.data[:0])  # refuses a test that does not suit the column
    for name, effect in change.effects.items():
        with _about(f"the effect on {name}"):
            affected = _column(table, name)
            if effect.set is not None:
                _known(affected, (effect.set,))
            elif affected.kind != "number" or affected.nominal:
                raise InputError(
                    f"add and mean need numbers, and {name!r} is "
                    f"{affected.kind + 's' if affected.is_numeric else 'nominal'}. Use set."
                )
    _known(column, (*(change.from_ or ()), *(change.to or ())))


def _check_overlap(
    domain: Domain, lever: Lever, movable: Array, row_numbers: Array, one: ChangeEntry, other: ChangeEntry
) -> None:
    column = lever.column
    rows = movable & one.when & other.when & among(column.data, one.starts) & among(column.data, other.starts)
    ends = column.distinct[among(column.distinct, one.ends) & among(column.distinct, other.ends)]
    for end in ends[np.argsort(-lever.height(ends))[:2]]:  # if neither of the furthest two can be reached, none can
        clash = rows & lever.goes_forward(column.data, np.full(len(rows), end))
        if clash.any():
            raise InputError(
                f"{_title(domain, one.change)} and {_title(domain, other.change)} both allow data row "
                f"{row_numbers[clash.argmax()]} to move to {column.decode(end)!r}. Make their from, to or when differ."
            )


def _check_conflicts(domain: Domain, table: rulekit.Table) -> None:
    for name in domain.conflicts:
        with _about(f"[conflicts] {name}"):
            if not _column(table, name).is_numeric:
                raise InputError("sum, max and min need numbers, and that column is nominal.")
    for one, other in itertools.combinations(domain.change, 2):
        shared = one.effects.keys() & other.effects.keys() if one.column != other.column else set()
        for name in sorted(shared - domain.conflicts.keys()):
            if one.effects[name].set is None or one.effects[name] != other.effects[name]:
                fix = (
                    f'Add {name} = "sum", "max" or "min" under [conflicts].'
                    if table.column(name).is_numeric
                    else "Let both set the same value."
                )
                raise InputError(
                    f"{_title(domain, one)} and {_title(domain, other)} both affect {name!r}, and the conflict is "
                    f"unresolved. {fix}"
                )
