"""The rows that a search adds up: the table's distinct rows, a sample of them, or groups that no rule tells apart.

Equal rows are merged and sorted by a hash of their cells. All that follows is therefore the same whatever the order of
the rows, and whether repeats are written out or counted.
"""

from typing import NamedTuple

import numpy as np

import rulekit
from rulekit.compiled import Array, lean_kernel, lowest_bit, scramble
from rulekit.helpers import without_noise

_RULES_A_BLOCK = 64  # whose bitsets are held at once: 8 MB for a million rows


class Rows(NamedTuple):
    """Each entry stands for some rows of one class, which every rule treats alike."""

    examples: Array  # the position in the table of one of them
    labels: Array  # their class, or 0 for a number
    weights: Array  # how many rows' worth of evidence they are
    amounts: Array  # the weighted sum of their standardised numbers; empty for classes

    def take(self, entries: Array) -> "Rows":
        amounts = self.amounts[entries] if len(self.amounts) else self.amounts
        return Rows(self.examples[entries], self.labels[entries], self.weights[entries], amounts)

    def by_hash(self, hashes: Array) -> "Rows":
        """One entry for each hash, in order of the hashes."""
        _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
        weights = without_noise(np.bincount(kinds, self.weights))
        amounts = np.bincount(kinds, self.amounts) if len(self.amounts) else self.amounts
        return Rows(self.examples[firsts], self.labels[firsts], weights, amounts)


def distinct_rows(rows: Rows, table: rulekit.Table, rules: rulekit.RuleSet) -> Rows:
    """One entry for the rows that agree in the target, and in every column that the rules test."""
    hashes = np.zeros(len(table), np.uint64)
    for name in sorted({str(table.target), *(condition.column for condition in rules.conditions_used())}):
        column = table.column(name)
        _add_cells(hashes, (column.data + 0.0).view(np.uint64), column.missing)
    return rows.by_hash(hashes[rows.examples])


def sample_of(rows: Rows, wanted: int, rng: np.random.Generator) -> Rows:
    """About `wanted` entries, which weigh more to make up for the rest.

    Each class has an equal part of the draws, so a rare one is kept whole. Far-out numbers are likelier too.
    """
    if len(rows.weights) <= wanted:
        return rows
    if len(rows.amounts):
        interest = rows.weights + np.abs(rows.amounts)
    else:
        interest = rows.weights / np.bincount(rows.labels, rows.weights)[rows.labels]
    chances = np.minimum(wanted * interest / interest.sum(), 1)
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    amounts = rows.amounts / chances if len(rows.amounts) else rows.amounts
    return rows._replace(weights=rows.weights / chances, amounts=amounts).take(kept)


def patterns_of(rows: Rows, table: rulekit.Table, rules: rulekit.RuleSet) -> Array:
    """For each entry, a hash of which rules cover it."""
    hashes = np.zeros(len(rows.weights), np.uint64)
    for start in range(0, len(rules), _RULES_A_BLOCK):
        block = rules.take(np.arange(start, min(start + _RULES_A_BLOCK, len(rules))))
        _add_rules(hashes, table.coverage(block).bits_on(rows.examples), start)
    return hashes


def grouped(rows: Rows, table: rulekit.Table, rules: rulekit.RuleSet) -> Rows:
    """One entry for the rows of a class that the same rules cover."""
    return rows.by_hash(patterns_of(rows, table, rules) + rows.labels.astype(np.uint64))


@lean_kernel
def _add_cells(hashes: Array, cells: Array, missing: Array) -> None:
    for row in range(len(hashes)):
        mixed = scramble(hashes[row])
        hashes[row] = mixed if missing[row] else scramble(mixed + cells[row])


@lean_kernel
def _add_rules(hashes: Array, cover: Array, first_rule: int) -> None:
    for rule in range(len(cover)):
        mark = scramble(np.uint64(first_rule + rule))
        for word in range(cover.shape[1]):
            bits = cover[rule, word]
            while bits:
                hashes[64 * word + lowest_bit(bits)] ^= mark
                bits &= bits - np.uint64(1)
