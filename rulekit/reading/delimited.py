"""CSV and its relatives, as lines of cells."""

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from rulekit.errors import InputError
from rulekit.reading.grid import MOST_TITLE_LINES, SAMPLE_LINES, Line, usual_width
from rulekit.reading.options import DataOptions
from rulekit.reading.origin import Origin
from rulekit.reading.text import open_text

MAX_CELL_CHARACTERS = 10_000_000
ENCODING_ADVICE = " or set 'encoding', for example to cp1252"


def delimited_lines(path: Path, options: DataOptions, origin: Origin, baskets: bool = False) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    with open_text(path, options.encoding, ENCODING_ADVICE) as file:
        head = list(itertools.islice(file, SAMPLE_LINES))
        if any("\0" in line for line in head):
            raise InputError(f"{path} is not {options.encoding or 'Unicode'} text. Set 'encoding' or 'format'.")
        separator = options.separator or (_basket_separator if baskets else _table_separator)(head)
        origin.separator = separator if any(separator in line for line in head) else None
        padded = any(f'{separator} "' in line or line.startswith(' "') for line in head)
        reader = csv.reader(itertools.chain(head, file), delimiter=separator, skipinitialspace=padded, strict=True)
        start = 1
        try:
            for cells in reader:
                yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            problem = f"a quote is misplaced or never closed ({error})"
            if "field limit" in str(error):
                problem = f"a cell is past the limit of {MAX_CELL_CHARACTERS:,} characters, or its quote never closes"
            raise InputError(f"{path}, line {start}: {problem}.") from None


def _table_separator(head: list[str]) -> str:
    """The candidate that gives the most lines one width of two or more."""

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


def _basket_separator(head: list[str]) -> str:
    return max(",;\t|", key=lambda separator: sum(separator in line for line in head))
