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
    for name in dict.fromkeys(name for move in moves for entry in move.lever.entries for name in entry.effects):
        column = table.column(name)
        own = next((move for move in moves if move.lever.column is column), None)
        before = column.data.astype(np.float64) if own is None else own.end[own.situation]
        result, touched = before.copy(), np.zeros(len(table), bool)
        for move in moves:
            added, assigned = _effect_on(column, move, table, positive)
            applies = ~(np.isnan(added) & np.isnan(assigned))
            rows = np.flatnonzero(applies.take(move.situation)) if applies.any() else np.zeros(0, np.intp)
            situations, old = move.situation[rows], before[rows]
            new = np.where(np.isnan(assigned[situations]), old + added[situations], assigned[situations])
            if touched.any():
                rule, earlier = conflicts.get(name), result[rows]
                both = earlier + (new - old) if rule == "sum" else (np.fmin if rule == "min" else np.fmax)(earlier, new)
                new = np.where(touched[rows], both, new)
            result[rows], touched[rows] = new, True
        after[name] = result
    return after


def _effect_on(column: rulekit.Column, move: Move, table: rulekit.Table, positive: int) -> tuple[Array, Array]:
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
