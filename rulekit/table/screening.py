"""What is worth a note, or a refusal, before a table is learned from."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rulekit.errors import InputError
from rulekit.reading.grid import MAX_COLUMNS
from rulekit.reading.options import DataOptions
from rulekit.table.column import Column
from rulekit.values import Array

MAX_VALUES = 100_000

_WHO = "(user|cust|customer|client|patient|member|account|order|record)"
_SURE_ID = re.compile(rf"\b(id|uid|uuid|guid)\b|({_WHO}|row)id$|\b{_WHO} (no|nr|number|key)$")
_LIKELY_ID = re.compile(r"\b(key|index|idx|no|nr|number|row|unnamed)\b")
_MEASURE = re.compile(r"\b(of|mass|price)\b")  # "number of visits" and "price index" measure something
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_FEWEST_ROWS_TO_JUDGE = 100
# A column is an identifier if it has fewer rows to a value than this:
_ROWS_A_SURE_ID = 10  # it may well repeat, as a customer does over orders
_ROWS_A_TEXT = 2
_ROWS_A_LIKELY_ID = 1.25  # whole numbers under a name that a measurement could have too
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


def is_identifier(column: Column, counts: Array | None) -> bool:
    """Whether a column's values name single rows or people. `counts` are repeats; weights play no part."""
    if column.kind not in ("text", "number") or column.order:
        return False
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column.name)).lower()
    is_sure = _SURE_ID.search(words) is not None
    if column.kind == "number":
        is_named = (is_sure or _LIKELY_ID.search(words)) and not _MEASURE.search(words)
        if not is_named or column.has_fractions:
            return False
    some = [str(text) for text in column.texts[:_FEWEST_ROWS_TO_JUDGE]]
    if len(some) > 2 and 2 * sum(_EMAIL.fullmatch(text) is not None for text in some) > len(some):
        return True
    values, present = len(column.distinct), ~column.missing
    rows = np.count_nonzero(present) if counts is None else counts[present].sum()
    if is_sure and values >= _FEWEST_ROWS_TO_JUDGE:
        return bool(rows < _ROWS_A_SURE_ID * values)
    return bool(_FEWEST_ROWS_TO_JUDGE <= rows < values * (_ROWS_A_TEXT if column.kind == "text" else _ROWS_A_LIKELY_ID))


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
            yield f"In {name!r}, {pair[0]!r} and {pair[1]!r} differ only in letter case. They count as two values."
