"""The rows to which two sets of rules give different answers, and the pair of rules responsible for each."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rulekit.auditing.batch.piece import Piece
from rulekit.auditing.counting.levels import by_then, class_places, first_two, levels_of, predictions_at
from rulekit.auditing.pairing import partners
from rulekit.model.rulesets import Model, RuleSet
from rulekit.model.scorecards import Scorecard
from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.values import Array, Value

NOTHING = -1
"""What a plain set says of a row in place of a THEN."""


class Side(NamedTuple):
    """What one set of rules says, for each change."""

    answers: Array
    """A number, a position among the batch's classes, or for a plain set one among `thens_of`."""
    rules: Array
    """The position of the rule responsible, or the number of rules if none is."""


class Changes(NamedTuple):
    """A row changes once between two models. Between plain sets, it does so for each THEN that it gains or loses."""

    rows: Array
    old: Side
    new: Side
    labels: Array
    """The row's label. For a plain set, 1 if the row bears the THEN out, 0 if not, and -1 if that is not known."""


class ModelChanges(NamedTuple):
    changes: Changes
    levels: list[Array]
    predictions: list[Array]


class SetChanges(NamedTuple):
    changes: Changes
    covered: Array  # [set, row]
    borne_out: Array  # [set, row]: some rule that covers the row is right about it
    is_known: Array  # whether the row can bear out any THEN


def between_models(old: Model, new: Model, piece: Piece, classes: list[Value]) -> ModelChanges:
    models = old, new
    levels = [levels_of(model, table) for model, table in zip(models, piece.tables, strict=True)]
    own = [predictions_at(model, each) for model, each in zip(models, levels, strict=True)]
    predictions = own
    if old.classes:
        predictions = [class_places(model, classes)[each] for model, each in zip(models, own, strict=True)]
    rows = np.flatnonzero(predictions[0] != predictions[1])
    sides = []
    for ours, theirs in ((0, 1), (1, 0)):
        model, table = models[ours], piece.tables[ours]
        if not isinstance(model, Scorecard):
            responsible = (levels[ours] if model.ordered else table.coverage(model).first())[rows]
        else:
            is_higher = predictions[ours] > predictions[theirs]
            if model.classes:
                is_higher = own[ours] == model.classes.index(model.positive)
            ways = np.where(is_higher[rows], 1, -1)
            responsible = _pushing_most(_points_of_own(models, piece, rows, ours), ways, len(model))
        sides.append(Side(predictions[ours][rows], responsible))
    return ModelChanges(Changes(rows, sides[0], sides[1], piece.labels[rows]), levels, predictions)


def thens_of(old: RuleSet, new: RuleSet) -> list[tuple[Condition, ...]]:
    return list(dict.fromkeys(some[0].then for rules in (old, new) for _, some in by_then(rules)))


def between_sets(old: RuleSet, new: RuleSet, piece: Piece) -> SetChanges:
    sets = old, new
    parts = [{some[0].then: (positions, some) for positions, some in by_then(rules)} for rules in sets]
    covered, borne_out = np.zeros((2, 2, len(piece)), bool)
    is_known, found = np.zeros(len(piece), bool), [np.zeros((6, 0), np.intp)]
    for place, then in enumerate(thens_of(old, new)):
        firsts = [
            _first(rules, own.get(then), table) for rules, own, table in zip(sets, parts, piece.tables, strict=True)
        ]
        says = np.array([first < len(rules) for first, rules in zip(firsts, sets, strict=True)])
        holds = np.nan_to_num(piece.holds(then), nan=-1).astype(np.intp)
        covered |= says
        borne_out |= says & (holds == 1)
        is_known |= holds >= 0
        rows = np.flatnonzero(says[0] != says[1])
        answers = np.where(says[:, rows], place, NOTHING)
        found.append(np.array([rows, answers[0], firsts[0][rows], answers[1], firsts[1][rows], holds[rows]]))
    rows, old_answers, old_rules, new_answers, new_rules, labels = np.hstack(found)
    changes = Changes(rows, Side(old_answers, old_rules), Side(new_answers, new_rules), labels)
    return SetChanges(changes, covered, borne_out, is_known)


def _first(rules: RuleSet, part: tuple[Array, RuleSet] | None, table: Table) -> Array:
    """For each row, the first of some of the rules that covers it, as a position among them all."""
    if part is None:
        return np.full(len(table), len(rules))
    positions, some = part
    return np.asarray(np.append(positions, len(rules))[first_two(some, table)[0]])


def _points_of_own(models: tuple[Model, Model], piece: Piece, rows: Array, side: int) -> Iterator[Array]:
    """For each rule of one side's scorecard, the points that it gives these rows, less any that its partner in the
    other scorecard gives them. Points that a row gets either way explain no change."""
    card, other = models[side], models[1 - side]
    assert isinstance(card, Scorecard)
    matched, same_points = {}, np.zeros(0)
    if isinstance(other, Scorecard):
        pairs = partners(*models).items()
        matched = dict(pairs) if side else {old: new for new, old in pairs}
        same_points = other.points * (1 if other.positive == card.positive else -1)
    ours, theirs = (piece.tables[each].coverage(models[each]).matrix()[:, rows] for each in (side, 1 - side))
    for position, points in enumerate(card.points):
        partner = matched.get(position)
        yield ours[position] * (points if partner is None else points - same_points[partner] * theirs[partner])


def _pushing_most(points_of_rules: Iterable[Array], ways: Array, nobody: int) -> Array:
    """For each row, the rule that pushes its score furthest its way, which is 1 for up and -1 for down."""
    best, furthest = np.full(len(ways), nobody), np.zeros(len(ways))
    for position, points in enumerate(points_of_rules):
        best[points * ways > furthest] = position
        furthest = np.maximum(points * ways, furthest)
    return best
