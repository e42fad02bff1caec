"""The search for frequent itemsets.

Items are numbered rarest first, and an itemset is found under its rarest item. So the many rare items each look at
only their few rows, and the common ones have few items left to combine with.

The rows that hold an item are *projected*: they become a small problem of their own, of the items that are frequent
among them. That is solved on bitsets with a bit for each of those rows. Where bitsets would be nearly empty, it stays
as lists, and is projected again. A dense table is on bitsets from the start.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import rulekit
from rulekit import helpers
from rulekit.compiled import Array, in_parallel, thread_count
from rulekit_plugins.sources.eclat.associations import kernels
from rulekit_plugins.sources.eclat.associations.kernels import Goal, Items, Lists, Trie

_DENSE_SHARE = 0.25  # of a table's cells. With more filled, projecting shortens bitsets too little to pay
_MOST_LISTED = 50_000_000  # cells of a table. Lists take 64 times the room of bits
_PROJECTION_COST = 2_000_000  # words of bitsets that are compared while Python sets up a problem on lists
_TASKS_A_THREAD = 8  # items differ in the work that they make
_CELLS_A_TASK = 5000  # at least, to be worth a thread
_MOST_CELLS_A_TASK = 200_000  # so that progress is shown, and Ctrl-C is heard
_FIRST_ROOM = 1 << 16  # nodes
_ROOM_GROWTH = 8  # so that the searches that are thrown away cost little beside the last


class TooMany(Exception):
    """There are more itemsets or rules than the limit allows."""


class _Problem(NamedTuple):
    """Some rows, as lists or as bitsets, and the items that are frequent among them."""

    items: Items
    rows: Lists | Array
    weights: Array  # of each row, or none if all count once
    longest: int


class Search:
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
        roots = Items(np.arange(len(order), dtype=np.int32), items.columns[order], counts[order])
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
        grow: Any = kernels.grow_on_lists if isinstance(problem.rows, Lists) else kernels.grow_on_bits
        goal = Goal(self._least, problem.longest, self._most_nodes.bit_length(), _PROJECTION_COST)
        while first < span.stop:
            part = Trie(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room))
            reached, size, why = grow(problem.rows, problem.items, problem.weights, goal, first, span.stop, part)
            parts.append(Trie(*(array[:size].copy() for array in part)))
            self._found.append(size)
            is_stuck = why == kernels.FULL and reached == first
            if why == kernels.TOO_DEEP or sum(self._found) + room * is_stuck > self._most_nodes:
                raise TooMany
            if is_stuck:
                room = min(_ROOM_GROWTH * room, self._most_nodes + 1)
            if why == kernels.SPARSE:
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
        starts, members = kernels.tails(lists, first)
        by_item = csr_array((np.ones(len(members), bool), members, starts), (len(rows), len(items.names))).tocsc()
        counts = _counts(by_item, weights)
        kept = np.flatnonzero((counts >= self._least) & (items.columns != items.columns[first]))
        self._found.append(len(kept))
        roots = Items(items.names[kept], items.columns[kept], counts[kept])
        trie = self._solve(_Problem(roots, _lists(by_item[:, kept]), weights, problem.longest - 1))
        trie.parents[: len(kept)] = ~first
        return trie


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


def _joined(roots: Items, parts: Iterable[Trie]) -> Trie:
    """One trie, whose first nodes are the roots."""
    whole = [Trie(np.full(len(roots.names), kernels.NO_PARENT, np.int32), roots.names, roots.counts)]
    size = len(roots.names)
    for part in parts:
        whole.append(part._replace(parents=np.where(part.parents < 0, ~part.parents, part.parents + np.int32(size))))
        size += len(part.parents)
    return Trie(*map(np.concatenate, zip(*whole, strict=True)))
