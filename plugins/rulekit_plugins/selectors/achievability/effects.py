"""The table's columns after some moves and their side effects."""

from collections.abc import Mapping, Sequence

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.achievability.moves import Move


def apply_effects(
    moves: Sequence[Move], conflicts: Mapping[str, str], table: rulekit.Table, positive: int
) -> dict[str, Array]:
    """The new data of each column that a side effect touches. Effects act on top of a column's own change."""
    after = {}
    for name in dict.fromkeys(
        name for move in moves for entry in move.lever.entries for name in entry.effects
    ):
        column = table.column(name)
        own = next((move for move in moves if move.lever.column is column), None)
        before = column.data.astype(np.float64) if own is None else own.end[own.situation]
        result, touched = before, np.zeros(len(table), bool)
        for move in moves:
            if any(name in entry.effects for entry in move.lever.entries):
                added, assigned = (each[move.situation] for each in _effect_on(column, move, table, positive))
                applies, value = (
                    ~(np.isnan(added) & np.isnan(assigned)),
                    np.where(np.isnan(assigned), before + added, assigned),
                )
                rule = conflicts.get(name)
                both = (
                    result + (value - before)
                    if rule == "sum"
                    else (np.fmin if rule == "min" else np.fmax)(result, value)
                )
                result, touched = np.where(applies, np.where(touched, both, value), result), touched | applies
        after[name] = result
    return after


def _effect_on(
    column: rulekit.Column, move: Move, table: rulekit.Table, positive: int
) -> tuple[Array, Array]:
    """For each situation, what is added to the column and what it is set to. NaN is nothing."""
    added, assigned = np.full((2, len(move.end)), np.nan)
    for position, entry in enumerate(move.lever.entries):
        effect, using = entry.effects.get(column.name), move.entry == position
        if effect is None:
            continue
        if effect.add is not None:
            added[using] = effect.add
        elif effect.set is not None:
            assigned[using] = column.encode(effect.set)
        else:
            changed = move.lever.column
            assigned[using] = _means(column, changed, table, positive)[
                np.searchsorted(changed.distinct, move.end[using])
            ]
    return added, assigned


def _means(column: rulekit.Column, by: rulekit.Column, table: rulekit.Table, positive: int) -> Array:
    """The column's mean over the positive rows with each value of `by`. NaN, so no effect, where there are none."""
    rows = (table.labels == positive) & ~column.missing & ~by.missing
    weights = np.ones(rows.sum()) if table.weights is None else table.weights[rows]
    sums, counts = (
        np.bincount(by.codes[rows], each, len(by.distinct)) for each in (weights * column.data[rows], weights)
    )
    return np.asarray(np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0))
