"""An output for each column that `predict` gives, in its order."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

import rulekit
from rulekit.helpers import FirstMatch, format_conditions
from rulekit_plugins.reporters.onnx.conditions import Inputs
from rulekit_plugins.reporters.onnx.graph import Graph, Tensor

_EXACT = 2**53  # a float holds every whole number up to here
_EXACT_POWERS_OF_TEN = 22


class Output(NamedTuple):
    name: str
    tensor: Tensor
    dtype: npt.DTypeLike
    meaning: str = ""


def outputs(rules: rulekit.RuleSet, covered: Sequence[Tensor], inputs: Inputs) -> Iterable[Output]:
    """`covered` has the rows of each rule."""
    if isinstance(rules, FirstMatch):
        return _list(rules, covered, inputs)
    if isinstance(rules, rulekit.AlertSet):
        return _alerts(rules, covered, inputs)
    if isinstance(rules, rulekit.Scorecard):
        return _scorecard(rules, covered, inputs)
    if isinstance(rules, rulekit.Model):
        raise rulekit.InputError(f"there is no ONNX for a {type(rules).__name__}.")
    thens = (f"THEN {format_conditions(rule.then)}" for rule in rules)
    by_rule = [Output(f"rule_{place + 1}", covered[place], bool, then) for place, then in enumerate(thens)]
    return by_rule or [_fired(covered, [], inputs)]  # a graph needs some output


def _list(model: FirstMatch, covered: Sequence[Tensor], inputs: Inputs) -> Iterator[Output]:
    line = inputs.filled(len(model))
    for place in reversed(range(len(model))):
        line = inputs.graph.apply("Where", covered[place], place, line)
    for name, values in model.outcomes().items():
        yield _looked_up(inputs.graph, str(name), values.tolist(), line)


def _alerts(model: rulekit.AlertSet, covered: Sequence[Tensor], inputs: Inputs) -> Iterator[Output]:
    graph = inputs.graph
    side = graph.apply("Where", graph.fold("Or", covered or [inputs.filled(False)]), 0, 1)
    yield _looked_up(graph, "prediction", model.labels, side)
    yield _fired(covered, range(len(model)), inputs)
    for label, shares in zip(model.classes, model.probabilities.T.tolist(), strict=True):
        yield _looked_up(graph, f"probability_{label}", shares, side)


def _scorecard(model: rulekit.Scorecard, covered: Sequence[Tensor], inputs: Inputs) -> Iterator[Output]:
    graph, odds, reasons = inputs.graph, model.odds, _fired(covered, model.by_weight.tolist(), inputs)
    if odds is None:
        amount = _amount(model, covered, inputs)
        yield from (Output("prediction", amount, np.float64), Output("score", amount, np.float64), reasons)
        return
    score = _total([model.base, *model.points.tolist()], covered, inputs)
    side = graph.apply("Where", graph.apply("GreaterOrEqual", score, model.cutoff), 0, 1)
    yield _looked_up(graph, "prediction", [odds.positive, odds.negative], side)
    yield from (Output("score", score, np.int64), reasons)
    chance = _probability(graph, odds, score)
    for label in model.classes:
        share = chance if label == odds.positive else graph.apply("Sub", 1.0, chance)
        yield Output(f"probability_{label}", share, np.float64)


def _total(amounts: Sequence[float], covered: Sequence[Tensor], inputs: Inputs) -> Tensor:
    """The first amount, plus that of each rule that covers a row. They are all integers or all floats."""
    base, *points = amounts
    nothing = type(base)(0)
    terms = [inputs.graph.apply("Where", rows, each, nothing) for rows, each in zip(covered, points, strict=True)]
    return inputs.graph.fold("Add", [inputs.filled(base), *terms])


def _amount(model: rulekit.Scorecard, covered: Sequence[Tensor], inputs: Inputs) -> Tensor:
    """Added up in whole units of the last decimal where a float can hold them, so that 0.1 + 0.2 is 0.3."""
    amounts = [model.base, *model.points.tolist()]
    units = [int(Decimal(repr(amount)).scaleb(model.decimals)) for amount in amounts]
    if sum(map(abs, units)) > _EXACT or model.decimals > _EXACT_POWERS_OF_TEN:
        return _total(amounts, covered, inputs)
    return inputs.graph.apply("Div", inputs.graph.as_double(_total(units, covered, inputs)), 10.0**model.decimals)


def _probability(graph: Graph, odds: rulekit.Odds, score: Tensor) -> Tensor:
    """Of the positive class."""
    below_even, most = graph.apply("Sub", float(odds.score_at(0)), graph.as_double(score)), float(odds.most_doublings)
    halvings = graph.apply("Clip", graph.apply("Div", below_even, float(odds.points_to_double)), -most, most)
    return graph.apply("Div", 1.0, graph.apply("Add", 1.0, graph.apply("Pow", 2.0, halvings)))


def _fired(covered: Sequence[Tensor], order: Iterable[int], inputs: Inputs) -> Output:
    """The numbers of the rules that cover a row, between spaces."""
    graph, text = inputs.graph, inputs.filled("")
    for place in order:
        alone, after = graph.constant(f"{place + 1}"), graph.constant(f" {place + 1}")
        is_first = graph.apply("Equal", text, graph.constant(""))
        longer = graph.apply("Where", is_first, alone, graph.apply("StringConcat", text, after))
        text = graph.apply("Where", covered[place], longer, text)
    return Output("rules", text, object)


def _looked_up(graph: Graph, name: str, values: Sequence[Any], places: Tensor) -> Output:
    """The value at each row's place. Classes that no one type can hold exactly become text."""
    array = np.array(values)
    if array.dtype not in (bool, np.int64, np.float64) or array.tolist() != list(values):
        array = np.array([str(value) for value in values], object)
    return Output(name, graph.apply("Gather", array, places), array.dtype)
