"""Merging the rows that no candidate tells apart."""

import numpy as np
import pandas as pd

from rulekit.compiled import Array, lean_kernel
from rulekit_plugins.selectors.orl.search.arrays import WORD_BITS

_BITSETS_A_PASS = 32  # half of a key; the other half holds the group so far
_MIX, _FOLD = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)  # a multiplicative hash, with its high bits folded down


def group_rows(bits: Array, count: int) -> tuple[Array, Array]:
    """Each row's group, rows being together if all bitsets agree on them, and a row of each group.

    A hash proposes the groups, and each is then checked exactly. It also numbers them, whatever the order of the rows.
    """
    signatures = _signatures(bits, count)
    hashes = np.zeros(count, np.uint64)
    for signature in signatures:
        hashes = (hashes ^ hashes >> _FOLD ^ signature) * _MIX
    groups, examples = _numbered(hashes)
    for signature in signatures:
        if (signature != signature[examples][groups]).any():  # two hashes collided
            groups, examples = _numbered(groups << _BITSETS_A_PASS | signature)
    order = np.argsort(hashes[examples], kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places[groups], examples[order]


def _signatures(bits: Array, count: int) -> list[Array]:
    """The bitsets turned on their side: for each 32 of them, a number for each row."""
    signatures = []
    for start in range(0, len(bits), _BITSETS_A_PASS):
        signature = np.zeros(WORD_BITS * bits.shape[1], np.int64)
        _append_bits(bits[start : start + _BITSETS_A_PASS], signature)
        signatures.append(signature[:count].astype(np.uint32))
    return signatures


def _numbered(keys: Array) -> tuple[Array, Array]:
    groups, distinct = pd.factorize(keys)
    examples = np.zeros(len(distinct), np.int64)
    examples[groups] = np.arange(len(keys))
    return groups, examples


@lean_kernel
def _append_bits(bits: Array, signatures: Array) -> None:
    for word in range(bits.shape[1]):
        for bitset in range(len(bits)):
            value = np.int64(bits[bitset, word])
            for bit in range(WORD_BITS):
                row = np.uint64(WORD_BITS * word + bit)
                signatures[row] = signatures[row] << 1 | value >> bit & 1
