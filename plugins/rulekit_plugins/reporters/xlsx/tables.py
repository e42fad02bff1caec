"""A grid or some bars as columns of figures or of text."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, TypeAlias, TypeGuard

from rulekit import InputError, Value
from rulekit.formats import format_cell
from rulekit.helpers import Bars, Grid
from rulekit_plugins.reporters.xlsx.figures import Figure, figure_in, figure_of

Entry: TypeAlias = Figure | str | None

_MOST_ROWS, _MOST_COLUMNS = 2**20 - 1, 2**14  # of a sheet, beneath its header
_INTERVAL = re.compile(r"(?:(\S+) \()?(\S+) to ([^\s)]+)\)?")  # alone, or in brackets after its figure
_INFINITE = ("∞", "-∞", "+∞")  # figures that Excel has no number for
# A grid does not say which of its texts are names. Under these headings they are, even if all look like numbers.
_NAMING = re.compile(r"(?i:(.*[ _])?(id|name|code)|((old|new) )?rule|if|then|action|class|column|group)|From|To")
_OF_A_LISTING = "Text"  # a grid with this heading lists rules with their ids and attributes, and has no figures


class Column(NamedTuple):
    heading: str
    entries: Sequence[Entry]
    holds_figures: bool


def check_size(title: str, rows: int, columns: int = 0) -> None:
    for size, most, unit in ((rows, _MOST_ROWS, "rows"), (columns, _MOST_COLUMNS, "columns")):
        if size > most:
            raise InputError(f"{title!r} has {size:,} {unit}, and a sheet holds {most:,}. Write CSV or JSON instead.")


def columns_of(part: Grid | Bars, worded: Collection[str]) -> list[Column]:
    """Text stays text under the `worded` headings, and in a first column that names the rows."""
    if isinstance(part, Bars):
        return _of_bars(part)
    columns: list[Column] = []
    for place, heading in enumerate(part.header):
        cells = [row[place] for row in part.rows]
        names_rows = not place and heading != "Rows"
        holds_names = names_rows or heading in worded or _NAMING.fullmatch(heading) or _OF_A_LISTING in part.header
        columns += [_as_given(heading, cells)] if holds_names else _as_figures(heading, cells)
    return columns


def _of_bars(part: Bars) -> list[Column]:
    columns = [_as_given("No.", [bar.rule for bar in part.bars]), _as_given("Name", [bar.label for bar in part.bars])]
    for place, name in enumerate(part.series or ["Value"]):
        columns.append(_as_given(name, [bar.values[place] for bar in part.bars]))
    columns += _as_figures("Remark", [bar.remark for bar in part.bars])
    return [column for column in columns if any(column.entries) or not part.bars]


def _as_given(heading: str, cells: Sequence[Value | None]) -> Column:
    """Only what came as a number is one."""
    entries = [_number(cell) if _is_number(cell) else format_cell(cell) or None for cell in cells]
    return Column(heading, entries, not any(isinstance(entry, str) for entry in entries))


def _as_figures(heading: str, cells: Sequence[Value | None]) -> list[Column]:
    """The ends of intervals get columns of their own. With no interval and any word, the cells may all be names."""
    parts = list(map(_parts, cells))
    figures, lows, highs = ([each[place] for each in parts] for place in range(3))
    if any(lows):
        named = {heading: figures, f"{heading}, from": lows, f"{heading}, to": highs}
        return [Column(name, entries, True) for name, entries in named.items() if any(entries)]
    has_words = any(isinstance(entry, str) and entry not in _INFINITE for entry in figures)
    return [_as_given(heading, cells) if has_words else Column(heading, figures, True)]


def _parts(cell: Value | None) -> tuple[Entry, Entry, Entry]:
    """A figure or a text, and the ends of any interval."""
    if _is_number(cell):
        return _number(cell), None, None
    text = format_cell(cell)
    if found := _INTERVAL.fullmatch(text):
        figure, low, high = (figure_in(part) or part if part else None for part in found.groups())
        if all(isinstance(end, Figure) or end in _INFINITE for end in (low, high)):
            return figure, low, high
    return None if text in ("", "-") else figure_in(text) or text, None, None


def _is_number(cell: Value | None) -> TypeGuard[float]:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _number(number: float) -> Entry:
    """As text, if Excel would change it."""
    return figure_of(number) or str(number)
