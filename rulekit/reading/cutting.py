"""A stretch of delimited text, cut into cells by Arrow wherever that gives what the `csv` module would.

Arrow is many times faster, but it names no line, takes no ragged row, and lets a misplaced quote pass. So a stretch
that has anything of that sort is declined. Lines are numbered from 0, and empty ones are left out.
"""

import codecs
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulekit.reading.arrow_text import unchunked
from rulekit.reading.blocks import Block, ColumnBlock, LineBlock
from rulekit.values import Array

_QUOTE, _RETURN, _NEWLINE = b'"\r\n'


class Cut(NamedTuple):
    block: Block
    lines: int
    """Of the text. An empty line counts, and a cell may span several."""


def cut_rows(data: bytes, separator: str, width: int) -> Cut | None:
    """Rows of a table, if all have `width` cells. `data` is UTF-8, and ends with a line end."""
    codes = np.frombuffer(data, np.uint8)
    quotes = enclosing_quotes(data, separator)
    if quotes is None or data.startswith(codecs.BOM_UTF8):  # which Arrow would drop
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=len(quotes) > 0),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    ends = _line_ends(data, codes)
    lines = int(np.count_nonzero(ends))
    numbers = range(lines) if lines == len(table) else _first_lines(np.flatnonzero(ends), quotes, codes)
    return Cut(ColumnBlock(numbers, list(map(unchunked, table.columns))), lines)


def cut_lines(data: bytes, separator: str) -> Cut | None:
    """Lines of any widths, as baskets have, if there is no quote."""
    if _QUOTE in data:
        return None
    if _RETURN in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = pc.split_pattern(pa.array([data[:-1]], pa.binary()).view(pa.string()), "\n").values
    is_filled = np.asarray(pc.binary_length(lines)) > 0
    cells = pc.split_pattern(lines if is_filled.all() else lines.filter(is_filled), separator)
    numbers = range(len(lines)) if is_filled.all() else np.flatnonzero(is_filled).tolist()
    return Cut(LineBlock(numbers, np.diff(cells.offsets), cells.values), len(lines))


def enclosing_quotes(data: bytes, separator: str) -> Array | None:
    """Their positions, if all quotes enclose cells or are doubled within those. None if some do and others do not."""
    if _QUOTE not in data:
        return np.zeros(0, np.intp)
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    is_edge = np.zeros(256, bool)
    is_edge[[ord(separator), _RETURN, _NEWLINE]] = True
    before = codes[quotes - 1]  # at the start, this wraps round to the last line's end
    if not is_edge.take(before).any():  # as with 5", they are just text
        return quotes[:0]
    is_edge[_QUOTE] = True
    are_paired = (
        len(quotes) % 2 == 0 and is_edge.take(before[::2]).all() and is_edge.take(codes[quotes[1::2] + 1]).all()
    )
    return quotes if are_paired else None


def _line_ends(data: bytes, codes: Array) -> Array:
    """Marks the last byte of each line."""
    ends: Array = codes == _NEWLINE
    if _RETURN in data:
        ends |= (codes == _RETURN) & ~np.append(ends[1:], False)
    return ends


def _first_lines(ends: Array, quotes: Array, codes: Array) -> list[int]:
    """The lines on which rows start: those that are not empty, and not within quotes."""
    starts = np.append(0, ends[:-1] + 1)
    is_quoted = np.searchsorted(quotes, starts) % 2 == 1
    is_empty = np.isin(codes[starts], [_RETURN, _NEWLINE])
    return list(np.flatnonzero(~is_quoted & ~is_empty).tolist())
