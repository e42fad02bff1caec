"""Lines of cells, many at a time, so that the usual line costs no step of Python."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rulekit.values import Array

T = TypeVar("T")

Line = tuple[int, list[Any]]
"""A line's number and its cells. They are text, unless the format has types."""

_LINES_A_BLOCK = 500  # few enough that the lists of their cells are gone before the garbage collector looks at them


class Block(NamedTuple):
    """Some lines: the number of each, how many cells it has, and the cells of one after another."""

    numbers: Sequence[int]
    widths: Array
    cells: list[Any]

    @staticmethod
    def of(lines: Iterable[Line]) -> "Block":
        numbers, widths, cells = [], [], []
        for number, line in lines:
            numbers.append(number)
            widths.append(len(line))
            cells += line
        return Block(numbers, np.array(widths, np.int64), cells)

    def lines(self) -> Iterator[Line]:
        start = 0
        for number, width in zip(self.numbers, self.widths.tolist(), strict=True):
            yield number, self.cells[start : start + width]
            start += width

    def without_first(self, lines: int) -> "Block":
        return Block(self.numbers[lines:], self.widths[lines:], self.cells[self.widths[:lines].sum() :])


def blocks_of(lines: Iterable[Line]) -> Iterator[Block]:
    return map(Block.of, batches(lines, _LINES_A_BLOCK))


def lines_of(blocks: Iterable[Block]) -> Iterator[Line]:
    return itertools.chain.from_iterable(block.lines() for block in blocks)


def peek(blocks: Iterable[Block], count: int) -> tuple[list[Line], Iterator[Block]]:
    """The first so many lines, and the blocks of all the others."""
    blocks, first = iter(blocks), list[Line]()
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
