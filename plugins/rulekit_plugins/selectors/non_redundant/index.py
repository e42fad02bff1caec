"""Finding a more general rule without comparing all pairs.

Rules go into a trie by their THEN and tokens. Those that end at one node differ only in the keys of their
bounds, and go into a k-d tree. Both hold the best confidence beneath each entry, to cut searches short.
"""

from typing import NamedTuple

import numpy as np

import rulekit
from rulekit.compiled import Array, in_parallel, kernel, lean_kernel
from rulekit_plugins.selectors.non_redundant.tokens import tokenise

_RULES_A_TASK = 20_000
_TREE_DEPTH = 128


class _Index(NamedTuple):
    token: Array  # of the edge into each node
    children: Array  # node n's are the nodes children[n] to children[n + 1], by ascending token
    best_below: Array
    members: Array  # node n's rules are members[n] to members[n + 1], in the order of the arrays below
    keys: Array  # [rule, depth]
    confidence: Array
    least_keys: Array  # of the k-d subtree whose middle is this rule
    best_near: Array  # likewise


def find_redundant(rules: rulekit.RuleSet, confidence: Array, context: rulekit.Context) -> Array:
    """For distinct rules, whether another with the same THEN is as general and as confident."""
    tokens = tokenise(rules)
    paths = tokens.of_condition[rules.if_ids]
    roots = rulekit.distinct_rows(rules.then_ids)[1]
    node, nodes, width = roots.copy(), int(roots.max()) + 1, int(paths.max()) + 2
    edges, best_below = [np.full(nodes, -width)], [_best_of(node, confidence, nodes)]
    for step in paths.T:
        going = np.flatnonzero(step >= 0)
        new_edges, inverse = np.unique(node[going] * width + step[going], return_inverse=True)
        edges.append(new_edges)
        best_below.append(_best_of(inverse, confidence[going], len(new_edges)))
        node[going], nodes = nodes + inverse, nodes + len(new_edges)
    parent, token = np.divmod(np.concatenate(edges), width)
    order, every = np.argsort(node, kind="stable"), np.arange(nodes + 1)
    members, keys = np.searchsorted(node[order], every), tokens.key_of_condition[rules.if_ids]
    least_keys, best_near = _arrange(order, members, keys, confidence)
    index = _Index(
        token,
        np.searchsorted(parent, every),
        np.concatenate(best_below),
        members,
        keys[order],
        confidence[order],
        least_keys,
        best_near,
    )

    slots, roots, longest = tokens.slots[order], roots[order], int(np.diff(tokens.starts).max(initial=0))
    redundant = np.zeros(len(rules), bool)

    def search(start: int) -> None:
        stop = min(start + _RULES_A_TASK, len(rules))
        redundant[order[start:stop]] = _search(
            index, roots, slots, tokens.starts, tokens.implied, longest, start, stop
        )

    for done, _ in enumerate(in_parallel(search, range(0, len(rules), _RULES_A_TASK))):
        context.progress("comparing", done * _RULES_A_TASK, len(rules))
    return redundant


def _best_of(groups: Array, confidence: Array, count: int) -> Array:
    best = np.zeros(count)
    np.maximum.at(best, groups, confidence)
    return best


def _arrange(order: Array, members: Array, keys: Array, confidence: Array) -> tuple[Array, Array]:
    """Reorder each node's rules into a k-d tree with its root in the middle, all nodes a level at a time."""
    least_keys, best_near = keys[order], confidence[order]
    starts, stops = members[:-1], members[1:]
    while (large := stops - starts > 1).any():
        starts, sizes = starts[large], (stops - starts)[large]
        offsets = np.cumsum(sizes) - sizes
        places, span = (
            np.arange(sizes.sum()) + np.repeat(starts - offsets, sizes),
            np.repeat(np.arange(len(sizes)), sizes),
        )
        some, middles = keys[order[places]], starts + sizes // 2
        least = np.minimum.reduceat(some, offsets)
        widest = (np.maximum.reduceat(some, offsets) - least).argmax(axis=1)
        order[places] = order[places][
            np.argsort(span << 32 | (some - least[span])[np.arange(len(some)), widest[span]])
        ]
        least_keys[places], best_near[places] = keys[order[places]], confidence[order[places]]
        least_keys[middles], best_near[middles] = (
            least,
            np.maximum.reduceat(confidence[order[places]], offsets),
        )
        starts, stops = np.r_[starts, middles + 1], np.r_[middles, starts + sizes]
    return least_keys, best_near


@kernel
def _search(
    index: _Index,
    roots: Array,
    slots: Array,
    starts: Array,
    implied: Array,
    longest: int,
    start: int,
    stop: int,
) -> Array:
    width = slots.shape[1]
    found = np.zeros(stop - start, np.bool_)
    tokens = np.empty((longest * width, 2), np.int64)
    nodes, cursors, keys = (
        np.empty(width + 1, np.int64),
        np.empty(width + 1, np.int64),
        np.empty(width + 1, np.int64),
    )
    spans = np.empty((_TREE_DEPTH, 2), np.int64)
    for rule in range(start, stop):
        count = 0
        for slot in slots[rule]:
            for at in range(starts[slot], starts[slot + 1] if slot >= 0 else 0):
                tokens[count, 0], tokens[count, 1] = implied[at, 0], implied[at, 1]
                count += 1
        found[rule - start] = _is_beaten(index, rule, roots[rule], tokens, count, nodes, cursors, keys, spans)
    return found


@lean_kernel
def _is_beaten(
    index: _Index,
    rule: int,
    root: int,
    tokens: Array,
    count: int,
    nodes: Array,
    cursors: Array,
    keys: Array,
    spans: Array,
) -> bool:
    """Walk every path of the trie that is made of the tokens which the rule implies."""
    depth, nodes[0], cursors[0] = 0, root, 0
    beaten = _beaten_at(index, rule, root, keys, 0, spans)
    while depth >= 0 and not beaten:
        low, end = index.children[nodes[depth]], index.children[nodes[depth] + 1]
        if cursors[depth] == count or low == end:
            depth -= 1
            continue
        token, keys[depth], high = tokens[cursors[depth], 0], tokens[cursors[depth], 1], end
        cursors[depth] += 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if index.token[middle] < token else (low, middle)
        if low < end and index.token[low] == token and index.best_below[low] >= index.confidence[rule]:
            depth += 1
            nodes[depth], cursors[depth] = low, cursors[depth - 1]
            beaten = _beaten_at(index, rule, low, keys, depth, spans)
    return beaten


@lean_kernel
def _beaten_at(index: _Index, rule: int, node: int, keys: Array, depth: int, spans: Array) -> bool:
    spans[0, 0], spans[0, 1], waiting = index.members[node], index.members[node + 1], 1
    while waiting:
        waiting -= 1
        start, stop = spans[waiting, 0], spans[waiting, 1]
        if start == stop:
            continue
        middle = (start + stop) // 2
        near = index.best_near[middle] >= index.confidence[rule]
        beats = middle != rule and index.confidence[middle] >= index.confidence[rule]
        for position in range(depth):
            near &= index.least_keys[middle, position] <= keys[position]
            beats &= index.keys[middle, position] <= keys[position]
        if beats:
            return True
        if near:
            spans[waiting, 0], spans[waiting, 1] = middle + 1, stop
            spans[waiting + 1, 0], spans[waiting + 1, 1] = start, middle
            waiting += 2
    return False
