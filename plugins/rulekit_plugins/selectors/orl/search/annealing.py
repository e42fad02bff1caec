"""Annealing's kernels: drop a few rules, insert the best ones, prune, and accept or not.

A list is an array of moves, with its default class after the last.
"""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel, lowest_bit, scramble
from rulekit_plugins.selectors.orl.search.arrays import (
    NEVER,
    Pool,
    Rows,
    aligned,
    captures_enough,
    copy,
    weigh,
    weigh_lanes,
)
from rulekit_plugins.selectors.orl.search.lanes import LANES, common, load, store, zeros


class Marks(NamedTuple):
    """Bitsets of the rows that a list fails."""

    wrong: Array
    mistaken: Array  # the false positives and negatives; empty without limits


def new_marks(rows: Rows) -> Marks:
    words = len(rows.weights)
    return Marks(np.zeros(words, np.int64), np.zeros(words if rows.positive >= 0 else 0, np.int64))


@inner_kernel
def insert(moves: Array, size: int, position: int, move: int) -> None:
    for index in range(size, position - 1, -1):
        moves[index + 1] = moves[index]
    moves[position] = move


@inner_kernel
def remove(moves: Array, size: int, position: int) -> int:
    move: int = moves[position]
    for index in range(position, size):
        moves[index] = moves[index + 1]
    return move


@inner_kernel
def _overwrite(bits: Array, covered: Array, start: int, stop: int, inside: int) -> None:
    """Set the covered bits to those of `inside` in words `start` to `stop`, and to the opposite elsewhere."""
    for word in range(len(bits)):
        fill = inside if (start <= word) & (word < stop) else ~inside
        bits[word] = bits[word] & ~covered[word] | covered[word] & fill


@inner_kernel
def decide(starts: Array, positive: int, covered: Array, label: int, marks: Marks) -> None:
    """Update `marks` for the `covered` rows being given the class `label`."""
    _overwrite(marks.wrong, covered, starts[label], starts[label + 1], 0)
    if positive >= 0:
        _overwrite(marks.mistaken, covered, starts[positive], starts[positive + 1], 0 if label == positive else -1)


@inner_kernel
def mark(rows: Rows, covers: Array, moves: Array, size: int, marks: Marks) -> None:
    classes = len(rows.starts) - 1
    decide(rows.starts, rows.positive, rows.present, moves[size], marks)
    for position in range(size - 1, -1, -1):
        decide(rows.starts, rows.positive, covers[moves[position] // classes], moves[position] % classes, marks)


@inner_kernel
def reach(rows: Rows, covers: Array, moves: Array, position: int, reaching: Array) -> None:
    """Fill `reaching[p]` with the rows that reach place p, up to `position`."""
    classes = len(rows.starts) - 1
    copy(rows.present, reaching[0], len(rows.present))
    for above in range(position):
        covered, before, after = covers[moves[above] // classes], reaching[above], reaching[above + 1]
        for word in range(len(covered)):
            after[word] = before[word] & ~covered[word]


@inner_kernel
def mistakes(rows: Rows, marks: Marks) -> tuple[float, float]:
    """The false positives and false negatives, in rows."""
    false_positives = false_negatives = 0.0
    if rows.positive >= 0:
        for actual in range(len(rows.starts) - 1):
            weight = weigh(marks.mistaken, rows.weights, rows.starts[actual], rows.starts[actual + 1])
            if actual == rows.positive:
                false_negatives = weight * rows.rows_a_unit[actual]
            else:
                false_positives += weight * rows.rows_a_unit[actual]
    return false_positives, false_negatives


@inner_kernel
def excess_of(rows: Rows, false_positives: float, false_negatives: float) -> float:
    """By how many rows the limits are broken."""
    if rows.positive < 0:
        return 0.0
    return max(false_positives - rows.most_false_positives, 0.0) + max(false_negatives - rows.most_false_negatives, 0.0)


@inner_kernel
def score(rows: Rows, pool: Pool, moves: Array, size: int, marks: Marks, uses: Array) -> tuple[int, float]:
    """The list's objective and its excess. It leaves in `uses` how many rules use each priced column."""
    classes = len(rows.starts) - 1
    cost = weigh(marks.wrong, rows.weights, 0, len(rows.weights)) + rows.length_costs[size]
    for column in range(len(uses)):
        uses[column] = 0
    for position in range(size):
        antecedent = moves[position] // classes
        cost += pool.costs[antecedent // LANES, moves[position] % classes, antecedent % LANES]
        for column in pool.columns[antecedent]:
            if column >= 0:
                if uses[column] == 0:
                    cost += rows.column_costs[column]
                uses[column] += 1
    false_positives, false_negatives = mistakes(rows, marks)
    return cost, excess_of(rows, false_positives, false_negatives)


EVEN = 4
"""The *tilt* at which a row put right counts as much as a row put wrong. Tilts are whole, so this allows quarters."""


class Split(NamedTuple):
    """Something about the rows that reach a place: for those that the list fails, and for the others."""

    failed: Array
    passed: Array


class Workspace(NamedTuple):
    errors: Split  # bitsets
    mistakes: Split  # bitsets, by false positives and negatives
    error_weights: Split  # [class, lane]: how much of `errors` one block covers
    mistake_weights: Split  # likewise
    gains: Array  # [lane]


def new_split(shape: tuple[int, ...]) -> Split:
    return Split(aligned(shape), aligned(shape))


def new_workspace(rows: Rows) -> Workspace:
    words, by_class = rows.weights.shape, (len(rows.starts) - 1, LANES)
    return Workspace(new_split(words), new_split(words), new_split(by_class), new_split(by_class), aligned((LANES,)))


@inner_kernel
def split(reaching: Array, marked: Array, parts: Split) -> None:
    for word in range(len(marked)):
        parts.failed[word], parts.passed[word] = reaching[word] & marked[word], reaching[word] & ~marked[word]


@inner_kernel
def weigh_classes(
    starts: Array, weights: Array, bits: Array, first: int, start: int, stop: int, parts: Split, sums: Split
) -> None:
    """For one block and each class, weigh both `parts` in words `start` to `stop`. `first` is as for `weigh_lanes`."""
    for actual in range(len(starts) - 1):
        failed, passed = zeros(), zeros()
        for word in range(np.uint64(max(starts[actual], start)), np.uint64(min(starts[actual + 1], stop))):
            covered = load(bits, first + np.int64(word))
            failed = failed + common(covered, parts.failed[word]) * weights[word]
            passed = passed + common(covered, parts.passed[word]) * weights[word]
        store(sums.failed, actual, failed)
        store(sums.passed, actual, passed)


@inner_kernel
def best_move(
    rows: Rows, pool: Pool, covers: Array, reaching: Array, marks: Marks, uses: Array,
    tilt: int, banned: int, price: float, space: Workspace,
) -> int:  # fmt: skip
    """The move that gains most if inserted where the `reaching` rows arrive, or -1 if there is none."""
    classes, words = len(rows.starts) - 1, len(rows.weights)
    split(reaching, marks.wrong, space.errors)
    split(reaching, marks.mistaken, space.mistakes)
    false_positives, false_negatives = mistakes(rows, marks)
    excess = excess_of(rows, false_positives, false_negatives)
    most_relief = _relief(price, excess)
    best, best_gain = -1, -NEVER
    for block in range(len(pool.bits)):
        first, labels, mistakes_weighed = block * words, 0, False
        for label in range(classes):
            labels += pool.offered[block, label]
        # A move spoils the right rows of the other classes. For several moves, weigh each class once and subtract.
        subtracts, all_right = labels > 2, zeros()
        if subtracts:
            weigh_classes(rows.starts, rows.weights, pool.bits, first, 0, words, space.errors, space.error_weights)
            for actual in range(classes):
                all_right = all_right + load(space.error_weights.passed, actual)
        for label in range(classes):
            if not pool.offered[block, label]:
                continue
            if subtracts:
                mended = load(space.error_weights.failed, label)
                spoiled = all_right - load(space.error_weights.passed, label)
            else:
                start, stop = rows.starts[label], rows.starts[label + 1]
                mended = weigh_lanes(pool.bits, first, space.errors.failed, rows.weights, start, stop)
                spoiled = weigh_lanes(pool.bits, first, space.errors.passed, rows.weights, 0, start)
                spoiled = spoiled + weigh_lanes(pool.bits, first, space.errors.passed, rows.weights, stop, words)
            gains = mended * tilt - spoiled * EVEN - load(pool.costs, block * classes + label) * min(tilt, EVEN)
            hopeful = best_gain - most_relief < gains
            if hopeful:
                store(space.gains, 0, gains)
            while hopeful:
                lane = lowest_bit(hopeful)
                hopeful &= hopeful - 1
                antecedent, gain = block * LANES + lane, space.gains[lane]
                if pool.costs[block, label, lane] == NEVER or antecedent == banned:
                    continue
                for column in pool.columns[antecedent]:
                    if column >= 0 and uses[column] == 0:
                        gain -= EVEN * rows.column_costs[column]
                if rows.positive >= 0:
                    if not mistakes_weighed:
                        weigh_classes(
                            rows.starts, rows.weights, pool.bits, first, 0, words, space.mistakes, space.mistake_weights
                        )
                        mistakes_weighed = True
                    after = _excess_after(rows, space.mistake_weights, lane, label, false_positives, false_negatives)
                    gain += _relief(price, excess - after)
                if gain > best_gain and captures_enough(covers[antecedent], reaching, rows.sizes, rows.min_captured):
                    best, best_gain = antecedent * classes + label, gain
    return best


@inner_kernel
def _relief(price: float, excess: float) -> int:
    """The gain from breaking the limits by that much less, kept from overflowing."""
    return int(max(min(EVEN * price * excess, NEVER / 2), -NEVER / 2))


@inner_kernel
def _excess_after(
    rows: Rows, weights: Split, lane: int, label: int, false_positives: float, false_negatives: float
) -> float:
    for actual in range(len(rows.starts) - 1):
        mends = (actual == rows.positive) == (label == rows.positive)
        change = (-weights.failed[actual, lane] if mends else weights.passed[actual, lane]) * rows.rows_a_unit[actual]
        if actual == rows.positive:
            false_negatives += change
        else:
            false_positives += change
    return excess_of(rows, false_positives, false_negatives)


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
