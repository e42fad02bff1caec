"""What a formula could come to, given the slots of its columns. Most clashes with a ratio show in this alone.

Rounding never changes the order of two numbers, so bounds that are worked out in floats hold for the evaluator too.
"""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rulekit.proving.boxes import Box, Space
from rulekit.proving.variables import MISSING, Variable, runs_of
from rulekit.rules.condition import Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import Cell, Constant, Like
from rulekit.table.calculating import ARITHMETIC, COMPARISONS, Calculator

_MOST_RANGES = 4  # of one amount. More are taken for the one that spans them
_TINY = math.ulp(0.0)


class _Amount(NamedTuple):
    """Both ends belong to each range. A truth is 0 or 1."""

    ranges: Sequence[tuple[float, float]]
    may_be_missing: bool = False


_ANY_TRUTH = _Amount([(0.0, 1.0)])


def possible_slots(space: Space, variable: Variable, box: Box) -> int:
    """A mask that has every slot of a derived column that some row of the box could be in."""
    assert isinstance(variable.name, Derived)
    amount = _Ranges(space, box).worked_out(variable.name)
    mask = MISSING * amount.may_be_missing
    for low, high in amount.ranges:
        first = bisect.bisect_left(variable.stretches, low, key=lambda each: each.ends[1])
        stop = bisect.bisect_right(variable.stretches, high, key=lambda each: each.ends[0])
        mask |= max((2 << stop) - (2 << first), 0)
    return mask & variable.everything


class _Ranges(Calculator[_Amount]):
    def __init__(self, space: Space, box: Box) -> None:
        self._space, self._box = space, box

    def kind(self, name: str) -> str | None:
        return self._space.variable(name).kind

    def amount(self, name: str) -> _Amount:
        variable = self._space.variable(name)
        mask, stretches = self._box.get(variable, variable.everything), variable.stretches
        ranges = [(stretches[start].ends[0], stretches[stop - 1].ends[1]) for start, stop in runs_of(mask >> 1)]
        return _few(ranges, bool(mask & MISSING))

    def constant(self, number: float) -> _Amount:
        return _Amount([(number, number)])

    def apply(self, function: str, *arguments: _Amount) -> _Amount:
        one, other = arguments[0], arguments[-1]
        pairs, may_be_missing = (
            list(itertools.product(one.ranges, other.ranges)),
            one.may_be_missing or other.may_be_missing,
        )
        if function in COMPARISONS:
            truths = {each for pair in pairs for each in _truths(function, *pair)} | (
                {False} if may_be_missing else set()
            )
            return _Amount([(float(each), float(each)) for each in truths])
        if function == "coalesce":
            reached = 1 + next((at for at, each in enumerate(arguments) if not each.may_be_missing), len(arguments))
            return _few([ends for each in arguments[:reached] for ends in each.ranges], reached > len(arguments))
        if function == "nullif":
            may_be_equal = any(True in _truths("==", *pair) for pair in pairs)
            is_zero = other == _Amount([(0.0, 0.0)])
            return _few(list(_without_zero(one.ranges)) if is_zero else one.ranges, one.may_be_missing or may_be_equal)
        if function == "abs":
            return one._replace(ranges=[(max(low, -high, 0.0), max(high, -low)) for low, high in one.ranges])
        if function == "floor":
            return one._replace(ranges=[(low - 1, high) for low, high in one.ranges])
        return _few([_corners(function, *pair) for pair in pairs], may_be_missing)

    def compare_texts(self, op: str, left: Cell | Constant, right: Cell | Constant) -> _Amount:
        return _ANY_TRUTH

    def like(self, like: Like) -> _Amount:
        return _ANY_TRUTH

    def either(self, ways: Sequence[Sequence[Condition]]) -> _Amount:
        return _ANY_TRUTH


def _few(ranges: Sequence[tuple[float, float]], may_be_missing: bool) -> _Amount:
    if len(ranges) > _MOST_RANGES:
        ranges = [(min(low for low, _ in ranges), max(high for _, high in ranges))]
    return _Amount(ranges, may_be_missing)


def _without_zero(ranges: Sequence[tuple[float, float]]) -> Iterator[tuple[float, float]]:
    for low, high in ranges:
        yield from (each for each in ((low, min(high, -_TINY)), (max(low, _TINY), high)) if each[0] <= each[1])


def _truths(op: str, one: tuple[float, float], other: tuple[float, float]) -> set[bool]:
    """The ends are enough, with one number that both could be."""
    shared = max(one[0], other[0])
    pairs = [(one[0], other[1]), (one[1], other[0]), *([(shared, shared)] if shared <= min(one[1], other[1]) else [])]
    return {COMPARISONS[op](*pair) for pair in pairs}


def _corners(function: str, one: tuple[float, float], other: tuple[float, float]) -> tuple[float, float]:
    if function == "/" and other[0] <= 0 <= other[1]:
        return -math.inf, math.inf
    corners = [ARITHMETIC[function](left, right) for left in one for right in other]
    return (-math.inf, math.inf) if any(map(math.isnan, corners)) else (min(corners), max(corners))
