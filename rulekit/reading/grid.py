"""Finding the table in a grid of text cells: past titles and empty rows, refusing ragged ones.

The first rows may be names, names for all but R's row names, units, or just more data.
"""

import itertools
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from rulekit.errors import InputError, plural
from rulekit.reading.blocks import Block, ColumnBlock, Line, LineBlock, RawCells, are_blank, peek
from rulekit.reading.number_text import is_missing_word, is_number, is_unit
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin
from rulekit.values import Array

SAMPLE_LINES = 200
MOST_TITLE_LINES = 20
MAX_COLUMNS = 20_000
CELLS_A_PIECE = 640_000  # scoring holds four pieces at once, and an audit slows with smaller ones
ROW_NAMES = "row_name"

_MOST_FURTHER_HEADER_ROWS = 2  # a survey's export has the questions and their ids under the names

_DATE = re.compile(r"\d{1,4}([./-])\d\d?\1\d{1,4}\b")
_UNIT_SIGN = re.compile(r"[%$€£¥#].{0,6}|[(\[].+[)\]]|percent|count|number|dollars|euros")
_DASHES = re.compile(r"[-=\N{EN DASH}\N{EM DASH}]+")  # no unit, or a line under the names
_PARTS_OF_A_DATE = ("year", "month", "week", "day", "hour", "minute", "second", "min")  # more often names than units
_FEWEST_FIGURES = 3  # under a word, for that to be a name and not a code
_ROWS_A_CATEGORY = 10  # with so many rows to a value, a cell that never recurs is hardly one of them
_FEWEST_ODD_CATEGORIES = 3


class CellGrid:
    """`names` is the header. Iterating gives blocks of the rows below it, each row as wide as the header."""

    def __init__(self, blocks: Iterable[Block], options: DataOptions, origin: Origin) -> None:
        self._origin = origin
        self._first_empty, self._empty_rows = 0, 0
        above, blocks = _from_line(without_footer(blocks, options.footer), header_line(options))
        sample, blocks = peek(blocks, SAMPLE_LINES)
        is_numbered = has_numbered_header(options)
        if is_numbered and (not sample or sample[0][0] != options.header):
            raise InputError(f"'header' is {options.header}, and {origin.path} has no cell on that line.")
        if not sample:
            raise InputError(f"{origin.path} is empty.")
        at = 0 if is_numbered else _header_position([cells for _, cells in sample], options.header)
        number, first = sample[at]
        if at:
            origin.note(f"The table in {origin.path} starts on line {number}. What stands above it is skipped.")
        below = sample[at:] if options.header is False else sample[at + 1 :]
        self.sample = [cells for _, cells in below if _filled(cells)]
        self._blocks = itertools.chain([LineBlock.of(below)], blocks)
        if options.header is None:
            _ask_about_header(sample[at], [line for line in below if _filled(line[1])], options, origin)
        self._header = None if options.header is False else first
        if above and _holds_units(above, first, self.sample):
            origin.note(f"Line {number} of {origin.path} holds units, so the line above it names the columns.")
            first = above
        elif above:
            first = _completed(above, first)
        self.has_row_names = options.header is not False and _lacks_row_names(first, self.sample)
        if self.has_row_names:
            origin.note(
                f"The header of {origin.path} is one cell short, so each row's first cell is taken as its name."
            )
            self._header = first = [ROW_NAMES, *first]
        columns = itertools.zip_longest(first, *self.sample, fillvalue="")
        used = [position for position, cells in enumerate(columns) if any(map(str.strip, cells))]
        self._start = min(used)  # a sheet may have empty margins
        self._stop = min(max(used) + 1, len(first))
        self._width = max(usual_width(self.sample)[1], self._stop)  # which is more if lines end in separators
        self._is_padded = len(first) == self._width
        cells = enumerate(first[self._start : self._stop], 1)
        if self._header is None:
            self.names = [f"column_{i}" for i, _ in cells]
        else:
            self.names = [cell.strip() or f"unnamed_{i}" for i, cell in cells]
        repeated = [name for name, count in Counter(self.names).items() if count > 1]
        if repeated:
            raise InputError(f"{origin.path}, line {number}: the header has {repeated[0]!r} more than once.")

    def __iter__(self) -> Iterator[ColumnBlock]:
        for block in self._blocks:
            if isinstance(block, LineBlock) and (block.widths == self._width).all():
                block = block.by_column(self._width)
            if isinstance(block, ColumnBlock) and len(block.columns) == self._width:
                yield self._checked(block)
            else:
                yield LineBlock.of(self._rows(block)).by_column(len(self.names))
        if self._empty_rows:
            self._origin.note(
                f"Rows of {self._origin.path} with no cell filled in are skipped, from line {self._first_empty}: "
                f"{plural(self._empty_rows, 'row')} in all."
            )

    def _checked(self, block: ColumnBlock) -> ColumnBlock:
        """Only a line that is blank, starts as the header does, or has a cell in the margin needs a closer look."""
        doubtful = _blank_rows(block)
        if self._header:
            doubtful |= _are_equal(block.columns[self._start], self._header[self._start])
        for cells in (*block.columns[: self._start], *block.columns[self._stop :]):
            doubtful |= ~are_blank(cells)
        if doubtful.any():
            passed = [number for number, _ in self._rows(block.chosen(doubtful))]
            block = block.chosen(~doubtful | np.isin(block.numbers, passed))
        return ColumnBlock(block.numbers, block.columns[self._start : self._stop])

    def _rows(self, block: Block) -> Iterator[Line]:
        start, stop, path = self._start, self._stop, self._origin.path
        for number, cells in block.lines():
            if not (cells and cells[0].strip()) and not _filled(cells):
                if stop - start > 1 or cells != [""]:  # a lone "" is a row whose one cell is missing
                    if len(cells) > 1:
                        self._first_empty = self._first_empty or number
                        self._empty_rows += 1
                    continue
            elif cells == self._header:
                raise InputError(f"{path}, line {number}: the header is repeated. Remove that line.")
            if len(cells) < stop or _filled(cells[:start]) or _filled(cells[stop:]):
                raise self._ragged(number, cells, f"the header has {stop}")
            if len(cells) != self._width and not self._only_lacks_padding(cells):
                usual = f"the header has {stop}" if self._width == stop else f"most rows have {self._width}"
                raise self._ragged(number, cells, usual)
            yield number, cells[start:stop]

    def _only_lacks_padding(self, cells: list[str]) -> bool:
        """Where the header too ends in separators, a full row may do without. Any other may have its cells shifted."""
        return self._is_padded and len(cells) == self._stop and bool(cells[-1].strip())

    def _ragged(self, number: int, cells: list[str], usual: str) -> InputError:
        return InputError(
            f"{self._origin.path}, line {number}: {plural(len(cells), 'cell')} where {usual}. "
            "The row is ragged or cut short. To skip remarks under the table, set 'footer'."
        )


def has_numbered_header(options: DataOptions) -> bool:
    return not isinstance(options.header, bool | None)


def header_line(options: DataOptions) -> int:
    """The first line on which the header may stand."""
    return int(options.header or 1)


def _from_line(blocks: Iterable[Block], first: int) -> tuple[list[str], Iterator[Block]]:
    """The cells of the line just above that one, and all from there on that follows any empty lines."""
    blocks, above = iter(blocks), []
    for block in blocks:
        for position, (number, cells) in enumerate(block.lines()):
            if number == first - 1:
                above = cells
            elif number >= first and _filled(cells):
                return above, itertools.chain([block.part(position)], blocks)
    return above, blocks


def _ask_about_header(first: Line, below: list[Line], options: DataOptions, origin: Origin) -> None:
    rows, gaps = [cells for _, cells in below], {entry.rpartition("=")[2].strip() for entry in options.missing}
    for further in range(min(_MOST_FURTHER_HEADER_ROWS, len(rows) - 1), 0, -1):
        if all(_continues_header(row, rows[further:], gaps) for row in rows[:further]):
            last = below[further - 1][0]
            raise InputError(
                f"{origin.path}, line {last}: this looks like units or a further row of names, and not like data. "
                f"Set 'header' to {last} if the header ends there, or to {first[0]} if the line is data."
            )
    if _looks_like_data(first[1], rows):
        raise InputError(
            f"{origin.path}, line {first[0]}: this looks like a row of data, and not like the names of columns. "
            "Set 'header' to false to read it so, or to true if these are the names."
        )


def without_footer(blocks: Iterable[Block], rows: int | None) -> Iterable[Block]:
    """All but the last so many lines that have a cell filled in."""
    return _all_but_last(map(_filled_lines, blocks), rows) if rows else blocks


def _all_but_last(blocks: Iterable[Block], rows: int) -> Iterator[Block]:
    held: deque[Block] = deque()
    spare = -rows
    for block in blocks:
        held.append(block)
        spare += len(block.numbers)
        while len(held[0].numbers) <= spare:
            spare -= len(held[0].numbers)
            yield held.popleft()
    if spare > 0:
        yield held[0].part(0, spare)


def _filled_lines(block: Block) -> Block:
    if isinstance(block, ColumnBlock):
        return block.chosen(~_blank_rows(block))
    return LineBlock.of(line for line in block.lines() if _filled(line[1]))


def _blank_rows(block: ColumnBlock) -> Array:
    blank = np.ones(len(block.numbers), bool)
    for cells in block.columns:
        blank &= are_blank(cells)
        if not blank.any():
            break
    return blank


def _are_equal(cells: RawCells, text: str) -> Array:
    return np.array([cell == text for cell in cells] if isinstance(cells, list) else pc.equal(cells, text), bool)


def usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number."""
    widths = Counter(len(cells) for cells in rows if any(map(str.strip, cells)))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _header_position(rows: list[list[str]], has_header: int | None) -> int:
    """A title fills at most half the table's width, or is narrower and has an empty line under it.

    With no header, a first row that has many blanks is still a row, so only a narrow line is a title.
    """
    usual = usual_width(rows)[1]
    width = min(usual, max(map(_filled, rows)))
    for position, cells in enumerate(rows[:MOST_TITLE_LINES]):
        filled = _filled(cells)
        gap_below = position + 1 < len(rows) and not _filled(rows[position + 1])
        set_apart = gap_below and filled < width and bool(_filled(cells[:1]))
        wide_enough = (filled and len(cells) == usual) if has_header is False else (filled > width / 2)
        if wide_enough and not set_apart:
            return position
    return 0


def _looks_like_data(first: list[str], rows: list[list[str]]) -> bool:
    """Whether most cells of the first row are like those below them, and none is a word above numbers."""
    rows = [row for row in rows if len(row) == len(first) and row != first]
    numbers, recurring = [], 0
    for position, top in enumerate(cell.strip() for cell in first):
        below = {row[position].strip() for row in rows} - {""}
        below = {cell for cell in below if not is_missing_word(cell)}
        if not top or is_missing_word(top) or not below:
            continue
        if not all(map(_is_figure, below)):
            recurring += top in below
        elif _is_figure(top):
            numbers.append(top)
        else:
            return False
    if not recurring and _count_up(numbers):
        return False
    return bool(numbers and recurring) or 2 * (len(numbers) + recurring) > len(first)


def _continues_header(row: list[str], below: list[list[str]], gaps: Collection[str]) -> bool:
    """Whether a row holds units or more names: no cell is like those below it, and some are clearly unlike them."""
    words, odd_categories, has_unit = set(), 0, False
    for position, cell in enumerate(map(str.strip, row)):
        if not _is_filled(cell, gaps) or not (column := _column(below, position, gaps)):
            continue
        if cell in column or _is_figure(cell):
            return False
        if not all(map(_is_figure, column)):
            odd_categories += len(column) >= _ROWS_A_CATEGORY * len(set(column))
            continue
        has_unit |= _is_unit(cell)
        if len(column) >= _FEWEST_FIGURES:
            words.add(cell)
    is_ruled = len(row) > 1 and not any(_without_dashes(row)) and bool(words)
    return has_unit or is_ruled or len(words) + odd_categories >= (2 if words else _FEWEST_ODD_CATEGORIES)


def _holds_units(above: list[str], row: list[str], below: list[list[str]]) -> bool:
    """Whether the row above names every column, and this one has gaps, or mostly units over the numbers."""
    names, cells = [name.strip() for name in above], _without_dashes(row)
    named = [position for position, name in enumerate(names) if name]
    filled = [position for position, cell in enumerate(cells) if cell]
    if not named or not set(filled) <= set(named) or len(set(names) - {""}) < len(named):
        return False
    if not set(named[1:]) <= set(filled):  # names leave no gap, unless over an index
        return True
    over_numbers = [cells[position] for position in filled if all(map(is_number, _column(below, position, ())))]
    telling = [cell for cell in over_numbers if len(cell) > 1 or not cell.isalpha()]  # y may be a name or years
    return 2 * sum(map(_is_unit, telling)) > len(telling)


def _completed(above: list[str], row: list[str]) -> list[str]:
    """The lower row of a header. A blank is named by the cell above, and a repeated name is joined to its group's."""
    tops, cells = [cell.strip() for cell in above], _without_dashes(row)
    if sum(map(bool, tops)) < 2:  # a title
        return row
    names, group, uses = [], "", Counter(cells)
    for top, cell in zip([*tops, *[""] * len(cells)], cells, strict=False):
        group = top or group  # a merged cell has its text in the first of its columns
        if not cell:
            names.append(top)
        else:
            names.append(f"{group} {cell}" if uses[cell] > 1 else cell)
    return names


def _lacks_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """Whether each row starts with a name of its own, for which the header has no cell, as R's write.table saves."""
    if not rows or any(len(row) != len(header) + 1 for row in rows) or not any(row[-1].strip() for row in rows):
        return False
    names = {row[0].strip() for row in rows} - {""}
    return len(names) == len(rows) and (all(map(str.isdecimal, names)) or not any(map(_is_figure, names)))


def _column(rows: list[list[str]], position: int, gaps: Collection[str]) -> list[str]:
    cells = (row[position].strip() for row in rows if position < len(row))
    return [cell for cell in cells if _is_filled(cell, gaps)]


def _without_dashes(row: list[str]) -> list[str]:
    return ["" if _DASHES.fullmatch(cell) else cell for cell in map(str.strip, row)]


def _is_filled(cell: str, gaps: Collection[str]) -> bool:
    return bool(cell) and not is_missing_word(cell) and cell not in gaps


def _is_unit(cell: str) -> bool:
    return (is_unit(cell) and cell.lower() not in _PARTS_OF_A_DATE) or _UNIT_SIGN.fullmatch(cell) is not None


def _is_figure(cell: str) -> bool:
    return is_number(cell) or _DATE.match(cell) is not None


def _count_up(numbers: list[str]) -> bool:
    """Whether they are like 0, 1, 2 or 2023, 2024, which do name columns."""
    if not all(map(str.isdecimal, numbers)):
        return False
    return len(numbers) > 1 and all(int(after) - int(before) == 1 for before, after in itertools.pairwise(numbers))
