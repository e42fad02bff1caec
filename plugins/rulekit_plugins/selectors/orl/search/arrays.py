"""The arrays that every kernel reads, and the few ways of counting rows in them.

A *move* is a candidate rule, numbered antecedent * classes + class.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rulekit.compiled import Array, inlined_kernel, inner_kernel, lean_kernel, lowest_bit, popcount
from rulekit_plugins.selectors.orl.search.lanes import LANES, Lanes, common, load, zeros

NEVER = 1 << 60
"""The cost of a move that is no candidate. A few of them still add up within 63 bits."""
WORD_BITS = 64

_CACHE_LINE = 64  # bytes


class Rows(NamedTuple):
    """The merged rows that reach the rules being chosen, and the costs and limits that are not a single rule's."""

    present: Array  # the bits in use
    weights: Array  # the cost of an error on one bit, for each word
    starts: Array  # class c owns words starts[c] to starts[c + 1]
    hopeless: Array  # bits outweighed by identical rows of another class
    length_costs: Array  # for each number of rules that is allowed
    column_costs: Array
    positive: int  # -1 without limits
    rows_a_unit: Array  # by class
    most_false_positives: float
    most_false_negatives: float
    sizes: Array  # for one bit of each merged row, its whole weight in rows; empty without min_captured
    min_captured: float
    ample: int  # bits that cost this much together surely reach min_captured


class Pool(NamedTuple):
    """Antecedents in blocks of `LANES`, the last block padded with ones that cost `NEVER`."""

    bits: Array  # [block, word, lane]
    costs: Array  # [block, class, lane]
    offered: Array  # [block, class]: whether any lane has a move for the class
    columns: Array  # [antecedent, n]: positions in column_costs, padded with -1


def aligned(shape: tuple[int, ...], dtype: Any = np.int64) -> Array:
    """An uninitialised array on cache lines of its own: no vector straddles two, and no two threads share one."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + 2 * _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return np.asarray(room[start : start + size].view(dtype).reshape(shape))


def in_blocks(values: Array, padding: int) -> Array:
    """`values[antecedent, n]` as `[block, n, lane]`."""
    blocks, width = -(-len(values) // LANES), values.shape[1]
    padded = np.full((blocks * LANES, width), padding)
    padded[: len(values)] = values
    result = aligned((blocks, width, LANES))
    result[:] = padded.reshape(blocks, LANES, width).transpose(0, 2, 1)
    return result


def by_antecedent(blocked: Array) -> Array:
    """`blocked[block, n, lane]` as `[antecedent, n]`, the padding included."""
    return np.ascontiguousarray(blocked.transpose(0, 2, 1)).reshape(len(blocked) * LANES, blocked.shape[1])


def only_class(offered: Array) -> Array:
    """The class of each antecedent that has moves for just one, else -1. Blocks of one class take less counting."""
    return np.where(offered.sum(axis=1) == 1, offered.argmax(axis=1), -1)


@lean_kernel
def write_bits(conditions: Array, ids: Array, start: int, bits: Array) -> None:
    """Fill `bits[block, word, lane]` with the conjunctions `ids`, from word `start` of the conditions."""
    words = min(bits.shape[1], conditions.shape[1] - start)
    for index in range(len(bits) * LANES):
        block, lane = index // LANES, index % LANES
        if index >= len(ids):
            for word in range(words):
                bits[block, word, lane] = 0
            continue
        first, last = conditions[ids[index, 0], start:], conditions[ids[index, -1], start:]
        for word in range(np.uint64(words)):
            bits[block, word, lane] = first[word] & last[word]
        for position in range(1, ids.shape[1] - 1):
            other = conditions[ids[index, position], start:]
            for word in range(np.uint64(words)):
                bits[block, word, lane] &= other[word]


@inner_kernel
def copy(source: Array, target: Array, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@inner_kernel
def weigh(bits: Array, weights: Array, start: int, stop: int) -> int:
    total = 0
    for word in range(np.uint64(start), np.uint64(stop)):  # unsigned indices let the loop vectorise
        total += popcount(bits[word]) * weights[word]
    return total


@inlined_kernel
def weigh_lanes(bits: Array, first: int, mask: Array, weights: Array, start: int, stop: int) -> Lanes:
    """For each lane of a block, the weight of the `mask` rows that it covers in words `start` to `stop`.

    The block's word 0 is vector number `first` of `bits`. Multiplying is slow, so a run of equal weights shares one.
    """
    total, count, weight = zeros(), zeros(), weights[np.uint64(start)] if start < stop else 0
    for word in range(np.uint64(start), np.uint64(stop)):
        if weights[word] != weight:
            total, count, weight = total + count * weight, zeros(), weights[word]
        count = count + common(load(bits, first + np.int64(word)), mask[word])
    return total + count * weight


@inner_kernel
def captures_enough(covered: Array, reaching: Array, sizes: Array, min_captured: float) -> bool:
    """Whether the rows in both bitsets weigh `min_captured`."""
    if min_captured == 0:
        return True
    size = 0.0
    for word in range(len(covered)):
        captured = covered[word] & reaching[word]
        while captured:
            size += sizes[WORD_BITS * word + lowest_bit(captured)]
            if size >= min_captured:
                return True
            captured &= captured - 1
    return False
