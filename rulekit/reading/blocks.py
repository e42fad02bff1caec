"""Lines of cells, many at a time, so that the usual line costs no step of Python.

Items and categories repeat, and making a Python string of every cell would take longer than mining them. So cells stay
`Spans` of the file's text, equal ones are found among its bytes, and only one of each becomes a string.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from rulekit.threads import in_parallel
from rulekit.values import Array

_WORD = 8  # bytes that are compared at once
_LONGEST_IN_WORDS = 128  # bytes. Every cell gets the longest one's room, so past this they are compared as strings
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses no bit
_USUAL_DISTINCT = 1000  # left alone, pandas sizes its table as if every cell differed
_NEWLINE = ord("\n")

T = TypeVar("T")

Line = tuple[int, list[Any]]
"""A line's number and its cells. They are text, unless the format has types."""

_BLOCKS_AHEAD = 3  # more would take memory, and the one thread that reads could not keep up
_LINES_A_BLOCK = 500  # few enough that the lists of their cells are gone before the garbage collector looks at them


@dataclass(frozen=True, eq=False)
class Spans:
    """Where each cell starts in `data`, and its length. `data` is UTF-8 with no NUL, and then padding."""

    data: Array
    starts: Array
    lengths: Array

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, some: slice | Array) -> "Spans":
        return replace(self, starts=self.starts[some], lengths=self.lengths[some])

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts())

    def texts(self) -> list[str]:
        ends = np.cumsum(self.lengths + 1)
        shifts = np.repeat(self.starts - (ends - self.lengths - 1), self.lengths + 1)
        joined: Array = self.data[np.arange(len(shifts)) + shifts]
        joined[ends - 1] = _NEWLINE
        return joined.tobytes().decode().split("\n")[:-1]

    def numbered(self) -> tuple[Array, list[str]]:
        """Each cell's position among the distinct ones, and those, as they first appear."""
        longest = int(self.lengths.max(initial=1))
        if longest <= _LONGEST_IN_WORDS:
            words = self._words(math.ceil(longest / _WORD))
            codes = pd.factorize(_hashed(words), size_hint=_USUAL_DISTINCT)[0]
            firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
            if longest <= _WORD or np.array_equal(words[firsts].take(codes, axis=0), words):  # else hashes collide
                return codes, self[firsts].texts()
        codes, distinct = pd.factorize(np.array(self.texts(), object))
        return codes, distinct.tolist()

    def _words(self, count: int) -> Array:
        """Each cell as so many numbers. Bytes past its end count as 0."""
        size = count * _WORD
        at_each_byte = np.ndarray(len(self.data) - size + 1, f"V{size}", self.data, strides=(1,))
        masks = np.where(np.arange(size) < np.arange(size + 1)[:, None], 0xFF, 0).astype(np.uint8).view(np.uint64)
        return np.asarray(
            at_each_byte[self.starts].view(np.uint64).reshape(-1, count) & masks.take(self.lengths, axis=0)
        )


RawCells: TypeAlias = list[Any] | Spans


class Block(NamedTuple):
    """Some lines: the number of each, how many cells it has, and the cells of one after another."""

    numbers: Sequence[int]
    widths: Array
    cells: RawCells

    @staticmethod
    def of(lines: Iterable[Line]) -> "Block":
        numbers, widths, cells = [], [], []
        for number, line in lines:
            numbers.append(number)
            widths.append(len(line))
            cells += line
        return Block(numbers, np.array(widths, np.int64), cells)

    def lines(self) -> Iterator[Line]:
        """Cells become text a batch at a time, since the caller may want only the first lines."""
        rest = self
        while len(rest.numbers):
            widths = rest.widths[:_LINES_A_BLOCK]
            cells, start = list(rest.cells[: widths.sum()]), 0
            for number, width in zip(rest.numbers, widths.tolist(), strict=False):
                yield number, cells[start : start + width]
                start += width
            rest = rest.without_first(_LINES_A_BLOCK)

    def without_first(self, lines: int) -> "Block":
        return Block(self.numbers[lines:], self.widths[lines:], self.cells[self.widths[:lines].sum() :])


class Numbered(NamedTuple):
    """Each cell's position among the distinct ones, and those."""

    codes: Array
    distinct: list[Any]


def numbered(cells: RawCells) -> Numbered:
    if isinstance(cells, Spans):
        return Numbered(*cells.numbered())
    codes, distinct = pd.factorize(np.fromiter(cells, object, len(cells)), use_na_sentinel=False)
    return Numbered(codes, distinct.tolist())


def numbered_columns(
    blocks: Iterable[Block], positions: Sequence[int], width: int
) -> Iterator[tuple[Block, list[Numbered]]]:
    """Each block, with its cells at these positions of every `width`. Threads number them while more is read."""

    def with_columns(block: Block) -> tuple[Block, list[Numbered]]:
        return block, [numbered(block.cells[position::width]) for position in positions]

    return in_parallel(with_columns, blocks, _BLOCKS_AHEAD)


def blocks_of(lines: Iterable[Line]) -> Iterator[Block]:
    return map(Block.of, batches(lines, _LINES_A_BLOCK))


def lines_of(blocks: Iterable[Block]) -> Iterator[Line]:
    return itertools.chain.from_iterable(block.lines() for block in blocks)


def peek(blocks: Iterable[Block], count: int) -> tuple[list[Line], Iterator[Block]]:
    """The first so many lines, and the blocks of all the others."""
    blocks = iter(blocks)
    first: list[Line] = []
    for block in blocks:
        taken = list(itertools.islice(block.lines(), count - len(first)))
        first += taken
        if len(first) == count:
            return first, itertools.chain([block.without_first(len(taken))], blocks)
    return first, blocks


def batches(things: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of `size` things, and at least one list."""
    things = iter(things)
    yield list(itertools.islice(things, size))
    yield from iter(lambda: list(itertools.islice(things, size)), [])


def _hashed(words: Array) -> Array:
    """One number for each row. A lone word is its own."""
    hashes = words[:, 0]
    for further in words.T[1:]:
        hashes = hashes * _MIXER + further
    return hashes


def cut_lines(text: str, separator: str) -> tuple[Array, Spans]:
    """How many cells each line has, and the cells. The text has no quote, and the separator is ASCII."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    data = np.frombuffer(text.removesuffix("\n").encode() + b"\n" + bytes(_LONGEST_IN_WORDS), np.uint8)
    ends = np.flatnonzero((data == ord(separator)) | (data == _NEWLINE))
    starts = np.append(0, ends[:-1] + 1)
    last_cells = np.flatnonzero(data[ends] == _NEWLINE)
    widths, cells = np.diff(last_cells, prepend=-1), Spans(data, starts, ends - starts)
    is_empty = (widths == 1) & (cells.lengths[last_cells] == 0)
    if is_empty.any():
        widths[is_empty], cells = 0, cells[np.delete(np.arange(len(cells)), last_cells[is_empty])]
    return widths, cells
