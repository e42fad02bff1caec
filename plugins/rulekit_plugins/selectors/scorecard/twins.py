"""Candidates that say the same: they cover the same rows, or one covers just the rows that the other does not.

Two such rules on a card would only split their points to dodge the shrinkage, so they count as one. Rules that
nearly say the same stay candidates, but may not share a card.
"""

import numpy as np

import rulekit
from rulekit.compiled import Array, lean_kernel, scramble
from rulekit.helpers import pack_bits, without_noise

_CONSTANT = 1e-14  # a product of variances this small is rounding: one of the rules covers all rows or none
_NEAR = 0.9 + 1e-9  # the correlation of two rules' rows; the excess keeps rounding from deciding an exact 0.9


def are_near_twins(shares: Array, other_shares: Array, both: Array) -> Array:
    """[rule, other rule], from the shares of the rows that each covers, and that both do."""
    variances = np.outer(shares * (1 - shares), other_shares * (1 - other_shares))
    return np.asarray(((both - np.outer(shares, other_shares)) ** 2 > _NEAR**2 * variances) & (variances > _CONSTANT))


def without_twins(table: rulekit.Table, candidates: rulekit.RuleSet, signs: Array, pinned: int) -> Array:
    """The positions of the pinned rules, then of the plainest of each group of twins, plainest first.

    The plainest is the shortest, and then that of the fewest rows. Twins whose `signs` leave them different things to
    say are both kept.
    """
    hashes = np.zeros((len(candidates), 2), np.uint64)
    coverage = table.coverage(candidates)
    for some, rows, bits in coverage.blocks():
        everything = pack_bits(np.ones(rows.stop - rows.start, bool))
        _add_to_hashes(bits, everything, rows.start, hashes[some])
    is_flipped = hashes[:, 1] < hashes[:, 0]
    keys = list(zip(hashes.min(axis=1).tolist(), np.where(is_flipped, -signs, signs).tolist(), strict=True))
    shares = without_noise(coverage.counts().covered / table.total)
    plainest_first = pinned + np.lexsort([shares[pinned:], candidates.lengths[pinned:]])
    kept, seen = list(range(pinned)), set(keys[:pinned])
    for position in plainest_first.tolist():
        if keys[position] not in seen:
            seen.add(keys[position])
            kept.append(position)
    return np.array(kept, np.intp)


@lean_kernel
def _add_to_hashes(bits: Array, everything: Array, first_row: int, hashes: Array) -> None:
    """`hashes[rule]` has one of its rows and one of the other rows."""
    for rule in range(len(bits)):
        for word in range(bits.shape[1]):
            place = scramble(np.uint64(first_row + word))
            hashes[rule, 0] += scramble(place ^ bits[rule, word])
            hashes[rule, 1] += scramble(place ^ bits[rule, word] ^ everything[word])
