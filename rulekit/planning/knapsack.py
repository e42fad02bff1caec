"""At most one offer for each row, for the most worth within a budget: the multiple-choice knapsack.

Each row's offers form a ladder, each rung of which buys less for its money than the one below. Climbing all ladders in
order of worth for money is optimal, but for the money left when a rung no longer fits. That rung's rate prices every
other choice, and only those that lose less than the leftover money is worth can improve the plan. A dynamic programme
tries every combination of them.
"""

from typing import NamedTuple

import numpy as np

from rulekit.values import Array

_NONE = -1
_ROUNDING = 1e-9  # of the budget, so that 0.1 and 0.2 fit within 0.3
_MOST_SWITCHES = 600  # with these two limits the search takes under a second, and small plans never reach them
_MOST_STATES = 10_000


class PricedOffers(NamedTuple):
    """In order of `row`, which numbers the rows from 0 without gaps."""

    row: Array
    price: Array
    worth: Array
    is_control: Array
    """For each row. Such a row is picked as the others are, but spends nothing."""


class Allocation(NamedTuple):
    """The figures leave out control rows."""

    chosen: Array  # positions among the offers
    rows: int
    spent: float
    worth: float
    shortfall: float
    """The most that any other choice could add. 0 proves this one optimal."""


class _Rungs(NamedTuple):
    offer: Array
    price: Array  # beyond that of the rung below
    rate: Array  # further worth, for each further unit of money


class Knapsack:
    def __init__(self, offers: PricedOffers) -> None:
        self._offers = offers
        self._price, self._worth = np.append(offers.price, 0), np.append(offers.worth, 0)  # so that _NONE picks 0
        self._rungs = self._ladders()
        self._rows = offers.row[self._rungs.offer]
        self._paid = np.where(offers.is_control[self._rows], 0, self._rungs.price)
        self.full_price = float(self._paid.sum())
        """What it costs to give every row its best offer."""

    def allocate(self, budget: float) -> Allocation:
        limit = budget * (1 + _ROUNDING)
        climbed = int(np.searchsorted(np.cumsum(self._paid), limit, side="right"))
        greedy = self._after(np.arange(climbed))
        if climbed == len(self._paid):
            return self._allocation(greedy)
        rate, start = float(self._rungs.rate[climbed]), self._allocation(greedy)
        ceiling = start.worth + rate * (budget - start.spent)
        filled = self._allocation(self._after(self._filled(climbed, limit - start.spent)))
        switched, is_exhaustive = self._improved(greedy, rate, limit - start.spent, ceiling - filled.worth)
        best = max(filled, self._allocation(switched), key=lambda each: each.worth)
        return best._replace(shortfall=0.0 if is_exhaustive else max(ceiling - best.worth, 0.0))

    def _ladders(self) -> _Rungs:
        """The rungs of all rows, best rate first. A row's own are in the order in which it climbs them."""
        row, rows = self._offers.row, len(self._offers.is_control)
        held, last_rate = np.full(rows, _NONE), np.full(rows, np.inf)
        higher, found = np.flatnonzero(self._offers.worth > 0), [_Rungs(np.zeros(0, int), np.zeros(0), np.zeros(0))]
        while len(higher):
            below = held[row[higher]]
            prices, worths = self._price[higher] - self._price[below], self._worth[higher] - self._worth[below]
            rates = np.divide(worths, prices, out=np.full(len(higher), np.inf), where=prices > 0)
            ranked = np.lexsort([prices, -rates, row[higher]])
            best = ranked[np.diff(row[higher][ranked], prepend=-1) != 0]
            climbers = row[higher[best]]
            held[climbers], last_rate[climbers] = higher[best], np.minimum(rates[best], last_rate[climbers])
            found.append(_Rungs(higher[best], prices[best], last_rate[climbers]))
            higher = higher[self._worth[higher] > self._worth[held[row[higher]]]]
        rungs = _Rungs(*map(np.concatenate, zip(*found, strict=True)))
        order = np.argsort(-rungs.rate, kind="stable")
        return _Rungs(*(field[order] for field in rungs))

    def _after(self, rungs: Array) -> Array:
        """Each row's offer, once these rungs are climbed."""
        highest = np.full(len(self._offers.is_control), _NONE)
        np.maximum.at(highest, self._rows[rungs], rungs)
        return np.asarray(np.append(self._rungs.offer, _NONE)[highest])

    def _filled(self, climbed: int, money: float) -> Array:
        """The first rungs, and any later ones that the money left can still pay for."""
        taken, left = [np.arange(climbed)], np.arange(climbed, len(self._paid))
        while len(left):
            too_costly = left[self._rungs.price[left] > money]
            stuck_at = np.full(len(self._offers.is_control), len(self._paid))
            np.minimum.at(stuck_at, self._rows[too_costly], too_costly)
            left = left[left < stuck_at[self._rows[left]]]
            fitting = int(np.searchsorted(np.cumsum(self._paid[left]), money, side="right"))
            taken.append(left[:fitting])
            money, left = money - self._paid[left[:fitting]].sum(), left[fitting:]
        return np.concatenate(taken)

    def _improved(self, held: Array, rate: float, money: float, gap: float) -> tuple[Array, bool]:
        """The best switches of offer that lose less than `gap` at this `rate`, and whether all such were tried."""
        rows = np.concatenate([self._offers.row, np.arange(len(held))])
        offers = np.concatenate([np.arange(len(self._offers.row)), np.full(len(held), _NONE)])
        prices, worths = (each[offers] - each[held[rows]] for each in (self._price, self._worth))
        losses = rate * prices - worths
        is_useful = ((prices < 0) | (worths > 0)) & ~self._offers.is_control[rows]
        hopeful = np.flatnonzero(is_useful & (losses < gap))
        tried = hopeful[_most_promising(prices[hopeful], losses[hopeful])]
        taken, is_whole = _best_combination(rows[tried], prices[tried], worths[tried], rate, money, gap)
        improved = held.copy()
        improved[rows[tried[taken]]] = offers[tried[taken]]
        return improved, is_whole and len(tried) == len(hopeful)

    def _allocation(self, held: Array) -> Allocation:
        acting = held[(held != _NONE) & ~self._offers.is_control]
        spent, worth = float(self._price[acting].sum()), float(self._worth[acting].sum())
        return Allocation(held[held != _NONE], len(acting), spent, worth, 0.0)


def _most_promising(prices: Array, losses: Array) -> Array:
    """Switches of the same price can replace one another, so each price gives its best in turn."""
    ranked = np.lexsort([losses, prices])
    turn = np.arange(len(ranked)) - np.searchsorted(prices[ranked], prices[ranked])
    return np.asarray(ranked[np.argsort(turn, kind="stable")[:_MOST_SWITCHES]])


def _best_combination(
    rows: Array, prices: Array, worths: Array, rate: float, money: float, gap: float
) -> tuple[list[int], bool]:
    """At most one switch for each row. A state is a sum of prices and of worths that no other state beats in both."""
    spent, gained, is_whole = np.zeros(1), np.zeros(1), True
    history = []  # for each row and state: the state before it, and the switch that led from there
    for row in np.unique(rows):
        switches = np.flatnonzero(rows == row)
        all_spent = np.add.outer(np.append(0, prices[switches]), spent).ravel()
        all_gained = np.add.outer(np.append(0, worths[switches]), gained).ravel()
        ranked = np.lexsort([-all_gained, all_spent])
        ranked = ranked[all_gained[ranked] > np.append(-np.inf, np.maximum.accumulate(all_gained[ranked])[:-1])]
        losses = rate * all_spent[ranked] - all_gained[ranked]
        hopeful = np.flatnonzero((losses < gap) | (all_spent[ranked] == 0))  # which keeps one that can be paid for
        is_whole &= len(hopeful) <= _MOST_STATES
        distances = np.abs(all_spent[ranked[hopeful]])
        states = ranked[hopeful[np.argsort(distances, kind="stable")[:_MOST_STATES]]]
        history.append((states % len(spent), np.append(_NONE, switches)[states // len(spent)]))
        spent, gained = all_spent[states], all_gained[states]
    state, taken = int(np.where(spent <= money, gained, -np.inf).argmax()), []
    for earlier, switch in reversed(history):
        taken.append(int(switch[state]))
        state = earlier[state]
    if not (spent <= money).any():
        return [], is_whole
    return [switch for switch in taken if switch != _NONE], is_whole
