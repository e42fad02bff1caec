"""A domain checked against a table: a lever for each column that can change, in that column's own units."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import rulekit
from rulekit import Array, Column, InputError
from rulekit_plugins.selectors.achievability.domain import COSTS, Change, Domain, Effect, Ordered


@dataclass(frozen=True)
class Entry:
    """One `[[change]]`. `starts` and `ends` are entries of the column's data; None is any."""

    title: str
    starts: Array | None
    ends: Array | None
    cost: int
    when: Array  # for each row
    effects: dict[str, Effect]

    def matches(self, start: Array, end: Array) -> Array:
        return _among(start, self.starts) & _among(end, self.ends)


@dataclass(frozen=True)
class Lever:
    column: Column
    only_listed: bool
    order: Array | int | None  # the column's data from lowest to highest, or 1 or -1 for a direction
    entries: list[Entry]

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


def make_levers(domain: Domain, table: rulekit.Table, positive: int) -> dict[str, Lever]:
    levers: dict[str, Lever] = {}
    for name, role in domain.columns.items():
        with _about(f"[columns] {name}"):
            column = _column(table, name)
            if role != "stable":
                levers[name] = Lever(
                    column, role == "partial", _order(column, role) if isinstance(role, Ordered) else None, []
                )
    for number, change in enumerate(domain.change, 1):
        title = f"change {number} ({change.column})"
        with _about(title):
            if _column(table, change.column).name not in levers:
                raise InputError("that column is stable. List it under [columns] as partial, actionable or ordered.")
            levers[change.column].entries.append(_entry(title, change, table))
    if all(lever.only_listed and not lever.entries for lever in levers.values()):
        raise InputError(
            "[columns]: nothing is actionable. Mark a column actionable or ordered, or list a change for a partial one."
        )
    for lever in levers.values():
        _check_overlaps(lever, table.labels != positive)
    _check_conflicts(domain, levers, table)
    return levers


@contextlib.contextmanager
def _about(entry: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{entry}: {error}") from None


def _among(data: Array, values: Array | None) -> Array:
    return np.ones(len(data), bool) if values is None else np.isin(data, values)


def _column(table: rulekit.Table, name: str) -> Column:
    if name == table.target:
        raise InputError(f"{name!r} is the target, which the domain may not touch.")
    return table.column(name)


def _encoded(column: Column, values: tuple[rulekit.Value, ...]) -> Array:
    entries = np.array([column.encode(value) for value in values], np.float64)
    for value, entry in zip(values, entries, strict=True):
        if not column.is_numeric and entry not in column.distinct:
            raise InputError(f"{column.name!r} has no value {value!r}.{rulekit.did_you_mean(value, column.levels)}")
    return entries


def _order(column: Column, role: Ordered) -> Array | int:
    if isinstance(role.order, str):
        if column.kind == "text" and not column.order:
            raise InputError(f"text cannot be {role.order}. List its values from lowest to highest.")
        return 1 if role.order == "increasing" else -1
    order = _encoded(column, role.order)
    if len(set(order.tolist())) < len(order):
        raise InputError("the order lists a value twice.")
    if left_out := [repr(column.decode(entry)) for entry in np.setdiff1d(column.distinct, order)[:10]]:
        raise InputError(f"the order lacks {', '.join(left_out)}. It needs every value of the column.")
    return order


def _entry(title: str, change: Change, table: rulekit.Table) -> Entry:
    column, when = table.column(change.column), np.ones(len(table), bool)
    with _about("when"):
        for condition in rulekit.parse_conditions(change.when) if change.when is not None else ():
            tested = _column(table, condition.column)
            _encoded(tested, condition.values if tested.kind == "text" else ())
            when &= tested.test(condition)
    for name, effect in change.effects.items():
        with _about(f"the effect on {name}"):
            affected = _column(table, name)
            if effect.set is not None:
                _encoded(affected, (effect.set,))
            elif affected.kind != "number" or affected.nominal:
                raise InputError(
                    f"add and mean need numbers, and {name!r} is "
                    f"{affected.kind + 's' if affected.is_numeric else 'nominal'}. Use set."
                )
    starts, ends = (None if side is None else _encoded(column, side) for side in (change.from_, change.to))
    return Entry(title, starts, ends, COSTS.index(change.cost), when, change.effects)


def _check_overlaps(lever: Lever, movable: Array) -> None:
    column = lever.column
    for one, other in itertools.combinations(lever.entries, 2):
        rows = movable & one.when & other.when & _among(column.data, one.starts) & _among(column.data, other.starts)
        ends = column.distinct[_among(column.distinct, one.ends) & _among(column.distinct, other.ends)]
        heights = lever.height(ends)
        for end in ends[np.argsort(-heights)[:2]]:  # if neither of the furthest two can be reached, none can
            clash = rows & lever.goes_forward(column.data, np.full(len(rows), end))
            if clash.any():
                raise InputError(
                    f"{one.title} and {other.title} both allow data row {clash.argmax() + 1} to move to "
                    f"{column.decode(end)!r}. Make their from, to or when differ."
                )


def _check_conflicts(domain: Domain, levers: dict[str, Lever], table: rulekit.Table) -> None:
    for name in domain.conflicts:
        with _about(f"[conflicts] {name}"):
            if not _column(table, name).is_numeric:
                raise InputError("sum, max and min need numbers, and that column is nominal.")
    for first, second in itertools.combinations(levers.values(), 2):
        for one, other in itertools.product(first.entries, second.entries):
            for name in one.effects.keys() & other.effects.keys() - domain.conflicts.keys():
                if one.effects[name].set is None or one.effects[name] != other.effects[name]:
                    fix = (
                        f'Add {name} = "sum", "max" or "min" under [conflicts].'
                        if table.column(name).is_numeric
                        else "Let both set the same value."
                    )
                    raise InputError(
                        f"{one.title} and {other.title} both affect {name!r}, and the conflict is unresolved. {fix}"
                    )
