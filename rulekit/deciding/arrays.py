"""The operations in NumPy, for rows in memory."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.deciding.operations import MOST_DOUBLINGS, Addends, Operations
from rulekit.rules.array import distinct_rows
from rulekit.table.coverage import Coverage, pack_bits, unpack_bits
from rulekit.values import Array, Value


class Firing(NamedTuple):
    """Rows fall into few patterns, so whatever follows from the rules that fire is worked out once for each."""

    patterns: Array  # [pattern, rule]
    pattern_of_row: Array

    @staticmethod
    def of(coverage: Coverage) -> "Firing":
        covers = coverage.matrix()
        firsts, kinds = distinct_rows(np.packbits(covers, axis=0).T.astype(np.int32))
        return Firing(covers[:, firsts].T, kinds)


class NumpyOperations(Operations[Array]):
    """A column has an entry for each of `patterns[pattern, rule]`. A readout needs no patterns."""

    def __init__(self, patterns: Array | None = None) -> None:
        self._patterns = np.zeros((0, 0), bool) if patterns is None else patterns

    def first(self) -> Array:
        return np.asarray(np.column_stack([self._patterns, np.ones(len(self._patterns), bool)]).argmax(axis=1))

    def any(self) -> Array:
        return np.where(self._patterns.any(axis=1), 0, 1)

    def at_least(self, total: Array, cutoff: float) -> Array:
        return np.where(total >= cutoff, 0, 1)

    def largest(self, totals: Sequence[Array]) -> Array:
        return np.asarray(np.argmax(totals, axis=0))

    def lookup(self, values: Sequence[Value | None], place: Array) -> Array:
        return np.asarray(label_column(values, values).to_numpy()[place])

    def total(self, addends: Addends) -> Array:
        if addends.units is not None:
            return self.totals([addends])[0]
        sums = np.full(len(self._patterns), float(addends.base))
        for fires, points in zip(self._patterns.T, addends.points, strict=True):
            sums += fires * float(points)  # in order: the last digit of a matrix product would depend on the batch
        return np.array([round(each, addends.decimals) + 0.0 for each in sums.tolist()])

    def totals(self, addends: Sequence[Addends]) -> list[Array]:
        units = np.array([each.units for each in addends], float)  # floats multiply faster, and these are exact
        sums = units[:, :1] + units[:, 1:] @ self._patterns.T
        return [
            whole.astype(np.int64) if each.is_whole else whole / 10.0**each.decimals + 0.0  # adding 0 turns -0 into 0
            for each, whole in zip(addends, sums, strict=True)
        ]

    def fired(self, order: Sequence[int], texts: Sequence[str], between: str) -> Array:
        ranked = np.array([texts[position] for position in order], object)
        return np.array([between.join(ranked[pattern]) for pattern in self._patterns[:, list(order)]], object)

    def floored(self, total: Array, floor: float) -> Array:
        return np.asarray(np.maximum(total, floor))

    def logistic(self, total: Array, even: float, points_to_double: float) -> Array:
        doublings = (total - even) / points_to_double
        return np.asarray(1 / (1 + np.exp2(-doublings.clip(-MOST_DOUBLINGS, MOST_DOUBLINGS))))

    def complement(self, probability: Array) -> Array:
        return 1 - probability

    def softmax(self, totals: Sequence[Array], points_to_double: float) -> list[Array]:
        doublings = (np.array(totals) - np.max(totals, axis=0)) / points_to_double
        odds = np.exp2(doublings.clip(min=-MOST_DOUBLINGS))
        return list(odds / odds.sum(axis=0))

    def shares(self, totals: Sequence[Array], priors: Sequence[float]) -> list[Array]:
        votes = np.array(totals) + np.array(priors)[:, None]
        return list(votes / votes.sum(axis=0))

    def raised(self, total: Array, points: int) -> Array:
        return total + points

    def chosen(self, columns: Sequence[Array], position: Array) -> Array:
        return np.asarray(np.array(columns, object)[position, np.arange(len(position))])

    def leading(self, totals: Sequence[Array], amounts: Sequence[Sequence[int]], count: int) -> list[Array]:
        padded = np.vstack([*totals, np.zeros((count, len(self._patterns)), np.int64)])
        places = np.argsort(-padded, axis=0, kind="stable")[:count]
        return list(np.where(np.take_along_axis(padded, places, axis=0) > 0, places, len(totals)))


class KnownFirst(NumpyOperations):
    """For a list, where only the first rule matters. A column has an entry for each rule, and a last for none."""

    def __init__(self, rules: int) -> None:
        super().__init__()
        self._rules = rules

    def first(self) -> Array:
        return np.arange(self._rules + 1)


def label_column(labels: Sequence[Value | None], classes: Sequence[Value | None]) -> "pd.Series[Any]":
    """Labels, each with its own type."""
    kinds = {type(label) for label in classes}
    return pd.Series(labels, dtype=object if len(kinds) > 1 or any(issubclass(each, str) for each in kinds) else None)


def first_two(coverage: Coverage) -> tuple[Array, Array]:
    """For each row, the positions of the first and the second rule that cover it, or the number of rules."""
    nobody = len(coverage.rules)
    first, second = np.full((2, len(coverage.table)), nobody)
    if coverage.table.baskets is not None:  # where few rules cover a row, lists of them are far quicker than bitsets
        for rows in coverage.stretches():
            by_row = coverage.row_lists(rows).tocsc().sorted_indices()
            for rank, positions in enumerate((first[rows], second[rows])):
                has_one = np.diff(by_row.indptr) > rank
                positions[has_one] = by_row.indices[by_row.indptr[:-1][has_one] + rank]
        return first, second
    for some, rows, bits in coverage.blocks():
        firsts, seconds = first[rows], second[rows]
        by_none, by_one = pack_bits(firsts == nobody), pack_bits((firsts < nobody) & (seconds == nobody))
        for position, covered in enumerate(bits, some.start):
            once, twice = covered & by_none, covered & by_one
            for found, positions in ((once, firsts), (twice, seconds)):
                if found.any():
                    positions[unpack_bits(found, len(positions))] = position
            by_none ^= once
            by_one ^= once | twice
    return first, second
