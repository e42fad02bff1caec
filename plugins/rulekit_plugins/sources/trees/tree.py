"""One form for the trees of every library, and the walk that turns their nodes into conditions."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from rulekit import Array, Condition
from rulekit.helpers import canonical
from rulekit_plugins.sources.trees.features import Feature

Conjunction: TypeAlias = tuple[Condition, ...]
Region: TypeAlias = list[Conjunction]
"""Some rows, as conjunctions that share no row. Nearly always there is just one."""


class Split(NamedTuple):
    """A feature's number goes left if it is at most `bound` or, where there are `codes`, among those."""

    feature: int
    bound: float
    codes: frozenset[int] | None
    missing_left: bool
    in_float32: bool
    """Whether the model rounds numbers to 32 bits. `bound` already allows for that."""

    def sends_left(self, numbers: Array) -> Array:
        left = numbers <= self.bound if self.codes is None else np.isin(np.trunc(numbers), list(self.codes))
        return np.where(np.isnan(numbers), self.missing_left, left)


@dataclass(frozen=True)
class Tree:
    """Each array has an entry for each node. The root is node 0, and a leaf's `left` is negative."""

    left: Array
    right: Array
    feature: Array
    bound: Array
    missing_left: Array
    size: Array
    """How much of the training data reached the node."""
    codes: Mapping[int, frozenset[int]] = field(default_factory=dict)
    in_float32: bool = False

    def split(self, node: int) -> Split:
        codes = self.codes.get(node)
        bound = float(self.bound[node]) if codes is None else 0.0
        return Split(int(self.feature[node]), bound, codes, bool(self.missing_left[node]), self.in_float32)

    def forks(self, deepest: float = math.inf) -> Iterator[int]:
        """The nodes that split, among those whose children are no deeper than that."""
        level, depth = np.array([0]), 0
        while depth < deepest and len(level := level[self.left[level] >= 0]):
            yield from level.tolist()
            level, depth = np.concatenate([self.left[level], self.right[level]]), depth + 1

    def leaves(self, numbers: Array) -> Array:
        """The leaf that each row reaches. `numbers` has a column for each feature."""
        reached = np.zeros(len(numbers), int)
        while len(forks := np.unique(reached[self.left[reached] >= 0])):
            for node in forks.tolist():
                rows, split = reached == node, self.split(node)
                goes_left = split.sends_left(numbers[rows, split.feature])
                reached[rows] = np.where(goes_left, self.left[node], self.right[node])
        return reached

    def nodes(
        self, sides: Callable[[Split], tuple[Region, Region]], deepest: float, only_leaves: bool
    ) -> Iterator[Region]:
        """The rows of each node below the root. `sides` gives those that a split sends left, and right."""
        waiting: list[tuple[int, Region, int]] = [(0, [()], 0)]
        while waiting:
            node, region, depth = waiting.pop()
            is_fork = depth < deepest and self.left[node] >= 0
            if region != [()] and not (only_leaves and is_fork):
                yield region
            if is_fork:
                left, right = sides(self.split(node))
                for child, side in ((self.right[node], right), (self.left[node], left)):
                    if narrower := _overlap(region, side):
                        waiting.append((int(child), narrower, depth + 1))

    def check(self, features: int) -> None:
        """Raise ValueError unless this is a tree on that many features, as one from a damaged file may not be."""
        arrays = (self.left, self.right, self.feature, self.bound, self.missing_left, self.size)
        if not len(self.left) or {array.shape for array in arrays} != {(len(self.left),)}:
            raise ValueError("the lists of a tree differ in length")
        forks = np.flatnonzero(self.left >= 0)
        children = np.concatenate([self.left[forks], self.right[forks]])
        if len(np.unique(children)) < len(children) or ((children < 1) | (children >= len(self.left))).any():
            raise ValueError("the nodes of a tree do not join up")
        for split in map(self.split, forks.tolist()):
            if not 0 <= split.feature < features or math.isnan(split.bound):
                raise ValueError("a split has no column or no threshold")


@dataclass(frozen=True)
class Member:
    """Trees that share their features. A bagged or calibrated model has several members."""

    features: list[Feature]
    trees: list[Tree]
    sizes_are_rows: bool = True
    """False if a node's `size` weighs each row by how unsure the model was of it."""


def float32_bounds(thresholds: Array) -> Array:
    """The largest numbers that are at most `thresholds` once they have been rounded to 32 bits."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = thresholds.astype(np.float32)
        below = np.where(below <= thresholds, below, np.nextafter(below, np.float32(-np.inf)))
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) <= below, middle, np.nextafter(middle, -np.inf))


def codes_in(words: Array) -> frozenset[int]:
    """The positions of the set bits in some 32-bit words."""
    return frozenset(np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")).tolist())


def _overlap(first: Region, second: Region) -> Region:
    joined = (_narrowed(path, tests) for path in first for tests in second)
    return [conditions for conditions in joined if conditions is not None]


def _narrowed(path: Conjunction, tests: Conjunction) -> Conjunction | None:
    """`tests` are all on one column, so only the path's conditions on that one need merging again."""
    if not tests:
        return path
    column = tests[0].column
    merged = _possible(canonical([*(each for each in path if each.column == column), *tests]))
    if merged is None:
        return None
    return (*(each for each in path if each.column < column), *merged, *(each for each in path if each.column > column))


def _possible(conditions: Conjunction) -> Conjunction | None:
    """None if no row could meet these canonical conditions. A range that only blanks can meet says so."""
    for position, high in enumerate(conditions):
        if high.op == "in" and not high.values:
            return None
        low = conditions[position - 1]
        is_range = high.op in ("<", "<=") and low.op in (">", ">=") and low.column == high.column
        if is_range and low.value >= high.value:
            point = [low.value] if low.value == high.value and (low.op, high.op) == (">=", "<=") else []
            return _possible(canonical([*conditions, Condition(high.column, "in", point, high.or_missing)]))
    return conditions
