"""From a column's curve to its bands: few, with points that run one way or turn once, unless the rows insist."""

import itertools
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import isotonic_regression

from rulekit import Array
from rulekit_plugins.selectors.scorecard.bands.curves import Curve

Band: TypeAlias = list[int]
"""Its slots."""

_FIRST_TURN, _FURTHER_TURN = 0.3, 3.0  # what each must gain, in nats
_LEAST_CURVATURE = 1e-9  # of a slot with no rows


class Block(NamedTuple):
    curve: Curve
    bands: list[Band]
    """Those of the usual slots come first, in order."""
    ways: list[int]
    """If those have an order: for each but the first, 1 if its points are above those before, and -1 if below."""
    gain: float
    """Over one band for all rows, after the bands' prices."""


def block_of(curve: Curve, price: float, least_rows: float) -> Block:
    """`price` is that of a band, in nats."""
    slots, rows, levels = curve.slots, curve.rows, _Levels(curve, price)
    has_order = slots.cuts is not None or slots.direction != 0
    order = np.arange(slots.usual) if slots.is_fixed else np.flatnonzero(rows[: slots.usual])
    if not has_order:
        order = order[np.argsort(levels.effects[order].round(9), kind="stable")]
    bands = [[slot] for slot in order.tolist()] if slots.is_fixed else levels.split(order, least_rows)
    if slots.cuts is not None and not slots.is_fixed:
        bands = levels.with_few_turns(bands)
    ways = [slots.direction] * (len(bands) - 1) if slots.direction else levels.ways(bands) if has_order else []

    codes = [slot for slot in range(slots.usual, slots.missing) if rows[slot]]
    bands += [[slot] for slot in codes if rows[slot] >= least_rows]
    bands += filter(None, [[slot for slot in codes if rows[slot] < least_rows]])
    if rows[slots.missing] >= least_rows or not bands:
        bands.append([slots.missing])
    elif rows[slots.missing]:
        min(bands, key=lambda band: abs(levels.of(band) - levels.effects[slots.missing])).append(slots.missing)
    return Block(curve, bands, ways, levels.cost([list(itertools.chain(*bands))]) - levels.cost(bands))


class _Levels:
    """A band stands for its slots by their mean effect. It costs the squared errors of that, in nats, and its price."""

    def __init__(self, curve: Curve, price: float) -> None:
        slots, self._rows, self._price = curve.slots, curve.rows, price
        self._weights = curve.curvatures + _LEAST_CURVATURE
        self.effects = curve.effects.copy()
        if slots.direction:
            usual = slice(slots.usual)
            rises = slots.direction > 0
            self.effects[usual] = isotonic_regression(
                self.effects[usual], weights=self._weights[usual], increasing=rises
            ).x

    def of(self, band: Band) -> float:
        return float(self._weights[band] @ self.effects[band] / self._weights[band].sum())

    def cost(self, bands: list[Band]) -> float:
        errors = sum(0.5 * self._weights[band] @ (self.effects[band] - self.of(band)) ** 2 for band in bands)
        return round(float(errors) + self._price * len(bands), 9)

    def ways(self, bands: list[Band]) -> list[int]:
        return [1 if later >= earlier else -1 for earlier, later in itertools.pairwise(map(self.of, bands))]

    def split(self, order: Array, least_rows: float) -> list[Band]:
        """Slots in this order are split where that gains most, and then each side is, for as long as it pays.

        So a fit that has one band more keeps the other edges, where the best bands of each number would move them all.
        """
        if len(order) < 2:
            return [order.tolist()] if len(order) else []
        weights, sums, rows = (
            np.cumsum(each[order]) for each in (self._weights, self._weights * self.effects, self._rows)
        )
        excess = sums[:-1] - weights[:-1] * (sums[-1] / weights[-1])
        gains = 0.5 * excess**2 * (1 / weights[:-1] + 1 / np.maximum(weights[-1] - weights[:-1], _LEAST_CURVATURE))
        gains[np.minimum(rows[:-1], rows[-1] - rows[:-1]) < least_rows] = 0
        edge = int(gains.round(9).argmax()) + 1
        if not round(gains[edge - 1], 9) > self._price:
            return [order.tolist()]
        return [*self.split(order[:edge], least_rows), *self.split(order[edge:], least_rows)]

    def with_few_turns(self, bands: list[Band]) -> list[Band]:
        """Neighbours are merged, the cheapest first, until no turn is left. The best on the way is kept."""

        def with_turns(bands: list[Band]) -> float:
            turns = self._turns(bands)
            return self.cost(bands) + _FIRST_TURN * min(turns, 1) + _FURTHER_TURN * max(turns - 1, 0)

        found = [bands]
        while turns := self._turns(bands):
            merged = [[*bands[:at], bands[at] + bands[at + 1], *bands[at + 2 :]] for at in range(len(bands) - 1)]
            bands = min([each for each in merged if self._turns(each) < turns] or merged, key=self.cost)
            found.append(bands)
        return min(found, key=with_turns)

    def _turns(self, bands: list[Band]) -> int:
        return sum(one != other for one, other in itertools.pairwise(self.ways(bands)))
