"""One cell as people write it: a gap, a truth value, a number, or a number with a unit, as in 85 m2 or EUR 500.

Units are told apart, and never converted.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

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

_CURRENCIES = "USD EUR GBP CHF JPY CNY INR CAD AUD NZD SEK NOK DKK PLN CZK HUF BRL MXN ZAR"
_TIMES = "ms s sec second min minute h hr hour d day wk week mo month y yr year"
_SIZES = "mm cm m km in inch inches ft feet yd mi mile m2 cm2 km2 ft2 sqm sqft ha acre m3 cc ml cl dl l gal"
_WEIGHTS = "µg mcg mg g gram kg t ton tonne oz lb"
_OTHERS = "k pc mph kph rpm bpm hp kw kwh mw mwh mah hz khz mhz ghz kb mb gb tb mbps px db kcal kj psi bar mmhg ppm"
_KNOWN = frozenset(" ".join([_CURRENCIES, _TIMES, _SIZES, _WEIGHTS, _OTHERS]).casefold().split())

_FIGURE = r"[-+\N{MINUS SIGN}(]?[$€£¥]?[.,]?\d(?:[\d.,'\s]*\d)?\)?"
_UNIT_LAST = re.compile(rf"(?P<number>{_FIGURE})(?P<space>\s*)(?P<unit>(?:[^\W\d_]|[°/]).*)")
_UNIT_FIRST = re.compile(rf"(?P<unit>{_CURRENCIES.replace(' ', '|')})(?P<space>\s*)(?P<number>{_FIGURE})")
_COMPOUND = re.compile(r"°\s?[CF]?|(sq|cu|fl)\.? \w+\.?|(per |/ ?)[a-z]+\d?")
_WORD = re.compile(r"[a-z]{3,}")  # such as rooms. With a capital, it is more likely a name, as in 12 Main
_LONGEST_SYMBOL = 3  # letter case tells mW from MW, and does not tell months from Months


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


def plain_spelling(characters: str, mark: str) -> dict[str, str]:
    """Replacements, in order, that turn numbers with these characters and this decimal mark into a program's."""
    dropped = dict.fromkeys(f"{CURRENCY_SIGNS}%){_GROUPING}{',' if mark == '.' else '.'}", "")
    replacements = {**dropped, "(": "-", "\N{MINUS SIGN}": "-", mark: "."}
    return {old: new for old, new in replacements.items() if old in characters and old != new}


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


class Quantity(NamedTuple):
    number: str
    unit: str


def quantity(text: str) -> Quantity | None:
    """None for a plain number, and for codes such as 12A."""
    found = _UNIT_LAST.fullmatch(text) or _UNIT_FIRST.fullmatch(text)
    if not found or not is_number(found["number"]):
        return None
    unit, is_apart = found["unit"], bool(found["space"])
    if len(unit) == 1 and unit.isupper() and not is_apart:
        return None
    return Quantity(found["number"], unit) if is_unit(unit) or (is_apart and _WORD.fullmatch(unit)) else None


def is_unit(text: str) -> bool:
    """Whether it is a well-known one, or a rate such as mg/dL."""
    parts = [unit_key(part.strip()).casefold() for part in text.split("/")]
    return parts[0] in _KNOWN or (len(parts) == 2 and parts[1] in _KNOWN) or _COMPOUND.fullmatch(text) is not None


def unit_key(unit: str) -> str:
    """The same for the spellings of one unit: month and Months, or m2 and m²."""
    unit = unicodedata.normalize("NFKC", unit).removesuffix(".")
    unit = unit.lower() if len(unit) > _LONGEST_SYMBOL and unit.istitle() else unit
    return unit.removesuffix("s") if _WORD.fullmatch(unit) else unit


def different_units(units: Iterable[str]) -> list[str]:
    """One spelling of each: the longest, which is the plural."""
    return list({unit_key(unit): unit for unit in sorted(set(units), key=lambda unit: (len(unit), unit))}.values())


def without_unit(text: str, unit: str | None) -> str:
    """The number of a cell in this unit. Any other cell is unchanged."""
    found = quantity(text) if unit is not None else None
    return found.number if found and unit_key(found.unit) == unit_key(str(unit)) else text


def common_unit(texts: Iterable[str]) -> str | None:
    """The one unit that all have. Only 0 needs none, since any other bare number could be in another."""
    units = set()
    for text in texts:
        if found := quantity(text):
            units.add(found.unit)
        elif text != "0":
            return None
    different = different_units(units)
    return different[0] if len(different) == 1 else None


def mixed_units(name: str, units: Sequence[str]) -> str:
    return (
        f"The column {name!r} mixes the units {units[0]!r} and {units[1]!r}. Convert it to one, "
        "or list it under 'nominal' or 'ignore'."
    )
