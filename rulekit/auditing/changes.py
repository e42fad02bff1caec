"""The rows to which two sets of rules give different answers, the rules responsible, and the sums of a comparison."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.auditing.batch import Piece
from rulekit.auditing.counts import centre_of, number_terms
from rulekit.auditing.edits import partners
from rulekit.auditing.levels import as_keys, by_then, class_places, first_two, levels_of, predictions_at
from rulekit.auditing.scores import Tallies, moments, tally
from rulekit.model.familiarity import unfamiliar_conditions
from rulekit.model.outcomes import label_column
from rulekit.model.rulesets import Model, RuleSet
from rulekit.model.scorecards import Scorecard
from rulekit.rules.condition import Condition, format_conditions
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


def rule_names(rules: RuleSet) -> list[int | str]:
    """For each position in a `Side`. The last stands for no rule."""
    return [*range(1, len(rules) + 1), "default" if rules.ordered else "none"]


def changed_rows(old: RuleSet, new: RuleSet, piece: Piece, changes: Changes, classes: list[Value]) -> pd.DataFrame:
    """What rulekit adds to each such row, indexed by its position in the piece."""
    rows = np.unique(changes.rows)
    columns: dict[str, Any] = {"row": piece.row_numbers[rows]}
    if isinstance(old, Model) and isinstance(new, Model):
        sides = {"old": _of_a_model(old, changes.old, classes), "new": _of_a_model(new, changes.new, classes)}
        for name in ("prediction", "rule", "reason"):
            columns |= {f"{side}_{name}": own[name] for side, own in sides.items()}
    else:
        thens = np.array([format_conditions(then) for then in thens_of(old, new)], object)
        for name, rule_name, side in (("lost", "old_rule", changes.old), ("gained", "new_rule", changes.new)):
            says = side.answers != NOTHING
            by_row = pd.DataFrame({"then": thens[side.answers[says]], "rule": (side.rules[says] + 1).astype(str)})
            grouped = by_row.groupby(changes.rows[says])
            columns[name] = grouped["then"].agg("; ".join).reindex(rows, fill_value="").to_numpy(object)
            columns[rule_name] = grouped["rule"].agg(" ".join).reindex(rows, fill_value="").to_numpy(object)
    return pd.DataFrame(columns, index=rows)


def _of_a_model(model: Model, side: Side, classes: list[Value]) -> dict[str, Any]:
    predictions = side.answers
    if model.classes:
        predictions = label_column(classes, classes).to_numpy()[side.answers]
    reasons = [*model.rule_lines, *(model.closing_lines if model.ordered else [""])]
    return {
        "prediction": predictions,
        "rule": np.array([str(name) for name in rule_names(model)], object)[side.rules],
        "reason": np.array(reasons, object)[side.rules],
    }


SIDES = ("old", "new")


@dataclass(frozen=True, eq=False)
class ComparisonCounts(Tallies):
    """`rows` is always a sum of weights, and `squares` the same of squared weights."""

    totals: pd.DataFrame
    """By group, label, and whether the row `changed`."""
    moves: pd.DataFrame
    """The changes, by group, `old` and `new` answer, rules and label. Of two numbers, the higher is 1, the lower 0."""
    unfamiliar: pd.DataFrame
    """By side and tested column."""
    levels: pd.DataFrame | None
    """For models of classes: by group, the level in each, and label."""
    moments: pd.DataFrame | None
    """For numbers, of the labelled rows. For plain sets, of the rows that can bear out a THEN."""
    covered: pd.DataFrame | None
    """For plain sets: `moments` of all rows."""


def count_piece(old: RuleSet, new: RuleSet, piece: Piece, classes: list[Value]) -> tuple[ComparisonCounts, Changes]:
    weights = {"rows": piece.weights, "squares": piece.squares}
    levels = terms = covered = None
    if isinstance(old, Model) and isinstance(new, Model):
        changes, found, predictions = between_models(old, new, piece, classes)
        if old.classes:
            keys = {"group": piece.groups, "old": as_keys(old, found[0]), "new": as_keys(new, found[1])}
            levels = tally(keys | {"label": piece.labels}, weights)
        else:
            by_side = {f"{side}_": each for side, each in zip(SIDES, predictions, strict=True)}
            terms = moments(piece, number_terms(piece, centre_of(old), by_side), piece.labelled)
    else:
        changes, covers, borne_out, is_known = between_sets(old, new, piece)
        terms = moments(piece, dict(zip(SIDES, borne_out, strict=True)), is_known)
        covered = moments(piece, dict(zip(SIDES, covers, strict=True)), np.ones(len(piece), bool))
    changed = np.bincount(changes.rows, minlength=len(piece)) > 0
    counts = ComparisonCounts(
        totals=tally({"group": piece.groups, "label": piece.labels, "changed": changed}, weights),
        moves=_moves(piece, changes, are_numbers=isinstance(old, Model) and not old.classes),
        unfamiliar=_unfamiliar([old, new], piece),
        levels=levels,
        moments=terms,
        covered=covered,
    )
    return counts, changes


def _moves(piece: Piece, changes: Changes, are_numbers: bool) -> pd.DataFrame:
    old, new, weights = changes.old.answers, changes.new.answers, piece.weights[changes.rows]
    sums = {"rows": weights}
    if are_numbers:
        assert piece.numbers is not None
        actual = piece.numbers[changes.rows]
        amounts = {"old": old, "new": new, "actual": actual}
        amounts |= {"old_error": np.abs(old - actual), "new_error": np.abs(new - actual)}
        sums |= {f"{name}_sum": weights * np.nan_to_num(values) for name, values in amounts.items()}
        old, new = (old > new).astype(np.intp), (new > old).astype(np.intp)
    keys = {"group": piece.groups[changes.rows], "old": old, "new": new}
    return tally(keys | {"old_rule": changes.old.rules, "new_rule": changes.new.rules, "label": changes.labels}, sums)


def _unfamiliar(rule_sets: list[RuleSet], piece: Piece) -> pd.DataFrame:
    lines = [
        (side, name, piece.passing(unfamiliar_conditions(name, reading), place)[:, 0].sum())
        for place, (side, rules) in enumerate(zip(SIDES, rule_sets, strict=True))
        for name, reading in rules.tested.items()
        if not reading.item
    ]
    return pd.DataFrame(lines, columns=["side", "column", "rows"]).set_index(["side", "column"])
