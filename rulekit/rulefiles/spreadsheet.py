"""CSV for spreadsheets, in which users' text must never become a formula."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from rulekit.reading.frames import Frame, as_pandas
from rulekit.reading.number_text import is_number

# Some spreadsheets split a CSV file at semicolons or tabs, and so start a cell there too.
_BREAK = "[;\t\r\n]"
_FORMULA = '[ "]*[-=+@\t\r\uff1d\uff0b\uff0d\uff20]'
_FORMULA_START = re.compile(f"(?:^|(?<={_BREAK}))(?={_FORMULA})")
_APOSTROPHE = re.compile(f"(?:^|(?<={_BREAK}))'(?={_FORMULA})")
_PLAIN_NEGATIVE = r"^-[0-9]+(\.[0-9]+)?$"


def spreadsheet_csv(pieces: Iterable[Frame]) -> Iterator[str]:
    """Frames with the same columns as one CSV text. An apostrophe goes before text that could be a formula."""
    for position, piece in enumerate(pieces):
        safe = pd.DataFrame({as_text(name): _defused(cells) for name, cells in as_pandas(piece).items()})
        yield safe.to_csv(index=False, header=position == 0, lineterminator="\r\n")


def without_formulas(piece: pd.DataFrame) -> pd.DataFrame:
    """The same for cells that a file gave as text, among which -5 must stay the number that it is."""
    return pd.DataFrame({as_text(name): _defused(cells, spares_numbers=True) for name, cells in piece.items()})


def as_text(cell: object) -> object:
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell


def without_apostrophes(cell: str) -> str:
    """Those that `as_text` puts in."""
    return _APOSTROPHE.sub("", cell) if "'" in cell else cell


def _defused(cells: pd.Series, spares_numbers: bool = False) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    doubtful = cells
    if getattr(cells.dtype, "storage", None) == "pyarrow" and pd.api.types.is_string_dtype(cells.dtype):
        doubtful = cells[cells.str.contains(f"(?:^|{_BREAK}){_FORMULA}", na=False)]  # in bulk, and it clears most
        doubtful = doubtful[~doubtful.str.match(_PLAIN_NEGATIVE)] if spares_numbers else doubtful
    changed = {cell: safe for cell in doubtful.unique() if (safe := as_text(cell)) is not cell and safe != cell}
    if spares_numbers:
        changed = {cell: safe for cell, safe in changed.items() if not is_number(cell.strip())}
    return cells.astype(object).map(lambda cell: changed.get(cell, cell)) if changed else cells
