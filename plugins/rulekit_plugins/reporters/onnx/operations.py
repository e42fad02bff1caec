"""The operations of a model in ONNX."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

import rulekit
from rulekit.deciding import MOST_DOUBLINGS, Addends, Operations
from rulekit_plugins.reporters.onnx.conditions import Inputs
from rulekit_plugins.reporters.onnx.graph import Tensor


class Typed(NamedTuple):
    """A tensor with the type of its entries, which an output must declare."""

    tensor: Tensor
    dtype: npt.DTypeLike


class OnnxOperations(Operations[Typed]):
    """`covered` has the rows of each rule."""

    def __init__(self, covered: Sequence[Tensor], inputs: Inputs) -> None:
        self._covered, self._graph, self._filled = covered, inputs.graph, inputs.filled

    def first(self) -> Typed:
        place = self._filled(len(self._covered))
        for position in reversed(range(len(self._covered))):
            place = self._graph.apply("Where", self._covered[position], position, place)
        return Typed(place, np.int64)

    def any(self) -> Typed:
        return self._zero_where(self._graph.fold("Or", self._covered or [self._filled(False)]))

    def at_least(self, total: Typed, cutoff: float) -> Typed:
        return self._zero_where(self._graph.apply("GreaterOrEqual", self._double(total), float(cutoff)))

    def largest(self, totals: Sequence[Typed]) -> Typed:
        graph, amounts = self._graph, [self._double(total) for total in totals]
        most, place = graph.fold("Max", amounts), self._filled(len(totals) - 1)
        for position in reversed(range(len(totals) - 1)):
            place = graph.apply("Where", graph.apply("Equal", amounts[position], most), position, place)
        return Typed(place, np.int64)

    def lookup(self, values: Sequence[rulekit.Value | None], place: Typed) -> Typed:
        """Values that no one type can hold exactly become text. None is NaN among numbers, and otherwise empty."""
        array = np.array([math.nan if value is None else value for value in values])
        kept = [None if value is None else entry for value, entry in zip(values, array.tolist(), strict=True)]
        if array.dtype not in (bool, np.int64, np.float64) or kept != list(values):
            array = np.array(["" if value is None else str(value) for value in values], object)
        return Typed(self._graph.apply("Gather", array, place.tensor), array.dtype)

    def total(self, addends: Addends) -> Typed:
        amounts: Sequence[float] = addends.units or (addends.base, *addends.points)
        base, *points = amounts
        nothing = type(base)(0)
        rules = zip(self._covered, points, strict=True)
        terms = [self._graph.apply("Where", rows, each, nothing) for rows, each in rules if each]
        total = self._graph.fold("Add", [self._filled(base), *terms])
        if addends.is_whole or addends.units is None:
            return Typed(total, np.int64 if addends.is_whole else np.float64)
        return self._float("Div", self._graph.as_double(total), 10.0**addends.decimals)

    def fired(self, order: Sequence[int], texts: Sequence[str], between: str) -> Typed:
        graph, joined = self._graph, self._filled("")
        for position in order:
            alone, after = graph.constant(texts[position]), graph.constant(between + texts[position])
            is_first = graph.apply("Equal", joined, graph.constant(""))
            longer = graph.apply("Where", is_first, alone, graph.apply("StringConcat", joined, after))
            joined = graph.apply("Where", self._covered[position], longer, joined)
        return Typed(joined, object)

    def floored(self, total: Typed, floor: float) -> Typed:
        return self._float("Max", self._double(total), float(floor))

    def logistic(self, total: Typed, even: float, points_to_double: float) -> Typed:
        against = self._odds(self._graph.apply("Sub", float(even), self._double(total)), points_to_double)
        return self._float("Div", 1.0, self._graph.apply("Add", 1.0, against))

    def complement(self, probability: Typed) -> Typed:
        return self._float("Sub", 1.0, probability.tensor)

    def softmax(self, totals: Sequence[Typed], points_to_double: float) -> list[Typed]:
        amounts = [self._double(total) for total in totals]
        most = self._graph.fold("Max", amounts)
        return self._parts([self._odds(self._graph.apply("Sub", each, most), points_to_double) for each in amounts])

    def shares(self, totals: Sequence[Typed], priors: Sequence[float]) -> list[Typed]:
        votes = zip(totals, priors, strict=True)
        return self._parts([self._graph.apply("Add", self._double(total), float(prior)) for total, prior in votes])

    def raised(self, total: Typed, points: int) -> Typed:
        return Typed(self._graph.apply("Add", total.tensor, points), total.dtype)

    def chosen(self, columns: Sequence[Typed], position: Typed) -> Typed:
        texts = columns[-1].tensor
        for place, column in enumerate(columns[:-1]):
            texts = self._graph.apply("Where", self._graph.apply("Equal", position.tensor, place), column.tensor, texts)
        return Typed(texts, object)

    def _odds(self, lead: Tensor, points_to_double: float) -> Tensor:
        graph, most = self._graph, float(MOST_DOUBLINGS)
        doublings = graph.apply("Clip", graph.apply("Div", lead, float(points_to_double)), -most, most)
        return graph.apply("Pow", 2.0, doublings)

    def _parts(self, amounts: Sequence[Tensor]) -> list[Typed]:
        """Each as a share of their sum."""
        whole = self._graph.fold("Add", amounts)
        return [self._float("Div", each, whole) for each in amounts]

    def _zero_where(self, test: Tensor) -> Typed:
        return Typed(self._graph.apply("Where", test, 0, 1), np.int64)

    def _double(self, total: Typed) -> Tensor:
        return total.tensor if total.dtype == np.float64 else self._graph.as_double(total.tensor)

    def _float(self, operator: str, *operands: Any) -> Typed:
        return Typed(self._graph.apply(operator, *operands), np.float64)
