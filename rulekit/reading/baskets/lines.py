"""Files with one basket a line."""

import csv
import dataclasses
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import numpy as np

from rulekit.errors import InputError
from rulekit.reading.baskets.store import BLANK, Baskets, Numbering, from_runs
from rulekit.reading.blocks import BLOCKS_AHEAD, Block, Line, LineBlock, Numbered, numbered, peek
from rulekit.reading.grid import SAMPLE_LINES, has_numbered_header, header_line, without_footer
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading
from rulekit.threads import in_parallel
from rulekit.values import Array

FindSeparator = Callable[[str], str]

_MOST_TITLE_LINES = 5
_FEWEST_LINES_FOR_A_TITLE = 20  # among fewer baskets, items need not recur
_MARKS = ",;\t|"
_COLUMN_NAME = re.compile(r"(items?|item\(s\)|products?|articles?|baskets?|column|col|v)[ _.]?\d*", re.IGNORECASE)


def line_baskets(blocks: Iterable[Block], options: DataOptions, origin: Origin, cells: int | None) -> Iterator[Baskets]:
    """In pieces of about so many cells or, with None, in one. A line with no item is no basket."""
    sample, rest = peek(without_footer(blocks, options.footer), SAMPLE_LINES + header_line(options))
    if has_numbered_header(options):
        title = sum(number < header_line(options) for number, _ in sample)
        if not any(number == options.header and _items(cells) for number, cells in sample):
            raise InputError(f"'header' is {options.header}, and {origin.path} has no cell on that line.")
    elif title := _title_lines([cells for _, cells in sample]):
        origin.note(
            f"The baskets in {origin.path} start below line {sample[title - 1][0]}. What stands above is skipped."
        )
    sample = [line for line in sample[title:] if _items(line[1])]
    if options.header is None and sample and _names_columns(sample):
        raise InputError(
            f"{origin.path}, line {sample[0][0]}: this looks like a header, and not like a basket. "
            "Set 'header' to true to skip it, or to false if these are items."
        )
    piece, size = _Piece(options), 0
    piece.add(*_numbered(LineBlock.of(sample[1:] if options.header else sample)))
    for widths, named in in_parallel(_numbered, rest, BLOCKS_AHEAD):
        if cells is not None and size >= cells:
            yield piece.baskets(origin.separator)
            piece, size = _Piece(options), 0
        piece.add(widths, named)
        size += len(named.codes)
    yield piece.baskets(origin.separator)


def _numbered(block: Block) -> tuple[Array, Numbered]:
    assert isinstance(block, LineBlock)
    return block.widths, numbered(block.cells)


def opens_with_header(blocks: Iterable[Block], options: DataOptions, known: Collection[str]) -> bool:
    """Whether the lines down to `header` are no baskets: the last names columns, or none has an item seen elsewhere."""
    last = header_line(options)
    sample = [line for line in peek(blocks, SAMPLE_LINES + last)[0] if _items(line[1])]
    top = [cells for number, cells in sample if number <= last]
    if not top or sample[len(top) - 1][0] != last:
        return False
    below = [cells for _, cells in sample[len(top) :]]
    are_strange = set().union(*map(_items, top)).isdisjoint(set(known).union(*map(_items, below)))
    return _names_columns(sample[len(top) - 1 :]) or (are_strange and len(below) >= _FEWEST_LINES_FOR_A_TITLE)


class _Piece:
    def __init__(self, options: DataOptions) -> None:
        self._numbering = Numbering(options.missing_in(None))
        self._sizes: list[Array] = []
        self._items: list[Array] = []

    def add(self, sizes: Array, cells: Numbered) -> None:
        items = self._numbering.of(cells)
        blanks = np.flatnonzero(items == BLANK)
        if len(blanks):
            lines_of_blanks = np.searchsorted(np.cumsum(sizes), blanks, "right")
            items, sizes = np.delete(items, blanks), sizes - np.bincount(lines_of_blanks, minlength=len(sizes))
        self._sizes.append(sizes[sizes > 0])
        self._items.append(items)

    def baskets(self, separator: str | None) -> Baskets:
        baskets = from_runs(np.concatenate(self._sizes), np.concatenate(self._items), self._numbering.names)
        return dataclasses.replace(baskets, separator=separator)


def _items(cells: list[str]) -> set[str]:
    return {cell.strip() for cell in cells} - {""}


def _title_lines(rows: list[list[str]]) -> int:
    """A title stands above the only empty line, and names no item of the baskets below. Excel may write `sep=,`."""
    if rows and re.fullmatch(r"sep=.?", "".join(rows[0])):
        return 1
    items = list(map(_items, rows))
    gaps = [place for place in range(1, len(items) - 1) if items[place - 1] and not items[place] and any(items[place:])]
    if len(gaps) != 1 or gaps[0] > _MOST_TITLE_LINES or len(items) < _FEWEST_LINES_FOR_A_TITLE:
        return 0
    return gaps[0] if set().union(*items[: gaps[0]]).isdisjoint(set().union(*items[gaps[0] :])) else 0


def _names_columns(sample: list[Line]) -> bool:
    """Whether the first line is like `Item 1, Item 2`, and no basket below it holds such an item."""
    first = _items(sample[0][1])
    if len(sample) < 2 or not all(map(_COLUMN_NAME.fullmatch, first)):
        return False
    return not any(_COLUMN_NAME.fullmatch(cell.strip()) for _, cells in sample[1:] for cell in cells)


def marked_separator(text: str) -> str | None:
    """Of those that the text has, the one that gives cells that recur most. A wrong one glues items together."""
    present = [mark for mark in _MARKS if mark in text]

    def recurrence(mark: str) -> tuple[float, int]:
        having = list(itertools.islice((line for line in text.splitlines() if mark in line), SAMPLE_LINES))
        try:
            cells = [cell.strip() for row in csv.reader(having, delimiter=mark) for cell in row if len(row) > 1]
        except csv.Error:
            return 0, 0
        return len(cells) / max(len(set(cells)), 1), text.count(mark)

    return max(present, key=recurrence) if len(present) > 1 else next(iter(present), None)


def basket_separator(text: str) -> str:
    """A space separates items only where nothing else does."""
    return marked_separator(text) or " "


def separator_for_rules(text: str, known: Mapping[str, ColumnReading]) -> str:
    """For new baskets, each of which may hold one item. Then `whole milk` is not to be taken for `whole` and `milk`."""
    trained = next((reading.separator for reading in known.values() if reading.item), None)
    if trained is not None and trained != " " and trained in text:
        return trained
    if found := marked_separator(text) or trained:
        return found
    spaced = [line.strip() for line in text.splitlines() if " " in line.strip()]
    words = {word for line in spaced for word in line.split()}
    if words.isdisjoint(known) or any(" " in name for name in known):
        return _MARKS[0]
    if all(word.isdecimal() for word in words):
        return " "
    raise InputError(
        f"A line such as {spaced[0][:40]!r} may be one item or several. Set 'separator' to a space, or to a comma."
    )
