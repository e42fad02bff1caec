"""The two ways to grow one rule after another: boosting, and covering.

Boosting fits a sum of rules, each to what the others left unexplained. It suits scorecards, and visits every effect
that the table holds. A list needs more: rules that are nearly always right, on the rows that the rules above them
leave. Covering grows those, by building a quick list of its own.

Each purpose is given a `Job`, and plans some such runs, each of which is a `Task` for one thread.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

import rulekit
from rulekit.compiled import Array
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.conditions import Test
from rulekit_plugins.sources.boost.growing import Grower
from rulekit_plugins.sources.boost.losses import LogLoss, SquaredLoss

BOOSTING_PRICE = 0.33
"""Of a condition, for the `Grower`. It is below what chance can gain, since a sum profits from weak rules."""
COVERING_PRICE = 0.42
"""About what chance can gain, since a list takes any rule that happens to fit."""
_MISTAKE_WEIGHT = 2.0  # a list cannot take back a wrong row, while a later rule can still find a missed one
_CLASSES_A_LINE = 2  # tried for each line of a list, so that easy classes tend to come first
_LINES = 12  # the most in a list, unless it has many classes
_LINES_A_CLASS = 3


class Aim(NamedTuple):
    sign: int  # 1 to raise the fit, and -1 to lower it
    then: int  # a class's position; for a number, 1 for above the mean and 0 for the rest


class Grown(NamedTuple):
    tests: tuple[Test, ...]
    then: int


Task: TypeAlias = Callable[[np.random.Generator], Iterator[Grown]]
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


def boost(grower: Grower, loss: LogLoss | SquaredLoss, aims: Sequence[Aim], rounds: int) -> Iterator[Grown]:
    """Lengths and aims take turns. It ends early once none of them gives a rule that is worth its price."""
    turns = list(itertools.product(range(1, grower.max_length + 1), aims))
    failures, unserved = 0, set(aims)
    for length, aim in itertools.islice(itertools.cycle(turns), rounds):
        loss.write_sums(aim.sign, grower.sums)
        tests, pays = grower.grow(aim.sign, length)
        if tests and (pays or aim in unserved):  # every class gets a candidate, however weak
            unserved.discard(aim)
            loss.add_rule(grower.covered, aim.sign, grower.sums)
            yield Grown(tests, aim.then)
        failures = 0 if pays else failures + 1
        if failures == len(turns):
            return


def cover(grower: Grower, labels: Array, weights: Array, rng: np.random.Generator) -> Iterator[Grown]:
    """Each line tries a few classes, and the rule that is most often right takes its rows away."""
    classes, left = int(labels.max()) + 1, weights.copy()
    for _ in range(max(_LINES, _LINES_A_CLASS * classes)):
        totals = np.bincount(labels, left, classes)
        if np.count_nonzero(totals) < 2:
            return
        best_confidence, taken = 0.5, None
        for label in _some_classes(totals, rng):
            is_member = labels == label
            tilted = np.where(is_member, left, _MISTAKE_WEIGHT * left)
            rate = totals[label] / tilted.sum()
            tilted /= 1 + rate * (_MISTAKE_WEIGHT - 1)  # heavier rows are not more evidence: this restores the variance
            grower.sums["gradient"], grower.sums["curvature"] = tilted * (is_member - rate), tilted * rate * (1 - rate)
            length = int(rng.integers(min(2, grower.max_length), grower.max_length + 1))
            tests, pays = grower.grow(1 if label else -1, length)
            if not pays:
                continue
            yield Grown(tests, label)
            covered = grower.covered
            confidence = (left[covered & is_member].sum() + 1) / (left[covered].sum() + 2)  # Laplace's estimate
            if confidence >= best_confidence:
                best_confidence, taken = confidence, covered
        if taken is not None:
            left[taken] = 0


def _some_classes(totals: Array, rng: np.random.Generator) -> list[int]:
    """Classes that still have rows, drawn without repeats. Large ones are likelier, by the root of their size."""
    present = np.flatnonzero(totals)
    waits = rng.exponential(size=len(present)) / np.sqrt(totals[present])
    return list(present[np.argsort(waits)[:_CLASSES_A_LINE]].tolist())


def boosting_runs(job: Job) -> list[Task]:
    """One for each class against the rest. Two classes, or a number, get two that work in both directions."""
    table = job.table

    def run(label: int, aims: tuple[Aim, ...], rng: np.random.Generator) -> Iterator[Grown]:
        grower = Grower(job.binned, job.max_length, BOOSTING_PRICE, rng)
        return boost(grower, job.new_loss(label), aims, job.rounds)

    if table.numbers is not None or len(table.classes) == 2:
        return [functools.partial(run, 1, aims) for aims in (BOTH_WAYS, BOTH_WAYS[::-1])]
    return [functools.partial(run, label, (Aim(1, label),)) for label in range(len(table.classes))]
