"""Appraising every candidate of a pool too large to anneal on, a tile at a time and on a sample of the rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, in_parallel, lean_kernel
from rulekit_plugins.selectors.orl.search.arrays import Rows, aligned, write_bits
from rulekit_plugins.selectors.orl.search.insertion import EVEN, Split, new_split, split, weigh_classes
from rulekit_plugins.selectors.orl.search.lanes import LANES, load, store, zeros
from rulekit_plugins.selectors.orl.search.lists import Marks, mark, new_marks, reach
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
