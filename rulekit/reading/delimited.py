"""CSV and its relatives, as blocks of lines."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from rulekit.errors import InputError
from rulekit.reading.blocks import Block, Line, cut_lines
from rulekit.reading.grid import MOST_TITLE_LINES, SAMPLE_LINES, header_line, usual_width
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin
from rulekit.reading.text import ENCODING_ADVICE, not_text, open_text

MAX_CELL_CHARACTERS = 10_000_000

_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
# A block is small enough to stay in the processor's cache, unless its columns would then have too few cells each.
_CHARACTERS_A_BLOCK, _LINES_A_BLOCK, _MOST_CHARACTERS_A_BLOCK = 1 << 20, 2000, 1 << 23


def first_lines(path: Path, options: DataOptions, count: int) -> list[str]:
    with open_text(path, options.encoding, ENCODING_ADVICE) as file:
        return _checked(list(itertools.islice(file, count)), path)


def delimited_blocks(
    path: Path, options: DataOptions, origin: Origin, find_separator: Callable[[str], str]
) -> Iterator[Block]:
    """Unless the options name the separator, it is found from the start of the text."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with open_text(path, options.encoding, ENCODING_ADVICE) as file:
        above = _checked(list(itertools.islice(file, header_line(options) - 1)), path)
        head = _checked(list(itertools.islice(file, SAMPLE_LINES)), path)
        text, number = "".join(head), len(above) + 1
        if options.format is None and _JSON.match(text):
            raise InputError(f"{path} looks like JSON. Set 'format' to json.")
        size = min(max(_CHARACTERS_A_BLOCK, _LINES_A_BLOCK * len(text) // SAMPLE_LINES), _MOST_CHARACTERS_A_BLOCK)
        text += file.read(size) + file.readline()
        separator = options.separator or find_separator(text)
        origin.separator = separator if separator in text else None
        padded = any(f'{separator} "' in line or line.startswith(' "') for line in head)
        if above:  # whatever stands there, its quotes need not pair up
            rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=padded)) for line in above)
            yield Block.of(enumerate(rows, 1))
        while text:
            if "\0" in text:
                number += text.count("\n", 0, text.index("\0"))
                raise InputError(f"{path}, line {number}: there is a NUL byte, so the file is damaged.")
            if padded or '"' in text or len(text) > MAX_CELL_CHARACTERS or not separator.isascii():
                lines = io.StringIO(text, newline="").readlines()
                block, number = _parsed(lines, file, number, separator, padded, path)
            else:
                widths, cells = cut_lines(text, separator)
                block = Block(range(number, number + len(widths)), widths, cells)
                number += len(widths)
            yield block
            text = file.read(size) + file.readline()


def _checked(head: list[str], path: Path) -> list[str]:
    if "\0" in "".join(head):
        raise not_text(path)
    return head


def _parsed(
    lines: list[str], rest: Iterable[str], number: int, separator: str, padded: bool, path: Path
) -> tuple[Block, int]:
    """Those lines, and as many of the rest as close their last quote; and the number of the next line."""
    reader = csv.reader(itertools.chain(lines, rest), delimiter=separator, skipinitialspace=padded, strict=True)

    def numbered() -> Iterator[Line]:
        while reader.line_num < len(lines):
            start = number + reader.line_num
            try:
                yield start, next(reader)
            except csv.Error as error:
                problem = f"a quote is misplaced or never closed ({error})"
                if "field limit" in str(error):
                    limit = f"{MAX_CELL_CHARACTERS:,} characters"
                    problem = f"a cell is past the limit of {limit}, or its quote never closes"
                raise InputError(f"{path}, line {start}: {problem}.") from None

    return Block.of(numbered()), number + reader.line_num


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
