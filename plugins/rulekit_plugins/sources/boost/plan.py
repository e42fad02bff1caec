"""What every purpose's plan is given, and what it hands back."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

import rulekit
from rulekit.compiled import Array
from rulekit_plugins.sources.boost import runs
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.losses import LogLoss, SquaredLoss
from rulekit_plugins.sources.boost.runs import Aim, Grown

Run: TypeAlias = Callable[[np.random.Generator], Iterator[Grown]]
"""Work for one thread."""

BOTH_WAYS = Aim(1, then=1), Aim(-1, then=0)


class Job(NamedTuple):
    table: rulekit.Table
    binned: Binned
    outcomes: Array  # for each row of `binned`: a class's position, or a number
    rounds: int
    lists: int
    max_length: int
    positive: rulekit.Value | None  # as a selector names it, for `table.positive_index`
    rng: np.random.Generator
    value: str | None = None  # the column by which a selector counts rows


def boosting_runs(job: Job) -> list[Run]:
    """One for each class against the rest. Two classes, or a number, get two that work in both directions."""
    table, binned, outcomes = job.table, job.binned, job.outcomes
    is_number = table.numbers is not None

    def boost(label: int, aims: tuple[Aim, ...], rng: np.random.Generator) -> Iterator[Grown]:
        loss = SquaredLoss(outcomes, binned.weights) if is_number else LogLoss(outcomes == label, binned.weights)
        return runs.boost(Grower(binned, job.max_length, runs.BOOSTING_PRICE, rng), loss, aims, job.rounds)

    if is_number or len(table.classes) == 2:
        return [functools.partial(boost, 1, aims) for aims in (BOTH_WAYS, BOTH_WAYS[::-1])]
    return [functools.partial(boost, label, (Aim(1, label),)) for label in range(len(table.classes))]
