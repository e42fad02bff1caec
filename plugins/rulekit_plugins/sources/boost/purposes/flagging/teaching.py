"""A steady estimate of each row's risk, for rules to imitate.

Where a class is rare, a rule that is grown on the labels themselves owes much to a handful of rows. A sum of a few
hundred boosted rules, the *teacher*, averages that luck away. It also scores rows that are blended from real ones,
which fill the gaps between the few positive rows.
"""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, in_parallel
from rulekit_plugins.sources.boost import runs
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.blending import with_blends
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.losses import LogLoss
from rulekit_plugins.sources.boost.plan import BOTH_WAYS, Job
from rulekit_plugins.sources.boost.splitting import MANY_VALUES

_TEACHERS = 2  # boosted apart and averaged; more gain little on new rows
_ROUNDS = 2  # of each, as a multiple of the option `rounds`
_PRICE = 0.08  # of a condition. It is far below what chance can gain, since averaging cancels the lucky rules
_BLENDS = 5000
_MOST_ROWS = 30_000  # on a larger table, so few blends would each stand for too many rows
_POSITIVE_PARENTS = 0.3  # the share of parents that are positive, since that is where alerts look
_BLENDS_WEIGHT = 2.0  # of all blends, as a multiple of the real rows'


class Lesson(NamedTuple):
    binned: Binned  # the real rows, and then the blends
    log_odds: Array  # for each of those, the teacher's estimate


class _Teacher(LogLoss):
    @property
    def log_odds(self) -> Array:
        return np.asarray(np.log(self._odds))


def is_large(binned: Binned) -> bool:
    """Such a table gets one teacher, and no blends."""
    return len(binned.weights) > _MOST_ROWS


def teach(job: Job, positive: int) -> Lesson:
    is_positive, real = job.outcomes == positive, len(job.outcomes)
    binned = _blended(job.binned, is_positive, job.rng)
    blends = len(binned.weights) - real
    # With no weight, blends are scored by the teacher's rules and have no say in them.
    silent = binned._replace(weights=np.pad(job.binned.weights, (0, blends)))
    # A sign of 1 must raise the class that directions refer to, which is the second of two.
    is_flipped = positive == 0 and len(job.table.classes) == 2
    is_member = np.pad(is_positive != is_flipped, (0, blends))
    aims = BOTH_WAYS[::-1] if is_flipped else BOTH_WAYS

    def fitted(rng: np.random.Generator) -> Array:
        teacher = _Teacher(is_member, silent.weights)
        for _ in runs.boost(Grower(silent, job.max_length, _PRICE, rng), teacher, aims, _ROUNDS * job.rounds):
            pass
        return -teacher.log_odds if is_flipped else teacher.log_odds

    teachers = 1 if is_large(job.binned) else _TEACHERS
    log_odds = np.mean(list(in_parallel(fitted, job.rng.spawn(teachers))), axis=0)
    return Lesson(binned, log_odds)


def _blended(binned: Binned, is_positive: Array, rng: np.random.Generator) -> Binned:
    """Positive rows are drawn more often, and their blends weigh less to make up for that."""
    weights = binned.weights
    if is_large(binned):
        return binned
    chances = np.where(
        is_positive,
        _POSITIVE_PARENTS * weights / weights[is_positive].sum(),
        (1 - _POSITIVE_PARENTS) * weights / weights[~is_positive].sum(),
    )
    is_sparse = ~binned.is_ordered & (np.diff(binned.starts) - 1 > MANY_VALUES)
    blended, parents = with_blends(binned, _BLENDS, chances, is_sparse, rng)
    return blended._replace(weights=np.append(weights, _BLENDS_WEIGHT * (weights / chances)[parents] / len(parents)))
