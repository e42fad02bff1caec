"""Branch and bound over the top lines of a list.

Three things close a branch, each without losing a better list:

- Rows that the same rules cover must share a line. So the rows that are left lose at least what they would if each
  such group had a line of its own, unsmoothed.
- The rows that are left depend on which rules are above, and not on their order. Of two orders, one that costs no
  less and allows no more levels beneath it can do no better.
- Lines that are all under a ceiling cannot hold rows whose level, taken together, is above it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, lean_kernel, lowest_bit
from rulekit.helpers import pack_bits
from rulekit_plugins.selectors.risk.local import Found, first_of_least
from rulekit_plugins.selectors.risk.problem import (
    AMOUNT,
    MOST_ADDED,
    SAME_COST,
    Lines,
    Problem,
    is_between,
    level_of,
    loss_of,
    size_of,
)

_CHILD = np.dtype(
    [
        ("cost", np.float64),  # of the top lines with this rule beneath them
        ("ceiling", np.float64),
        ("floor", np.float64),
        ("closed", np.float64),  # the cost of the list that ends there
        ("bound", np.float64),  # no longer list costs less, even before the price of its next rule
    ],
    align=True,
)
_MOST_REMEMBERED = 500_000  # sets of rules, of about 500 bytes each
_WORK_OF_A_NODE = 20_000  # what Python spends on one, counted like the pairs of rule and entry that the kernel visits
_SLACK = 1e-6  # rows, for rounding


class _Prefix(NamedTuple):
    cost: float
    ceiling: float
    floor: float


class _Node(NamedTuple):
    lines: Lines
    prefix: _Prefix
    bound: float


def prove(problem: Problem, patterns: Array, best: Found, work: float, on_step: Callable[[Found], None]) -> bool:
    """Whether the last list given to `on_step` is the best of all. `patterns` tell which entries must share a line."""
    least_losses, least_price = _least_losses(problem, patterns), problem.terms["price"][:-1].min()
    everything = pack_bits(np.ones(len(patterns), bool))
    stack = [_Node((), _Prefix(0.0, problem.band.ceiling, problem.band.floor), -math.inf)]
    seen: dict[Lines, list[_Prefix]] = {}
    children, space = np.empty(len(problem.cover), _CHILD), np.empty((3, len(problem.outcome.shares)))
    while stack:
        node = stack.pop()
        if node.bound >= best.cost - SAME_COST or _is_dominated(node, seen):
            continue
        work -= _WORK_OF_A_NODE + len(problem.cover) * len(patterns)
        if work < 0:
            return False
        left = everything & ~np.bitwise_or.reduce(problem.cover[list(node.lines)], axis=0)
        room = problem.most_rules - len(node.lines)
        _fill_children(problem, left, least_losses, node.prefix, room, space, children)
        rule = first_of_least(children["closed"])
        closed = Found(float(children["closed"][rule]), (*node.lines, rule))
        best = closed if closed.beats(best) else best
        on_step(best)
        if room > 1:
            for rule in np.flatnonzero(children["bound"] + least_price < best.cost)[::-1].tolist():
                cost, ceiling, floor, _, bound = children[rule].item()
                stack.append(_Node((*node.lines, rule), _Prefix(cost, ceiling, floor), bound + least_price))
    return True


def _is_dominated(node: _Node, seen: dict[Lines, list[_Prefix]]) -> bool:
    """Whether another order of the same rules was as good. If not, this one is remembered."""
    key, own = tuple(sorted(node.lines)), node.prefix
    for other in seen.get(key, ()):
        if other.cost <= own.cost and other.ceiling >= own.ceiling and other.floor <= own.floor:
            return True
    if len(seen) < _MOST_REMEMBERED:
        seen.setdefault(key, []).append(own)
    return False


def _least_losses(problem: Problem, patterns: Array) -> Array:
    """Each entry's loss if its pattern had a line to itself."""
    rows, kinds = problem.rows, np.unique(patterns, return_inverse=True)[1]
    sizes = np.bincount(kinds, rows.weights)[kinds]
    if problem.outcome.is_number:
        return np.asarray(-0.5 * rows.amounts**2 / sizes)
    return np.asarray(-rows.weights * np.log(rows.weights / sizes))


@lean_kernel
def _add_up(problem: Problem, first: Array, second: Array, least_losses: Array, sums: Array) -> float:
    """Fill in the sums of the entries in both bitsets, and return their least loss."""
    rows, least = problem.rows, 0.0
    for index in range(len(sums)):
        sums[index] = 0.0
    for word in range(len(first)):
        bits = first[word] & second[word]
        while bits:
            entry = 64 * word + lowest_bit(bits)
            bits &= bits - np.uint64(1)
            least += least_losses[entry]
            sums[rows.labels[entry]] += rows.weights[entry]
            if problem.outcome.is_number:
                sums[AMOUNT] += rows.amounts[entry]
    return least


@lean_kernel
def _fill_children(
    problem: Problem, left: Array, least_losses: Array, above: _Prefix, room: int, space: Array, children: Array
) -> None:
    """Try each rule on the entries that are `left`. `room` is for it and the rules beneath."""
    outcome, whole, taken, rest = problem.outcome, space[0], space[1], space[2]
    least_of_whole = _add_up(problem, left, left, least_losses, whole)
    for rule in range(len(children)):
        child, terms = children[rule], problem.terms[rule]
        child.closed = child.bound = math.inf
        least_of_rest = least_of_whole - _add_up(problem, left, problem.cover[rule], least_losses, taken)
        for index in range(len(rest)):
            rest[index] = whole[index] - taken[index]
        size, size_of_rest = size_of(taken, outcome), size_of(rest, outcome)
        level = level_of(taken, size, outcome)
        if size < terms.least or size_of_rest < problem.terms[-1].least:
            continue
        if not is_between(level, above.floor, above.ceiling):
            continue
        child.cost = above.cost + loss_of(taken, size, outcome) + terms.price
        child.ceiling = level if terms.tops else above.ceiling
        child.floor = level if terms.bottoms else above.floor
        if is_between(level_of(rest, size_of_rest, outcome), child.floor, child.ceiling):
            child.closed = child.cost + loss_of(rest, size_of_rest, outcome)
        added = 0.0 if outcome.is_number else MOST_ADDED * room  # smoothing can thin the rate of each further line
        if rest[AMOUNT if outcome.is_number else outcome.positive] <= child.ceiling * (size_of_rest + added) + _SLACK:
            child.bound = child.cost + least_of_rest
