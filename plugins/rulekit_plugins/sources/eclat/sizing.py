"""`max_length = auto`: a pool as rich as a search can use well."""

import numpy as np

import rulekit
from rulekit.helpers import Items

RAREST_VALUE = 0.0005
"""A nominal value in a smaller share of the rows gives no condition."""

_MAX_TRIPLES = 60_000  # lower than for pairs, since a third condition adds less and fits more by chance
_MAX_PAIRS = 250_000  # about as many as a list search can appraise in seconds
_MAX_RULES = 1_000_000  # antecedents times classes, which bounds the pool's memory


def plan(items: Items, classes: int) -> tuple[int, Items]:
    """The length to mine, and the items to combine. The rest may only stand alone."""
    room = _MAX_RULES // max(classes, 1)
    if _antecedents(items.columns, 3) <= min(_MAX_TRIPLES, room):
        return 3, items
    room = min(_MAX_PAIRS, room)
    if _antecedents(items.columns, 2) <= room:
        return 2, items
    most_telling = np.argsort(-_chi_squared(items), kind="stable")[: int((2 * room) ** 0.5)]
    return 2, items.take(np.sort(most_telling))


def _antecedents(columns: rulekit.Array, length: int) -> int:
    """How many ways there are to pick up to `length` items from different columns."""
    ways = [1] + [0] * length
    for choices in np.bincount(columns).tolist():
        for size in range(length, 0, -1):
            ways[size] += ways[size - 1] * choices
    return sum(ways[1:])


def _chi_squared(items: Items) -> rulekit.Array:
    table = items.table
    alone = items.class_rules(np.arange(len(items))[:, None], np.zeros(len(items), int))
    counts = table.coverage(alone).class_counts()
    share = counts.sum(axis=1, keepdims=True) / table.total
    expected = share * table.class_totals
    return np.asarray(((counts - expected) ** 2 / np.maximum(expected * (1 - share), 1e-12)).sum(axis=1))
