"""A column after some moves and their side effects."""

from collections.abc import Sequence

import numpy as np

from rulekit import Array
from rulekit.helpers import Column
from rulekit_plugins.selectors.achievability.moves import Move


def after_effects(column: Column, moves: Sequence[Move], conflict: str | None) -> Array:
    """The column's new data. Effects act on top of its own change, and `conflict` settles between two."""
    own = next((move for move in moves if move.lever.column.name == column.name), None)
    before = column.data.astype(np.float64) if own is None else own.end[own.situation]
    result, touched = before.copy(), np.zeros(len(before), bool)
    for move in moves:
        added, assigned = _effect_on(column, move)
        applies = ~(np.isnan(added) & np.isnan(assigned))
        rows = np.flatnonzero(applies.take(move.situation)) if applies.any() else np.zeros(0, np.intp)
        situations, old = move.situation[rows], before[rows]
        new = np.where(np.isnan(assigned[situations]), old + added[situations], assigned[situations])
        if touched.any():
            earlier, pick = result[rows], np.fmin if conflict == "min" else np.fmax
            new = np.where(touched[rows], earlier + (new - old) if conflict == "sum" else pick(earlier, new), new)
        result[rows], touched[rows] = new, True
    return result


def _effect_on(column: Column, move: Move) -> tuple[Array, Array]:
    """For each situation, what is added to the column and what it is set to. NaN is nothing."""
    added, assigned = np.full((2, len(move.end)), np.nan)
    targets = move.lever.targets
    for position, entry in enumerate(move.lever.entries):
        effect, using = entry.change.effects.get(column.name), move.entry == position
        if effect is None:
            continue
        if effect.add is not None:
            added[using] = effect.add
        elif effect.set is not None:
            assigned[using] = column.encode(effect.set)
        else:
            assigned[using] = targets.means[column.name][np.searchsorted(targets.entries, move.end[using])]
    return added, assigned
