"""The compiled loop that adds up rows in bitsets. It is apart so that predicting never imports numba."""

import numpy as np

from rulekit.compiled import Array, in_parallel, lean_kernel, weigh

_TILE = 512  # words at a time, so that the conditions stay in cache
_WORDS_A_TASK = 1 << 24  # some milliseconds of work, which is worth a thread


def add_rows(conditions: Array, ids: Array, within: Array, values: Array) -> Array:
    """For each conjunction of `ids`, the sum of `values` over its rows in the bitset `within`.

    With no `values`, each row adds 1.
    """
    totals = np.zeros(len(ids))
    step = max(_WORDS_A_TASK // max(conditions.shape[1], 1), 1)
    tasks = [slice(start, start + step) for start in range(0, len(ids), step)]

    def add(some: slice) -> None:
        _add(conditions, ids[some], within, values, np.empty((2, _TILE), np.uint64), totals[some])

    list(in_parallel(add, tasks))
    return totals


@lean_kernel
def _add(conditions: Array, ids: Array, within: Array, values: Array, scratch: Array, totals: Array) -> None:
    for start in range(0, conditions.shape[1], _TILE):
        stop = min(start + _TILE, conditions.shape[1])
        tile_values = values[64 * start :]
        for rule in range(len(ids)):
            rows, last = within[start:stop], conditions[ids[rule, 0], start:stop]
            for position in range(1, ids.shape[1]):
                if ids[rule, position] >= 0:
                    both = scratch[position % 2]  # a loop that wrote over its own input would not be vectorised
                    for word in range(stop - start):
                        both[word] = rows[word] & last[word]
                    rows, last = both, conditions[ids[rule, position], start:stop]
            totals[rule] += weigh(rows, last, 0, stop - start, tile_values)
