"""The rows to which two sets of rules give different answers, the rules responsible, and the sums of a comparison."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.auditing.batch import Piece
from rulekit.auditing.counts import AdditiveCounts, by_then, predictions_of, rule_labels, sums_by
from rulekit.deciding.arrays import first_two, label_column
from rulekit.measuring.question import places_of, with_further
from rulekit.measuring.sums import KeyedSums
from rulekit.measuring.tallies import Answers, Tally, tally, tally_terms
from rulekit.model.familiarity import unfamiliar_conditions
from rulekit.model.models import Model
from rulekit.model.pairing import partners
from rulekit.model.sets import RuleSet
from rulekit.rules.condition import Condition, format_conditions
from rulekit.table.table import Table
from rulekit.values import Array, Value

SIDES = ("old", "new")
_SAME_PROBABILITY = 1e-9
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


class SetChanges(NamedTuple):
    changes: Changes
    covered: Array  # [set, row]
    borne_out: Array  # [set, row]: some rule that covers the row is right about it
    is_known: Array  # whether the row can bear out any THEN


def between_models(
    models: Sequence[Model], piece: Piece, predictions: Sequence[Array], classes: list[Value]
) -> Changes:
    """`predictions` are each model's numbers, or positions among `classes` or among the actions of both."""
    rows = np.flatnonzero(predictions[0] != predictions[1])
    sides = []
    for side, (model, table) in enumerate(zip(models, piece.tables, strict=True)):
        ours, theirs = predictions[side][rows], predictions[1 - side][rows]
        if model.pushes is None:
            responsible = table.coverage(model).first()[rows]
        else:
            towards, away = (ours, theirs) if model.classes else ((ours > theirs) * 1, (ours < theirs) * 1)
            pushes = _own_pushes(models, piece, rows, side, classes)
            responsible = _pushing_most(pushes, towards, away, len(model))
        sides.append(Side(ours, responsible))
    return Changes(rows, sides[0], sides[1], piece.labels[rows])


def actions_of(old: RuleSet, new: RuleSet) -> list[Value]:
    """Those of both, if both give actions. A row then changes with its action, and not only with its class."""
    models = [each for each in (old, new) if isinstance(each, Model) and each.gives_actions]
    return list(with_further(models[0].choices, models[1].choices)) if len(models) == 2 else []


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
    return np.asarray(np.append(positions, len(rules))[first_two(table.coverage(some))[0]])


def _own_pushes(
    models: Sequence[Model], piece: Piece, rows: Array, side: int, classes: list[Value]
) -> Iterator[list[tuple[Array, Array]]]:
    """For each rule of one side: which of these rows it fits, and how it pushes them towards each class. Its partner
    in the other model follows with the opposite sign, since points that a row gets either way explain no change."""
    ours, theirs = (_pushes(models[each], classes) for each in (side, 1 - side))
    assert ours is not None
    matched = {}
    if theirs is not None and models[0].default_level.ndim == models[1].default_level.ndim:
        pairs = partners(*models).items()
        matched = dict(pairs) if side else {old: new for new, old in pairs}
    fits, partner_fits = (piece.tables[each].coverage(models[each]).matrix()[:, rows] for each in (side, 1 - side))
    for position, pushes in enumerate(ours):
        partner = matched.get(position)
        opposed = [] if partner is None or theirs is None else [(partner_fits[partner], -theirs[partner])]
        yield [(fits[position], pushes), *opposed]


def _pushes(model: Model, classes: list[Value]) -> Array | None:
    """The model's own, with a column for each of the batch's classes."""
    if (own := model.pushes) is None or not model.classes:
        return own
    pushes = np.zeros((len(model), len(classes)))
    pushes[:, places_of(model.classes, classes)] = own
    return pushes


def _pushing_most(rules: Iterable[list[tuple[Array, Array]]], towards: Array, away: Array, nobody: int) -> Array:
    """For each row, the rule that fits it and pushes it furthest towards its answer, and away from the other."""
    best, furthest = np.full(len(towards), nobody), np.zeros(len(towards))
    for position, parts in enumerate(rules):
        push = parts[0][0] * sum(fits * (pushes[towards] - pushes[away]) for fits, pushes in parts)
        best[push > furthest] = position
        furthest = np.maximum(push, furthest)
    return best


def rule_names(rules: RuleSet) -> list[int | str]:
    """For each position in a `Side`. The last stands for no rule."""
    return [*rule_labels(rules), "default" if rules.ordered else "none"]


def changed_rows(old: RuleSet, new: RuleSet, piece: Piece, changes: Changes, classes: list[Value]) -> pd.DataFrame:
    """What rulekit adds to each such row, indexed by its position in the piece."""
    rows = np.unique(changes.rows)
    columns: dict[str, Any] = {"row": piece.row_numbers[rows]}
    if isinstance(old, Model) and isinstance(new, Model):
        classes = actions_of(old, new) or classes
        sides = {"old": _of_a_model(old, changes.old, classes), "new": _of_a_model(new, changes.new, classes)}
        for name in ("prediction", "rule", "reason"):
            columns |= {f"{side}_{name}": own[name] for side, own in sides.items()}
    else:
        thens = np.array([format_conditions(then) for then in thens_of(old, new)], object)
        for name, rule_name, side, rules in (
            ("lost", "old_rule", changes.old, old),
            ("gained", "new_rule", changes.new, new),
        ):
            says, names = side.answers != NOTHING, np.array(rules.rule_names, object)
            by_row = pd.DataFrame({"then": thens[side.answers[says]], "rule": names[side.rules[says]]})
            grouped = by_row.groupby(changes.rows[says])
            columns[name] = grouped["then"].agg("; ".join).reindex(rows, fill_value="").to_numpy(object)
            columns[rule_name] = grouped["rule"].agg(" ".join).reindex(rows, fill_value="").to_numpy(object)
    return pd.DataFrame(columns, index=rows)


def _of_a_model(model: Model, side: Side, classes: list[Value]) -> dict[str, Any]:
    predictions = side.answers
    if model.classes:
        predictions = label_column(classes, classes).to_numpy()[side.answers]
    reasons = [*model.rule_lines, *(model.closing_lines[:1] if model.ordered else [""])]
    return {
        "prediction": predictions,
        "rule": np.array([str(name) for name in rule_names(model)], object)[side.rules],
        "reason": np.array(reasons, object)[side.rules],
    }


@dataclass(frozen=True, eq=False)
class ComparisonCounts(AdditiveCounts):
    """`rows` is always a sum of weights, and `squares` the same of squared weights."""

    totals: pd.DataFrame
    """By group, label, whether the row `changed`, and cluster."""
    moves: pd.DataFrame
    """The changes, by group, `old` and `new` answer, rules and label. Of two numbers, the higher is 1, the lower 0."""
    unfamiliar: pd.DataFrame
    """By side and tested column."""
    tally: Tally
    """Of both models. For plain sets, it has the term `borne_out`, over the rows that can bear out a THEN."""
    covered: Tally | None = None
    """For plain sets: the term `covered`, over all rows."""
    predicted: pd.DataFrame | None = None
    """For models of classes: by group, and by the `old` and the `new` prediction."""
    probabilities: pd.DataFrame | None = None
    """If both give them: by class, the rows for which it has become `likelier`, and `less_likely`."""


def count_changes(old: RuleSet, new: RuleSet, piece: Piece, classes: list[Value]) -> tuple[ComparisonCounts, Changes]:
    outcomes = piece.outcomes
    counts: dict[str, Any] = {}
    if isinstance(old, Model) and isinstance(new, Model):
        models = old, new
        levels = [(each, each.levels(table)) for each, table in zip(models, piece.tables, strict=True)]
        answers = [Answers.of(each, own, classes) for each, own in levels]
        told = predictions = list(map(predictions_of, answers))
        if actions := actions_of(old, new):
            told = [places_of(each.choices, actions)[each.choices_at(own)] for each, own in levels]
        changes = between_models(models, piece, told, classes)
        counts["tally"] = tally(outcomes, *answers)
        if old.classes:
            keys = {"group": piece.groups, **dict(zip(SIDES, predictions, strict=True))}
            counts["predicted"] = sums_by(keys, {"rows": piece.weights})
        if old.gives_probabilities and new.gives_probabilities:
            counts["probabilities"] = _probability_moves(answers, piece.weights)
    else:
        changes, covers, borne_out, is_known = between_sets(old, new, piece)
        counts["tally"] = tally_terms(outcomes.take(is_known), *({"borne_out": each[is_known]} for each in borne_out))
        counts["covered"] = tally_terms(outcomes, *({"covered": each} for each in covers))
    changed = np.bincount(changes.rows, minlength=len(piece)).clip(max=1)
    keys = {"group": piece.groups, "label": piece.labels, "changed": changed, "cluster": piece.clusters}
    return ComparisonCounts(
        totals=sums_by(keys, {"rows": piece.weights, "squares": piece.squares}),
        moves=_moves(piece, changes, are_numbers=isinstance(old, Model) and not old.classes),
        unfamiliar=_unfamiliar([old, new], piece),
        **counts,
    ), changes


def _probability_moves(answers: Sequence[Answers], weights: Array) -> pd.DataFrame:
    pairs = KeyedSums.of(dict(zip(SIDES, (each.of_row for each in answers), strict=True)), [weights])
    old, new = (np.asarray(each.probabilities)[pairs.keys[side]] for side, each in zip(SIDES, answers, strict=True))
    moves = {"likelier": new - old > _SAME_PROBABILITY, "less_likely": old - new > _SAME_PROBABILITY}
    return pd.DataFrame({name: pairs.values[:, 0] @ has_moved for name, has_moved in moves.items()}).rename_axis(
        "class"
    )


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
    return sums_by(keys | {"old_rule": changes.old.rules, "new_rule": changes.new.rules, "label": changes.labels}, sums)


def _unfamiliar(rule_sets: list[RuleSet], piece: Piece) -> pd.DataFrame:
    lines = [
        (side, name, piece.passing(unfamiliar_conditions(name, reading), place)[:, 0].sum())
        for place, (side, rules) in enumerate(zip(SIDES, rule_sets, strict=True))
        for name, reading in rules.tested.items()
        if not reading.item
    ]
    return pd.DataFrame(lines, columns=["side", "column", "rows"]).set_index(["side", "column"])
