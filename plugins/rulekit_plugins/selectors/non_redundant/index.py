"""Finding a more general rule without comparing all pairs.

Conditions become *tokens*, so that generality is a matter of integers. A set-like condition is its own token. All lower
bounds of a column share one, as do its upper bounds, and carry a *key* that is larger the tighter the bound. Rule g is
at least as general as rule r when r implies each of g's tokens with a key no smaller than g's.

Rules then go into a trie by their THEN and tokens. Those that end at one node differ only in their keys, and go into a
k-d tree. Both hold the best confidence beneath each entry, to cut searches short.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array, Condition, Value
from rulekit.compiled import in_parallel, kernel, lean_kernel
from rulekit.helpers import distinct_rows

NO_KEY = -(2**40)
_SIDES = {">": 1, ">=": 1, "<": -1, "<=": -1}

_RULES_A_TASK = 20_000
_TREE_DEPTH = 128


@dataclass(frozen=True)
class Tokens:
    """A *slot* is all that one rule says of one column."""

    of_condition: Array  # for each condition of the vocabulary, then -1 for padding
    key_of_condition: Array
    slots: Array  # [rule, n], padded with -1
    starts: Array  # slot s implies implied[starts[s] : starts[s + 1]], ascending
    implied: Array  # [n, (token, key)]


def tokenise(rules: rulekit.RuleSet) -> Tokens:
    of_condition, keys = np.full(len(rules.vocabulary) + 1, -1), np.full(len(rules.vocabulary) + 1, NO_KEY)
    column_of, first_token = np.full(len(rules.vocabulary) + 1, -1), 0
    columns: list[_ColumnTokens] = []
    for _, group in itertools.groupby(enumerate(rules.vocabulary), key=lambda pair: pair[1].column):
        indices, conditions = zip(*group, strict=True)
        places, tokens = list(indices), _ColumnTokens(conditions, first_token)
        of_condition[places], keys[places] = np.array([tokens.own(each) for each in conditions]).T
        column_of[places] = len(columns)
        columns.append(tokens)
        first_token += tokens.count

    ids = np.pad(rules.if_ids, ((0, 0), (0, 2)), constant_values=-1)
    rule, position = np.nonzero((ids >= 0) & (np.diff(column_of[ids], axis=1, prepend=-1) != 0))
    members = np.column_stack([ids[rule, position + step] for step in range(3)])  # two bounds and an exclusion
    members[column_of[members] != column_of[members[:, :1]]] = -1
    firsts, slot_numbers = distinct_rows(members)
    slots = np.full(rules.if_ids.shape, -1, np.int32)
    slots[rule, position] = slot_numbers
    implied = [
        sorted(columns[column_of[slot[0]]].implied_by([rules.vocabulary[index] for index in slot if index >= 0]))
        for slot in members[firsts].tolist()
    ]
    flat = np.array(list(itertools.chain(*implied)), np.int64).reshape(-1, 2)
    return Tokens(of_condition, keys, slots, np.cumsum([0, *map(len, implied)]), flat)


class _ColumnTokens:
    """Tokens `first` to `first + 3` are the bounds: lower or upper, without or with missing cells."""

    def __init__(self, conditions: Sequence[Condition], first: int) -> None:
        self._first = first
        values = {value for condition in conditions for value in condition.values}
        self._rank = {
            value: 2 * rank for rank, value in enumerate(sorted(values, key=lambda v: (isinstance(v, str), v)))
        }
        set_like = [condition for condition in conditions if condition.op not in _SIDES]
        self._token = {condition: first + 4 + index for index, condition in enumerate(set_like)}
        self.count = 4 + len(set_like)
        self._bounds = {self.own(condition)[0] for condition in conditions if condition.op in _SIDES}
        self._exclusions = [each for each in set_like if each.op in ("!=", "not in", "is present")]
        self._inclusions = [each for each in set_like if each.op in ("==", "in", "is missing")]
        self._including: dict[Value, list[Condition]] = {}
        for condition in self._inclusions:
            for value in condition.values:
                self._including.setdefault(value, []).append(condition)

    def own(self, condition: Condition) -> tuple[int, int]:
        if condition.op not in _SIDES:
            return self._token[condition], NO_KEY
        side = _SIDES[condition.op]
        is_strict = condition.op in ("<", ">")  # and so tighter than the same bound with =
        return self._bound_token(side, condition.or_missing), side * self._rank[condition.value] + is_strict

    def implied_by(self, slot: list[Condition]) -> Iterator[tuple[int, int]]:
        or_missing = slot[0].accepts_missing
        if slot[0].op in ("==", "in", "is missing"):
            allowed = set(slot[0].values)
            keys = {side: min((side * self._rank[value] for value in allowed), default=-NO_KEY) for side in (1, -1)}
            rivals = min((self._including[value] for value in allowed), key=len, default=self._inclusions)
            set_like = [each for each in rivals if allowed.issubset(each.values)]
            set_like += [each for each in self._exclusions if allowed.isdisjoint(each.values)]
        else:
            keys = {_SIDES[each.op]: self.own(each)[1] for each in slot if each.op in _SIDES}
            excluded = {value for each in slot if each.op not in _SIDES for value in each.values}
            set_like = [
                each
                for each in self._exclusions
                if all(
                    value in excluded or any(side * self._rank[value] < key for side, key in keys.items())
                    for value in each.values
                )
            ]
        yield from ((self._token[each], NO_KEY) for each in set_like if each.accepts_missing or not or_missing)
        for (side, key), accepts in itertools.product(keys.items(), {or_missing, True}):
            if self._bound_token(side, accepts) in self._bounds:
                yield self._bound_token(side, accepts), key

    def _bound_token(self, side: int, or_missing: bool) -> int:
        return self._first + 2 * (side < 0) + or_missing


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
    roots = distinct_rows(rules.then_ids)[1]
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
    keys, confidence = tokens.key_of_condition[rules.if_ids[order]], confidence[order]
    index = _Index(
        token=token,
        children=np.searchsorted(parent, every),
        best_below=np.concatenate(best_below),
        members=np.searchsorted(node[order], every),
        keys=keys,
        confidence=confidence,
        least_keys=np.empty_like(keys),
        best_near=np.empty_like(confidence),
    )
    _arrange(index, order, np.empty((_TREE_DEPTH, 2), np.int64))

    slots, roots, longest = tokens.slots[order], roots[order], int(np.diff(tokens.starts).max(initial=0))
    redundant = np.zeros(len(rules), bool)

    def search(start: int) -> None:
        stop = min(start + _RULES_A_TASK, len(rules))
        redundant[order[start:stop]] = _search(index, roots, slots, tokens.starts, tokens.implied, longest, start, stop)

    for done, _ in enumerate(in_parallel(search, range(0, len(rules), _RULES_A_TASK))):
        context.progress("comparing", done * _RULES_A_TASK, len(rules))
    return redundant


def _best_of(groups: Array, confidence: Array, count: int) -> Array:
    best = np.zeros(count)
    np.maximum.at(best, groups, confidence)
    return best


@lean_kernel
def _arrange(index: _Index, order: Array, spans: Array) -> None:
    """Reorder each node's rules into a k-d tree with its root in the middle, and fill in the subtrees' bounds."""
    keys = index.keys
    for node in range(len(index.members) - 1):
        spans[0, 0], spans[0, 1], waiting = index.members[node], index.members[node + 1], 1
        while waiting:
            waiting -= 1
            start, stop = spans[waiting, 0], spans[waiting, 1]
            if start == stop:
                continue
            middle, axis, widest = (start + stop) // 2, 0, 0
            for position in range(keys.shape[1]):
                least = most = keys[start, position]
                for rule in range(start + 1, stop):
                    least, most = min(least, keys[rule, position]), max(most, keys[rule, position])
                index.least_keys[middle, position] = least
                if most - least > widest:
                    axis, widest = position, most - least
            index.best_near[middle] = 0
            for rule in range(start, stop):
                index.best_near[middle] = max(index.best_near[middle], index.confidence[rule])
            _place_median(index, order, axis, start, stop - 1)
            spans[waiting, 0], spans[waiting, 1] = start, middle
            spans[waiting + 1, 0], spans[waiting + 1, 1] = middle + 1, stop
            waiting += 2


@lean_kernel
def _place_median(index: _Index, order: Array, axis: int, low: int, high: int) -> None:
    """Hoare's selection: smaller keys go before the middle, and larger ones after it."""
    keys, confidence, middle = index.keys, index.confidence, (low + high + 1) // 2
    while low < high:
        pivot, left, right = keys[middle, axis], low, high
        while left <= right:
            while keys[left, axis] < pivot:
                left += 1
            while keys[right, axis] > pivot:
                right -= 1
            if left <= right:
                for position in range(keys.shape[1]):
                    keys[left, position], keys[right, position] = keys[right, position], keys[left, position]
                confidence[left], confidence[right] = confidence[right], confidence[left]
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        if right < middle:
            low = left
        if middle < left:
            high = right


@kernel
def _search(
    index: _Index, roots: Array, slots: Array, starts: Array, implied: Array, longest: int, start: int, stop: int
) -> Array:
    width = slots.shape[1]
    found = np.zeros(stop - start, np.bool_)
    tokens = np.empty((longest * width, 2), np.int64)
    nodes, cursors, keys = (np.empty(width + 1, np.int64), np.empty(width + 1, np.int64), np.empty(width + 1, np.int64))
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
