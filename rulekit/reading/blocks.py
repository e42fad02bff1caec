"""Lines of cells, many at a time, so that the usual line costs no step of Python.

The cells of a text file stay in Arrow's arrays, since a Python string for each would take longer than mining them.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulekit.reading.arrow_text import ArrowTexts, byte_at, unchunked
from rulekit.values import Array

T = TypeVar("T")

Line = tuple[int, list[Any]]
"""A line's number and its cells. They are text, unless the format has types."""

RawCells: TypeAlias = list[Any] | ArrowTexts

BLOCKS_AHEAD = 3  # more would take memory, and the one thread that reads could not keep up
_LARGER_THAN_A_BLOCK = 1 << 24  # bytes
_LINES_A_BLOCK = 500  # few enough that the lists of their cells are gone before the garbage collector looks at them


class LineBlock(NamedTuple):
    """Lines of any widths: the number of each, how many cells it has, and the cells of one after another."""

    numbers: Sequence[int]
    widths: Array
    cells: RawCells

    @staticmethod
    def of(lines: Iterable[Line]) -> "LineBlock":
        numbers, widths, cells = [], [], []
        for number, line in lines:
            numbers.append(number)
            widths.append(len(line))
            cells += line
        return LineBlock(numbers, np.array(widths, np.int64), cells)

    def lines(self) -> Iterator[Line]:
        """Cells become text a batch at a time, since the caller may want only the first lines."""
        end = 0
        for first in range(0, len(self.numbers), _LINES_A_BLOCK):
            some = slice(first, first + _LINES_A_BLOCK)
            widths = self.widths[some].tolist()
            cells, start = as_list(self.cells[end : end + sum(widths)]), 0
            for number, width in zip(self.numbers[some], widths, strict=True):
                yield number, cells[start : start + width]
                start += width
            end += start

    def part(self, start: int, stop: int | None = None) -> "LineBlock":
        first, widths = int(self.widths[:start].sum()), self.widths[start:stop]
        return LineBlock(self.numbers[start:stop], widths, self.cells[first : first + int(widths.sum())])

    def by_column(self, width: int) -> "ColumnBlock":
        """If every line has that width."""
        cells = as_list(self.cells)
        return ColumnBlock(self.numbers, [cells[position::width] for position in range(width)])


class ColumnBlock(NamedTuple):
    """Lines of one width: the number of each, and the cells of each column."""

    numbers: Sequence[int]
    columns: list[RawCells]

    def lines(self) -> Iterator[Line]:
        for first in range(0, len(self.numbers), _LINES_A_BLOCK):
            numbers, columns = self.part(first, first + _LINES_A_BLOCK)
            yield from zip(numbers, map(list, zip(*map(as_list, columns), strict=True)), strict=True)

    def part(self, start: int, stop: int | None = None) -> "ColumnBlock":
        return ColumnBlock(self.numbers[start:stop], [cells[start:stop] for cells in self.columns])

    def chosen(self, marks: Array) -> "ColumnBlock":
        columns = [
            list(itertools.compress(cells, marks)) if isinstance(cells, list) else cells.filter(marks)
            for cells in self.columns
        ]
        return ColumnBlock(list(itertools.compress(self.numbers, marks)), columns)

    def in_arrow(self) -> "ColumnBlock":
        """If every cell is text."""
        columns = [pa.array(cells, pa.string()) if isinstance(cells, list) else cells for cells in self.columns]
        return ColumnBlock(self.numbers, columns)


Block: TypeAlias = LineBlock | ColumnBlock
B = TypeVar("B", bound=Block)


class Numbered(NamedTuple):
    """Each cell's position among the distinct ones, and those."""

    codes: Array
    distinct: list[Any]


def as_list(cells: RawCells) -> list[Any]:
    """By way of NumPy, which is several times faster than Arrow's own conversion."""
    return cells if isinstance(cells, list) else list(cells.to_numpy(zero_copy_only=False).tolist())


def as_series(cells: RawCells) -> "pd.Series[Any]":
    """Arrow's cells stay where they are."""
    if isinstance(cells, list):
        return pd.Series(np.fromiter(cells, object, len(cells)), dtype=object, copy=False)
    return pd.Series(pd.arrays.ArrowExtensionArray(cells), copy=False)


def joined(parts: Sequence[RawCells]) -> RawCells:
    """One part or more, of one sort. Arrow's cells are not copied."""
    return list(itertools.chain.from_iterable(parts)) if isinstance(parts[0], list) else pa.chunked_array(parts)


def are_blank(cells: RawCells) -> Array:
    if isinstance(cells, list):
        return np.array([not cell.strip() for cell in cells], bool)
    first = byte_at(cells, 0)
    blank, may_be_spaces = first == 0, (first > 0) & ((first <= ord(" ")) | (first > ord("~")))
    if may_be_spaces.any():
        blank[may_be_spaces] = pc.utf8_is_space(cells.filter(may_be_spaces))
    return np.asarray(blank)


def numbered(cells: RawCells) -> Numbered:
    """The distinct cells come as they first appear."""
    if not isinstance(cells, list):
        encoded = unchunked(cells).dictionary_encode()
        return Numbered(np.asarray(encoded.indices), as_list(encoded.dictionary))
    codes, distinct = pd.factorize(np.fromiter(cells, object, len(cells)), use_na_sentinel=False)
    return Numbered(codes, distinct.tolist())


def blocks_of(lines: Iterable[Line]) -> Iterator[LineBlock]:
    return map(LineBlock.of, batches(lines, _LINES_A_BLOCK))


def lines_of(blocks: Iterable[Block]) -> Iterator[Line]:
    return itertools.chain.from_iterable(block.lines() for block in blocks)


def peek(blocks: Iterable[B], count: int) -> tuple[list[Line], Iterator[B]]:
    """The first so many lines, and the blocks of all the others."""
    blocks = iter(blocks)
    first: list[Line] = []
    for block in blocks:
        taken = list(itertools.islice(block.lines(), count - len(first)))
        first += taken
        if len(first) == count:
            rest: Any = block.part(len(taken))
            return first, itertools.chain([rest], blocks)
    return first, blocks


def batches(things: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of `size` things, and at least one list."""
    things = iter(things)
    yield list(itertools.islice(things, size))
    yield from iter(lambda: list(itertools.islice(things, size)), [])


def reuse_freed_blocks() -> None:
    """glibc hands each freed block back to the system, until it has seen a larger one freed: see mallopt(3).

    Faulting those pages in again takes a sixth of the time of a long read. This array is never touched.
    """
    np.empty(_LARGER_THAN_A_BLOCK, np.uint8)
