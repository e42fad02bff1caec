"""Rules for a list of classes: those of boosting, and those of a few quick lists."""

from collections.abc import Iterator

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost import runs
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.blending import with_blends
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.plan import Job, Run, boosting_runs
from rulekit_plugins.sources.boost.purposes.lists import forest
from rulekit_plugins.sources.boost.runs import Grown
from rulekit_plugins.sources.boost.splitting import MANY_VALUES

_BLENDS = 4000  # more cost time and add little
_ROWS_A_VALUE = 10  # a nominal column with fewer is sparse
_MOST_ROWS = 2000  # a larger table is steady enough as it is


def plan(job: Job) -> list[Run]:
    if not job.lists or job.table.numbers is not None:
        return boosting_runs(job)
    blended, labels = _with_labelled_blends(job.binned, job.outcomes, job.rng)

    def cover(rng: np.random.Generator) -> Iterator[Grown]:
        return runs.cover(Grower(blended, job.max_length, runs.COVERING_PRICE, rng), labels, blended.weights, rng)

    return [*boosting_runs(job), *[cover] * job.lists]


def _with_labelled_blends(binned: Binned, labels: Array, rng: np.random.Generator) -> tuple[Binned, Array]:
    """A small table with blends added, which a forest labels without its sparse columns. A large one stays as it is."""
    rows = binned.weights.sum()
    is_sparse = ~binned.is_ordered & (np.diff(binned.starts) - 1 > max(MANY_VALUES, rows / _ROWS_A_VALUE))
    if rows > _MOST_ROWS or is_sparse.all():
        return binned, labels
    blended, _ = with_blends(binned, _BLENDS, binned.weights / rows, is_sparse, rng)
    voted = forest.vote(blended.codes[~is_sparse], binned.is_ordered[~is_sparse], labels, binned.weights, rng)
    return blended, np.append(labels, voted)
