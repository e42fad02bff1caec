"""Rules for the far values of a number. They are grown apart, or they would drown those for its usual values."""

import functools
from collections.abc import Iterator

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.sources.boost.purposes.groups import groups_by
from rulekit_plugins.sources.boost.runs import BOTH_WAYS, Aim, Grown, Job, Task
from rulekit_plugins.sources.boost.splitting import MANY_VALUES

_RUNS = 2  # of each kind. Each leaves out other rows, and a group may have few


def plan(is_usual: Array, job: Job) -> list[Task]:
    """Some runs look for where far values gather, and others for where they are farthest."""
    numbers = np.asarray(job.table.numbers)
    middle, width = np.median(numbers[is_usual]), np.ptp(numbers[is_usual]) or 1
    planned: list[Task] = []
    for aim in BOTH_WAYS:
        far, distances = aim.sign * (numbers[~is_usual] - middle), aim.sign * (job.outcomes - middle)
        if (far > 0).any():
            is_far = distances >= far[far > 0].min()
            sizes = is_far * np.arcsinh(distances / width)  # much like logs, so that no one row decides
            planned += [functools.partial(_grown, job, aim, each) for each in (1.0 * is_far, sizes)] * _RUNS
    return planned


def _grown(job: Job, aim: Aim, scores: Array, rng: np.random.Generator) -> Iterator[Grown]:
    """Each rule, and its form with each single value of a set, since those may be groups with different means."""
    for rule in groups_by(job, aim, scores, rng):
        yield rule
        for test in rule.tests:
            others = [other for other in rule.tests if other is not test]
            kept = np.flatnonzero(np.frombuffer(test.members, bool))
            for value in kept if len(kept) <= MANY_VALUES else ():
                single = test._replace(or_missing=False, members=(np.arange(len(test.members)) == value).tobytes())
                yield Grown((*others, single), rule.then)
