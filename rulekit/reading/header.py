"""What the first row of a table is: names, names for all but R's row names, or just more data."""

import itertools
import re

from rulekit.reading.number_text import MISSING_WORDS, is_number

_DATE = re.compile(r"\d{1,4}([./-])\d\d?\1\d{1,4}\b")


def looks_like_data(first: list[str], rows: list[list[str]]) -> bool:
    """Whether most cells of the first row are like those below them, and none is a word above numbers."""
    rows = [row for row in rows if len(row) == len(first) and row != first]
    numbers, recurring = [], 0
    for position, top in enumerate(cell.strip() for cell in first):
        below = {row[position].strip() for row in rows} - {""}
        below = {cell for cell in below if cell.lower() not in MISSING_WORDS}
        if not top or top.lower() in MISSING_WORDS or not below:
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


def lacks_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """Whether each row starts with a name of its own, for which the header has no cell, as R's write.table saves."""
    if not rows or any(len(row) != len(header) + 1 for row in rows) or not any(row[-1].strip() for row in rows):
        return False
    names = {row[0].strip() for row in rows} - {""}
    return len(names) == len(rows) and (all(map(str.isdecimal, names)) or not any(map(_is_figure, names)))


def _is_figure(cell: str) -> bool:
    return is_number(cell) or _DATE.match(cell) is not None


def _count_up(numbers: list[str]) -> bool:
    """Whether they are like 0, 1, 2 or 2023, 2024, which do name columns."""
    if not all(map(str.isdecimal, numbers)):
        return False
    return len(numbers) > 1 and all(int(after) - int(before) == 1 for before, after in itertools.pairwise(numbers))
