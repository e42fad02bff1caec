"""Branch and bound over sets of candidates.

A node is a set, and a list of the candidates that may still join it. Its children add one each, and may then add only
those later in the list. What a rule adds can only shrink as the set grows, which gives both ways to prune:

- A candidate leaves the list if it would break a cap, or if its new positives no longer pay its price. Under a floor on
  precision it stays while it has any, since they may make up for another rule's false alarms.
- No set beneath a child gains more than the child and the best few later candidates would separately, nor more than
  all positive rows. None has fewer false alarms than the child. So the list starts with the rules that have the most.
"""

import math
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel
from rulekit.flagging import Goal
from rulekit_plugins.selectors.alerts.bitsets import BROKEN, Pool, merit, new_alarms, new_positives

_FIGURES = [(name, np.float64) for name in ("gain", "hits", "alarms", "paid")]
_CHILD = np.dtype([("rule", np.int64), ("ceiling", np.float64), *_FIGURES])  # the figures of the set with the rule
_NODE = np.dtype([("next", np.int64), ("count", np.int64)])  # of its children


class _Stack(NamedTuple):
    """An entry for each depth. The first is above the root, and has the empty set as its one child."""

    nodes: Array
    children: Array  # [depth, child]
    free: Array  # [depth, word]: the rows that the node's set leaves
    largest: Array  # working space: the largest gains of later candidates
    best: Array  # the rules of the best set found


class Proof:
    """Call `advance` until `is_done`. `best` is a set that scores more than the one that it was told of, if any."""

    def __init__(self, pool: Pool, goal: Goal, all_gain: float, score: float) -> None:
        self._pool, self._goal, self._all_gain = pool, goal, all_gain
        depths, rules = pool.room + 1, len(pool.bits)
        self._stack = stack = _Stack(
            nodes=np.zeros(depths + 1, _NODE),
            children=np.empty((depths + 1, rules + 1), _CHILD),
            free=np.empty((depths + 1, pool.bits.shape[1]), np.uint64),
            largest=np.zeros(depths),
            best=np.zeros(depths, np.int64),
        )
        stack.free[0] = ~np.uint64(0)
        stack.children[0, 0] = (0, 0.0, *pool.pinned, 0.0)
        stack.children["rule"][0, 1:] = np.argsort(-pool.alarms, kind="stable")
        stack.nodes[0] = 1, rules + 1
        self._depth, self.score = 0, max(score, BROKEN)
        self.best: list[int] | None = None
        self.advance(0)

    @property
    def is_done(self) -> bool:
        return self._depth < 0

    def advance(self, work: int) -> None:
        """Go on until about `work` candidates have been looked at."""
        self._depth, self.score, size = _advance(
            self._pool, self._goal, self._stack, self._all_gain, self._depth, self.score, work
        )
        if size:
            self.best = self._stack.best[:size].tolist()

    @property
    def ceiling(self) -> float:
        """No set scores more. Minus infinity if none meets the limits."""
        ceiling = self.score
        for depth in range(1, self._depth + 1):
            first, count = self._stack.nodes[depth].item()
            ceiling = self._stack.children["ceiling"][depth, first:count].max(initial=ceiling)
        return float(ceiling) if ceiling > BROKEN else -math.inf


@lean_kernel
def _advance(
    pool: Pool, goal: Goal, stack: _Stack, all_gain: float, depth: int, score: float, work: int
) -> tuple[int, float, int]:
    """Returns the depth reached, the best score, and the size of a better set if one is now in `stack.best`."""
    nodes, size = stack.nodes, 0
    if depth == 0:
        for word in range(stack.free.shape[1]):
            stack.free[1, word] = stack.free[0, word]
        if pool.room:
            _list_children(pool, goal, stack, all_gain, 1)
        depth = 1
    while work > 0:
        node = nodes[depth]
        if node.next == node.count:
            depth -= 1
            if depth == 0:
                return -1, score, size
            continue
        child = stack.children[depth, node.next]
        node.next += 1
        if child.ceiling <= score:
            continue
        reached = merit(goal, child.gain, child.hits, child.alarms, child.paid)
        if reached > score:
            score, size = reached, depth
            for above in range(1, depth + 1):
                stack.best[above - 1] = stack.children[above, nodes[above].next - 1].rule
        if depth < pool.room and child.ceiling > score:
            for word in range(stack.free.shape[1]):
                stack.free[depth + 1, word] = stack.free[depth, word] & ~pool.bits[child.rule, word]
            work -= 1 + node.count - node.next
            depth += 1
            _list_children(pool, goal, stack, all_gain, depth)
    return depth, score, size


@inner_kernel
def _list_children(pool: Pool, goal: Goal, stack: _Stack, all_gain: float, depth: int) -> None:
    """Make the node at `depth`, for the child that the node above it has just taken."""
    above, free, count = stack.nodes[depth - 1], stack.free[depth], 0
    parent = stack.children[depth - 1, above.next - 1]
    for later in range(above.next, above.count):
        rule = stack.children[depth - 1, later].rule
        gain, hits = new_positives(pool, rule, free)
        if hits == 0 or (gain <= pool.prices[rule] and goal.min_precision == 0):
            continue
        alarms = parent.alarms + new_alarms(pool, rule, free)
        if alarms <= goal.max_alarms and parent.hits + hits + alarms <= goal.max_flagged:
            child = stack.children[depth, count]
            child.rule, child.paid = rule, parent.paid + pool.prices[rule]
            child.gain, child.hits, child.alarms = parent.gain + gain, parent.hits + hits, alarms
            count += 1
    stack.nodes[depth].next, stack.nodes[depth].count = 0, count
    _set_ceilings(pool, goal, stack, all_gain, depth)


@inner_kernel
def _set_ceilings(pool: Pool, goal: Goal, stack: _Stack, all_gain: float, depth: int) -> None:
    """From the last child back, so that what later candidates could add is known."""
    parent = stack.children[depth - 1, stack.nodes[depth - 1].next - 1]
    largest = stack.largest[: pool.room - depth]
    for place in range(len(largest)):
        largest[place] = 0.0
    later_gain = later_hits = 0.0
    for position in range(stack.nodes[depth].count - 1, -1, -1):
        child = stack.children[depth, position]
        more = min(later_gain, all_gain - child.gain)
        if len(pool.gains) == 0:  # gains are rows, which a cap on rows also caps
            more = min(more, goal.max_flagged - child.hits - child.alarms)
        child.ceiling = (child.gain + more - child.paid) / (goal.base + goal.slope * (child.gain + more + child.alarms))
        most_hits = child.hits + (later_hits if len(largest) else 0.0)
        if most_hits < goal.min_precision * (most_hits + child.alarms):
            child.ceiling = BROKEN
        later_hits += child.hits - parent.hits
        later_gain += _keep_if_large(largest, child.gain - parent.gain - pool.prices[child.rule])


@inner_kernel
def _keep_if_large(largest: Array, gain: float) -> float:
    """Put a gain in its place among the largest so far, which ascend. Returns how much that raises their sum."""
    if len(largest) == 0 or gain <= largest[0]:
        return 0.0
    raised, place = gain - largest[0], 0
    while place + 1 < len(largest) and largest[place + 1] < gain:
        largest[place] = largest[place + 1]
        place += 1
    largest[place] = gain
    return float(raised)
