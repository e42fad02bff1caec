"""What is worth a note, or a refusal, before a table is learned from."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rulekit.data.column import Column
from rulekit.errors import InputError, plural

if TYPE_CHECKING:
    from rulekit.data.table import Table

MAX_CLASSES = 200
MAX_COLUMNS = 20_000
MAX_VALUES = 100_000

_ID_WORDS = frozenset({"id", "uid", "uuid", "key", "index", "idx", "no", "nr", "number", "row", "unnamed"})
_COUNT_WORDS = frozenset({"of", "mass", "price"})  # "number of visits" and "price index" measure something


def check_size(table: "Table", names: Sequence[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"The table has {len(names):,} columns, past the limit of {MAX_COLUMNS:,}. Use 'ignore'.")
    for name in table.features:
        column = table.column(name)
        if column.nominal and len(column.distinct) > MAX_VALUES:
            raise InputError(
                f"The nominal column {name!r} has {len(column.distinct):,} different values, past the limit "
                f"of {MAX_VALUES:,}. Leave it out with 'ignore'."
            )


def check_target(table: "Table", column: Column) -> None:
    name, count = column.name, len(column.distinct)
    if column.missing.any():
        raise InputError(
            f"The target {name!r} is missing in {plural(int(column.missing.sum()), 'row')}, first in data row "
            f"{int(column.missing.argmax()) + 1}. Fill in or remove those rows."
        )
    continuous = column.kind == "number" and count > 20 and (column.distinct % 1 != 0).any()
    if count > MAX_CLASSES or continuous:
        problem = "looks continuous" if continuous else f"is past the limit of {MAX_CLASSES} classes"
        raise InputError(
            f"The target {name!r} has {count:,} different values, which {problem}. "
            "Choose another target, or group its values into classes."
        )
    if name not in table.options.nominal and (pair := case_twins(column.texts)):
        raise InputError(
            f"The target {name!r} holds both {pair[0]!r} and {pair[1]!r}. Spell each class one way or, if they "
            f"are different classes, list {name!r} under 'nominal'."
        )


def is_identifier(table: "Table", name: str) -> bool:
    """Whether a column is text, or whole numbers named like an id, and nearly all distinct."""
    column = table.column(name)
    if column.kind != "text":
        words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
        glued = re.search(r"(user|cust|customer|client|patient|member|order|record|row)id$", name.lower())
        named = glued or (words & _ID_WORDS and not words & _COUNT_WORDS)
        if column.kind != "number" or not named or (column.distinct % 1 != 0).any():
            return False
    present = column.tally(None).sum()
    return bool(present >= 100 and len(column.distinct) >= 0.95 * present)


def case_twins(values: Sequence[object]) -> tuple[str, str] | None:
    """Two values that differ only in letter case, if there are any."""
    seen: dict[str, str] = {}
    for text in map(str, values):
        if seen.setdefault(text.casefold(), text) != text:
            return seen[text.casefold()], text
    return None


def notes(table: "Table", identifiers: Sequence[str]) -> Iterator[str]:
    for name in identifiers:
        yield (
            f"The column {name!r} is left out: nearly all its values are distinct, like an identifier or free "
            "text. List it under 'keep' to use it."
        )
    for name in table.features:
        column = table.column(name)
        if name not in table.options.nominal and (pair := case_twins(column.texts)):
            yield f"In {name!r}, {pair[0]!r} and {pair[1]!r} differ only in letter case. They count as two values."
        if table.target is not None and table.numbers is None and _gives_away_target(table, column):
            yield (
                f"The column {name!r} alone predicts {table.target!r} perfectly. If it is not known before the "
                "outcome, that is leakage: leave it out with 'ignore'."
            )


def _gives_away_target(table: "Table", column: Column) -> bool:
    # A few thousand rows clear most columns, before any is sorted.
    return all(
        _separates(column.data[rows], table.labels[rows], column.is_ordered, most_values=table.total / 2)
        for rows in (slice(2000), slice(None))
    )


def _separates(data: np.ndarray, labels: np.ndarray, ordered: bool, most_values: float) -> bool:
    values, codes = np.unique(data, return_inverse=True)  # missing is one more value
    label_of = np.zeros(len(values), labels.dtype)
    label_of[codes] = labels
    if (label_of[codes] != labels).any():
        return False
    if not ordered:
        return len(values) <= most_values
    runs = label_of[~np.isnan(values)]
    return bool(np.count_nonzero(np.diff(runs)) < max(len(set(runs.tolist())), 1))
