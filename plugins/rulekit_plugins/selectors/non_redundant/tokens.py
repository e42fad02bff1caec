"""Conditions as tokens, so that generality becomes a matter of integers.

A set-like condition is its own token. All lower bounds of a column share one, as do its upper bounds, and
carry a *key* that is larger the tighter the bound. Rule g is at least as general as rule r when r implies
each of g's tokens with a key no smaller than g's.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import rulekit
from rulekit import Array, Condition, Value
from rulekit.helpers import distinct_rows

NO_KEY = -(2**40)
_SIDES = {">": 1, ">=": 1, "<": -1, "<=": -1}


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
    column_of, columns, first_token = np.full(len(rules.vocabulary) + 1, -1), [], 0
    for _, group in itertools.groupby(enumerate(rules.vocabulary), key=lambda pair: pair[1].column):
        indices, conditions = zip(*group, strict=True)
        columns.append(_ColumnTokens(conditions, first_token))
        column_of[list(indices)], first_token = len(columns) - 1, first_token + columns[-1].count
        of_condition[list(indices)], keys[list(indices)] = np.array([columns[-1].own(each) for each in conditions]).T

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
        return self._bound_token(side, condition.or_missing), side * self._rank[condition.value] + (
            len(condition.op) == 1
        )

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
