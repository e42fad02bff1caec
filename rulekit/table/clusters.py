"""Rows that vary as one, such as those of one customer. Folds keep them together, and intervals count them once."""

import numpy as np
import pandas as pd

from rulekit.table.column import Column
from rulekit.values import LARGEST_EXACT, Array, value_text

ALONE = -1
"""The cluster of a row that shares one with no other."""
MOST_CLUSTERS = 2**14
"""That are tallied one by one. So many give a standard error to within about 1%."""

_HASH_BIT = 1 << 62  # keeps every hash apart from `ALONE`, and from the numbers that `few_clusters` gives


def clusters_of(column: Column) -> Array:
    """For each cell, a number that follows from its value alone, so it is the same in every piece of a file."""
    distinct = column.distinct
    if column.kind == "number" and not column.has_fractions and (np.abs(distinct) < LARGEST_EXACT).all():
        texts = list(map(str, distinct.astype(np.int64).tolist()))  # as `value_text` has them, and far sooner
    else:
        texts = list(map(value_text, column.levels))
    hashes = pd.util.hash_array(np.array(texts, object), categorize=False)
    return np.append((hashes >> np.uint64(2)).astype(np.int64) | _HASH_BIT, ALONE)[column.codes]


def few_clusters(clusters: Array) -> Array:
    """The same clusters or, if they are too many, `MOST_CLUSTERS` bundles of them, which leave a variance unbiased.

    Once some are bundles, all become so. The result is then the same however the rows came in pieces.
    """
    is_alone = clusters == ALONE
    distinct = pd.unique(clusters[~is_alone])
    if not len(distinct) or (len(distinct) <= MOST_CLUSTERS and distinct.min() >= MOST_CLUSTERS):
        return clusters
    return np.where(is_alone, ALONE, clusters % MOST_CLUSTERS)
