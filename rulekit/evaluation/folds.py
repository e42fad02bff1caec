"""Splitting rows into training and test folds."""

import warnings

import numpy as np
from sklearn.model_selection import KFold, StratifiedGroupKFold, StratifiedKFold

from rulekit.errors import InputError
from rulekit.table.copies import copies_of
from rulekit.table.table import Table
from rulekit.values import Array

Fold = tuple[Array, Array]

_MOST_REPEATS_WRITTEN_OUT = 2_000_000  # rows. Past this, a row with a count stays whole in one fold


def with_repeats_written_out(table: Table) -> Table:
    """A row with a count stands for so many rows, which may fall into different folds as any others do."""
    if table.counts is None or table.counts.sum() > _MOST_REPEATS_WRITTEN_OUT:
        return table
    return table.take(np.repeat(np.arange(len(table)), table.counts.astype(np.int64)), counted_once=True)


def most_folds(table: Table) -> int:
    return len(table) if table.numbers is not None else int(np.bincount(table.labels).max())


def make_folds(table: Table, count: int, group: str | None, time: str | None, seed: int) -> tuple[list[Fold], str]:
    """Training and test rows for each fold, and the method in words."""
    if count < 2:
        raise InputError("There must be at least 2 folds.")
    if group is not None and time is not None:
        raise InputError("Give either group or time, not both.")
    if time is not None:
        return _by_time(table, count, time), f"{count} folds by {time}, each trained on earlier rows only"
    has_classes = table.numbers is None
    if most_folds(table) < count:
        lack = "No class has" if has_classes else "The table has fewer than"
        raise InputError(f"{lack} {count} rows, so there cannot be {count} folds.")
    groups = copies_of(table, count) if group is None else _keys(table, group, count)
    strata = table.labels if has_classes else np.zeros(len(table), int)  # with one stratum, groups are spread by size
    splitter = StratifiedGroupKFold if groups is not None else StratifiedKFold if has_classes else KFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about classes rarer than the folds, which the caller notes
        splits = splitter(count, shuffle=True, random_state=seed).split(strata, strata, groups)
        folds = [fold for fold in splits if len(fold[1])]
    method = f"{len(folds)} stratified folds" if has_classes else f"{len(folds)} folds"
    if groups is not None:
        method += f" that keep each {group} whole" if group else " that keep the copies of a row together"
    return folds, method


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
    if table.column(name).kind == "boolean" or (table.column(name).kind == "text" and not table.column(name).order):
        raise InputError(f"The time column {name!r} must hold dates or numbers.")
    moments = _keys(table, name, count + 1)
    reached = np.cumsum(np.bincount(moments))
    starts = [0]
    for period in range(1, count + 1):
        wanted = int(np.searchsorted(reached, period * len(table) / (count + 1))) + 1
        starts.append(min(max(wanted, starts[-1] + 1), len(reached) - (count + 1 - period)))
    periods = np.searchsorted(starts, moments, side="right") - 1
    return [(np.flatnonzero(periods < period), np.flatnonzero(periods == period)) for period in range(1, count + 1)]
