"""A row's level: the one number that settles what a model says of it. Rows are tallied by level.

It is the deciding line of a list, and the score of a scorecard. For alerts it is 0 if the row is flagged, and else 1.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulekit.errors import InputError
from rulekit.model.alerts import AlertSet
from rulekit.model.risk_lists import MeanList, RiskList
from rulekit.model.rulesets import Model, RuleList, RuleSet
from rulekit.model.scorecards import Scorecard
from rulekit.model.training_figures import MOST_SCORES
from rulekit.rules.array import distinct_rows
from rulekit.table.coverage import pack_bits, unpack_bits
from rulekit.table.table import Table
from rulekit.values import Array, Value, value_text


class Reliance(NamedTuple):
    """An entry for each row and rule without which the row would have another level, its `spare` one."""

    rules: Array
    rows: Array
    spare: Array


def levels_of(model: Model, table: Table) -> Array:
    if isinstance(model, Scorecard):
        return model.answers(table)["score"].to_numpy()
    if not isinstance(model, RuleList | MeanList | AlertSet):
        raise InputError(f"A {type(model).__name__} is not one of the kinds of model that a rules file can hold.")
    first = table.coverage(model).first()
    return first if model.ordered else (first == len(model)).astype(np.int64)


def reliance(model: Model, table: Table, levels: Array) -> Reliance:
    if isinstance(model, Scorecard):
        rules, rows = np.nonzero(table.coverage(model).matrix())
        return Reliance(rules, rows, levels[rows] - model.points[rules])
    first, second = first_two(model, table)
    nobody = len(model)
    rows = np.flatnonzero(first < nobody if model.ordered else (first < nobody) & (second == nobody))
    return Reliance(first[rows], rows, second[rows] if model.ordered else np.ones(len(rows), np.int64))


def first_two(rules: RuleSet, table: Table) -> tuple[Array, Array]:
    """For each row, the positions of the first and the second rule that cover it, or `len(rules)`."""
    nobody = len(rules)
    first, second = np.full((2, len(table)), nobody)
    if table.baskets is not None:  # where few rules cover a row, lists of them are far quicker than bitsets
        coverage = table.coverage(rules)
        for rows in coverage.stretches():
            by_row = coverage.row_lists(rows).tocsc().sorted_indices()
            for rank, positions in enumerate((first[rows], second[rows])):
                has_one = np.diff(by_row.indptr) > rank
                positions[has_one] = by_row.indices[by_row.indptr[:-1][has_one] + rank]
        return first, second
    for some, rows, bits in table.coverage(rules).blocks():
        firsts, seconds = first[rows], second[rows]
        by_none, by_one = pack_bits(firsts == nobody), pack_bits((firsts < nobody) & (seconds == nobody))
        for position, covered in enumerate(bits, some.start):
            once, twice = covered & by_none, covered & by_one
            for found, positions in ((once, firsts), (twice, seconds)):
                if found.any():
                    positions[unpack_bits(found, len(positions))] = position
            by_none ^= once
            by_one ^= once | twice
    return first, second


def by_then(rules: RuleSet) -> Iterator[tuple[Array, RuleSet]]:
    """For each different THEN, the positions of the rules that have it, and those rules."""
    firsts, kinds = distinct_rows(rules.then_ids)
    for kind in range(len(firsts)):
        positions = np.flatnonzero(kinds == kind)
        yield positions, rules.take(positions)


def score_step(model: Model) -> int:
    """How many neighbouring scores share a level. It is 1 unless a scorecard of classes can have very many."""
    if not isinstance(model, Scorecard) or not model.classes or 2 ** len(model) <= MOST_SCORES:
        return 1
    unit = math.gcd(*model.points.tolist()) or 1
    width = int(np.abs(model.points).sum())
    return 1 if width // unit < MOST_SCORES else math.ceil(width / MOST_SCORES)


def as_keys(model: Model, levels: Array) -> Array:
    """Levels of a model of classes, few enough to tally by. No step straddles the cutoff, so predictions are exact."""
    step = score_step(model)
    if step == 1:
        return levels
    assert isinstance(model, Scorecard) and model.cutoff is not None
    return np.asarray(levels - (levels - model.cutoff) % step + step // 2)


def class_places(model: Model, classes: Sequence[Value]) -> Array:
    """The position among `classes` of each of the model's own."""
    texts = [value_text(label) for label in classes]
    return np.array([texts.index(value_text(label)) for label in model.classes])


def gives_probabilities(rules: RuleSet) -> bool:
    """A typed list or set of alerts only states classes."""
    if isinstance(rules, RiskList | Scorecard):
        return bool(rules.classes)
    return isinstance(rules, RuleList | AlertSet) and rules.captured is not None


def predictions_at(model: Model, levels: Array) -> Array:
    """Numbers, or positions in the model's `classes`."""
    if isinstance(model, MeanList):
        return np.asarray(model.values[levels])
    if isinstance(model, RuleList | AlertSet):
        return np.asarray(np.array([model.classes.index(label) for label in model.labels])[levels])
    assert isinstance(model, Scorecard)
    if model.odds is None:
        return levels
    positive = model.classes.index(model.odds.positive)
    return np.where(levels >= model.cutoff, positive, 1 - positive)


def probabilities_at(model: Model, levels: Array) -> Array:
    """[level, position in the model's `classes`]."""
    if isinstance(model, RuleList | AlertSet):
        return np.asarray(model.probabilities[levels])
    assert isinstance(model, Scorecard) and model.odds is not None
    chance = model.odds.probability(levels)
    return np.column_stack([chance if label == model.positive else 1 - chance for label in model.classes])
