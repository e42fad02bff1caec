"""One number, or one truth value, as people write it."""

import re
from collections.abc import Collection, Iterable

MISSING_WORDS = frozenset(
    {"na", "n/a", "nan", "null", "?"}
    | {".", "\\n"}  # as SAS and Stata write a gap, and as dumps of MySQL, PostgreSQL and Hive do
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}  # a spreadsheet's errors
)
"""Missing, in any letter case, in a column that does not hold text."""

TRUTH = {"false": 0.0, "true": 1.0}
TRUTH_WORDS = {
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], 0.0),
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], 1.0),
}
"""Only `TRUTH` makes a column one of booleans. In a column that is known to be one, any of these will do."""

CURRENCY_SIGNS = "$€£¥"

_DECORATION = str.maketrans({"\N{MINUS SIGN}": "-", **dict.fromkeys(f"{CURRENCY_SIGNS}%")})
_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_PADDED = re.compile(r"^0+(?=\d)", re.MULTILINE)
_NUMBER = {
    mark: re.compile(
        rf"[-+]?((?=[{mark}]?\d)\d*([{mark}]\d*)?(e[-+]?\d+)?"
        rf"|[1-9]\d{{0,2}}([{other}{_GROUPING}]\d{{3}})+([{mark}]\d*)?"
        r"|inf(inity)?)",
        re.IGNORECASE | re.ASCII,
    )
    for mark, other in (".,", ",.")
}


def is_missing_word(text: str) -> bool:
    """A dump's gap has a capital N. With a small one it is a line's end."""
    return text.lower() in MISSING_WORDS and text != "\\n"


def parse_number(text: str, mark: str) -> float | None:
    """`text` read with `mark` as its decimal mark, or None if it is no number that way."""
    text = text.translate(_DECORATION).strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if not _NUMBER[mark].fullmatch(text):
        return None
    return float(re.sub(rf"[^-+\w{mark}]", "", text).replace(",", "."))


def is_number(text: str) -> bool:
    """With either decimal mark."""
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def zeros_tell_apart(texts: Collection[str]) -> bool:
    """Whether two of them are codes that differ only in leading zeros, as 0123 and 123 do."""
    if not _PADDED.search("\n".join(texts)):
        return False
    return len({_PADDED.sub("", text) for text in texts}) < len(set(texts))


def numbers_among(texts: Iterable[str]) -> list[float]:
    numbers = (parse_number(text, ".") for text in texts)
    return [number for number in numbers if number is not None]


def decimal_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark of a sample of cells, if they show exactly one."""
    marks = set()
    for cell in cells:
        if "." in cell or "," in cell:
            readable = [mark for mark in ".," if parse_number(cell, mark) is not None]
            if len(readable) == 1 and readable[0] in cell:
                marks.add(readable[0])
    return marks.pop() if len(marks) == 1 else None
