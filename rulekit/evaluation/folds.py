"""Splitting rows into training and test folds."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from rulekit.data.table import Table
from rulekit.errors import InputError
from rulekit.rules.ruleset import Array

Fold = tuple[Array, Array]


def make_folds(table: Table, count: int, group: str | None, time: str | None, seed: int) -> tuple[list[Fold], str]:
    """Training and test rows for each fold, and the method in words."""
    if count < 2:
        raise InputError("There must be at least 2 folds.")
    if group is not None and time is not None:
        raise InputError("Give either group or time, not both.")
    if time is not None:
        return _by_time(table, count, time), f"{count} folds by {time}, each trained on earlier rows only"
    if table.class_totals.size and np.bincount(table.labels).max() < count:
        raise InputError(f"No class has {count} rows, so there cannot be {count} folds.")
    groups = None if group is None else _keys(table, group, count)
    splitter = (StratifiedKFold if group is None else StratifiedGroupKFold)(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about classes rarer than the folds, which the caller notes
        folds = [fold for fold in splitter.split(table.labels, table.labels, groups) if len(fold[1])]
    return folds, f"{len(folds)} stratified folds" + (f" that keep each {group} whole" if group else "")


def _keys(table: Table, name: str, least: int) -> Array:
    column = table.column(name)
    if column.has_missing:
        raise InputError(
            f"{name!r} is missing in data row {int(column.missing.argmax()) + 1}, which then fits no fold."
        )
    if len(column.distinct) < least:
        raise InputError(f"{name!r} has {len(column.distinct)} different values, and these folds need {least}.")
    return column.codes


def _by_time(table: Table, count: int, name: str) -> list[Fold]:
    """`count` + 1 periods of about equal size. Rows of one moment stay together."""
    if table.column(name).kind not in ("number", "date"):
        raise InputError(f"The time column {name!r} must hold dates or numbers.")
    moments = _keys(table, name, count + 1)
    reached = np.cumsum(np.bincount(moments))
    starts = [0]
    for period in range(1, count + 1):
        wanted = int(np.searchsorted(reached, period * len(table) / (count + 1))) + 1
        starts.append(min(max(wanted, starts[-1] + 1), len(reached) - (count + 1 - period)))
    periods = np.searchsorted(starts, moments, side="right") - 1
    return [(np.flatnonzero(periods < period), np.flatnonzero(periods == period)) for period in range(1, count + 1)]
