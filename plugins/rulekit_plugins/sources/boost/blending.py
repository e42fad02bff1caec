"""Made-up rows that steady the rules of a small table.

On a few hundred rows, many rules fit equally well, and the one that happens to fit best is seldom the best on new
rows. A forest averages that luck away. So rows are blended from pairs of real ones and labelled by a forest, and lists
are grown on those too. They only help to choose candidates: every count that is reported is of real rows.

A sparse column, such as a booking code, is hidden from the forest and copied from an unrelated row. Otherwise the
blends of one family would make its code look like evidence.
"""

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost import forest
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.splitting import MANY_VALUES

_BLENDS = 4000  # more cost time and add little
_MOST_CELLS = 500_000  # in all blends, so that a very wide table gets fewer
_ROWS_A_VALUE = 10  # a nominal column with fewer is sparse
_MOST_ROWS = 2000  # a larger table is steady enough as it is
_BORROWED = 0.25  # the share of a blend's cells that come from its second row, small enough to keep it realistic


def with_blends(binned: Binned, labels: Array, rng: np.random.Generator) -> tuple[Binned, Array]:
    """A small table with blended rows added, and its labels. A large one comes back as it is."""
    rows = binned.weights.sum()
    values = np.diff(binned.starts) - 1
    is_sparse = ~binned.is_ordered & (values > max(MANY_VALUES, rows / _ROWS_A_VALUE))
    if rows > _MOST_ROWS or is_sparse.all():
        return binned, labels
    blends = min(_BLENDS, _MOST_CELLS // len(binned.codes))
    first, second, third = rng.choice(len(labels), (3, blends), p=binned.weights / rows)
    parents = np.where(rng.random((len(binned.codes), blends)) < _BORROWED, second, first)
    parents[is_sparse] = third
    blended = binned._replace(
        codes=np.hstack([binned.codes, np.take_along_axis(binned.codes, parents, axis=1)]),
        bins=np.ascontiguousarray(np.vstack([binned.bins, np.take_along_axis(binned.bins, parents.T, axis=0)])),
        weights=np.append(binned.weights, np.ones(blends)),
    )
    voted = forest.vote(blended.codes[~is_sparse], binned.is_ordered[~is_sparse], labels, binned.weights, rng)
    return blended, np.append(labels, voted)
