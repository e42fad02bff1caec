"""General association rules, for a table with no target: frequent itemsets first, and then their confident splits.

Every part of a frequent itemset is frequent too, so a rule is three nodes of the trie. Siblings differ only in their
last item, so the rest of IF is looked up once for all of them.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array
from rulekit.compiled import (
    in_parallel,
    inlined_kernel,
    inner_kernel,
    kernel,
    lean_kernel,
    popcount,
    thread_count,
)
from rulekit.helpers import Counts, Items, SupportMiner, least_count
from rulekit_plugins.sources.eclat import itemsets
from rulekit_plugins.sources.eclat.itemsets import NO_PARENT, TooMany, Trie

_ITEMSETS_A_RULE = 4  # most itemsets give no confident rule, and each takes a fraction of a rule's memory

_SPLITS_A_RULE = 100  # that may be tried for each rule that the limit allows
_NODES_A_TASK = 10_000  # at least, to be worth a thread
_TASKS_A_THREAD = 8  # some stretches of the trie have no parent, and others little else
_FIRST_ROOM = 1 << 16  # rules
_ROOM_GROWTH = 8
_NODES_A_RULE = 3  # as in `Splits`
_ABSENT = -2


class Sizes(NamedTuple):
    """The most items on each side."""

    of_if: int
    of_then: int


class Splits(NamedTuple):
    """The nodes of each rule."""

    ifs: Array
    thens: Array
    wholes: Array
    sizes: Sizes  # the most that they have


class _Family(NamedTuple):
    """For each node: how many items it has, and where its children stand."""

    lengths: Array
    starts: Array
    stops: Array


class _Masks(NamedTuple):
    """For a parent of each length, the choices of its items that go to THEN, as bits."""

    starts: Array
    bits: Array


def mine(options: SupportMiner, items: Items, least: float, context: rulekit.Context) -> rulekit.RuleSet | None:
    """In canonical order. None means that there are too many."""
    try:
        return rules_of(options, items, *frequent_itemsets(options, items, least, context), items.table)
    except itemsets.TooMany:
        return None


def frequent_itemsets(
    options: SupportMiner, items: Items, least: float, context: rulekit.Context
) -> tuple[Trie, Array]:
    """With the position in `items` of each that the trie names."""
    search = itemsets.ItemsetSearch(least, _ITEMSETS_A_RULE * options.max_candidates, context)
    return search.run(items, options.longest_itemset(items.table))


def rules_of(options: SupportMiner, items: Items, trie: Trie, names: Array, table: rulekit.Table) -> rulekit.RuleSet:
    """`table` is the one that the trie's counts are of."""
    longest = options.longest_itemset(table)
    sizes = Sizes(int(options.max_length or longest), options.max_then_length or longest)
    splits = split(trie, least_count(options.min_confidence, 1.0), sizes, options.max_candidates)
    ifs = items_of(trie, splits.ifs, names, splits.sizes.of_if)
    rules = items.association_rules(ifs, items_of(trie, splits.thens, names, splits.sizes.of_then))
    rules = rules.with_columns(found=np.arange(len(rules))).in_canonical_order()
    order, rules.measures = rules.measures["found"], {}
    if table.weights is None or table.as_counts(table.weights).dtype.kind == "i":  # other sums depend on their order
        covered = table.as_counts(trie.counts.take(splits.ifs.take(order)))
        correct = table.as_counts(trie.counts.take(splits.wholes.take(order)))
        then = table.as_counts(trie.counts.take(splits.thens.take(order)))
        table.coverage(rules).take_counts(Counts(covered, correct, then, int(table.total)))
    return rules


def split(trie: Trie, confidence: float, sizes: Sizes, limit: int) -> Splits:
    family = _family(trie)
    nodes_by_length = np.bincount(family.lengths).tolist()
    tries = sum(
        nodes * math.comb(length, to_then)
        for length, nodes in enumerate(nodes_by_length)
        for to_then in range(max(1, length - sizes.of_if), min(length - 1, sizes.of_then) + 1)
    )
    if tries > _SPLITS_A_RULE * limit:
        raise TooMany
    masks = _masks(len(nodes_by_length) - 1, sizes)
    found: list[int] = []

    def below(parents: range) -> list[Array]:
        """Threads share `found`, so that all give up together."""
        parts, first, room = [], parents.start, _FIRST_ROOM
        path = np.empty(len(masks.starts), np.int32)  # a parent, after its ancestors
        while first < parents.stop:
            rules = np.empty((room, _NODES_A_RULE), np.int32)
            reached, size = _split(trie, family, masks, sizes, confidence, first, parents.stop, path, rules)
            parts.append(rules[:size])
            found.append(size)
            is_stuck = reached == first  # the rules of one parent need more room
            if sum(found) + (room if is_stuck else 0) > limit:
                raise TooMany
            if is_stuck:
                room *= _ROOM_GROWTH
            first = reached
        return parts

    tasks = min(_TASKS_A_THREAD * thread_count(), len(trie.items) // _NODES_A_TASK + 1)
    ends = np.linspace(0, len(trie.items), tasks + 1).astype(int).tolist()
    parts = itertools.chain.from_iterable(in_parallel(below, itertools.starmap(range, itertools.pairwise(ends))))
    ifs, thens, wholes = np.concatenate([np.zeros((0, _NODES_A_RULE), np.int32), *parts]).T.copy()
    longest_if, longest_then = (int(family.lengths.take(side).max(initial=1)) for side in (ifs, thens))
    return Splits(ifs, thens, wholes, Sizes(longest_if, longest_then))


@kernel
def items_of(trie: Trie, nodes: Array, names: Array, width: int) -> Array:
    """The items of each node, by `names`, padded with -1."""
    items = np.empty((len(nodes), width), np.intp)
    for row, node in enumerate(nodes):
        for place in range(width):
            items[row, place] = -1 if node == NO_PARENT else names[trie.items[node]]
            node = node if node == NO_PARENT else trie.parents[node]
    return items


def _masks(longest: int, sizes: Sizes) -> _Masks:
    """The child's own item may go to either side, so each side of the parent may be empty."""
    by_length = [
        [
            sum(1 << place for place in places)
            for to_then in range(max(0, length - sizes.of_if), min(length, sizes.of_then) + 1)
            for places in itertools.combinations(range(length), to_then)
        ]
        for length in range(longest)
    ]
    return _Masks(np.cumsum([0, *map(len, by_length)]), np.array(list(itertools.chain(*by_length)), np.int64))


@kernel
def _family(trie: Trie) -> _Family:
    nodes = len(trie.items)
    family = _Family(np.ones(nodes, np.int8), np.zeros(nodes, np.int32), np.zeros(nodes, np.int32))
    for node, parent in enumerate(trie.parents):
        if parent != NO_PARENT:
            family.lengths[node] = family.lengths[parent] + 1
            if family.stops[parent] == 0:
                family.starts[parent] = node
            family.stops[parent] = node + 1
    return family


@lean_kernel
def _split(
    trie: Trie, family: _Family, masks: _Masks, sizes: Sizes, confidence: float,
    start: int, stop: int, path: Array, rules: Array,
) -> tuple[int, int]:  # fmt: skip
    """Split the children of one parent after another. Returns the first that `rules` has no room for, and its size."""
    size = 0
    for parent in range(start, stop):
        if family.stops[parent]:
            grown = _split_children(trie, family, masks, sizes, confidence, parent, path, rules, size)
            if grown < 0:
                return parent, size
            size = grown
    return stop, size


@inner_kernel
def _split_children(
    trie: Trie, family: _Family, masks: _Masks, sizes: Sizes, confidence: float,
    parent: int, path: Array, rules: Array, size: int,
) -> int:  # fmt: skip
    length, node = family.lengths[parent], parent
    for place in range(length - 1, -1, -1):
        path[place], node = node, trie.parents[node]
    for mask in masks.bits[masks.starts[length] : masks.starts[length + 1]]:
        to_then = popcount(np.uint64(mask))
        if_part, then_part = _find(trie, family, path[:length], ~mask), _find(trie, family, path[:length], mask)
        may_join_if = to_then > 0 and length - to_then < sizes.of_if
        may_join_then = to_then < min(length, sizes.of_then)
        if if_part == _ABSENT or then_part == _ABSENT:
            continue
        for whole in range(family.starts[parent], family.stops[parent]):
            if size + 2 > len(rules):
                return -1
            item, count = trie.items[whole], trie.counts[whole]
            if may_join_if:
                wider = _child(trie, family, if_part, item)
                if wider != _ABSENT and count >= confidence * trie.counts[wider]:
                    rules[size, 0], rules[size, 1], rules[size, 2] = wider, then_part, whole
                    size += 1
            if may_join_then and count >= confidence * trie.counts[if_part]:
                wider = _child(trie, family, then_part, item)
                if wider != _ABSENT:
                    rules[size, 0], rules[size, 1], rules[size, 2] = if_part, wider, whole
                    size += 1
    return size


@inlined_kernel
def _find(trie: Trie, family: _Family, path: Array, mask: int) -> int:
    """The node of those items of the path that the mask picks. With none, it is `NO_PARENT`."""
    node, is_on_path = NO_PARENT, True
    for place, ancestor in enumerate(path):
        if not mask >> place & 1:
            is_on_path = False
        elif is_on_path:
            node = ancestor
        elif node != _ABSENT:
            node = _child(trie, family, node, trie.items[ancestor])
    return node


@inlined_kernel
def _child(trie: Trie, family: _Family, node: int, item: int) -> int:
    """It is absent only where rounding put a sum of weights on either side of the bar."""
    if node == NO_PARENT:
        return item  # the roots come first
    low, span = int(family.starts[node]), int(family.stops[node] - family.starts[node])
    if span == 0:
        return _ABSENT
    while span > 1:
        half = span >> 1
        low += half * (trie.items[np.uint32(low + half)] <= item)
        span -= half
    return low if trie.items[np.uint32(low)] == item else _ABSENT
