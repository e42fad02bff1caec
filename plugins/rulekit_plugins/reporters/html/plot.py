"""Where each rule's dot goes. Places are percentages of the plot, so it fits any width with its text unchanged."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit.formats import Format, amount
from rulekit_plugins.reporters.html.pool import Pool

_LOG_FROM = 8  # a scale is logarithmic if its largest value is over this many times its smallest
_MARGIN = 0.05  # of the range, at each end
_MOST_TICKS = 6  # as many as a phone has room for
_ROUNDING = 1e-9  # a step that only rounding makes long enough would give one tick too many
_MOST_NUMBERED = 40  # of a longer result, only the first few dots have their numbers
_FEW = 5
# In pixels. Numbers that are apart in the narrowest plot are apart in any.
_NARROWEST, _HEIGHT = 270, 300
_DIGIT, _LINE, _GAP = 8, 14, 5


class Axis:
    """A scale that spans `values`."""

    def __init__(self, label: str, values: rulekit.Array, is_share: bool = False) -> None:
        self.is_log = not is_share and 0 < _LOG_FROM * values.min() < values.max()
        self.label = f"{label}, on a log scale" if self.is_log else label
        low, high = self._stretched(values.min()), self._stretched(values.max())
        margin = _MARGIN * (high - low or abs(high) or 1)
        self._low, self._high = low - margin, high + margin
        printed: Format = (lambda share: f"{_in_full(100 * share)}%") if is_share else _in_full
        rounds = self._round_multiples() if self.is_log else self._round_steps()
        self.ticks = [(float(self.place(tick)), printed(tick)) for tick in rounds if not is_share or 0 <= tick <= 1]

    def place(self, values: rulekit.Array | float) -> rulekit.Array:
        return np.asarray(100 * (self._stretched(values) - self._low) / (self._high - self._low)).round(1)

    def _stretched(self, values: rulekit.Array | float) -> rulekit.Array:
        return np.asarray(np.log10(values) if self.is_log else values, float)

    def _round_steps(self) -> list[float]:
        least = (self._high - self._low) / _MOST_TICKS * (1 + _ROUNDING)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(digit * power for digit in (1, 2, 5, 10) if digit * power > least)
        return [step * times for times in range(math.ceil(self._low / step), math.floor(self._high / step) + 1)]

    def _round_multiples(self) -> list[float]:
        powers = range(math.floor(self._low), math.ceil(self._high))
        for digits in ((1, 2, 5), (1, 3), (1,)):
            ticks = [digit * 10.0**power for power in powers for digit in digits]
            ticks = [tick for tick in ticks if self._low <= math.log10(tick) <= self._high]
            if len(ticks) <= _MOST_TICKS:
                break
        return ticks[:: math.ceil(len(ticks) / _MOST_TICKS)]


class Dot(NamedTuple):
    row: int  # in the pool
    x: float
    y: float
    number: int | None


class Tag(NamedTuple):
    """A dot's number, set beside it."""

    dot: Dot
    x: float
    y: float

    def touches(self, x: float, y: float, digits: int) -> bool:
        room = _DIGIT * (len(str(self.dot.number)) + digits) / 2 + _GAP
        return abs(self.x - x) * _NARROWEST / 100 < room and abs(self.y - y) * _HEIGHT / 100 < _LINE


class Plot:
    """A dot for each rule of the pool that fits some row. There must be one."""

    def __init__(self, pool: Pool, table: rulekit.Table) -> None:
        rows = np.flatnonzero(pool.counts.covered > 0)
        name = "mean" if table.numbers is not None else "lift" if table.target is None else "confidence"
        sizes, strengths = pool.counts.covered[rows], pool.counts.measure(name)[rows]
        self.across = Axis("Rows it fits", sizes)
        self.up = Axis(name.capitalize(), strengths, is_share=name == "confidence")
        places = self.across.place(sizes).tolist(), (100 - self.up.place(strengths)).round(1).tolist()
        numbers = pool.numbers
        self.dots = [Dot(row, x, y, numbers[row]) for row, x, y in zip(rows.tolist(), *places, strict=True)]
        chosen = [dot for dot in self.dots if dot.number]
        self.tags = _tags(chosen if len(chosen) <= _MOST_NUMBERED else chosen[:_FEW])


def _tags(dots: list[Dot]) -> list[Tag]:
    """Each takes the nearest place that hides no other tag, and no dot that has one."""
    marks, tags = [Tag(dot, dot.x, dot.y) for dot in dots], list[Tag]()
    for dot in dots:
        free = (
            tag
            for tag in _places_around(dot)
            if not any(tag.touches(other.x, other.y, len(str(other.dot.number))) for other in tags)
            and not any(tag.touches(mark.x, mark.y, 0) for mark in marks)
        )
        tags += itertools.islice(free, 1)
    return tags


def _places_around(dot: Dot) -> Iterator[Tag]:
    """Nearest first. Steps go sideways by a digit, and up or down by a line."""
    reach = range(-(_HEIGHT // _LINE), _HEIGHT // _LINE + 1)
    for right, down in sorted(itertools.product(reach, reach), key=lambda step: math.hypot(*step)):
        x, y = dot.x + 100 * right * _DIGIT / _NARROWEST, dot.y + 100 * down * (_LINE + 0.5) / _HEIGHT
        if 2 <= x <= 98 and 0 <= y <= 98:
            yield Tag(dot, round(x, 1), round(y, 1))


def _in_full(tick: float) -> str:
    """Neighbouring ticks may differ only in a late digit."""
    return f"{tick:,.10g}" if 1e-4 <= abs(tick) < 1e9 else amount(tick)
