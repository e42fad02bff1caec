"""Finding rows that are copies of one another.

A copy among the test rows of a row among the training rows would reward a model for learning rows by heart.
"""

import numpy as np
import pandas as pd

from rulekit.reading.baskets.store import Baskets
from rulekit.table.table import Table
from rulekit.values import Array

_TWINS_PAST_CHANCE = 10  # times as many equal rows as independent columns would give
_MOST_DISAGREEMENT = 0.1  # copies share their label; rows that are equal by chance often do not
_FEWEST_ORIGINALS_A_FOLD = 5


def copies_of(table: Table, folds: int, counts: Array | None = None) -> Array | None:
    """A number for each row that its copies share, or None if rows repeat only as columns of few values make them.

    With `counts`, each row stands for that many. The table must have a target.
    """
    kinds, chance = _of_columns(table, counts) if table.baskets is None else _of_baskets(table, table.baskets, counts)
    twins = _share_of_equal_pairs(kinds, counts)
    agreeing = _share_of_equal_pairs(pd.factorize(kinds << 32 | table.column(str(table.target)).codes)[0], counts)
    are_copies = twins > _TWINS_PAST_CHANCE * chance and agreeing >= (1 - _MOST_DISAGREEMENT) * twins
    return kinds if are_copies and kinds.max() + 1 >= _FEWEST_ORIGINALS_A_FOLD * folds else None


def _of_columns(table: Table, counts: Array | None) -> tuple[Array, float]:
    """A number that equal rows share, and the share of pairs that would be equal if the columns were independent."""
    kinds, chance = np.zeros(len(table), np.int64), 1.0
    for name in table.features:
        codes = table.column(name).codes.astype(np.int64) + 1
        kinds = pd.factorize(kinds << 32 | codes)[0]
        chance *= _share_of_equal_pairs(codes, counts)
        if counts is None and kinds.max() + 1 == len(table):  # no two rows are equal, whatever the other columns hold
            break
    return kinds, chance


def _of_baskets(table: Table, baskets: Baskets, counts: Array | None) -> tuple[Array, float]:
    """The same with no column for each item: a basket is known by the sum of a random word for each of its items."""
    items = [baskets.positions[name] for name in table.features if name in baskets.positions]
    words = np.zeros(len(baskets.positions), np.uint64)
    words[items] = np.random.default_rng(0).integers(2**64, size=len(items), dtype=np.uint64)
    rows = len(table) if counts is None else counts.sum()
    holding = baskets.counts(counts)[items].astype(np.float64)
    unequal_pairs = 2 * holding * (rows - holding) / max(rows * (rows - 1), 1)
    return pd.factorize(baskets.by_item @ words)[0], float(np.prod(1 - unequal_pairs))


def _share_of_equal_pairs(codes: Array, counts: Array | None) -> float:
    sizes = np.bincount(codes, counts).astype(np.float64)
    return float((sizes * (sizes - 1)).sum() / max(sizes.sum() * (sizes.sum() - 1), 1))
