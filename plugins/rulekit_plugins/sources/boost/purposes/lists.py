"""Rules for a list of classes: those of boosting, and those of a few quick lists."""

from collections.abc import Iterator

import numpy as np

from rulekit_plugins.sources.boost import runs
from rulekit_plugins.sources.boost.blending import with_blends
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.plan import Job, Run, boosting_runs
from rulekit_plugins.sources.boost.runs import Grown


def plan(job: Job) -> list[Run]:
    if not job.lists or job.table.numbers is not None:
        return boosting_runs(job)
    blended, labels = with_blends(job.binned, job.outcomes, job.rng)

    def cover(rng: np.random.Generator) -> Iterator[Grown]:
        return runs.cover(Grower(blended, job.max_length, runs.COVERING_PRICE, rng), labels, blended.weights, rng)

    return [*boosting_runs(job), *[cover] * job.lists]
