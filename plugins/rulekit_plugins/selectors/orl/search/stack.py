"""One thread's memory for branch and bound, with an entry for each depth."""

from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.selectors.orl.search.arrays import Pool, Rows, aligned
from rulekit_plugins.selectors.orl.search.pairs import Pairs

FRAME = np.dtype(
    [
        ("cost", np.int64),  # of the rules above: their errors and penalties, without length_costs
        ("false_positives", np.float64),  # of the rules above, in rows
        ("false_negatives", np.float64),
        ("children", np.int64),  # how many moves there are to try here
        ("tried", np.int64),
        ("move", np.int64),  # the one being tried
        ("spare", np.int64),  # the weight that it could lose and surely keep min_captured
    ]
)

LIVE_WORD = np.dtype(
    [
        ("word", np.int64),
        ("rows", np.int64),  # those that remain
        ("weight", np.int64),  # negative for class 1
        ("class_0_needs", np.int64),  # up to this word, a rule for class 0 must net more than this
        ("class_1_needs", np.int64),  # and one for class 1, less than this
    ]
)
WORDS_A_CHECK = 3
"""How many live words are counted between two looks at whether a block is ruled out. A look costs about one."""


class Stack(NamedTuple):
    frames: Array  # [depth] of FRAME
    remaining: Array  # [depth, word]: the rows that no rule above captures
    untouched: Array  # [depth, word]: the pairs of which both rows remain
    covers: Array  # [depth, word]: the rows that the frame's move covers
    worth: Array  # [depth, depth above]: the most that dropping that rule could add to the cost
    counts: Array  # [depth, block, class, lane]: the weight of the remaining rows that each antecedent covers
    lifts: Array  # likewise: positive where a move would do better, or as well and rank first, higher up
    alive: Array  # [depth, block]: whether any of its moves is still of use
    children: Array  # [depth, n]: the moves to try
    totals: Array  # [class]: the remaining weight, at the deepest frame
    uses: Array  # [column]: how many rules above use it
    live: Array  # [n] of LIVE_WORD: the words that still have rows, at the deepest frame


def new_stack(rows: Rows, pool: Pool, pairs: Pairs, depths: int) -> Stack:
    words = len(rows.weights)
    return Stack(
        frames=aligned((depths,), FRAME),
        remaining=aligned((depths, words)),
        untouched=aligned((depths, len(pairs.present))),
        covers=aligned((depths, words)),
        worth=aligned((depths, depths)),
        counts=aligned((depths, *pool.costs.shape)),
        lifts=aligned((depths, *pool.costs.shape)),
        alive=aligned((depths, len(pool.bits)), np.bool_),
        children=aligned((depths, pool.costs.size), np.int32),
        totals=aligned((len(rows.starts) - 1,)),
        uses=aligned(rows.column_costs.shape),
        live=aligned((words + WORDS_A_CHECK,), LIVE_WORD),
    )


def bytes_a_depth(rows: Rows, pool: Pool, pairs: Pairs) -> int:
    one, none = (sum(array.nbytes for array in new_stack(rows, pool, pairs, depths)) for depths in (1, 0))
    return int(one - none)
