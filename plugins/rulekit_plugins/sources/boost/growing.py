"""Growing one rule, by a beam search on bins, and refining it on codes.

The search keeps the few best rules of each length, and adds to each the best condition on every column. It goes on
to the full length even where a step does not pay, since two conditions may tell much together and little alone.

A threshold chosen early was chosen without the later conditions, on a sample, and between bins. So each condition of
the best rule is then chosen afresh, given the others, from all rows and with an entry for every value. That finds a
clean cut exactly, and drops a condition that the later ones made needless.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rulekit.compiled import Array, inner_kernel, lean_kernel
from rulekit_plugins.sources.boost.binning import MISSING, Binned
from rulekit_plugins.sources.boost.histograms import SUMS, fill_bins, fill_codes
from rulekit_plugins.sources.boost.splitting import SPLIT, Scoring, best_split, gain, present_sums

NODE = np.dtype(
    [
        ("parent", np.int64),
        ("size", np.int64),  # how many rows of the sample it covers
        ("worth", np.float64),  # its gain less the prices of all its conditions
        ("paid", np.float64),  # those prices
    ],
    align=True,
)
ROOT = 0
"""The node with no conditions. Its split and members are working space."""
_SAME_WORTH = 1e-9  # rules this close in worth are one rule, reached in two orders


class Beam(NamedTuple):
    """Space for the search: the root, then `width` nodes for each length. A node adds a split to its parent."""

    width: int
    nodes: Array
    splits: Array  # [node], in codes
    members: Array  # [node, code]: whether the split keeps that value of a nominal column
    rows: Array  # [node, n]: the sample's rows that it covers
    path: Array  # the nodes whose splits make up the rule that was found
    failures: Array  # for each row of the table, how many of that rule's conditions it fails
    histogram: Array
    order: Array


def new_beam(binned: Binned, width: int, max_length: int, most_rows: int) -> Beam:
    count = 1 + width * max_length
    codes = binned.top_codes[binned.starts[1:] - 1] + 1
    values = codes[~binned.is_ordered].max(initial=1)
    return Beam(
        width=width,
        nodes=np.zeros(count, NODE),
        splits=np.zeros(count, SPLIT),
        members=np.zeros((count, values), bool),
        rows=np.empty((count, most_rows), np.uint32),
        path=np.zeros(max_length, np.int64),
        failures=np.zeros(len(binned.weights), np.uint8),
        histogram=np.zeros(max(binned.starts[-1], codes.max()), SUMS),
        order=np.zeros(values, np.int64),
    )


@lean_kernel
def grow(binned: Binned, sums: Array, scoring: Scoring, sign: int, max_length: int, beam: Beam) -> int:
    """Find the best rule on the root's rows. Returns its length, and leaves its nodes in `beam.path`.

    `sign` is 1 if the rule is to raise the outcome that directions refer to, and -1 if it is to lower it.
    """
    nodes, best = beam.nodes, ROOT
    first, stop = ROOT, ROOT + 1
    for length in range(1, max_length + 1):
        for child in range(stop, stop + beam.width):
            nodes[child].worth = -math.inf
        for parent in range(first, stop):
            if nodes[parent].worth > -math.inf:
                _extend(binned, sums, scoring, sign, beam, parent, stop)
        first, stop = stop, stop + beam.width
        for node in range(first, stop):
            if nodes[node].worth > -math.inf:
                if best == ROOT or nodes[node].worth > nodes[best].worth:
                    best = node
                if length < max_length:
                    _select_rows(binned, beam, node)
    length = 0
    while best != ROOT:
        beam.path[length], best = best, nodes[best].parent
        length += 1
    return length


@lean_kernel
def refine(binned: Binned, sums: Array, scoring: Scoring, sign: int, length: int, beam: Beam) -> int:
    """Choose each condition in `beam.path` afresh, oldest first. Returns how many are left, and sets `failures`."""
    for row in range(len(beam.failures)):
        beam.failures[row] = 0
    for place in range(length):
        _count_failures(binned, beam, beam.path[place], 1)
    for place in range(length - 1, -1, -1):
        node = beam.path[place]
        split, column = beam.splits[node], beam.splits[node].column
        _count_failures(binned, beam, node, -1)
        histogram = beam.histogram[: binned.top_codes[binned.starts[column + 1] - 1] + 1]
        fill_codes(binned.codes[column], beam.failures, sums, histogram)
        direction = sign * binned.directions[column]
        best_split(histogram, binned.is_ordered[column], direction, scoring, split, beam.order, beam.members[node])
        gradient, curvature = present_sums(histogram)
        without = gain(gradient + histogram[MISSING].gradient, curvature + histogram[MISSING].curvature, scoring)
        if split.worth > (without if length > 1 else -math.inf):
            _count_failures(binned, beam, node, 1)
        else:
            length -= 1
            beam.path[place] = beam.path[length]
    return length


@lean_kernel
def worth(sums: Array, scoring: Scoring, length: int, beam: Beam) -> float:
    """The gain of the refined rule, less the prices of its conditions."""
    gradient = curvature = paid = 0.0
    for row in range(len(sums)):
        gradient += (beam.failures[row] == 0) * sums[row].gradient
        curvature += (beam.failures[row] == 0) * sums[row].curvature
    for node in beam.path[:length]:
        paid += beam.splits[node].price
    return gain(gradient, curvature, scoring) - paid if length else -math.inf


@inner_kernel
def _extend(binned: Binned, sums: Array, scoring: Scoring, sign: int, beam: Beam, parent: int, first: int) -> None:
    """Offer the parent's best condition on each column to the nodes from `first` on."""
    nodes, split = beam.nodes, beam.splits[ROOT]
    fill_bins(binned.bins, beam.rows[parent, : nodes[parent].size], sums, beam.histogram[: binned.starts[-1]])
    for column in range(len(binned.is_ordered)):
        start, stop = binned.starts[column], binned.starts[column + 1]
        is_ordered, direction = binned.is_ordered[column], sign * binned.directions[column]
        best_split(beam.histogram[start:stop], is_ordered, direction, scoring, split, beam.order, beam.members[ROOT])
        worth = split.worth - nodes[parent].paid
        node = _node_to_replace(nodes[first : first + beam.width], worth)
        if node < 0:
            continue
        node += first
        nodes[node].parent, nodes[node].worth, nodes[node].paid = parent, worth, nodes[parent].paid + split.price
        kept = beam.splits[node]
        kept.column, kept.or_missing = column, split.or_missing
        kept.low, kept.high = binned.top_codes[start + split.low - 1] + 1, binned.top_codes[start + split.high]
        for code in range(0 if is_ordered else stop - start):
            beam.members[node, code] = beam.members[ROOT, code]


@inner_kernel
def _node_to_replace(rivals: Array, worth: float) -> int:
    """The worst of the rivals, if a rule of this worth is new and beats it; else -1."""
    worst = 0
    for node in range(len(rivals)):
        if abs(rivals[node].worth - worth) < _SAME_WORTH * (1 + abs(worth)):
            return -1
        if rivals[node].worth < rivals[worst].worth:
            worst = node
    return worst if worth > rivals[worst].worth else -1


@inner_kernel
def _keeps(split: Any, members: Array, is_ordered: bool, code: int) -> bool:
    if is_ordered:  # without branches, which would be mispredicted half the time
        return bool((split.low <= code) & (code <= split.high) | (code == MISSING) & split.or_missing)
    return bool(members[code] & (code != MISSING) | (code == MISSING) & split.or_missing)


@inner_kernel
def _select_rows(binned: Binned, beam: Beam, node: int) -> None:
    split, members, parent = beam.splits[node], beam.members[node], beam.nodes[node].parent
    codes, is_ordered, size = binned.codes[split.column], binned.is_ordered[split.column], 0
    for row in beam.rows[parent, : beam.nodes[parent].size]:
        beam.rows[node, size] = row
        size += _keeps(split, members, is_ordered, codes[row])
    beam.nodes[node].size = size


@inner_kernel
def _count_failures(binned: Binned, beam: Beam, node: int, change: int) -> None:
    split, members = beam.splits[node], beam.members[node]
    codes, is_ordered = binned.codes[split.column], binned.is_ordered[split.column]
    for row in range(len(codes)):
        beam.failures[row] += change * (not _keeps(split, members, is_ordered, codes[row]))
