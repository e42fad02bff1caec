"""Bins such as `[4.3,5.4)`, as R's `discretize` and `cut` label them.

A label rounds its edges to three digits, so rows near an edge would land in the wrong bin. Where the labels are
those of equal counts or equal widths on this table, the edges are worked out again.
"""

import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rulekit import Array, Condition
from rulekit.helpers import Column
from rulekit_plugins.sources.file.spelling import NUMBER

_LABEL = re.compile(rf"([\[(])\s*({NUMBER}),\s*({NUMBER})([\])])")
_LABEL_DIGITS = 3  # the least that R prints by default
_FLOAT_DIGITS = 17
_BIN_COUNTS = (3, 2, *range(4, 21))  # arules' default first
_CUT_MARGIN = 0.001  # of the range, by which `cut` moves its outer edges


class Bin(NamedTuple):
    low: float
    high: float
    has_low: bool
    has_high: bool
    digits: int
    """The significant digits that its label shows."""

    def conditions(self, name: str, edges: Mapping[float, float]) -> list[Condition]:
        """`edges` has those that differ from the label's."""
        ends = [(">=" if self.has_low else ">", self.low), ("<=" if self.has_high else "<", self.high)]
        found = [Condition(name, op, edges.get(edge, edge)) for op, edge in ends if math.isfinite(edge)]
        return found or [Condition(name, "is present")]


def parse_bin(label: str) -> Bin | None:
    if not (found := _LABEL.fullmatch(label)):
        return None
    opening, low, high, closing = found.groups()
    digits = max(len(re.sub(r"[eE].*|\D", "", edge).lstrip("0")) for edge in (low, high))
    return Bin(float(low), float(high), opening == "[", closing == "]", max(digits, _LABEL_DIGITS))


def exact_edges(bins: Collection[Bin], column: Column) -> dict[float, float] | None:
    """For each printed edge of a column's bins, one that splits the rows as R did. None if that is not known."""
    cells, digits = np.sort(column.data[np.isfinite(column.data)]), max(each.digits for each in bins)
    for breaks in _usual_breaks(cells) if len(cells) else ():
        printed = [_rounded(edge, digits) for edge in breaks]
        spans = set(itertools.pairwise(printed))
        spans |= {(-math.inf, printed[1]), (printed[-2], math.inf)}  # as with infinity = TRUE
        if len(set(printed)) == len(printed) and all((each.low, each.high) in spans for each in bins):
            return {label: _shortest(edge, cells) for label, edge in zip(printed, breaks, strict=True)}
    return None


def outer_edges(bins: Collection[Bin], column: Column) -> dict[float, float]:
    """The edges that are the column's least or greatest cell, rounded so that they would leave it out."""
    cells, digits = column.distinct[np.isfinite(column.distinct)], max(each.digits for each in bins)
    if not len(cells):
        return {}
    least, greatest = float(cells[0]), float(cells[-1])
    lows, highs = {each.low for each in bins}, {each.high for each in bins}
    edges = {edge: least for edge in lows - highs if _rounded(least, digits) == edge > least}
    closed = {each.high for each in bins if each.has_high} - lows
    return edges | {edge: greatest for edge in closed if _rounded(greatest, digits) == edge < greatest}


def _usual_breaks(cells: Array) -> Iterator[list[float]]:
    """With R's own order of operations, since a break may fall on a cell."""
    for count in _BIN_COUNTS:
        places = 1 + (len(cells) - 1) * np.linspace(0, 1, count + 1)
        below, above = cells[np.floor(places).astype(int) - 1], cells[np.ceil(places).astype(int) - 1]
        share = places - np.floor(places)
        quantiles = np.unique(np.where(below == above, below, (1 - share) * below + share * above))
        if len(quantiles) > 1:
            yield quantiles.tolist()
        even = np.linspace(cells[0], cells[-1], count + 1).tolist()
        yield even
        margin = (even[-1] - even[0]) * _CUT_MARGIN
        yield [even[0] - margin, *even[1:-1], even[-1] + margin]


def _shortest(edge: float, cells: Array) -> float:
    """With as few digits as leave the same cells below, on and above it."""

    def place(number: float) -> tuple[int, int]:
        return int(cells.searchsorted(number, "left")), int(cells.searchsorted(number, "right"))

    roundings = (_rounded(edge, digits) for digits in range(_LABEL_DIGITS, _FLOAT_DIGITS + 1))
    return next(short for short in roundings if place(short) == place(edge))


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")
