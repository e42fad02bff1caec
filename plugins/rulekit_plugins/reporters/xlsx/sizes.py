"""How wide a column and how high a row must be. Not every spreadsheet fits a row to its text by itself."""

import textwrap
from collections.abc import Iterable

from rulekit_plugins.reporters.xlsx.figures import Figure
from rulekit_plugins.reporters.xlsx.tables import Column, Entry

# In digits.
_NARROWEST, _WIDEST, _WIDEST_HEADING = 4, 70, 16
_PADDING = 6  # room for the filter's button and an indent, and for letters that are wider than digits
# In points.
_LINE = 15
_HIGHEST = 409  # that Excel allows


def height_of(entries: Iterable[Entry], widths: Iterable[int]) -> int:
    """Of a row with these entries, in columns of these widths."""
    texts = [(entry, width) for entry, width in zip(entries, widths, strict=True) if isinstance(entry, str)]
    return min(_LINE * max((_lines(text, width - _PADDING) for text, width in texts), default=1), _HIGHEST)


def _lines(text: str, width: int) -> int:
    return sum(1 if len(line) <= width else len(textwrap.wrap(line, width)) for line in text.split("\n"))


def width_of(column: Column) -> int:
    """A long heading wraps, and so does long text. A figure that had no room would be shown as ####."""
    heading = max([min(len(column.heading), _WIDEST_HEADING), *map(len, column.heading.split())])
    longest = max(map(_length, set(column.entries)), default=0)
    return min(max(heading, longest, _NARROWEST) + _PADDING, _WIDEST)


def _length(entry: Entry) -> int:
    if not isinstance(entry, Figure):
        return len(entry or "")
    shown = entry.number_format.partition(";")[0]
    return len(shown) + (0 if "E" in shown else len(f"{entry.number:,.0f}"))
