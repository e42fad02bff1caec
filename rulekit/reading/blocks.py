"""Lines of cells, many at a time, so that the usual line costs no step of Python."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from rulekit.reading.spans import Spans
from rulekit.threads import in_parallel
from rulekit.values import Array

T = TypeVar("T")

Line = tuple[int, list[Any]]
"""A line's number and its cells. They are text, unless the format has types."""
Cells: TypeAlias = list[Any] | Spans

_BLOCKS_AHEAD = 3  # more would take memory, and the one thread that reads could not keep up
_LINES_A_BLOCK = 500  # few enough that the lists of their cells are gone before the garbage collector looks at them


class Block(NamedTuple):
    """Some lines: the number of each, how many cells it has, and the cells of one after another."""

    numbers: Sequence[int]
    widths: Array
    cells: Cells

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


def numbered(cells: Cells) -> Numbered:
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
