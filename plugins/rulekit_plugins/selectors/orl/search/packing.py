"""Rows to as few 64-bit words as possible, each word with one class and one weight."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulekit.compiled import Array
from rulekit_plugins.selectors.orl.search.arrays import WORD_BITS

_FEWEST_DIGITS = 8  # so that rounding takes less than 1% of the heaviest weight from any row


class Layout(NamedTuple):
    entries: Array  # for each bit, the position of its weight, or -1
    weights: Array  # of one bit, for each word


def pack_weights(weights: Array, most_words: float) -> Layout:
    """Lay out whole-number weights.

    Equal weights share words, or else each weight is split into its binary digits. If the digits need
    more than `most_words`, the lowest are dropped. That only rounds down, so bounds stay valid.
    """
    values, counts = np.unique(weights[weights > 0], return_counts=True)
    used_digits = int(np.bitwise_or.reduce(values))
    digits, words = [], 0
    for digit in (1 << power for power in reversed(range(used_digits.bit_length()))):
        if used_digits & digit:
            digits.append(digit)
            words += _words(int(counts[values & digit > 0].sum()))
            if words > most_words and len(digits) >= _FEWEST_DIGITS:
                break
    if (-(-counts // WORD_BITS)).sum() <= words:
        return joined([layer(np.flatnonzero(weights == value), value) for value in values[::-1].tolist()])
    return joined([layer(np.flatnonzero(weights & digit), digit) for digit in digits])


def layer(members: Array, weight: int) -> Layout:
    """Words of one weight, with a bit for each member."""
    words = _words(len(members))
    entries = np.full(words * WORD_BITS, -1)
    entries[: len(members)] = members
    return Layout(entries, np.full(words, weight))


def joined(layouts: Sequence[Layout]) -> Layout:
    nothing = np.zeros(0, np.int64)
    return Layout(
        np.concatenate([nothing, *(layout.entries for layout in layouts)]),
        np.concatenate([nothing, *(layout.weights for layout in layouts)]),
    )


def _words(bits: int) -> int:
    return -(-bits // WORD_BITS)
