"""Every sum that a comparison needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulekit.auditing.batch.piece import Piece
from rulekit.auditing.counting.audit_counts import number_terms
from rulekit.auditing.counting.changes import Changes, between_models, between_sets
from rulekit.auditing.counting.levels import as_keys
from rulekit.auditing.counting.lines import centre_of
from rulekit.auditing.counting.tallies import Tallies, moments, tally
from rulekit.model.familiarity import unfamiliar_conditions
from rulekit.model.rulesets import Model, RuleSet
from rulekit.values import Value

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
