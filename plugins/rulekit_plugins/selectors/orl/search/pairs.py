"""A lower bound from pairs of look-alike rows of different classes.

A list gets one row of a pair wrong, or pays for a rule that *separates* them: one that gives one row its class and
does not cover the other. Each pair is given a charge, such that no row's pairs add up to more than its error would
cost, and no rule separates more than it costs. Every list then pays at least the sum of the charges.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel, lowest_bit, popcount
from rulekit.helpers import pack_bits
from rulekit_plugins.selectors.orl.search.arrays import NEVER, WORD_BITS, Pool, aligned, by_antecedent
from rulekit_plugins.selectors.orl.search.lanes import LANES
from rulekit_plugins.selectors.orl.search.problem import Problem

_NEIGHBOURS = 12  # of each row; the bound grows ever more slowly with them, and the packing's time in step
_MOST_ROWS = 4096  # the heaviest; finding neighbours takes their number squared
_MOST_ANTECEDENTS = 8192  # the kernels cannot be stopped, and with more they would take seconds
_BYTES_A_CELL = 3  # for each row and antecedent, at the peak
_OVERHEAD_WORDS = 2  # what looking at a pair costs, beyond its words
_CHARGES_A_ROW = 16  # a charge is this part of a typical row's error: finer ones pack closer, but fill more words
_MOST_CHARGES = 1024  # roughly, since each node of the search counts them
_STEEPNESS = 8.0  # a full account is about e to this power times as expensive as an empty one
_BAR_STEP = 1.2  # each sweep takes the pairs within this factor of the cheapest
_PACKING_PASSES = 40  # over a pair's accounts, in all sweeps together: for estimating the work


class Pairs(NamedTuple):
    """Each bit is one charge, and a pair may have several."""

    present: Array  # the bits in use
    touched: Array  # [block, word, lane]: the pairs of which an antecedent covers either row
    charge: int

    @property
    def bound(self) -> int:
        return self.charge * int(np.bitwise_count(self.present.view(np.uint64)).sum())


class _Points(NamedTuple):
    """Merged rows, in order of class. A group stands for its heaviest class, and the others are hopeless."""

    labels: Array
    covered: Array  # [point, word]: a bit for each antecedent that covers it
    served: Array  # likewise, if the antecedent also has a move for the point's class


class _Accounts(NamedTuple):
    """One for each point, then one for each move."""

    room: Array  # how many more charges fit
    prices: Array
    growth: Array  # of the price, with each charge


def no_pairs(pool: Pool) -> Pairs:
    return Pairs(aligned((0,)), aligned((len(pool.bits), 0, LANES)), 0)


def pairing_work(problem: Problem, pool: Pool, memory: int) -> float:
    """About what `charge_pairs` takes, in the units of a proof's work. Infinite if it is out of the question."""
    points, antecedents = min(len(problem.groups.bits), _MOST_ROWS), len(pool.bits) * LANES
    if antecedents > _MOST_ANTECEDENTS or _BYTES_A_CELL * points * antecedents > memory:
        return math.inf
    words = -(-antecedents // WORD_BITS) + _OVERHEAD_WORDS
    return points * (points // LANES + _NEIGHBOURS * _PACKING_PASSES) * words


def charge_pairs(problem: Problem, pool: Pool, most: int) -> Pairs:
    """Pairs whose charges add up to as much as a greedy packing can find. No bound could pass `most`."""
    ranked = np.sort(problem.groups.weights, axis=1)
    margins, labels = ranked[:, -1] - ranked[:, -2], problem.groups.weights.argmax(axis=1)
    chosen = np.argsort(-margins, kind="stable")[: min(np.count_nonzero(margins), _MOST_ROWS)]
    if not len(chosen):
        return no_pairs(pool)
    chosen = chosen[np.argsort(labels[chosen], kind="stable")]
    margins, labels = margins[chosen], labels[chosen]
    covered, costs = _covered(pool, problem.groups.bits[chosen]), by_antecedent(pool.costs)
    covered_bits = pack_bits(covered).view(np.int64)
    offered_bits = pack_bits((costs < NEVER).T).view(np.int64)
    points = _Points(labels, covered_bits, covered_bits & offered_bits[labels])

    typical = min(int(np.median(margins)), problem.cheapest or NEVER)
    charge = _power_of_two_below(max(typical // _CHARGES_A_ROW, most // _MOST_CHARGES, 1))
    room = np.append(margins, costs.ravel()) // charge
    shares = 1 / np.maximum(room, 1)
    pairs = _neighbours(points)
    counts = np.zeros(len(pairs), np.int64)
    accounts = _Accounts(room, shares, 1 + _STEEPNESS * shares)
    _pack(points, pairs, problem.classes, accounts, np.zeros(len(pairs)), aligned((2 + len(costs),)), counts)

    first, second = np.repeat(pairs, counts, axis=0).T
    present = pack_bits(np.ones(len(first), bool)).view(np.int64)
    either = pack_bits((covered[first] | covered[second]).T).view(np.int64)
    touched = aligned((len(pool.bits), len(present), LANES))
    touched[:] = either.reshape(len(pool.bits), LANES, len(present)).transpose(0, 2, 1)
    return Pairs(present, touched, charge)


def _power_of_two_below(value: int) -> int:
    """Whole weights are multiples of it, so none of their room is lost to rounding."""
    return 1 << (value.bit_length() - 1)


def _covered(pool: Pool, bits: Array) -> Array:
    """[row, antecedent], for the rows at those positions."""
    words, shifts = np.divmod(bits, WORD_BITS)
    blocks = [(block[words] >> shifts[:, None] & 1).astype(bool) for block in pool.bits]
    return np.hstack([np.zeros((len(bits), 0), bool), *blocks])


def _neighbours(points: _Points) -> Array:
    """[pair, 2]: each point with those of other classes that the fewest moves separate from it."""
    count = len(points.labels)
    nearest, distances = np.full((count, _NEIGHBOURS), -1), np.full((count, _NEIGHBOURS), NEVER)
    _find_nearest(points, np.searchsorted(points.labels, points.labels), nearest, distances)
    own, place = np.nonzero(nearest >= 0)
    other = nearest[own, place]
    return np.column_stack(np.divmod(np.unique(np.minimum(own, other) * count + np.maximum(own, other)), count))


@lean_kernel
def _find_nearest(points: _Points, class_starts: Array, nearest: Array, distances: Array) -> None:
    covered, served = points.covered, points.served
    for point in range(len(covered)):
        for other in range(np.uint64(class_starts[point])):
            distance = 0
            for word in range(np.uint64(covered.shape[1])):
                distance += popcount(
                    served[point, word] & ~covered[other, word] | served[other, word] & ~covered[point, word]
                )
            if distance < distances[point, _NEIGHBOURS - 1]:
                _enter(nearest[point], distances[point], np.int64(other), distance)
            if distance < distances[other, _NEIGHBOURS - 1]:
                _enter(nearest[other], distances[other], point, distance)


@inner_kernel
def _enter(nearest: Array, distances: Array, point: Any, distance: int) -> None:
    """Put a point in its place among the nearest, pushing out the farthest."""
    place = len(nearest) - 1
    while place and distance < distances[place - 1]:
        nearest[place], distances[place] = nearest[place - 1], distances[place - 1]
        place -= 1
    nearest[place], distances[place] = point, distance


@lean_kernel
def _pack(
    points: _Points, pairs: Array, classes: int, accounts: _Accounts, known: Array, billed: Array, counts: Array
) -> None:
    """Keep charging the pairs whose accounts are cheapest, until none has room. A charge makes its accounts cost more.

    Prices only rise, so the one that a pair was last `known` to have says when to look at it again.
    """
    bar = 0.0
    while bar < np.inf:
        cheapest = np.inf
        for pair in range(len(pairs)):
            if known[pair] <= bar:
                size = _list_accounts(points, pairs[pair, 0], pairs[pair, 1], classes, billed)
                while True:
                    known[pair] = _price(accounts, billed, size)
                    if known[pair] > bar:
                        break
                    counts[pair] += 1
                    for account in billed[:size]:
                        accounts.room[account] -= 1
                        accounts.prices[account] *= accounts.growth[account]
            cheapest = min(cheapest, known[pair])
        bar = cheapest * _BAR_STEP


@inner_kernel
def _list_accounts(points: _Points, first: int, second: int, classes: int, billed: Array) -> int:
    """Fill `billed` with the accounts of two points and of the moves that separate them. Returns how many."""
    size = 0
    for point, other in ((first, second), (second, first)):
        billed[size] = point
        size += 1
        for word in range(points.covered.shape[1]):
            separating = points.served[point, word] & ~points.covered[other, word]
            while separating:
                move = (WORD_BITS * word + lowest_bit(separating)) * classes + points.labels[point]
                billed[size] = len(points.labels) + move
                size += 1
                separating &= separating - 1
    return size


@inner_kernel
def _price(accounts: _Accounts, billed: Array, size: int) -> float:
    total = 0.0
    for account in billed[:size]:
        if accounts.room[account] == 0:
            return np.inf
        total += accounts.prices[account]
    return total
