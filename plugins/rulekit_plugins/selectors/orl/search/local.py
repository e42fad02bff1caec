"""Local search: annealing from several default classes, on a working set of the candidates.

A pool that is too large to anneal on is appraised for that set, a tile at a time and on a sample of the rows.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, in_parallel, lean_kernel
from rulekit.optimising import Optimisation
from rulekit_plugins.selectors.orl.objective import Choice
from rulekit_plugins.selectors.orl.search import budgets
from rulekit_plugins.selectors.orl.search.annealing import (
    EVEN,
    Marks,
    Scratch,
    Split,
    anneal,
    mark,
    new_marks,
    new_scratch,
    new_split,
    reach,
    split,
    weigh_classes,
)
from rulekit_plugins.selectors.orl.search.arrays import NEVER, Rows, aligned, by_antecedent, write_bits
from rulekit_plugins.selectors.orl.search.lanes import LANES, load, store, zeros
from rulekit_plugins.selectors.orl.search.problem import Problem

_SAMPLE_WORDS = 3_000  # enough to rank candidates; annealing then counts every row
_FEWEST_WORDS = 32  # of each class and weight, so that a rare class is not sampled away
_TILE_WORDS = 128  # a block of so many words is 16 KB, and stays in the first-level cache
# A task ends within milliseconds, to notice a stop; has few gains, to stay in cache; and outweighs its overhead.
_TASK_WORDS, _TASK_GAINS, _FEWEST_TASK_BLOCKS = 2**22, 1024, 8


class Situation(NamedTuple):
    """A place in a list, where a rule might go."""

    errors: Split  # bitsets of the rows that reach it
    tilt: int


def situation(rows: Rows, covers: Array, moves: Array, position: int, tilt: int) -> Situation:
    errors = new_split(rows.weights.shape)
    _split_errors(rows, covers, moves, aligned((position + 1, len(rows.weights))), new_marks(rows), errors)
    return Situation(errors, tilt)


class Appraiser:
    """Rows lie in an order that is as good as random, so the first words of each class and weight are a sample."""

    def __init__(self, problem: Problem) -> None:
        self._problem, rows = problem, problem.rows
        self._words, self._rows, self._conditions = np.arange(problem.words), rows, problem.conditions
        if problem.words > _SAMPLE_WORDS:
            edges = np.union1d(rows.starts, np.flatnonzero(np.diff(rows.weights)) + 1)
            lengths = np.diff(edges)
            counts = np.maximum(np.minimum(lengths, _FEWEST_WORDS), lengths * _SAMPLE_WORDS // problem.words)
            words = np.concatenate([start + np.arange(count) for start, count in zip(edges, counts, strict=False)])
            weights = (rows.weights[words] * np.repeat(lengths / counts, counts)).astype(np.int64)
            self._words, self._rows = words, rows._replace(weights=weights, starts=np.searchsorted(words, rows.starts))
            self._conditions = np.ascontiguousarray(problem.conditions[:, words])

    def gains(self, situations: Sequence[Situation]) -> Iterator[Array]:
        """[situation, antecedent]: the gain of its best move there, for one stretch of antecedents after another."""
        problem, classes = self._problem, self._problem.classes
        errors = Split(
            np.array([each.errors.failed[self._words] for each in situations]),
            np.array([each.errors.passed[self._words] for each in situations]),
        )
        tilts = np.array([each.tilt for each in situations])
        blocks = min(_TASK_WORDS // (max(len(self._words), 1) * LANES), _TASK_GAINS // classes)
        span = LANES * max(blocks, _FEWEST_TASK_BLOCKS)

        def appraise(start: int) -> Array:
            ids, costs = problem.ids[start : start + span], problem.costs[start : start + span]
            gains = np.zeros((len(tilts), classes, -(-len(ids) // LANES) * LANES), np.int64)
            weights = new_split((classes, LANES))
            tile = aligned((1, _TILE_WORDS, LANES))
            _add_gains(self._rows, self._conditions, ids, errors, tilts, tile, weights, gains)
            penalties = np.minimum(tilts, EVEN)[:, None, None] * costs.T
            return np.asarray((gains[:, :, : len(ids)] - penalties).max(axis=1))

        return in_parallel(appraise, range(0, len(problem), span))


@lean_kernel
def _split_errors(rows: Rows, covers: Array, moves: Array, reaching: Array, marks: Marks, errors: Split) -> None:
    """Split the rows that reach the last place of `reaching` by whether the list gets them wrong."""
    reach(rows, covers, moves, len(reaching) - 1, reaching)
    mark(rows, covers, moves, len(moves) - 1, marks)
    split(reaching[-1], marks.wrong, errors)


@lean_kernel
def _add_gains(
    rows: Rows, conditions: Array, ids: Array, errors: Split, tilts: Array, tile: Array, weights: Split, gains: Array
) -> None:
    """Add to `gains[situation, class, antecedent]` the gain before penalties of each antecedent in `ids`."""
    classes, blocks = len(rows.starts) - 1, gains.shape[2] // LANES
    for start in range(0, len(rows.weights), _TILE_WORDS):
        for block in range(blocks):
            write_bits(conditions, ids[block * LANES : (block + 1) * LANES], start, tile)
            for index in range(len(tilts)):
                parts = Split(errors.failed[index], errors.passed[index])
                weigh_classes(rows.starts, rows.weights, tile, -start, start, start + _TILE_WORDS, parts, weights)
                all_right = zeros()
                for actual in range(classes):
                    all_right = all_right + load(weights.passed, actual)
                for label in range(classes):
                    spoiled = all_right - load(weights.passed, label)
                    place = (index * classes + label) * blocks + block
                    gain = load(weights.failed, label) * tilts[index] - spoiled * EVEN
                    store(gains, place, load(gains, place) + gain)


_MOST_CHAINS = 4  # a rarer class is seldom the best default, and annealing can still switch to it
_WORKING_WORDS = 200_000  # the bitsets that annealing scans at every move: 1.6 MB, about a second-level cache
_FEWEST_WORKING, _MOST_WORKING = 256, 4_000  # antecedents, however many or few words each has
_REMEMBERED_LISTS = 40  # whose rules stay in the working set: those of the last five to ten rounds
_HEATS = 2, 1, 4, 0.5  # round by round, in costs of a rule: no one heat suits every table
_NOISE_HEAT = 0.1  # times the root of the errors: the least cost of a rule for heating, if rules are nearly free


class _Price(NamedTuple):
    """What a row beyond the limits costs."""

    errors: float
    rules: float


_PRICES = _Price(1, 0), _Price(2, 0), _Price(4, 0), _Price(8, 0), _Price(16, 0), _Price(32, 2)
"""Taken in turn. A cheap price explores, and the highest comes back within the limits even if that takes new rules."""

_GAP_DROPS = 0, 1, 2
"""Appraisals that drop so many rules from a list, and look for one to fill the gap."""
_OPEN_DROPS = 1, 2, 3
"""Appraisals that drop so many and look anywhere. Two more drop a random number, and all."""
_OPEN_TILTS = 1, 1, 2, EVEN, 8, 16  # mostly low, since pure rules are the ones that an even tilt overlooks


@dataclass
class _Chain:
    """A run of annealing. It has its own random numbers, so threads do not change the result."""

    last: Array
    best: Array
    best_cost: int
    state: Array
    scratch: Scratch


class LocalSearch:
    def __init__(self, problem: Problem, optimisation: Optimisation[Choice]) -> None:
        self.problem, self.optimisation = problem, optimisation
        self.rng = rng = optimisation.context.rng
        self.best_cost = problem.ceiling
        self.seen: list[Array] = []
        """The good lists of every round, newest last."""
        rows = problem.rows
        totals = problem.groups.weights.sum(axis=0)
        # These include the best list of no rules that meets the limits, on which the prover's floor relies.
        defaults = [*np.argsort(-totals, kind="stable")[:_MOST_CHAINS].tolist(), rows.positive]
        starts = [np.array([default]) for default in dict.fromkeys(defaults) if default >= 0]
        self._chains = [
            _Chain(start, start, NEVER, rng.integers(1 << 63, size=1).astype(np.uint64), new_scratch(rows))
            for start in starts
        ]
        self._row_cost = problem.objective.class_weight.mean() / problem.unit
        self._size = int(np.clip(_WORKING_WORDS // max(problem.words, 1), _FEWEST_WORKING, _MOST_WORKING))
        self._rounds = 0
        self._whole = len(problem) <= 2 * self._size  # appraising would cost more than it saves
        self._use(np.arange(len(problem) if self._whole else 0))

    def improve(self, rounds: int, share: float = 1.0, patience: float = math.inf) -> None:
        """Run some rounds, each with that share of the usual steps, until `patience` in a row find nothing better."""
        stalled = 0
        for _ in range(rounds):
            if stalled >= patience or (self._rounds and self.optimisation.should_stop()):
                return
            if not self._whole:
                self.refresh()
            steps, before = math.ceil(share * budgets.steps(self.problem, len(self._working))), self.best_cost
            for best, cost in list(in_parallel(functools.partial(self._anneal, steps), range(len(self._chains)))):
                self.record(best, cost)
            self.seen += [listed for chain in self._chains for listed in (chain.last, chain.best)]
            self._rounds += 1
            stalled = stalled + 1 if self.best_cost == before < self.problem.ceiling else 0

    def record(self, found: Array, cost: int) -> None:
        if cost < self.best_cost:
            self.best_cost = cost
            self.optimisation.offer(self.problem.choice(found[:-1], found[-1]), self.problem.in_rows(cost))

    def refresh(self) -> None:
        """Appraise every candidate against damaged copies of the lists, and work on the most promising."""
        situations = [each for chain in self._chains for each in self._situations(chain.last)]
        parts = []
        for part in self._appraiser.gains(situations):
            if self.optimisation.should_stop():
                return
            parts.append(part)
        quota = max(self._size // len(situations), 1)
        lists = [each for chain in self._chains for each in (chain.last, chain.best)] + self.seen[-_REMEMBERED_LISTS:]
        kept = [listed[:-1] // self.problem.classes for listed in lists]
        self._use(np.unique(np.concatenate([*kept, *(_largest(gains, quota) for gains in np.hstack(parts))])))

    @functools.cached_property
    def _appraiser(self) -> Appraiser:
        return Appraiser(self.problem)

    def _anneal(self, steps: int, number: int) -> tuple[Array, int]:
        """Run one chain for a round. Returns its best list so far, and the cost of that."""
        problem, chain = self.problem, self._chains[number]
        goes_back = chain.best_cost < NEVER and self._rounds % 2 == 1  # every other round wanders on instead
        errors = min(self.best_cost / self._row_cost, problem.objective.total)
        cheapest = problem.cheapest if problem.cheapest < NEVER else 0
        rule_cost = max(cheapest, _NOISE_HEAT * math.sqrt(errors) * self._row_cost)
        heat = _HEATS[self._rounds % len(_HEATS)] * rule_cost
        price = _PRICES[(self._rounds + number) % len(_PRICES)]
        error_cost = problem.objective.class_weight.max() / problem.unit
        result = anneal(
            problem.rows, self._pool, self._covers, chain.scratch, self._local(chain.best if goes_back else chain.last),
            steps, float(heat), float(price.errors * error_cost + price.rules * rule_cost),
            chain.state, self.optimisation.stop_flag,
        )  # fmt: skip
        chain.last = problem.renumbered(chain.scratch.current[: result.last_size + 1], self._working)
        if result.best_cost < chain.best_cost:
            chain.best = problem.renumbered(chain.scratch.best[: result.best_size + 1], self._working)
            chain.best_cost = result.best_cost
        return chain.best, chain.best_cost

    def _use(self, antecedents: Array) -> None:
        self._working = antecedents
        self._pool = self.problem.pool(antecedents)
        self._covers = by_antecedent(self._pool.bits)

    def _local(self, listed: Array) -> Array:
        """A list of the problem's moves, as moves of the working set."""
        antecedents, labels = np.divmod(listed[:-1], self.problem.classes)
        return np.append(np.searchsorted(self._working, antecedents) * self.problem.classes + labels, listed[-1:])

    def _situations(self, listed: Array) -> list[Situation]:
        size = len(listed) - 1
        open_drops = *_OPEN_DROPS, int(self.rng.integers(size + 1)), size
        gaps = [self._damaged(listed, drops, fills_gap=size > 0) for drops in _GAP_DROPS]
        return gaps + [self._damaged(listed, drops, fills_gap=False) for drops in open_drops]

    def _damaged(self, listed: Array, drops: int, fills_gap: bool) -> Situation:
        rng, size = self.rng, len(listed) - 1
        dropped = rng.choice(size, min(drops, size), replace=False)
        damaged = self._local(np.delete(listed, dropped))
        if fills_gap and len(dropped):
            position = int(min(dropped))
        else:
            end = len(damaged) - 1
            position = int(rng.choice([int(rng.integers(end + 1)), end]))
        tilt = EVEN if fills_gap else int(rng.choice(_OPEN_TILTS))
        return situation(self.problem.rows, self._covers, damaged, position, tilt)


def _largest(values: Array, count: int) -> Array:
    """The positions of the largest values, the earliest winning ties, so that no sort's whim matters."""
    count = min(count, len(values))
    bar = np.partition(values, -count)[-count]
    above = np.flatnonzero(values > bar)
    return np.append(above, np.flatnonzero(values == bar)[: count - len(above)])
