"""What the first rows of a table are: names, names for all but R's row names, units, or just more data."""

import itertools
import re
from collections import Counter
from collections.abc import Collection

from rulekit.reading.number_text import is_missing_word, is_number
from rulekit.reading.units import is_unit

_DATE = re.compile(r"\d{1,4}([./-])\d\d?\1\d{1,4}\b")
_UNIT_SIGN = re.compile(r"[%$€£¥#].{0,6}|[(\[].+[)\]]|percent|count|number|dollars|euros")
_DASHES = re.compile(r"[-=\N{EN DASH}\N{EM DASH}]+")  # no unit, or a line under the names
_PARTS_OF_A_DATE = ("year", "month", "week", "day", "hour", "minute", "second", "min")  # more often names than units
_FEWEST_FIGURES = 3  # under a word, for that to be a name and not a code
_ROWS_A_CATEGORY = 10  # with so many rows to a value, a cell that never recurs is hardly one of them
_FEWEST_ODD_CATEGORIES = 3


def looks_like_data(first: list[str], rows: list[list[str]]) -> bool:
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


def continues_header(row: list[str], below: list[list[str]], gaps: Collection[str]) -> bool:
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


def holds_units(above: list[str], row: list[str], below: list[list[str]]) -> bool:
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


def completed(above: list[str], row: list[str]) -> list[str]:
    """The lower row of a header. A blank is named by the cell above, and a repeated name is joined to its group's."""
    tops, cells = [cell.strip() for cell in above], _without_dashes(row)
    if sum(map(bool, tops)) < 2:  # a title
        return row
    names, group, uses = [], "", Counter(cells)
    for top, cell in zip([*tops, *[""] * len(cells)], cells, strict=False):
        group = top or group  # a merged cell has its text in the first of its columns
        names.append(top if not cell else f"{group} {cell}" if uses[cell] > 1 else cell)
    return names


def lacks_row_names(header: list[str], rows: list[list[str]]) -> bool:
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
