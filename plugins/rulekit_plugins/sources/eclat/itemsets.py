"""The search for frequent itemsets.

Items are numbered rarest first, and an itemset is found under its rarest item. So the many rare items each look at
only their few rows, and the common ones have few items left to combine with.

The rows that hold an item are *projected*: they become a small problem of their own, of the items that are frequent
among them. That is solved on bitsets with a bit for each of those rows. Where bitsets would be nearly empty, it stays
as lists, and is projected again. A dense table is on bitsets from the start.

Indices in the kernels' innermost loops are unsigned, which spares numba a test for negative ones.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import rulekit
from rulekit import helpers
from rulekit.compiled import (
    Array,
    in_parallel,
    inlined_kernel,
    inner_kernel,
    kernel,
    lean_kernel,
    lowest_bit,
    popcount,
    thread_count,
    weigh,
)

NO_PARENT = -1
DONE, FULL, SPARSE, TOO_DEEP = range(4)
"""The span is done; the trie has no room for this item; its rows should stay as lists; it has too long an itemset."""

_WORDS_A_LISTED_PAIR = 8  # words of bitsets that are counted in the time of one pair of items in a list
_SHORT = 16  # words. Past that, vector instructions pay for setting them up
_WORDS_A_CALL = 8  # what comparing two bitsets costs before their first word

_DENSE_SHARE = 0.25  # of a table's cells. With more filled, projecting shortens bitsets too little to pay
_MOST_LISTED = 50_000_000  # cells of a table. Lists take 64 times the room of bits
_PROJECTION_COST = 2_000_000  # words of bitsets that are compared while Python sets up a problem on lists
_TASKS_A_THREAD = 8  # items differ in the work that they make
_CELLS_A_TASK = 5000  # at least, to be worth a thread
_MOST_CELLS_A_TASK = 200_000  # so that progress is shown, and Ctrl-C is heard
_FIRST_ROOM = 1 << 16  # nodes
_ROOM_GROWTH = 8  # so that the searches that are thrown away cost little beside the last


class Trie(NamedTuple):
    """A node is an itemset: its parent's, and one more item. A node's children stand together, by ascending item."""

    parents: Array
    items: Array
    counts: Array


class FrequentItems(NamedTuple):
    """Those of a problem, rarest first."""

    names: Array  # what the trie calls each
    columns: Array  # an itemset has at most one item of each
    counts: Array


class Lists(NamedTuple):
    """The rows of each item, and the items of each row, both ascending."""

    item_starts: Array
    rows: Array
    row_starts: Array
    members: Array


class Limits(NamedTuple):
    least: float  # the count of a frequent itemset
    longest: int
    too_long: int  # an itemset of so many has more subsets than the limit allows
    projection_cost: int  # what staying on lists must save to be worth it, in words of bitsets


class _Stack(NamedTuple):
    """For each depth of the walk: an itemset's rows, and its children."""

    rows: Array  # [depth, word]
    children: Array  # [depth, n]: the position among the bitsets of each child's item
    sizes: Array  # how many children there are
    places: Array  # the next of them to visit
    first_nodes: Array  # where they stand in the trie


class _Scratch(NamedTuple):
    """One thread's memory. It is made in Python, since allocating in a kernel is slow to compile."""

    stack: _Stack
    item_of: Array  # for each bitset of the walk
    tallies: Array  # [item]: zero between uses, as are the next two
    touched: Array  # a bit for each item
    slots: Array  # [item]: the position of its bitset
    ends: Array  # [row]


class TooMany(Exception):
    """There are more itemsets or rules than the limit allows."""


class _Problem(NamedTuple):
    """Some rows, as lists or as bitsets, and the items that are frequent among them."""

    items: FrequentItems
    rows: Lists | Array
    weights: Array  # of each row, or none if all count once
    longest: int


class ItemsetSearch:
    def __init__(self, least: float, most_nodes: int, context: rulekit.Context) -> None:
        self._least, self._most_nodes, self._context = least, most_nodes, context
        self._found: list[int] = []  # the size of each part so far. Threads share it, so that all give up together

    def run(self, items: helpers.Items, longest: int) -> tuple[Trie, Array]:
        """Every itemset of up to `longest` items, and the position in `items` of each that the trie names."""
        table = items.table
        weights = np.zeros(0) if table.weights is None else table.weights
        counts = items.counts()
        order = self._rarest_first(counts)
        filled = counts[order].sum() / table.total  # items in a usual row
        is_dense = filled > _DENSE_SHARE * len(order) or (table.baskets is None and filled * len(table) > _MOST_LISTED)
        rows = items.take(order).bits() if is_dense else _lists(items.take(order).lists())
        roots = FrequentItems(np.arange(len(order), dtype=np.int32), items.columns[order], counts[order])
        longest = min(longest, self._most_nodes.bit_length() + 1)  # a longer itemset has too many subsets
        return self._solve(_Problem(roots, rows, weights, longest), is_whole=True), order

    def _rarest_first(self, counts: Array) -> Array:
        frequent = np.flatnonzero(counts >= self._least)
        return frequent[np.argsort(counts[frequent], kind="stable")]

    def _solve(self, problem: _Problem, is_whole: bool = False) -> Trie:
        spans = _spans(problem) if problem.longest > 1 else []
        if not is_whole:
            return _joined(problem.items, [part for span in spans for part in self._below(problem, span)])
        parts: list[Trie] = []
        for span, some in zip(spans, in_parallel(lambda span: self._below(problem, span), spans), strict=True):
            parts += some
            self._context.progress(f"{sum(self._found):,} itemsets found", span.stop, spans[-1].stop)
        return _joined(problem.items, parts)

    def _below(self, problem: _Problem, span: range) -> list[Trie]:
        """The itemsets of two or more whose first item is in the span. A parent of ~i is the problem's item i."""
        parts, first, room = [], span.start, _FIRST_ROOM
        grow: Any = grow_on_lists if isinstance(problem.rows, Lists) else grow_on_bits
        goal = Limits(self._least, problem.longest, self._most_nodes.bit_length(), _PROJECTION_COST)
        while first < span.stop:
            part, scratch = Trie(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)), _scratch(problem)
            reached, size, why = grow(
                problem.rows, problem.items, problem.weights, goal, first, span.stop, scratch, part
            )
            parts.append(Trie(*(array[:size].copy() for array in part)))
            self._found.append(size)
            is_stuck = why == FULL and reached == first
            if why == TOO_DEEP or sum(self._found) + (room if is_stuck else 0) > self._most_nodes:
                raise TooMany
            if is_stuck:
                room = min(_ROOM_GROWTH * room, self._most_nodes + 1)
            if why == SPARSE:
                parts.append(self._projected(problem, reached))
                reached += 1
            first = reached
        return parts

    def _projected(self, problem: _Problem, first: int) -> Trie:
        """`_below` for one item, whose rows stay as lists."""
        from scipy.sparse import csr_array

        lists, items = problem.rows, problem.items
        assert isinstance(lists, Lists)
        rows = lists.rows[lists.item_starts[first] : lists.item_starts[first + 1]]
        weights = problem.weights[rows] if len(problem.weights) else problem.weights
        starts, members = tails(lists, first)
        by_item = csr_array((np.ones(len(members), bool), members, starts), (len(rows), len(items.names))).tocsc()
        counts = _counts(by_item, weights)
        kept = np.flatnonzero((counts >= self._least) & (items.columns != items.columns[first]))
        self._found.append(len(kept))
        roots = FrequentItems(items.names[kept], items.columns[kept], counts[kept])
        trie = self._solve(_Problem(roots, _lists(by_item[:, kept]), weights, problem.longest - 1))
        trie.parents[: len(kept)] = ~first
        return trie


def _scratch(problem: _Problem) -> _Scratch:
    count, depths = len(problem.items.names), problem.longest
    rows = len(problem.rows.row_starts) if isinstance(problem.rows, Lists) else 0
    words = (rows + 63) // 64 if isinstance(problem.rows, Lists) else problem.rows.shape[1]
    sizes, places, first_nodes = np.empty((3, depths), np.int64)
    stack = _Stack(
        np.empty((depths, words), np.uint64), np.empty((depths, count), np.int32), sizes, places, first_nodes
    )
    return _Scratch(
        stack,
        item_of=np.arange(count, dtype=np.int32),
        tallies=np.zeros(count),
        touched=np.zeros((count + 63) // 64, np.uint64),
        slots=np.zeros(count, np.int32),
        ends=np.empty(rows, np.int32),
    )


def _counts(by_item: Any, weights: Array) -> Array:
    return np.asarray(weights @ by_item if len(weights) else np.diff(by_item.indptr), np.float64)


def _lists(by_item: Any) -> Lists:
    by_row = by_item.tocsr()
    arrays = by_item.indptr, by_item.indices, by_row.indptr, by_row.indices
    return Lists(*(array.astype(np.int32, copy=False) for array in arrays))


def _spans(problem: _Problem) -> Sequence[range]:
    """The items, in stretches of about equal work."""
    count = len(problem.items.names)
    if not isinstance(problem.rows, Lists):
        return [range(first, first + 1) for first in range(count)]
    starts = problem.rows.item_starts
    for_threads = min(_TASKS_A_THREAD * thread_count(), starts[-1] // _CELLS_A_TASK + 1)
    tasks = max(for_threads, math.ceil(starts[-1] / _MOST_CELLS_A_TASK))
    ends = np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], tasks + 1)))
    return list(itertools.starmap(range, itertools.pairwise(ends.tolist())))


def _joined(roots: FrequentItems, parts: Iterable[Trie]) -> Trie:
    """One trie, whose first nodes are the roots."""
    whole = [Trie(np.full(len(roots.names), NO_PARENT, np.int32), roots.names, roots.counts)]
    size = len(roots.names)
    for part in parts:
        whole.append(part._replace(parents=np.where(part.parents < 0, ~part.parents, part.parents + np.int32(size))))
        size += len(part.parents)
    return Trie(*map(np.concatenate, zip(*whole, strict=True)))


@kernel
def grow_on_lists(
    lists: Lists, items: FrequentItems, weights: Array, goal: Limits,
    start: int, stop: int, scratch: _Scratch, trie: Trie,
) -> tuple[int, int, int]:  # fmt: skip
    """Returns the first item that is not done, the nodes that those before it gave, and why it stopped."""
    stack, frequent, tallies, touched, slots, ends = scratch
    size = 0
    for first in range(start, stop):
        rows = lists.rows[lists.item_starts[first] : lists.item_starts[first + 1]]
        _find_ends(lists, rows, first, ends)
        listed_pairs = _tally_tails(lists, rows, ends, first, weights, tallies, touched)
        found = _record_frequent(items, first, goal, tallies, touched, frequent, trie, size)
        if found < 0:
            return first, size, FULL
        grown = size + found
        if found > 1 and goal.longest > 2:
            words = (len(rows) + 63) // 64
            on_bits = found * (found - 1) // 2 * (words + _WORDS_A_CALL)
            if on_bits > _WORDS_A_LISTED_PAIR * listed_pairs + goal.projection_cost:
                return first, size, SPARSE
            bits = np.zeros((found + 1, words), np.uint64)
            row_weights = np.empty(len(rows) if len(weights) else 0)
            _project(lists, rows, ends, first, frequent[:found], slots, bits, weights, row_weights)
            for place in range(found):
                stack.children[0, place] = place
            stack.sizes[0], stack.first_nodes[0] = found, size
            grown = _walk(bits[1:], frequent, items, row_weights, goal, 2, found, stack, trie, grown)
            if grown < 0:
                return first, size, -grown
        size = grown
    return stop, size, DONE


@lean_kernel
def grow_on_bits(
    bits: Array, items: FrequentItems, weights: Array, goal: Limits,
    start: int, stop: int, scratch: _Scratch, trie: Trie,
) -> tuple[int, int, int]:  # fmt: skip
    """The same, for a problem that has a bitset for each item."""
    count, size, stack = len(items.names), 0, scratch.stack
    for first in range(start, stop):
        for item in range(first, count):
            stack.children[0, item - first] = item
        stack.sizes[0], stack.first_nodes[0] = count - first, ~first
        grown = _walk(bits, scratch.item_of, items, weights, goal, 1, 1, stack, trie, size)
        if grown < 0:
            return first, size, -grown
        size = grown
    return stop, size, DONE


@kernel
def tails(lists: Lists, first: int) -> tuple[Array, Array]:
    """The rows of an item, with only the items after it: where each row starts, and those items."""
    rows = lists.rows[lists.item_starts[first] : lists.item_starts[first + 1]]
    starts = np.zeros(len(rows) + 1, np.int32)
    for place, row in enumerate(rows):
        starts[place + 1] = starts[place] + lists.row_starts[row + 1] - _after(lists, row, first)
    members = np.empty(starts[-1], np.int32)
    for place, row in enumerate(rows):
        for position, item in enumerate(lists.members[_after(lists, row, first) : lists.row_starts[row + 1]]):
            members[starts[place] + position] = item
    return starts, members


@inner_kernel
def _after(lists: Lists, row: int, first: int) -> int:
    """The position in `members` just after an item that the row holds."""
    start = int(lists.row_starts[row + 1])
    while lists.members[start - 1] != first:
        start -= 1
    return start


@inner_kernel
def _find_ends(lists: Lists, rows: Array, first: int, ends: Array) -> None:
    """Where the items of each row end, or 0 if none comes after `first`.

    The rows lie far apart. This loop has no branch, so the processor fetches many at once, and later loops find them
    in its cache.
    """
    for place, row in enumerate(rows):
        end = lists.row_starts[np.uint32(row + 1)]
        ends[place] = end * (lists.members[np.uint32(end - 1)] != first)


@inner_kernel
def _tally_tails(
    lists: Lists, rows: Array, ends: Array, first: int, weights: Array, tallies: Array, touched: Array
) -> int:
    """Count the items after `first` in its rows, and mark them in a bitset. Returns how many pairs they form there."""
    pairs = 0
    for place, row in enumerate(rows):
        weight, stop = weights[row] if len(weights) else 1.0, ends[place]
        position = stop - 1
        while stop and lists.members[np.uint32(position)] != first:
            item = np.uint32(lists.members[np.uint32(position)])
            tallies[item] += weight
            touched[item >> np.uint32(6)] |= np.uint64(1) << np.uint64(item & np.uint32(63))
            position -= 1
        pairs += (stop - position) * (stop - position - 1) // 2
    return pairs


@inner_kernel
def _record_frequent(
    items: FrequentItems,
    first: int,
    goal: Limits,
    tallies: Array,
    touched: Array,
    frequent: Array,
    trie: Trie,
    size: int,
) -> int:
    """List the frequent ones, add their nodes, and clear the tallies. Returns how many, or -1 if there is no room."""
    found = 0
    for word in range(first >> 6, len(touched)):
        while touched[word]:
            item = 64 * word + lowest_bit(touched[word])
            touched[word] &= touched[word] - np.uint64(1)
            if tallies[item] >= goal.least and items.columns[item] != items.columns[first]:
                node = size + found
                if node == len(trie.items):
                    return -1
                trie.parents[node], trie.items[node], trie.counts[node] = ~first, items.names[item], tallies[item]
                frequent[found] = item
                found += 1
            tallies[item] = 0
    return found


@inner_kernel
def _project(
    lists: Lists, rows: Array, ends: Array, first: int,
    frequent: Array, slots: Array, bits: Array, weights: Array, projected: Array,
) -> None:  # fmt: skip
    """Fill a bitset for each frequent item, from `bits[1]` on. All other items go to `bits[0]`, which saves a test."""
    for place, item in enumerate(frequent):
        slots[item] = place + 1
    for place, row in enumerate(rows):
        word, bit = np.uint32(place >> 6), np.uint64(1) << np.uint64(place & 63)
        position = ends[place] - 1
        while position >= 0 and lists.members[np.uint32(position)] != first:
            member = np.uint32(lists.members[np.uint32(position)])
            bits[np.uint32(slots[member]), word] |= bit
            position -= 1
        if len(weights):
            projected[place] = weights[row]
    for item in frequent:
        slots[item] = 0


@inlined_kernel
def _count(rows: Array, others: Array, words: int, weights: Array) -> float:
    """`weigh`, without its start-up cost where the bitsets are short, as most projected ones are."""
    if words > _SHORT or len(weights):
        return weigh(rows, others, 0, words, weights)
    count = 0
    for word in range(_SHORT):
        if word == words:
            break
        count += popcount(rows[word] & others[word])
    return float(count)


@inner_kernel
def _walk(
    bits: Array, item_of: Array, items: FrequentItems, weights: Array, goal: Limits,
    length: int, to_visit: int, stack: _Stack, trie: Trie, size: int,
) -> int:  # fmt: skip
    """Depth first, below the first `to_visit` children at the foot of the stack, which are itemsets of that length.

    Each is extended by the items of its later siblings. Returns the trie's new size, or minus the reason to stop.
    """
    words, depth = bits.shape[1], 0
    stack.places[0] = 0
    while True:
        while stack.places[depth] >= (stack.sizes[depth] - 1 if depth else to_visit):
            depth -= 1
            if depth < 0:
                return size
        place = stack.places[depth]
        stack.places[depth] += 1
        taken, rows = stack.children[depth, place], stack.rows[depth]
        for word in range(words):
            rows[word] = bits[taken, word] & stack.rows[depth - 1, word] if depth else bits[taken, word]
        parent, column, first_node = stack.first_nodes[depth] + place, items.columns[item_of[taken]], size
        for sibling in stack.children[depth, place + 1 : stack.sizes[depth]]:
            count = _count(rows, bits[sibling], words, weights)
            if count >= goal.least and items.columns[item_of[sibling]] != column:
                if size == len(trie.items):
                    return -FULL
                trie.parents[size], trie.items[size], trie.counts[size] = parent, items.names[item_of[sibling]], count
                stack.children[depth + 1, size - first_node] = sibling
                size += 1
        if size > first_node and length + depth + 1 > goal.too_long:
            return -TOO_DEEP
        if size - first_node > 1 and length + depth + 1 < goal.longest:
            depth += 1
            stack.sizes[depth], stack.places[depth], stack.first_nodes[depth] = size - first_node, 0, first_node
