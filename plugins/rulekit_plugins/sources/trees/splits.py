"""A tree's split as a pair of conditions that route rows exactly as the model does."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import rulekit
from rulekit import Column, Condition

Pair = tuple[Condition, Condition]


@dataclass(frozen=True)
class Tree:
    """`branches(node)` gives each child with the condition that leads to it, and nothing for a leaf."""

    root: Any
    branches: Callable[[Any], list[tuple[Any, Condition]]]


def scikit_tree(estimator: Any, split: Callable[[int, float, bool], Pair]) -> Tree:
    """`split` takes a feature's number, its threshold, and whether missing cells go left."""
    tree = estimator.tree_
    left, right, feature, threshold = (
        each.tolist() for each in (tree.children_left, tree.children_right, tree.feature, tree.threshold)
    )
    missing_left = tree.missing_go_to_left.tolist()

    def branches(node: int) -> list[tuple[Any, Condition]]:
        if left[node] < 0:
            return []
        return list(
            zip((left[node], right[node]), split(feature[node], threshold[node], bool(missing_left[node])), strict=True)
        )

    return Tree(0, branches)


def with_missing(column: Column, pair: Pair, missing_left: bool) -> Pair:
    """Send missing cells to their side. A column that has none keeps its conditions plain."""
    if not column.has_missing:
        return pair
    return replace(pair[0], or_missing=missing_left), replace(pair[1], or_missing=not missing_left)


def present_or_not(column: Column) -> Pair:
    return Condition(column.name, "is present"), Condition(column.name, "in", ())


def at_most_float32(column: Column, threshold: float) -> Pair:
    """For a model that rounds cells to float32, then sends those up to `threshold` left."""
    if threshold >= np.finfo(np.float32).max:
        return present_or_not(column)
    below = np.float32(threshold)
    below = below if float(below) <= threshold else np.nextafter(below, np.float32(-np.inf))
    above = np.nextafter(below, np.float32(np.inf))
    middle = (float(below) + float(above)) / 2
    exact = middle if np.float32(middle) == below else float(np.nextafter(middle, -np.inf))
    # Any number of up to seven digits prints as itself in float32, so these route such numbers exactly.
    short = min(float(str(below)), float(str(above)), key=lambda number: len(repr(number)))
    return at_most(column, exact, short)


def at_most(column: Column, exact: float, short: float) -> Pair:
    """`cell <= exact`, printed with `short` unless some row of the table lies between the two."""
    if column.kind == "boolean":
        sides = (
            [value for value in (False, True) if value <= exact],
            [value for value in (False, True) if value > exact],
        )
        return Condition(column.name, "in", sides[0]), Condition(column.name, "in", sides[1])
    if np.searchsorted(column.distinct, exact, "right") != np.searchsorted(
        column.distinct, short, "right" if short <= exact else "left"
    ):
        short = exact
    left, right = ("<=", ">") if short <= exact else ("<", ">=")
    return Condition(column.name, left, column.decode(short)), Condition(column.name, right, column.decode(short))


def numeric(table: rulekit.Table, name: str) -> Column:
    column = table.column(name)
    if column.kind not in ("number", "boolean"):
        raise rulekit.InputError(f"the model splits {name!r} as a number, and the table holds {column.kind} there.")
    return column
