"""Adding up the rows of a bitset, for each side of a contrast."""

from typing import NamedTuple

import numpy as np

import rulekit
from rulekit.compiled import Array, inlined_kernel, kernel, lean_kernel, lowest_bit
from rulekit_plugins.selectors.achievability.evidence.estimates import Arm

_FIELDS = len(Arm._fields)
_STEP = 1 / (2**16 - 2)  # so that a 1 still fits when it is rounded up


class Rows(NamedTuple):
    """The first two are empty if every row counts once."""

    evidence: Array
    evidence_a_copy: Array  # where a row has a count
    is_positive: Array


class Contrast(NamedTuple):
    sides: Array  # a bitset of the rows with an old value, and one of those with the new
    terms: Array  # [row]: its weight, and its chance of the outcome with the new value, both in steps of `_STEP`


def compact(sides: Array, terms: Array) -> Contrast:
    """Two bytes for each term, so that more contrasts can be remembered. The weights' scale plays no part."""
    steps = np.empty(terms.shape, np.uint16)
    _round_up(terms, max(float(terms.max()), 1.0), steps)
    return Contrast(sides, steps)


def rows_of(table: rulekit.Table, is_positive: Array) -> Rows:
    evidence = np.zeros(0) if table.weights is None else table.evidence
    return Rows(
        evidence, evidence if table.counts is None or not len(evidence) else evidence / table.counts, is_positive
    )


@lean_kernel
def _round_up(terms: Array, heaviest: float, steps: Array) -> None:
    for row in range(len(terms)):
        steps[row, 0], steps[row, 1] = np.ceil(terms[row, 0] / heaviest / _STEP), np.ceil(terms[row, 1] / _STEP)


@inlined_kernel
def _terms(rows: Rows, contrast: Contrast, row: np.uint64) -> Arm:
    w, r = contrast.terms[row, 0] * _STEP, rows.is_positive[row] - contrast.terms[row, 1] * _STEP
    evidence, a_copy = (rows.evidence[row], rows.evidence_a_copy[row]) if len(rows.evidence) else (1.0, 1.0)
    ww = evidence * a_copy * w * w
    return Arm(
        rows=evidence,
        positives=evidence * rows.is_positive[row],
        comparable=evidence * (w > 0),
        w=evidence * w,
        wr=evidence * w * r,
        ww=ww,
        wwr=ww * r,
        wwrr=ww * r * r,
    )


@kernel
def in_all(rows: Rows, contrast: Contrast, chosen: Array) -> Array:
    """[side, field]"""
    sums = np.zeros((2, _FIELDS))
    for side in range(2):
        for word in range(len(chosen)):
            bits = chosen[word] & contrast.sides[side, word]
            while bits:
                terms = _terms(rows, contrast, np.uint64(64 * word + lowest_bit(bits)))
                bits &= bits - np.uint64(1)
                for field in range(_FIELDS):
                    sums[side, field] += terms[field]
    return sums


@kernel
def by_bin(rows: Rows, contrast: Contrast, chosen: Array, bins: Array, starts: Array) -> Array:
    """[bin of each column in turn, side, field]"""
    sums = np.zeros((starts[-1], 2, _FIELDS))
    for word in range(len(chosen)):
        for side in range(2):
            bits = chosen[word] & contrast.sides[side, word]
            while bits:
                row = np.uint64(64 * word + lowest_bit(bits))
                bits &= bits - np.uint64(1)
                terms = _terms(rows, contrast, row)
                for column in range(bins.shape[1]):
                    place = np.uint64(starts[column] + bins[row, column])
                    for field in range(_FIELDS):
                        sums[place, side, field] += terms[field]
    return sums


def tally(chosen: Array, codes: Array, weights: Array, size: int) -> Array:
    """The weight of the rows with each code. With no `weights`, each counts once."""
    totals = np.zeros(size)
    _tally(chosen, codes, weights, totals)
    return totals


@lean_kernel
def _tally(chosen: Array, codes: Array, weights: Array, totals: Array) -> None:
    for word in range(len(chosen)):
        bits = chosen[word]
        while bits:
            row = np.uint64(64 * word + lowest_bit(bits))
            bits &= bits - np.uint64(1)
            totals[codes[row]] += weights[row] if len(weights) else 1.0
