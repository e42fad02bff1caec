"""Rows to as few 64-bit words as possible, each word with one class and one weight."""

import numpy as np
import pandas as pd

from rulekit.compiled import Array, lean_kernel

_MIX = np.uint64(0x9E3779B97F4A7C15)


def group_rows(bits: Array, count: int) -> tuple[Array, Array]:
    """Each row's group, rows being together if all bitsets agree on them, and a row of each group.

    The grouping is exact. A hash only numbers the groups, in an order that ignores the order of the rows.
    """
    groups, hashes = np.zeros(count, np.int64), np.zeros(count, np.uint64)
    for start in range(0, len(bits), 32):
        signatures = np.zeros(64 * bits.shape[1], np.int64)
        _append_bits(bits[start : start + 32], signatures)
        groups = pd.factorize(groups << 32 | signatures[:count])[0]
        hashes = (hashes ^ hashes >> np.uint64(29) ^ signatures[:count].view(np.uint64)) * _MIX
    examples = np.zeros(groups.max(initial=-1) + 1, np.int64)
    examples[groups] = np.arange(count)
    order = np.argsort(hashes[examples], kind="stable")
    return np.argsort(order)[groups], examples[order]


@lean_kernel
def _append_bits(bits: Array, signatures: Array) -> None:
    for word in range(bits.shape[1]):
        for bitset in range(len(bits)):
            value = np.int64(bits[bitset, word])
            for bit in range(64):
                row = np.uint64(64 * word + bit)
                signatures[row] = signatures[row] << 1 | value >> bit & 1


def pack_weights(weights: Array, most_words: float) -> tuple[Array, Array]:
    """Lay out whole-number weights: the entry in each bit (-1 for none), and each word's weight.

    Equal weights share words, or else each weight is split into its binary digits. If the digits need
    more than `most_words`, the lowest are dropped. That only rounds down, so bounds stay valid.
    """
    values, counts = np.unique(weights[weights > 0], return_counts=True)
    digits, words = [], 0
    for power in range(int(weights.max(initial=0)).bit_length() - 1, -1, -1):
        size = int(counts[values >> power & 1 == 1].sum())
        digits += [1 << power] * (size > 0)
        words += -(-size // 64)
        if words > most_words and len(digits) >= 8:
            break
    if (-(-counts // 64)).sum() <= words:
        layers = [(value, np.flatnonzero(weights == value)) for value in values[::-1].tolist()]
    else:
        layers = [(digit, np.flatnonzero(weights & digit)) for digit in digits]
    entries = [np.pad(members, (0, -len(members) % 64), constant_values=-1) for _, members in layers]
    word_weights = np.repeat(np.array([weight for weight, _ in layers], np.int64), [len(e) // 64 for e in entries])
    return np.concatenate([np.zeros(0, np.int64), *entries]), word_weights
