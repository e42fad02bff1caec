"""Annealing's kernels: drop a few rules, insert the best ones, prune, and accept or not."""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel, scramble
from rulekit_plugins.selectors.orl.search.arrays import NEVER, Pool, Rows, aligned, captures_enough, copy
from rulekit_plugins.selectors.orl.search.insertion import EVEN, Workspace, best_move, new_workspace
from rulekit_plugins.selectors.orl.search.lists import Marks, decide, insert, mark, new_marks, reach, remove, score

_TILTS = (1, 1, 2, EVEN, EVEN, EVEN, EVEN, 6, 8, 12, 20)
"""A low tilt rebuilds from pure rules. A high one picks a broad rule, for exceptions to go above."""
_SHIFT_ODDS = 4  # one step in so many first moves a rule, which insertions alone seldom do
_NEW_DEFAULT_ODDS = 20  # seldom, since it spoils most lists; with two classes, each has a chain of its own
_FEW_DROPS, _MANY_DROPS, _MANY_DROPS_ODDS = 4, 16, 8  # small repairs mostly, and now and then a fresh start
_PLACES_PAST_THE_END = 3  # one for every so many rules, all meaning the end, where a new rule spoils least
_HEAT_LEVELS = 1024  # of the random share of the heat that a step may lose


class Scratch(NamedTuple):
    """One chain's memory. Each list has room for its default and for one rule too many."""

    current: Array
    trial: Array
    best: Array
    marks: Marks
    below: Marks  # while pruning: of the rules beneath a place
    without: Marks  # while pruning: of the list without one rule
    reaching: Array  # [place, word]
    uses: Array  # [column]
    insertion: Workspace


class Annealed(NamedTuple):
    last_size: int  # of the list in `Scratch.current`
    best_size: int  # of the list in `Scratch.best`, or -1 if none met the limits
    best_cost: int


def new_scratch(rows: Rows) -> Scratch:
    places = len(rows.length_costs)
    return Scratch(
        current=aligned((places + 1,)),
        trial=aligned((places + 1,)),
        best=aligned((places + 1,)),
        marks=new_marks(rows),
        below=new_marks(rows),
        without=new_marks(rows),
        reaching=aligned((places, len(rows.weights))),
        uses=aligned(rows.column_costs.shape),
        insertion=new_workspace(rows),
    )


@lean_kernel
def anneal(
    rows: Rows, pool: Pool, covers: Array, scratch: Scratch, start: Array,
    steps: int, heat: float, price: float, state: Array, stop: Array,
) -> Annealed:  # fmt: skip
    """Improve the list `start`, cooling from `heat` to 0. A row beyond the limits costs `price`.

    `covers` has each antecedent's bitset.
    """
    current, trial = scratch.current, scratch.trial
    copy(start, current, len(start))
    current_size, current_value, best_size, best_cost = len(start) - 1, np.inf, -1, NEVER
    for step in range(steps + 1):
        size = current_size
        copy(current, trial, size + 1)
        if step:  # step 0 scores the start
            if stop[0]:
                break
            size = _rebuild(rows, pool, covers, scratch, size, price, state)
        size, cost, excess = _prune(rows, pool, covers, scratch, size, price)
        if excess == 0 and cost < best_cost:
            best_size, best_cost = size, cost
            copy(trial, scratch.best, size + 1)
        allowance = heat * (1 - step / max(steps, 1)) * _random(state, _HEAT_LEVELS) / _HEAT_LEVELS
        if cost + price * excess <= current_value + allowance:
            current_size, current_value = size, cost + price * excess
            copy(trial, current, size + 1)
    return Annealed(current_size, best_size, best_cost)


@inner_kernel
def _random(state: Array, count: int) -> int:
    """A number below `count`: the same on every machine."""
    mixed = scramble(state[0])
    state[0] += np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's step
    return np.int64(mixed >> np.uint64(33)) % count  # type: ignore[return-value]


@inner_kernel
def _one_in(state: Array, odds: int) -> bool:
    return _random(state, odds) == 0


@inner_kernel
def _ruin(moves: Array, size: int, classes: int, state: Array) -> tuple[int, int, int]:
    """Drop a few rules, or now and then many. Returns how many, the place of the last, and its antecedent."""
    if size > 1 and _one_in(state, _SHIFT_ODDS):
        move = remove(moves, size, _random(state, size))
        insert(moves, size - 1, _random(state, size), move)
    if classes > 2 and _one_in(state, _NEW_DEFAULT_ODDS):
        moves[size] = _random(state, classes)
    dropped = min(_random(state, _MANY_DROPS if _one_in(state, _MANY_DROPS_ODDS) else _FEW_DROPS), size)
    position, antecedent = size, -1
    for left in range(size, size - dropped, -1):
        position = _random(state, left)
        antecedent = remove(moves, left, position) // classes
    return dropped, position, antecedent


@inner_kernel
def _rebuild(rows: Rows, pool: Pool, covers: Array, scratch: Scratch, size: int, price: float, state: Array) -> int:
    """Ruin the trial list, and insert about as many rules as it lost. Returns its new size."""
    trial, marks, longest = scratch.trial, scratch.marks, len(rows.length_costs) - 1
    dropped, position, last_dropped = _ruin(trial, size, len(rows.starts) - 1, state)
    size -= dropped
    banned = last_dropped if _one_in(state, 2) else -1  # or the best insertion would often just undo the drop
    tilt = _TILTS[_random(state, len(_TILTS))]
    wanted = dropped + _random(state, 2)
    if tilt > EVEN:
        wanted += 1  # for an exception to the broad rule
    for inserted in range(min(wanted, longest - size)):
        if inserted == 1 and tilt > EVEN:
            position, tilt = _random(state, position + 1), EVEN
        elif inserted or _one_in(state, 2):  # otherwise the first goes into the gap
            position = min(_random(state, size + 1 + size // _PLACES_PAST_THE_END), size)
        mark(rows, covers, trial, size, marks)
        if len(scratch.uses):
            score(rows, pool, trial, size, marks, scratch.uses)
        reach(rows, covers, trial, position, scratch.reaching)
        reaching = scratch.reaching[position]
        move = best_move(rows, pool, covers, reaching, marks, scratch.uses, tilt, banned, price, scratch.insertion)
        if move >= 0:
            insert(trial, size, position, move)
            size += 1
    return size


@inner_kernel
def _prune(rows: Rows, pool: Pool, covers: Array, scratch: Scratch, size: int, price: float) -> tuple[int, int, float]:
    """From the bottom up, drop each rule that decides too few rows or does not pay for itself.

    A drop only adds to the rows of the rules beneath it. Returns the trial list's new size, cost and excess.
    """
    classes, moves = len(rows.starts) - 1, scratch.trial
    marks, below, without = scratch.marks, scratch.below, scratch.without
    reach(rows, covers, moves, size, scratch.reaching)
    mark(rows, covers, moves, size, marks)
    decide(rows.starts, rows.positive, rows.present, moves[size], below)
    cost, excess = score(rows, pool, moves, size, marks, scratch.uses)
    for position in range(size - 1, -1, -1):
        reaching = scratch.reaching[position]
        _blend(reaching, below.wrong, marks.wrong, without.wrong)
        _blend(reaching, below.mistaken, marks.mistaken, without.mistaken)
        move = remove(moves, size, position)
        covered = covers[move // classes]
        new_cost, new_excess = score(rows, pool, moves, size - 1, without, scratch.uses)
        pays = new_cost - cost > price * (excess - new_excess)
        if pays and captures_enough(covered, reaching, rows.sizes, rows.min_captured):
            insert(moves, size - 1, position, move)
            decide(rows.starts, rows.positive, covered, move % classes, below)
        else:
            size, cost, excess = size - 1, new_cost, new_excess
            marks, without = without, marks
    return size, cost, excess


@inner_kernel
def _blend(mask: Array, inside: Array, outside: Array, result: Array) -> None:
    for word in range(len(result)):
        result[word] = inside[word] & mask[word] | outside[word] & ~mask[word]
