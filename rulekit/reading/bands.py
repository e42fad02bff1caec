"""Bands such as 735-739, <600 and 65+. They stay text, in the order of their numbers."""

import itertools
import math
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from rulekit.errors import InputError
from rulekit.reading.number_text import different_units, is_unit, parse_number

_FEWEST_BANDS = 3  # two split the rows alike in any order
MOST_BANDS = 200  # more are ranges of serial numbers, which name rows
_MOST_PLAIN_NUMBERS = 20  # more are a column of numbers, in which <5 is a stray
_LONGEST_BAND = 60  # characters. The patterns would be slow on free text
_MULTIPLIERS = {"k": 1e3, "K": 1e3, "M": 1e6, "m": 1e6}

_AMOUNT = re.compile(r"(?P<number>-?[$€£¥]?\d+(?:[.,' ]\d+)*)(?P<times>[kKmM]\b)?(?P<sign> ?[%$€£¥])? ?(?P<unit>.*)")
_LOW, _HIGH, _UNIT = r"(?P<low>-inf|-?[$€£¥]?\d.*?)", r"(?P<high>inf|-?[$€£¥]?\d.*?)", r"(?P<unit> .+)?"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?:(?P<open_low>\()|\[){_LOW}(?:, ?|; ?|-){_HIGH}(?:(?P<open_high>\))|\])",
        rf"(?:(?P<open_high><|under|below|(?:less|fewer) than)|<=|≤|up to|at most) ?{_HIGH}",
        rf"(?:(?P<open_low>>|over|above|(?:more|greater) than)|>=|≥|at least) ?{_LOW}",
        rf"{_HIGH} (?:or|and|&) (?:less|fewer|under|below|lower|younger){_UNIT}",
        rf"{_LOW} ?(?:\+|plus|(?:or|and|&) (?:more|over|above|higher|older|up)){_UNIT}",
        rf"{_LOW} ?(?:[-\N{{EN DASH}}\N{{EM DASH}}]|to) ?{_HIGH}",
        r"(?P<low>(?P<high>-?[$€£¥]?\d.*))",
    )
]


class _Band(NamedTuple):
    """Both ends belong to it."""

    low: float
    high: float
    units: tuple[str, ...]


class _Amount(NamedTuple):
    number: float
    multiplier: float
    unit: str


def is_band(text: str) -> bool:
    return _band(text, ".") is not None or _band(text, ",") is not None


def band_order(name: str, texts: Collection[str], decimal: str | None) -> tuple[str, ...] | None:
    """The cells of a column, lowest first, if they are bands of one unit that do not overlap."""
    if not _FEWEST_BANDS <= len(texts) <= MOST_BANDS or not all(map(is_band, texts)):
        return None
    if sum(map(_is_one_number, texts)) > min(_MOST_PLAIN_NUMBERS, len(texts) - 1):
        return None
    orders = {mark: order for mark in ".," if (order := _ordered(texts, mark))}
    if len(set(orders.values())) > 1 and decimal is None:
        doubtful = next(text for text in orders["."] if _band(text, ".") != _band(text, ","))
        raise InputError(
            f"In {name!r}, the band {doubtful!r} could have decimals or thousands. "
            "Set 'decimal' to the file's decimal mark: . or ,"
        )
    return orders.get(str(decimal)) or next(iter(orders.values()), None)


def in_order(texts: Collection[str]) -> tuple[str, ...] | None:
    """Any number of cells that are known to be meant as bands, lowest first. None if they cannot be."""
    return _ordered(texts, ".") or _ordered(texts, ",")


def with_new_bands(known: Sequence[str], texts: Iterable[str]) -> tuple[tuple[str, ...], dict[str, str]]:
    """The order with those of `texts` that lie outside all known bands, and the known band that holds each other.

    One that straddles known bands is in neither. Each is judged by the known ones alone, and not by its batch.
    """
    marks = [mark for mark in ".," if _ordered(known, mark) == tuple(known)]
    scales = {mark: [band for text in known if (band := _band(text, mark))] for mark in marks}
    places = {text: float(place) for place, text in enumerate(known)}
    holders = {}
    for text in sorted(set(texts) - set(known), key=lambda text: (_band(text, ".") or _band(text, ",") or (), text)):
        found = {_place(band, scale) for mark, scale in scales.items() if (band := _band(text, mark))}
        if len(found) == 1 and (place := found.pop()) is not None:
            if place.is_integer():
                holders[text] = known[int(place)]
            else:
                places[text] = place
    return tuple(sorted(places, key=places.__getitem__)), holders


def with_room_filled(known: Sequence[str]) -> tuple[str, ...]:
    """The order with one more band wherever a new one could stand: before the known ones, between two, or after."""
    bands = [band for text in known if (band := _band(text, ".") or _band(text, ","))]
    ends = sorted({end for band in bands for end in (band.low, band.high) if math.isfinite(end)})
    middles = [(low + high) / 2 for low, high in itertools.pairwise(ends)]
    numbers = [math.ceil(ends[0]) - 1, *middles, math.floor(ends[-1]) + 1] if ends else []
    return with_new_bands(known, [f"{number:.15g}" for number in numbers])[0]


def _is_one_number(text: str) -> bool:
    band = _band(text, ".") or _band(text, ",")
    return band is not None and band.low == band.high


def _place(band: _Band, scale: list[_Band]) -> float | None:
    """The position of the band that holds it, or else halfway between those of its neighbours."""
    units = [unit for each in scale for unit in each.units]
    if band.units and len(different_units([*units, *band.units])) > len(different_units(units)):
        return None
    holding = [place for place, each in enumerate(scale) if each.low <= band.low and band.high <= each.high]
    if holding:
        return float(holding[0]) if len(holding) == 1 else None
    below, above = sum(each.high <= band.low for each in scale), sum(band.high <= each.low for each in scale)
    return below - 0.5 if below + above == len(scale) else None


def _ordered(texts: Collection[str], mark: str) -> tuple[str, ...] | None:
    """Neighbours may share an end, as 10-20 and 20-30 do."""
    bands = {text: band for text in texts if (band := _band(text, mark))}
    if len(bands) < len(texts) or len(different_units(unit for band in bands.values() for unit in band.units)) > 1:
        return None
    pairs = itertools.pairwise(sorted(bands.values()))
    if any(lower.high > upper.low or lower[:2] == upper[:2] for lower, upper in pairs):
        return None
    return tuple(sorted(bands, key=bands.__getitem__))


def _band(text: str, mark: str) -> _Band | None:
    if len(text) > _LONGEST_BAND:
        return None
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if found is None:
        return None
    parts = found.groupdict()
    low = _amount(parts.get("low") or "-inf", mark)
    high = _amount(parts.get("high") or "inf", mark)
    if low is None or high is None:
        return None
    shares_multiplier = low.multiplier == 1 and low.number <= high.number  # as in 10-20k, and not in 500-1k
    start, end = low.number * (high if shares_multiplier else low).multiplier, high.number * high.multiplier
    start = math.nextafter(start, math.inf) if parts.get("open_low") else start
    end = math.nextafter(end, -math.inf) if parts.get("open_high") else end
    units = tuple(filter(None, [low.unit, high.unit, (parts.get("unit") or "").strip()]))
    is_plausible = all(is_unit(unit) or re.fullmatch("[a-z]{3,}( [a-z]+)*", unit) for unit in units)
    return _Band(start, end, units) if start <= end and is_plausible else None


def _amount(text: str, mark: str) -> _Amount | None:
    if text.lower() in ("inf", "-inf"):
        return _Amount(float(text), 1, "")
    found = _AMOUNT.fullmatch(text)
    if not found or (number := parse_number(found["number"], mark)) is None:
        return None
    if found["times"] == "m" and not re.search("[$€£¥]", text):  # metres, minutes or months
        return _Amount(number, 1, f"m{found['unit']}")
    return _Amount(number, _MULTIPLIERS.get(found["times"], 1), found["unit"])
