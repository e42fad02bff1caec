"""What is worth a note, or a refusal, before a table is learned from."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rulekit.errors import InputError, plural
from rulekit.reading.grid import MAX_COLUMNS
from rulekit.reading.options import DataOptions
from rulekit.table.column import Column

MAX_VALUES = 100_000

_TOTAL_WORDS = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt|average|mean)\b.{0,12}", re.IGNORECASE)
_ROWS_THAT_CLEAR_MOST = 2000


def check_width(inputs: int) -> None:
    if inputs > MAX_COLUMNS:
        raise InputError(f"The table has {inputs:,} columns, past the limit of {MAX_COLUMNS:,}. Use 'ignore'.")


def check_values(features: Iterable[Column]) -> None:
    for column in features:
        if column.nominal and len(column.distinct) > MAX_VALUES:
            raise InputError(
                f"The nominal column {column.name!r} has {len(column.distinct):,} different values, past the limit "
                f"of {MAX_VALUES:,}. Leave it out with 'ignore'."
            )


def refuse_totals(columns: Sequence[Column]) -> None:
    """Refuse a last row that sums up the others. It takes two signs of that, or one beside a blank cell."""
    labels = [column for column in columns if _ends_in_a_label(column)]
    sums = [column for column in columns if _ends_in_its_sum(column)]
    has_blank = bool(labels or sums) and any(column.missing[-1] and column.missing.sum() == 1 for column in columns)
    if len(labels) + len(sums) + has_blank >= 2:
        sign = f"its {sums[0].name!r} is the sum of the rows above" if sums else f"so its {labels[0].name!r} says"
        raise InputError(
            f"The last row looks like a row of totals: {sign}. Set 'footer' to 1 to skip it, or to 0 if it is data."
        )


def _ends_in_a_label(column: Column) -> bool:
    if column.kind != "text" or (last := column.data[-1]) < 0:
        return False
    return _TOTAL_WORDS.fullmatch(str(column.texts[last])) is not None and int((column.data == last).sum()) == 1


def _ends_in_its_sum(column: Column) -> bool:
    """The sum must be unlike any cell, and may be off by as much as rounding for display puts it."""
    last, above = column.data[-1], column.data[:-1]
    if column.kind != "number" or not np.isfinite(last) or (np.abs(above[:_ROWS_THAT_CLEAR_MOST]) >= abs(last)).any():
        return False
    return bool(np.count_nonzero(above) > 2 and np.isclose(np.nansum(above), last, rtol=1e-4, atol=0))


def case_twins(values: Sequence[object]) -> tuple[str, str] | None:
    """Two values that differ only in letter case, if there are any."""
    seen: dict[str, str] = {}
    for text in map(str, values):
        if seen.setdefault(text.casefold(), text) != text:
            return seen[text.casefold()], text
    return None


def notes(features: Iterable[Column], identifiers: Iterable[str], options: DataOptions) -> Iterator[str]:
    for name in identifiers:
        yield (
            f"The column {name!r} is left out: its values name single rows or people, like an identifier or free "
            "text. List it under 'keep' to use it."
        )
    for column in features:
        name = column.name
        if name not in options.nominal and (pair := case_twins(column.texts)):
            others = len(column.texts) - len({str(text).casefold() for text in column.texts}) - 1
            more = f" The same goes for {plural(others, 'more spelling')}." if others else ""
            twins = f"In {name!r}, {pair[0]!r} and {pair[1]!r} differ only in letter case."
            yield f"{twins} They count as two values.{more}"
