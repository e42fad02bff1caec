"""CSV and its relatives, as blocks of lines."""

import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from rulekit.errors import InputError
from rulekit.reading.blocks import BLOCKS_AHEAD, Block, Line, LineBlock
from rulekit.reading.cutting import Cut, cut_lines, cut_rows, enclosing_quotes
from rulekit.reading.grid import MOST_TITLE_LINES, SAMPLE_LINES, header_line, usual_width
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin
from rulekit.reading.text import ENCODING_ADVICE, not_text, open_text
from rulekit.threads import in_parallel

MAX_CELL_CHARACTERS = 10_000_000

_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
# A block is about as small as the processor's cache, unless its columns would then have too few cells each.
_CHARACTERS_A_BLOCK, _LINES_A_BLOCK, _MOST_CHARACTERS_A_BLOCK = 1 << 21, 2000, 1 << 23


def first_lines(path: Path, options: DataOptions, count: int) -> list[str]:
    with open_text(path, options.encoding, ENCODING_ADVICE) as file:
        return _checked(list(itertools.islice(file, count)), path)


def delimited_blocks(
    path: Path, options: DataOptions, origin: Origin, find_separator: Callable[[str], str], as_table: bool
) -> Iterator[Block]:
    """Unless the options name the separator, it is found from the start of the text.

    Past the first lines, empty ones may be left out. With `as_table`, lines of the usual width may come by column.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with open_text(path, options.encoding, ENCODING_ADVICE) as file:
        above = _checked(list(itertools.islice(file, header_line(options) - 1)), path)
        head = _checked(list(itertools.islice(file, SAMPLE_LINES + 1)), path)
        text = "".join(head)
        if options.format is None and _JSON.match(text):
            raise InputError(f"{path} looks like JSON. Set 'format' to json.")
        size = min(max(_CHARACTERS_A_BLOCK, _LINES_A_BLOCK * len(text) // SAMPLE_LINES), _MOST_CHARACTERS_A_BLOCK)
        text += _rest_of_a_cell(text, file, size)
        following = _stretches(file, size)
        second = next(following, "")
        start = text + second
        separator = options.separator or find_separator(start)
        origin.separator = separator if separator in start else None
        padded = _is_padded(head, text, separator)
        if above:  # whatever stands there, its quotes need not pair up
            rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=padded)) for line in above)
            yield LineBlock.of(enumerate(rows, 1))
        parser = _Parser(path, separator, padded, len(above) + 1)
        following = itertools.chain([second] if second else [], following)
        first = parser.parse(text, following)
        yield first
        width = usual_width(cells for _, cells in first.lines())[1] if as_table else None
        yield from parser.blocks(following, width)


def _checked(head: list[str], path: Path) -> list[str]:
    if "\0" in "".join(head):
        raise not_text(path)
    return head


def _is_padded(head: list[str], text: str, separator: str) -> bool:
    """Whether spaces stand before a cell's opening quote. Within a quoted cell, they are part of a sentence."""
    if not any(f'{separator} "' in line or line.startswith(' "') for line in head):
        return False
    quotes = enclosing_quotes(f"{text}\n".encode(), separator) if separator.isascii() and separator != " " else None
    return quotes is None or not len(quotes)


def _stretches(file: TextIO, size: int) -> Iterator[str]:
    """Whole lines, of about so many characters."""
    while text := file.read(size) + file.readline():
        yield text + _rest_of_a_cell(text, file, size)


def _rest_of_a_cell(text: str, file: TextIO, most: int) -> str:
    """If the text seems to end within quotes, the lines that close them. A lone quote, as in 5", may never close."""
    if '"' not in text:
        return ""
    quotes = np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord('"'))  # far quicker than str.count
    lines = []
    while quotes % 2 and most > 0 and (line := file.readline()):
        lines.append(line)
        quotes, most = quotes + line.count('"'), most - len(line)
    return "".join(lines)


@dataclasses.dataclass
class _Parser:
    path: Path
    separator: str
    padded: bool
    """Whether spaces stand between a separator and a quote."""
    number: int
    """Of the next line."""

    def blocks(self, texts: Iterable[str], width: int | None) -> Iterator[Block]:
        """Arrow cuts texts on other threads, and the `csv` module takes those that it declines."""
        results = in_parallel(lambda text: (text, self._cut(text, width)), texts, BLOCKS_AHEAD)
        for text, cut in results:
            if cut is None:
                yield self.parse(text, (later for later, _ in results))
            else:
                yield cut.block._replace(numbers=_shifted(cut.block.numbers, self.number))
                self.number += cut.lines

    def parse(self, text: str, later: Iterator[str]) -> LineBlock:
        """The lines of that text, and of as many of the `later` ones as close its last quote."""
        given = 0

        def lines() -> Iterator[str]:
            nonlocal given
            for each in itertools.chain([text], later):
                if "\0" in each:
                    number = self.number + given + each.count("\n", 0, each.index("\0"))
                    raise InputError(f"{self.path}, line {number}: there is a NUL byte, so the file is damaged.")
                some = io.StringIO(each, newline="").readlines()
                given += len(some)
                yield from some

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=self.padded, strict=True)

        def numbered() -> Iterator[Line]:
            start = self.number
            try:
                for cells in reader:
                    yield start, cells
                    if reader.line_num == given:
                        return
                    start = self.number + reader.line_num
            except csv.Error as error:
                problem = f"a quote is misplaced or never closed ({error})"
                if "field limit" in str(error):
                    limit = f"{MAX_CELL_CHARACTERS:,} characters"
                    problem = f"a cell is past the limit of {limit}, or its quote never closes"
                raise InputError(f"{self.path}, line {start}: {problem}.") from None

        block = LineBlock.of(numbered())
        self.number += given
        return block

    def _cut(self, text: str, width: int | None) -> Cut | None:
        if self.padded or not self.separator.isascii() or len(text) > MAX_CELL_CHARACTERS or "\0" in text:
            return None
        data = (text if text.endswith(("\n", "\r")) else text + "\n").encode()
        return cut_rows(data, self.separator, width) if width else cut_lines(data, self.separator)


def _shifted(numbers: Sequence[int], by: int) -> Sequence[int]:
    if isinstance(numbers, range):
        return range(numbers.start + by, numbers.stop + by)
    return [number + by for number in numbers]


def table_separator(text: str) -> str:
    """The candidate that gives the most lines one width of two or more."""
    head = list(itertools.islice((line[0] for line in _LINE.finditer(text)), SAMPLE_LINES))

    def fit(separator: str) -> tuple[int, int]:
        try:
            rows = [cells for cells in csv.reader(head, delimiter=separator) if cells]
        except csv.Error:
            return 0, 0
        count, width = usual_width(cells for cells in rows if len(cells) > 1)
        titles = min(len(rows) // 2, MOST_TITLE_LINES)
        return (count, width) if 2 * count >= len(rows) - titles else (0, 0)

    if head and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', head[0]):
        return " "  # as R's write.table saves by default
    if head[1:] and "," not in head[0] and all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in head[1:]):
        return "\t"  # one column, perhaps with decimal commas
    best = max("\t;,|", key=fit)
    return best if fit(best) > (0, 0) else max(",;\t|", key="".join(head[:1]).count)
