"""Rows and what models say of them, reduced to sums that merge. Every figure follows from a tally.

A tally's size depends on the different answers, the classes, the groups and the folds, and on the clusters up to a
limit. So the pieces of a file, the grouped sums of an engine and the folds of a table all give the same kind of thing.
A model with no `key_step` may give a different answer for each combination of rules that fire.
"""

import abc
import dataclasses
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from rulekit.measuring.averages import weights_and_squares
from rulekit.measuring.question import Question, places_of
from rulekit.measuring.sums import KeyedSums, distinct_entries
from rulekit.measuring.totals import ClassTotals, TermTotals, Totals
from rulekit.model.models import Model
from rulekit.table.clusters import ALONE, few_clusters
from rulekit.table.table import Table
from rulekit.values import Array, Value

# Numbers are summed in a unit this far below the largest of them, so that no fourth power overflows or vanishes.
_HEADROOM = 2.0**100
_TRACE = 1e-12  # of all rows
_POWERS_OF_UNIT = {"distance": 1, "squared_distance": 2, "absolute_error": 1, "squared_error": 2, "guess_error": 1}


class Outcomes(NamedTuple):
    """What is true of some rows, and how they count. Each of the last three is an array, or one number for all."""

    actual: Array
    """Positions among the classes, or numbers. A row with a negative position, or with NaN, is left out."""
    weights: Array
    """Weight times count."""
    squares: Array
    """Squared weight times count."""
    by: Any = 0
    fold: Any = 0
    cluster: Any = ALONE
    """Rows that share this number vary as one."""

    @staticmethod
    def of(table: Table, classes: Sequence[Value] | None = None, has_clusters: bool = True) -> "Outcomes":
        """Those of a table in memory. By default the classes are its own. Only intervals need the clusters."""
        if table.target is None:
            actual = np.zeros(len(table))
        elif table.numbers is not None:
            actual = table.numbers
        else:
            actual = table.labels if classes is None else places_of(table.classes, classes)[table.labels]
        clusters = table.clusters if has_clusters and table.clusters is not None else ALONE
        return Outcomes(actual, *weights_and_squares(table), cluster=clusters)

    def take(self, rows: Array | slice) -> "Outcomes":
        return Outcomes._make(each[rows] if np.ndim(each) else each for each in self)


class Answers(NamedTuple):
    """What a model, or a baseline, says: numbers, or positions among the classes with a probability for each class."""

    predicted: Array
    probabilities: Array | None = None  # [answer, class]
    of_row: Array | None = None
    """Which of these answers each row gets. Without it, there is one for each row."""

    @staticmethod
    def of(model: Model, levels: Array, classes: Sequence[Value]) -> "Answers":
        """What a model says at these levels. `classes` must hold its own."""
        if not model.classes:
            return Answers(np.asarray(model.predictions_at(levels), np.float64))
        levels = model.keys(levels)
        firsts, of_row = distinct_entries(np.atleast_2d(levels.T), len(levels))
        places = places_of(model.classes, classes)
        probabilities = np.zeros((len(firsts), len(classes)))
        probabilities[:, places] = model.probabilities_at(levels[firsts])
        return _each_once(places[model.predictions_at(levels[firsts])], probabilities).take(of_row)

    def take(self, rows: Array | slice) -> "Answers":
        if self.of_row is not None:
            return self._replace(of_row=self.of_row[rows])
        return Answers(self.predicted[rows], None if self.probabilities is None else self.probabilities[rows])

    def widened(self, classes: int) -> Array:
        """`probabilities`, with 0 for the classes that have been met since."""
        assert self.probabilities is not None
        further = classes - self.probabilities.shape[1]
        return np.pad(self.probabilities, [(0, 0), (0, further)]) if further else self.probabilities


@dataclass(frozen=True, eq=False)
class Tally(abc.ABC):
    """Sums by `by`, `fold` and `cluster`, for one model or for two. A model's position among them is its `side`."""

    sums: KeyedSums

    @property
    def rows(self) -> float:
        """The labelled rows, by weight."""
        return float(self.sums.values[:, 0].sum())

    def of_group(self, code: int) -> Self:
        fields = {name: each for name, each in vars(self).items() if isinstance(each, KeyedSums)}
        kept: dict[str, Any] = {name: each.take(each.keys["by"] == code) for name, each in fields.items()}
        return dataclasses.replace(self, **kept)

    def pooled(self) -> Self:
        """The same with no groups and no clusters, which is all that values need.

        Rows may be taken away by adding them with negative weights. What rounding leaves of those is dropped here.
        """
        sums = _summed({**self.sums.keys, "by": 0, "cluster": ALONE}, self.sums.values.T)
        weights = np.abs(sums.values[:, 0])
        return dataclasses.replace(self, sums=sums.take(weights > _TRACE * weights.sum()))

    def cells(self, question: Question, side: int = 0) -> ClassTotals:
        """The totals of a tally of classes."""
        totals = self.totals(question, side)
        assert isinstance(totals, ClassTotals)
        return totals

    @abc.abstractmethod
    def totals(self, question: Question, side: int = 0) -> Totals:
        """What the metrics read."""

    @abc.abstractmethod
    def __add__(self, other: Self) -> Self: ...


def tally(outcomes: Outcomes, *answers: Answers, mean: float | None = None) -> Tally:
    """Of one model's answers, or of two. For a number, `mean` is what a guess with no rules would predict."""
    is_number = answers[0].probabilities is None
    is_labelled = ~np.isnan(outcomes.actual) if is_number else outcomes.actual >= 0
    if not is_labelled.all():
        outcomes, answers = outcomes.take(is_labelled), tuple(each.take(is_labelled) for each in answers)
    if is_number:
        return _tally_numbers(outcomes, [each.predicted for each in answers], mean)
    keys = _keys_of(outcomes) | {"actual": outcomes.actual}
    for side, each in enumerate(answers):
        keys[_answer_key(side)] = np.arange(len(each.predicted)) if each.of_row is None else each.of_row
    sums = _summed(keys, [outcomes.weights, outcomes.squares])
    return _ClassTally(sums, tuple(each._replace(of_row=None) for each in answers))


def tally_model(model: Model, table: Table, question: Question, mean: float | None = None) -> Tally:
    """Of all rows of a table in memory. By default a guess predicts their own mean."""
    outcomes = Outcomes.of(table, question.classes or None)
    if mean is None and not model.classes:
        mean = float(np.average(outcomes.actual, weights=outcomes.weights))
    return tally(outcomes, Answers.of(model, model.levels(table), question.classes), mean=mean)


def tally_terms(outcomes: Outcomes, *sides: Mapping[str, Array]) -> "_TermTally":
    """Of any numbers that each row has, under the same names for each side. `actual` plays no part."""
    ones = np.ones(len(outcomes.weights))
    terms = np.array([values for side in sides for values in (ones, *side.values())], np.float64)
    keys = _keys_of(outcomes)
    alone = np.flatnonzero(np.broadcast_to(outcomes.cluster == ALONE, len(ones)))
    strata = {name: np.broadcast_to(keys[name], len(ones))[alone] for name in ("by", "fold")}
    firsts, kinds = distinct_entries(strata.values(), len(alone))
    members = np.split(alone[np.argsort(kinds, kind="stable")], np.cumsum(np.bincount(kinds)))[:-1]
    products = []
    for rows in members:
        some = terms if len(rows) == len(ones) else terms[:, rows]
        products.append((some * outcomes.squares[rows]) @ some.T)
    return _TermTally(
        _summed(keys, terms * outcomes.weights),
        KeyedSums({name: key[firsts] for name, key in strata.items()}, np.reshape(products, (-1, len(terms) ** 2))),
        ("rows", *sides[0]),
    )


def merged(tallies: Iterable[Tally]) -> Tally:
    first, *others = tallies
    return sum(others, first)


@dataclass(frozen=True, eq=False)
class _ClassTally(Tally):
    """`sums` has weights and squared weights, also by the actual class and by the position in each side's `answers`."""

    answers: tuple[Answers, ...]

    def __add__(self, other: Self) -> Self:
        keys, summands = self.sums.stacked(other.sums)
        is_theirs, answers = np.arange(summands.shape[1]) >= len(self.sums), []
        for side, (ours, theirs) in enumerate(zip(self.answers, other.answers, strict=True)):
            classes = max(np.asarray(each.probabilities).shape[1] for each in (ours, theirs))
            predicted = np.append(ours.predicted, theirs.predicted)
            probabilities = np.vstack([ours.widened(classes), theirs.widened(classes)])
            both = _each_once(predicted, probabilities).take(keys[_answer_key(side)] + is_theirs * len(ours.predicted))
            keys[_answer_key(side)] = np.asarray(both.of_row)
            answers.append(both._replace(of_row=None))
        return type(self)(_summed(keys, summands), tuple(answers))

    def totals(self, question: Question, side: int = 0) -> ClassTotals:
        """Both sides have the same cells, so that their influences can be subtracted."""
        sums = self.sums.take(self.sums.values[:, 0] > 0)
        keys, (weights, squares) = sums.keys, sums.values.T
        firsts, cells = distinct_entries(
            (key for name, key in keys.items() if name not in ("by", "cluster")), len(sums)
        )
        is_alone = keys["cluster"] == ALONE
        answers, places = self.answers[side], keys[_answer_key(side)][firsts]
        return ClassTotals(
            question=question,
            rows=np.bincount(cells, weights, len(firsts)),
            clusters=distinct_entries([keys["cluster"][~is_alone]], int((~is_alone).sum()))[1],
            cell_of_entry=cells[~is_alone],
            rows_of_entry=weights[~is_alone],
            squares=np.bincount(cells, squares, len(firsts)),
            alone_squares=np.bincount(cells, squares * is_alone, len(firsts)),
            actual=keys["actual"][firsts].astype(np.intp),
            predicted=answers.predicted[places],
            probabilities=answers.widened(len(question.classes))[places],
            fold=keys["fold"][firsts],
        )


@dataclass(frozen=True, eq=False)
class _TermTally(Tally):
    """`sums` has each side's terms by weight. Those of a number are distances from `centre`, in `unit`s."""

    products: KeyedSums
    """Of each two terms by squared weight, over the rows in no cluster."""
    names: tuple[str, ...]
    centre: float = 0.0
    unit: float = 1.0

    def __add__(self, other: Self) -> Self:
        if not len(self.sums) or not len(other.sums):
            return self if len(self.sums) else other
        unit = max(self.unit, other.unit, _power_of_two(other.centre - self.centre) / _HEADROOM)
        ours, theirs = self._in_terms_of(self.centre, unit), other._in_terms_of(self.centre, unit)
        return dataclasses.replace(
            ours,
            sums=_summed(*ours.sums.stacked(theirs.sums)),
            products=KeyedSums.of(*ours.products.stacked(theirs.products)),
        )

    def totals(self, question: Question, side: int = 0) -> TermTotals:
        values, clusters = self.sums.values, self.sums.keys["cluster"]
        is_clustered = clusters != ALONE
        return TermTotals(
            question=question,
            rows=values.sum(axis=0),
            places={name: side * len(self.names) + place for place, name in enumerate(self.names)},
            unit=self.unit,
            by_cluster=KeyedSums.of({"cluster": clusters[is_clustered]}, values[is_clustered].T).values,
            alone_products=self.products.values.sum(axis=0).reshape(values.shape[1], -1),
        )

    def _in_terms_of(self, centre: float, unit: float) -> Self:
        """Each new term is a weighted sum of the old ones."""
        if (centre, unit) == (self.centre, self.unit):
            return self
        scale, shift = self.unit / unit, (self.centre - centre) / unit
        of_a_side = np.diag([scale ** _POWERS_OF_UNIT.get(name, 0) for name in self.names])
        rows, distance, squared = map(self.names.index, ("rows", "distance", "squared_distance"))
        of_a_side[distance, rows] = shift
        of_a_side[squared, [rows, distance]] = shift**2, 2 * shift * scale
        change = np.kron(np.eye(self.sums.values.shape[1] // len(self.names)), of_a_side)
        sums = KeyedSums(self.sums.keys, self.sums.values @ change.T)
        products = KeyedSums(self.products.keys, self.products.values @ np.kron(change, change).T)
        return type(self)(sums, products, self.names, centre, unit)


def _tally_numbers(outcomes: Outcomes, predictions: Sequence[Array], mean: float | None) -> Tally:
    actual = outcomes.actual
    centre = float(np.median(actual)) if len(actual) else 0.0
    shared = {"distance": actual - centre} | ({} if mean is None else {"guess_error": np.abs(actual - mean)})
    errors = [np.abs(predicted - actual) for predicted in predictions]
    largest = max(float(np.abs(each).max(initial=0)) for each in (*shared.values(), *errors))
    unit = max(_power_of_two(largest) / _HEADROOM, sys.float_info.min)
    shared = {name: values / unit for name, values in shared.items()}
    shared["squared_distance"] = shared["distance"] ** 2
    sides = [shared | {"absolute_error": each / unit, "squared_error": (each / unit) ** 2} for each in errors]
    return dataclasses.replace(tally_terms(outcomes, *sides), centre=centre, unit=unit)


def _each_once(predicted: Array, probabilities: Array) -> Answers:
    """Equal answers become one, so that rows share a cell whether or not they came in one piece."""
    firsts, kinds = distinct_entries([predicted, *probabilities.T], len(predicted))
    return Answers(predicted[firsts], probabilities[firsts], kinds)


def _power_of_two(number: float) -> float:
    """One near the number, or 0. To divide by it loses no digit."""
    return math.ldexp(1, math.frexp(number)[1]) if number else 0.0


def _keys_of(outcomes: Outcomes) -> dict[str, Any]:
    return {"by": outcomes.by, "fold": outcomes.fold, "cluster": outcomes.cluster}


def _answer_key(side: int) -> str:
    return f"answer {side}"


def _summed(keys: Mapping[str, Any], summands: Sequence[Array] | Array) -> KeyedSums:
    clusters = few_clusters(keys["cluster"]) if np.ndim(keys["cluster"]) else keys["cluster"]
    return KeyedSums.of({**keys, "cluster": clusters}, summands)
