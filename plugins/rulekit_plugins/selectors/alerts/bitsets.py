"""Candidates as bitsets, and the kernels that judge a set of them.

The positive rows come first, in words of their own. They are few, so what a rule gains is known long before its false
alarms are counted, and most rules are dismissed on that alone. Rows that the pinned rules flag are left out.
Rows of equal weight stand together, so that a table of few different weights, as a sample is, is counted by the word.
"""

import math
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inlined_kernel, inner_kernel, popcount, weigh
from rulekit.flagging import Catch, Goal, summable
from rulekit_plugins.selectors.alerts.candidates import Candidates

BROKEN = -1e30
"""The merit of a set that breaks a limit is below this, and that of any other is above."""
_BYTES_AT_A_TIME = 32 << 20


class Pool(NamedTuple):
    bits: Array  # [rule, word]
    split: int  # the first word of the rows that are not positive
    weights: Array  # for each bit, or empty if every row counts once
    word_weights: Array  # for each word, the weight that all its bits share, or NaN; empty if hardly any word has one
    gains: Array  # for each bit of a positive row, or empty if they are the weights
    alarms: Array  # for each rule, its own false alarms
    prices: Array  # for each rule
    room: int  # the most rules in a set
    pinned: Catch


class Packed:
    """Some candidates, of which `positions` are kept: the shortest of those that cover the same rows."""

    def __init__(self, candidates: Candidates, positions: Array) -> None:
        objective = candidates.objective
        free = ~objective.pinned_rows
        order = np.argsort(objective.weights, kind="stable")
        order = order[free[order]]
        positives = order[objective.is_positive[order]]
        others = order[~objective.is_positive[order]]
        split = math.ceil(len(positives) / 64)
        rows = np.concatenate([positives, np.full(64 * split - len(positives), -1), others])
        bits, self.positions = _distinct_bitsets(candidates, np.sort(positions), rows)
        self._pool = Pool(
            bits=bits,
            split=split,
            weights=objective.weights[rows] if objective.is_weighted else np.zeros(0),
            word_weights=_word_weights(objective.weights[rows]) if objective.is_weighted else np.zeros(0),
            gains=np.zeros(0) if objective.values is None else objective.gains[positives],
            alarms=candidates.added.alarms[self.positions],
            prices=np.zeros(0),
            room=min(objective.room, len(bits)),
            pinned=objective.pinned_catch,
        )

    def priced(self, prices: Array) -> Pool:
        """`prices` has an entry for every candidate."""
        own = prices[self.positions]
        return self._pool._replace(prices=summable(own, float(own.sum())))

    def places(self, chosen: tuple[int, ...]) -> list[int]:
        """The places in the pool of those of some candidates that it holds."""
        return list(np.flatnonzero(np.isin(self.positions, chosen)).tolist())

    def candidates(self, places: Array | list[int]) -> tuple[int, ...]:
        return tuple(sorted(self.positions[places].tolist()))


def _word_weights(weights: Array) -> Array:
    words = np.pad(weights, (0, -len(weights) % 64), constant_values=np.nan).reshape(-1, 64)
    is_even = (words == words[:, :1]).all(axis=1)
    return np.where(is_even, words[:, 0], np.nan) if 2 * is_even.sum() > len(words) else np.zeros(0)


def _distinct_bitsets(candidates: Candidates, positions: Array, rows: Array) -> tuple[Array, Array]:
    bits = np.empty((len(positions), math.ceil(len(rows) / 64)), np.uint64)
    kept: list[int] = []
    places_by_hash: dict[int, list[int]] = {}
    step = max(_BYTES_AT_A_TIME // max(len(rows) // 2, 1), 1)  # a rule has about four conditions of its own
    for start in range(0, len(positions), step):
        some = positions[start : start + step]
        covers = candidates.objective.table.coverage(candidates.rules.take(some)).bits_on(rows)
        for position, own in zip(some.tolist(), covers, strict=True):
            alike = places_by_hash.setdefault(hash(own.tobytes()), [])
            if not any(np.array_equal(own, bits[place]) for place in alike):
                alike.append(len(kept))
                bits[len(kept)] = own
                kept.append(position)
    return bits[: len(kept)], np.array(kept, np.int64)


@inner_kernel
def merit(goal: Goal, gain: float, hits: float, alarms: float, paid: float) -> float:
    """The score of a set. If it breaks a limit, it is below `BROKEN`, and the further the lower."""
    flagged = hits + alarms
    excess = max(flagged - goal.max_flagged, 0.0) + max(alarms - goal.max_alarms, 0.0)
    excess += max(goal.min_precision * flagged - hits, 0.0)
    if excess > 0:
        return BROKEN * (2 + excess)
    return max((gain - paid) / (goal.base + goal.slope * (gain + alarms)), BROKEN)


@inlined_kernel
def _weight(pool: Pool, rule: int, free: Array, start: int, stop: int) -> float:
    """Of a rule's rows among the `free` ones, in these words."""
    bits = pool.bits[rule]
    if len(pool.word_weights) == 0:
        return weigh(bits, free, start, stop, pool.weights)
    total = 0.0
    for word in range(start, stop):
        shared = pool.word_weights[word]
        if np.isnan(shared):
            total += weigh(bits, free, word, word + 1, pool.weights)
        else:
            total += shared * popcount(bits[word] & free[word])
    return total


@inner_kernel
def new_positives(pool: Pool, rule: int, free: Array) -> tuple[float, float]:
    """The gain and the hits of a rule among the `free` rows."""
    hits = _weight(pool, rule, free, 0, pool.split)
    if hits == 0 or len(pool.gains) == 0:
        return hits, hits
    return weigh(pool.bits[rule], free, 0, pool.split, pool.gains), hits


@inner_kernel
def new_alarms(pool: Pool, rule: int, free: Array) -> float:
    return _weight(pool, rule, free, pool.split, len(free))
