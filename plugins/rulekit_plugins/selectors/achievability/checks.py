"""Checking a domain against a table, before any mining."""

import contextlib
import itertools
from collections.abc import Iterator

import numpy as np

import rulekit
from rulekit import Array, InputError
from rulekit.helpers import Column, did_you_mean, listed
from rulekit_plugins.selectors.achievability.domain import Change, Domain, Ordered
from rulekit_plugins.selectors.achievability.levers import Entry, Lever, among, encoded, make_levers, targets_in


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


def _check_overlap(domain: Domain, lever: Lever, movable: Array, row_numbers: Array, one: Entry, other: Entry) -> None:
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
