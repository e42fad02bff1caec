"""Finding the table in a grid of text cells: past titles and empty rows, refusing ragged ones."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

from rulekit.errors import InputError, plural

Line = tuple[int, list[str]]
"""A line's number and its cells."""

SAMPLE_LINES = 200


class Grid:
    """`names` is the header. Iterating gives the rows below it, each as wide as the header."""

    def __init__(self, lines: Iterable[Line], source: str, notes: list[str]) -> None:
        self._source, self._notes = source, notes
        lines = itertools.dropwhile(lambda line: not _filled(line[1]), lines)
        sample = list(itertools.islice(lines, SAMPLE_LINES))
        if not sample:
            raise InputError(f"{source} is empty.")
        at = _header_position([cells for _, cells in sample])
        if at:
            notes.append(f"The header of {source} is on line {sample[at][0]}. What stands above it is skipped.")
        self._header = sample[at][1]
        self.sample = [cells for _, cells in sample[at + 1 :]]
        self._lines = itertools.chain(sample[at + 1 :], lines)
        used = [i for cells in [self._header, *self.sample] for i, cell in enumerate(cells) if cell.strip()]
        self._start = min(used)  # a sheet may have empty margins
        self._stop = min(max(used) + 1, len(self._header))
        self.header = self._header[self._start : self._stop]
        self.names = [cell.strip() or f"unnamed_{i}" for i, cell in enumerate(self.header, 1)]
        repeated = [name for name, count in Counter(self.names).items() if count > 1]
        if repeated:
            raise InputError(f"{source}, line {sample[at][0]}: the header has {repeated[0]!r} more than once.")

    def __iter__(self) -> Iterator[list[str]]:
        start, stop, header = self._start, self._stop, self._header
        first_empty = 0
        for number, cells in self._lines:
            if not (cells and cells[0].strip()) and not _filled(cells):
                if stop - start > 1 or cells != [""]:  # a lone "" is a row whose one cell is missing
                    first_empty = first_empty or number * (len(cells) > 1)
                    continue
            elif cells == header:
                raise InputError(f"{self._source}, line {number}: the header is repeated. Remove that line.")
            if start or len(cells) != stop:
                if len(cells) < stop or _filled(cells[:start]) or _filled(cells[stop:]):
                    raise InputError(
                        f"{self._source}, line {number}: {plural(len(cells), 'cell')} where the header has "
                        f"{stop}. The row is ragged or cut short."
                    )
                cells = cells[start:stop]
            yield cells
        if first_empty:
            self._notes.append(f"Rows of {self._source} with no cell filled in are skipped, from line {first_empty}.")


def usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number."""
    widths = Counter(len(cells) for cells in rows if _filled(cells))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _header_position(rows: list[list[str]]) -> int:
    """A title fills at most half the table's width, or is narrower and has an empty line under it."""
    width = min(usual_width(rows)[1], max(map(_filled, rows)))
    for position, cells in enumerate(rows[:20]):
        filled = _filled(cells)
        gap_below = position + 1 < len(rows) and not _filled(rows[position + 1])
        set_apart = gap_below and filled < width and bool(_filled(cells[:1]))
        if filled > width / 2 and not set_apart:
            return position
    return 0
