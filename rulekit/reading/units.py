"""Numbers that are written with a unit, as in 85 m2 or EUR 500. Units are told apart, and never converted."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rulekit.reading.number_text import is_number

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


class Measure(NamedTuple):
    number: str
    unit: str


def measure(text: str) -> Measure | None:
    """None for a plain number, and for codes such as 12A."""
    found = _UNIT_LAST.fullmatch(text) or _UNIT_FIRST.fullmatch(text)
    if not found or not is_number(found["number"]):
        return None
    unit, is_apart = found["unit"], bool(found["space"])
    fits = is_unit(unit) if is_apart or len(unit) > 1 else is_unit(unit) and not unit.isupper()
    return Measure(found["number"], unit) if fits or (is_apart and _WORD.fullmatch(unit)) else None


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
    found = measure(text) if unit is not None else None
    return found.number if found and unit_key(found.unit) == unit_key(str(unit)) else text


def common_unit(texts: Iterable[str]) -> str | None:
    """The one unit that all have. Only 0 needs none, since any other bare number could be in another."""
    units = set()
    for text in texts:
        if found := measure(text):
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
