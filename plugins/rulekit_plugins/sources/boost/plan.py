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
    focus: tuple[int, ...] = ()  # the columns that a selector can change

    def new_loss(self, label: int = 1) -> LogLoss | SquaredLoss:
        """Of the number, or else of this class against the rest. It keeps its fit, so each run needs its own."""
        if self.table.numbers is not None:
            return SquaredLoss(self.outcomes, self.binned.weights)
        return LogLoss(self.outcomes == label, self.binned.weights)


def boosting_runs(job: Job) -> list[Run]:
    """One for each class against the rest. Two classes, or a number, get two that work in both directions."""
    table = job.table

    def boost(label: int, aims: tuple[Aim, ...], rng: np.random.Generator) -> Iterator[Grown]:
        grower = Grower(job.binned, job.max_length, runs.BOOSTING_PRICE, rng)
        return runs.boost(grower, job.new_loss(label), aims, job.rounds)

    if table.numbers is not None or len(table.classes) == 2:
        return [functools.partial(boost, 1, aims) for aims in (BOTH_WAYS, BOTH_WAYS[::-1])]
    return [functools.partial(boost, label, (Aim(1, label),)) for label in range(len(table.classes))]
