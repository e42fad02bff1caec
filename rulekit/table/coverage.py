"""The counter for rows in memory, and the one evaluator: which rows each rule covers, as packed bitsets.

Row r is bit r % 64 of word r // 64. Spare bits are 0.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from rulekit.errors import InputError
from rulekit.reading.baskets.store import Baskets, Sparse
from rulekit.rules.array import RuleArray
from rulekit.table.binding import blame
from rulekit.table.column import Column
from rulekit.table.counting import CountedRows, Counter, KnownCounts, Summand
from rulekit.values import Array

Bits = npt.NDArray[np.uint64]

BLOCK_BYTES = 32 << 20
"""The memory budget for one block of bitsets."""
PAIRS_A_STRETCH = 1 << 22
"""Of a rule and a row."""


def pack_bits(mask: Array) -> Bits:
    """Booleans to bitsets, along the last axis."""
    octets = np.packbits(mask, axis=-1, bitorder="little")
    packed = np.zeros((*mask.shape[:-1], 8 * math.ceil(mask.shape[-1] / 64)), np.uint8)  # in whole words
    packed[..., : octets.shape[-1]] = octets
    return packed.view(np.uint64)


def unpack_bits(bits: Bits, count: int) -> Array:
    """Bitsets to `count` booleans each, along the last axis."""
    octets = np.ascontiguousarray(bits).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=count, bitorder="little").view(bool)


def _conjunctions(conditions: Bits, ids: Array) -> Bits:
    """For each row of `ids`, the bits that all of those conditions have."""
    bits: Bits = conditions[ids[:, 0]]
    for further in ids.T[1:]:
        bits &= conditions[further]
    return bits


class InMemory(CountedRows, Protocol):
    """Rows whose columns are at hand, as a table's are."""

    @property
    def weights(self) -> Array | None: ...

    @property
    def baskets(self) -> Baskets | None: ...

    def __len__(self) -> int: ...

    def column(self, name: str) -> Column: ...


class Coverage(Counter):
    """Rules on rows in memory, which can also be had as bitsets. Nothing is computed until it is asked for."""

    def __init__(self, table: InMemory, rules: RuleArray[Any], known: KnownCounts | None = None) -> None:
        super().__init__(table, rules, known)
        self.table = table

    def conditions(self, rows: slice | Array = slice(None), *, then: bool = False) -> Bits:
        """A bitset for each condition in `rules.vocabulary`, and a last one of all rows, which is what the
        -1 that pads index arrays picks. Conditions that only THEN uses stay empty unless `then` is set.

        `rows` is a slice, or an array of row numbers in any order, in which -1 leaves a bit empty.
        """
        present = np.ones(len(range(len(self.table))[rows]), bool) if isinstance(rows, slice) else rows >= 0
        everything = pack_bits(present)
        bits = np.zeros((len(self.rules.vocabulary) + 1, len(everything)), np.uint64)
        used = np.zeros(len(bits), bool)
        used[self.rules.if_ids] = True
        used[self.rules.then_ids] |= then
        bits[-1] = everything
        self._fill(bits, np.flatnonzero(used[:-1]), rows)
        return bits

    def _fill(self, bits: Bits, indices: Array, rows: slice | Array) -> None:
        """Set the bitsets of these conditions, within the last one."""
        needed = [(index, self.rules.vocabulary[index]) for index in indices.tolist()]
        octets = bits.view(np.uint8)
        for name, group in itertools.groupby(needed, key=lambda pair: pair[1].column):
            data = None
            for index, condition in group:
                try:
                    column = self.table.column(name)
                    data = np.ascontiguousarray(column.data[rows]) if data is None else data
                    packed = np.packbits(column.test(condition, data), bitorder="little")
                except InputError as error:
                    raise blame(self.rules, condition, error) from None
                octets[index, : len(packed)] = packed
        if not isinstance(rows, slice):
            bits[:-1] &= bits[-1]

    def row_blocks(self, *, then: bool = False) -> Iterator[tuple[slice, Bits]]:
        """`conditions` for one stretch of rows after another, each within the memory budget."""
        step = 64 * max(BLOCK_BYTES // (8 * (len(self.rules.vocabulary) + 1)), 8)
        for start in range(0, max(len(self.table), 1), step):
            rows = slice(start, min(start + step, len(self.table)))
            yield rows, self.conditions(rows, then=then)

    def blocks(self, *, correct: bool = False) -> Iterator[tuple[slice, slice, Bits]]:
        """Tiles of (rules, rows, a bitset for each of those rules), each within the memory budget.

        A bit is set where the row satisfies IF, or with `correct`, both IF and THEN.
        """
        ids = self._ids(correct)
        for rows, conditions in self.row_blocks(then=correct):
            step = max(BLOCK_BYTES // max(conditions[0].nbytes, 1), 1)
            for start in range(0, len(ids), step):
                some = slice(start, min(start + step, len(ids)))
                yield some, rows, _conjunctions(conditions, ids[some])

    def bits(self, *, correct: bool = False) -> Bits:
        """All of `blocks` in one array, of rules x rows / 8 bytes."""
        result = np.zeros((len(self.rules), math.ceil(len(self.table) / 64)), np.uint64)
        for some, rows, bits in self.blocks(correct=correct):
            result[some, rows.start // 64 :][:, : bits.shape[1]] = bits
        return result

    def bits_on(self, rows: slice | Array) -> Bits:
        """A bitset for each rule's IF on some rows, given as in `conditions`. It keeps to no memory budget."""
        return _conjunctions(self.conditions(rows), self.rules.if_ids)

    def matrix(self, *, correct: bool = False) -> Array:
        """`bits` as booleans, of rules x rows bytes."""
        return unpack_bits(self.bits(correct=correct), len(self.table))

    def row_lists(self, rows: slice = slice(None), *, correct: bool = False) -> Sparse:
        """`matrix` on a stretch of rows, as one of SciPy's sparse arrays. `stretches` keeps it within a budget."""
        from scipy.sparse import csr_array

        bits = _conjunctions(self.conditions(rows, then=correct), self._ids(correct))
        return csr_array(unpack_bits(bits, len(range(len(self.table))[rows])))

    def stretches(self) -> list[slice]:
        """All rows, in at least one slice, so that `row_lists` of each takes some tens of megabytes."""
        return self._slices(64 * max(PAIRS_A_STRETCH // (64 * max(len(self.rules), 16)), 1))

    def _slices(self, step: int) -> list[slice]:
        return [slice(start, start + step) for start in range(0, max(len(self.table), 1), step)]

    def first(self) -> Array:
        """For each row, the position of the first rule that covers it, or `len(rules)` if none does."""
        nobody = len(self.rules)
        result = np.full(len(self.table), nobody, np.int64)
        for some, rows, bits in self.blocks():
            deciders = result[rows]
            undecided = pack_bits(deciders == nobody)
            for position, covered in enumerate(bits, some.start):
                captured = covered & undecided
                if captured.any():
                    deciders[unpack_bits(captured, len(deciders))] = position
                    undecided ^= captured
        return result

    def add_up(self, conjunctions: Sequence[Array], summands: Sequence[Summand]) -> list[Array]:
        from rulekit.table.kernels import add_rows  # which loads numba

        sums = [np.zeros((len(ids), len(summands))) for ids in conjunctions]
        for rows, conditions in self.row_blocks(then=True):
            for position, summand in enumerate(summands):
                within = pack_bits(self._meeting(summand, rows)) if summand.where else conditions[-1]
                values = self._values(summand, rows)
                for ids, total in zip(conjunctions, sums, strict=True):
                    total[:, position] += add_rows(conditions, ids, within, np.zeros(0) if values is None else values)
        return sums

    def add_up_first(self, summands: Sequence[Summand]) -> Array:
        deciders, sums = self.first(), np.zeros((len(self.rules) + 1, len(summands)))
        for position, summand in enumerate(summands):
            rows = np.flatnonzero(self._meeting(summand, slice(None)))
            sums[:, position] = np.bincount(deciders[rows], self._values(summand, rows), len(sums))
        return sums

    def _ids(self, correct: bool) -> Array:
        return np.hstack([self.rules.if_ids, self.rules.then_ids]) if correct else self.rules.if_ids

    def _meeting(self, summand: Summand, rows: slice) -> Array:
        meets = np.ones(len(range(len(self.table))[rows]), bool)
        for condition in summand.where:
            column = self.table.column(condition.column)
            meets &= column.test(condition, column.data[rows])
        return meets

    def _values(self, summand: Summand, rows: slice | Array) -> Array | None:
        """What each of these rows adds, or None if that is 1."""
        times, weights = summand.times, self.table.weights
        if times is None:
            return None if weights is None else weights[rows]
        times = times(self.table) if callable(times) else times
        if isinstance(times, str) and self.table.column(times).kind == "text":
            raise InputError(f"{times!r} holds text, which cannot be added up.")
        numbers = self.table.column(times).data if isinstance(times, str) else np.asarray(times, np.float64)
        if numbers.shape != (len(self.table),):
            raise ValueError(f"times needs a number for each of {len(self.table)} rows, not {numbers.shape}")
        values = np.where(np.isnan(numbers[rows]), 0, numbers[rows])
        return values if weights is None else values * weights[rows]
