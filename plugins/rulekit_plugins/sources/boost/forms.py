"""The forms in which a grown rule joins the pool.

A list search takes any rule that puts one more training row right, so the pool must not offer it conditions whose
only effect is to excuse a row or two, or one family that shares a code. They are dropped here, by counts of real rows.
"""

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from rulekit.compiled import Array
from rulekit.helpers import pack_bits, unpack_bits
from rulekit_plugins.sources.boost.binning import Binned
from rulekit_plugins.sources.boost.conditions import Test
from rulekit_plugins.sources.boost.splitting import MANY_VALUES

_FEWEST_TURNED_AWAY = 3  # rows that a condition must keep out of its rule; more begins to cost accuracy
_FEWEST_NAMED = 10  # rows on each side of a set of a many-valued column: more than a family
_SMALL_SHARE = 0.05  # of a tiny table, this many rows are enough for either


class Forms:
    def __init__(self, binned: Binned) -> None:
        self._binned, self._enough = binned, _SMALL_SHARE * float(binned.weights.sum())
        self._rows_of = functools.cache(self._bitset)

    def of(self, tests: Sequence[Test]) -> Iterator[tuple[Test, ...]]:
        """The rule, and the rule without each of its conditions, which an earlier line of a list may make needless."""
        whole = self._pruned([test for test in sorted(_with_sets_merged(tests)) if not self._singles_out(test)])
        if whole:
            yield whole
        if len(whole) > 1:
            yield from map(self._pruned, itertools.combinations(whole, len(whole) - 1))

    def _pruned(self, tests: Sequence[Test]) -> tuple[Test, ...]:
        kept = list(tests)
        for test in tests:
            others = [self._rows_of(other) for other in kept if other is not test]
            if others:
                turned_away = functools.reduce(operator.and_, others) & ~self._rows_of(test)
                if not self._at_least(turned_away, _FEWEST_TURNED_AWAY):
                    kept.remove(test)
        return tuple(kept)

    def _singles_out(self, test: Test) -> bool:
        if len(test.members) <= MANY_VALUES:
            return False
        present = self._rows_of(Test(test.column, False, members=bytes([True] * len(test.members))))
        sides = present & self._rows_of(test), present & ~self._rows_of(test)
        return any(side.any() and not self._at_least(side, _FEWEST_NAMED) for side in sides)

    def _at_least(self, bits: Array, rows: int) -> bool:
        """Whether a bitset has that many distinct rows, or fewer that weigh as much."""
        if np.bitwise_count(bits).sum() >= rows:
            return True
        weights = self._binned.weights
        return bool(weights[unpack_bits(bits, len(weights))].sum() >= min(rows, self._enough))

    def _bitset(self, test: Test) -> Array:
        return pack_bits(test.passes(self._binned.codes[test.column]))


def _with_sets_merged(tests: Sequence[Test]) -> list[Test]:
    """Two sets of one column become one, so that it can be worded by its shorter side."""
    sets: dict[int, Test] = {}
    for test in tests:
        if test.members:
            other = sets.get(test.column, test)
            members = bytes(map(operator.and_, test.members, other.members))
            sets[test.column] = Test(test.column, test.or_missing and other.or_missing, members=members)
    return [*sets.values(), *(test for test in tests if not test.members)]
