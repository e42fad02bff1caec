"""The operations as steps in plain Python, for one row at a time. NumPy takes longer to start than these to finish."""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from rulekit.deciding.arrays import label_column
from rulekit.deciding.operations import MOST_DOUBLINGS, Addends, Operations
from rulekit.values import Value

Results: TypeAlias = list[Any]
"""Of the steps so far, for one row. Before them come the positions of the rules that fire, ascending."""

_FIRING = 0


@dataclass(frozen=True)
class Step:
    """`at` is where its result stands among the `Results`."""

    at: int


class StepOperations(Operations[Step]):
    """Each operation adds a step, and does there and then whatever does not depend on the row."""

    def __init__(self, rules: int) -> None:
        self._rules = rules
        self._steps: list[Callable[[Results], Any]] = []
        self._rankings: dict[tuple[int, ...], Step] = {}

    def function(self, columns: Mapping[str, Step]) -> Callable[[list[int]], dict[str, Any]]:
        """From the positions of the rules that fire on a row, ascending, to its value in each of these columns."""
        steps, places = tuple(self._steps), [(name, step.at) for name, step in columns.items()]

        def values(firing: list[int]) -> dict[str, Any]:
            results: Results = [firing]
            for step in steps:
                results.append(step(results))
            return {name: results[at] for name, at in places}

        return values

    def first(self) -> Step:
        nobody = self._rules
        return self._add(lambda results: results[_FIRING][0] if results[_FIRING] else nobody)

    def any(self) -> Step:
        return self._add(lambda results: 0 if results[_FIRING] else 1)

    def at_least(self, total: Step, cutoff: float) -> Step:
        return self._add(lambda results: 0 if results[total.at] >= cutoff else 1)

    def largest(self, totals: Sequence[Step]) -> Step:
        def place(results: Results) -> int:
            amounts = [results[total.at] for total in totals]
            return amounts.index(max(amounts))

        return self._add(place)

    def lookup(self, values: Sequence[Value | None], place: Step) -> Step:
        plain = label_column(values, values).tolist()
        return self._add(lambda results: plain[results[place.at]])

    def total(self, addends: Addends) -> Step:
        decimals = addends.decimals
        if addends.units is None:

            def added_in_order(results: Results) -> float:
                total = float(addends.base)
                for position in results[_FIRING]:  # as for arrays. `sum` makes up for rounding, and so would differ
                    total += addends.points[position]
                return round(total, decimals) + 0.0

            return self._add(added_in_order)
        base, *points = addends.units
        units = self._add(lambda results: sum(map(points.__getitem__, results[_FIRING]), base))
        return units if addends.is_whole else self._add(lambda results: results[units.at] / 10.0**decimals)

    def fired(self, order: Sequence[int], texts: Sequence[str], between: str) -> Step:
        ranked, text_of = self._ranked(tuple(order)), texts.__getitem__
        return self._add(lambda results: between.join(map(text_of, results[ranked.at])))

    def floored(self, total: Step, floor: float) -> Step:
        return self._add(lambda results: np.maximum(results[total.at], floor).item())

    def logistic(self, total: Step, even: float, points_to_double: float) -> Step:
        return self._add(lambda results: 1 / (1 + _odds((even - results[total.at]) / points_to_double)))

    def complement(self, probability: Step) -> Step:
        return self._add(lambda results: 1 - results[probability.at])

    def softmax(self, totals: Sequence[Step], points_to_double: float) -> list[Step]:
        def odds(results: Results) -> list[float]:
            amounts = [results[total.at] for total in totals]
            most = max(amounts)
            return [_odds((amount - most) / points_to_double) for amount in amounts]

        return self._shares(self._add(odds), len(totals))

    def shares(self, totals: Sequence[Step], priors: Sequence[float]) -> list[Step]:
        pairs = [(total.at, float(prior)) for total, prior in zip(totals, priors, strict=True)]
        return self._shares(self._add(lambda results: [results[at] + prior for at, prior in pairs]), len(totals))

    def raised(self, total: Step, points: int) -> Step:
        return self._add(lambda results: results[total.at] + points)

    def chosen(self, columns: Sequence[Step], position: Step) -> Step:
        return self._add(lambda results: results[columns[results[position.at]].at])

    def leading(self, totals: Sequence[Step], amounts: Sequence[Sequence[int]], count: int) -> list[Step]:
        def places(results: Results) -> list[int]:
            above = sorted((-results[total.at], place) for place, total in enumerate(totals) if results[total.at] > 0)
            return [place for _, place in above] + [len(totals)] * count

        ranking = self._add(places)

        def at_rank(rank: int) -> Step:
            return self._add(lambda results: results[ranking.at][rank])

        return [at_rank(rank) for rank in range(count)]

    def _ranked(self, order: tuple[int, ...]) -> Step:
        """The rules of `order` that fire, in that order. Their numbers and their reasons share this step."""
        if order not in self._rankings:
            ranks = {position: rank for rank, position in enumerate(order)}
            self._rankings[order] = self._add(
                lambda results: sorted(filter(ranks.__contains__, results[_FIRING]), key=ranks.__getitem__)
            )
        return self._rankings[order]

    def _shares(self, parts: Step, count: int) -> list[Step]:
        """`parts` gives a list of so many. They are added in order, as NumPy does and `sum` does not."""
        whole = self._add(lambda results: functools.reduce(operator.add, results[parts.at]))

        def share(place: int) -> Step:
            return self._add(lambda results: results[parts.at][place] / results[whole.at])

        return [share(place) for place in range(count)]

    def _add(self, step: Callable[[Results], Any]) -> Step:
        self._steps.append(step)
        return Step(len(self._steps))


def _odds(doublings: float) -> float:
    """By NumPy's power, since Python's may differ from that of a whole frame in the last digit."""
    if abs(doublings) > MOST_DOUBLINGS:
        doublings = math.copysign(MOST_DOUBLINGS, doublings)
    return float(np.exp2(doublings))
