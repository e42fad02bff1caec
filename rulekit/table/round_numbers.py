"""The round numbers at which a column can be split. They hardly depend on the sample, so they recur from fit to fit."""

import bisect
import math

import numpy as np

from rulekit.table.column import Column
from rulekit.values import Array

ROUND_DIGITS = 2
BINS_OF_OTHER_KINDS = 48
"""For dates, times and ordered text, whose cuts are round in their own ways."""
_MOST_DIGITS = 12
_FINEST = 0.01  # of the rows, between two thresholds. Any finer, and the choice between them is luck
_FINEST_IN_A_TAIL = 0.3  # of the rows beyond, since a rare class often lies at an end
_COARSEST = 0.12  # of the rows. A stretch with more gets thresholds with a further digit, as years need
_ENDS = np.geomspace(1e-4, 0.5, 100)
_PROBES = np.concatenate(
    [_ENDS, 1 - _ENDS, np.linspace(0, 1, 200)]
)  # shares of the rows, near which numbers are sought


def round_splits(column: Column, weights: Array | None, with_strict: bool = True) -> dict[int, dict[bool, float]]:
    """For a column of numbers. A split's key is how many of its distinct values lie below it.

    It has its roundest number for `<=` under False, and that for `<` under True, or just one of them. The roundest are
    taken first, each if it parts enough rows from the splits so far.
    """
    distinct = column.distinct
    if len(distinct) < 2:
        return {}
    below = np.append(0, np.cumsum(column.tally(weights)))
    rows_below, total = below.tolist(), float(below[-1])
    probes = distinct[np.unique(np.searchsorted(below[1:], _PROBES * total).clip(max=len(distinct) - 1))]
    probes, places = probes[np.isfinite(probes)], [0, len(distinct)]
    splits: dict[int, dict[bool, float]] = {}

    def offer(entry: float, place: int, is_strict: bool, digits: int) -> None:
        after, rows = bisect.bisect_left(places, place), rows_below[place]
        if places[after] != place:
            room = min(rows - rows_below[places[after - 1]], rows_below[places[after]] - rows)
            if room < min(_FINEST * total, _FINEST_IN_A_TAIL * min(rows, total - rows)):
                return
            places.insert(after, place)
        if 0 < place < len(distinct) and (digits <= ROUND_DIGITS or place not in splits):
            splits.setdefault(place, {}).setdefault(is_strict, entry)

    for digits in range(1, _MOST_DIGITS + 1):
        if digits > ROUND_DIGITS:
            stretches = np.searchsorted(places, np.searchsorted(distinct, probes), side="right")
            is_coarse = (np.diff(below[places]) > _COARSEST * total) & (np.diff(places) > 1)
            if not len(probes := probes[is_coarse[stretches - 1]]):
                break
        entries = _round_numbers_near(probes, digits)
        at_most, under = (np.searchsorted(distinct, entries, side).tolist() for side in ("right", "left"))
        for entry, place, strict_place in zip(entries, at_most, under, strict=True):
            offer(entry, place, False, digits)
            if with_strict:
                offer(entry, strict_place, True, digits)
    return splits


def _round_numbers_near(numbers: Array, digits: int) -> list[float]:
    """Those of so many digits on either side of each. Zero comes first, and then those that end in 5."""
    found = set()
    for number in numbers[np.abs(numbers) > 1e-300].tolist():
        power = math.floor(math.log10(abs(number))) + 1 - digits
        found |= {(math.floor(number / 10.0**power), power), (math.ceil(number / 10.0**power), power)}
    ranked = sorted({(whole % 5 != 0, float(f"{whole}e{power}")) for whole, power in found})
    return [0.0, *(number for _, number in ranked)]
