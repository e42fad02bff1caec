"""Sums over the rows of each line: those that it decides in a list, and otherwise those that it covers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulekit.auditing.batch.piece import Piece
from rulekit.auditing.counting.levels import by_then
from rulekit.auditing.counting.tallies import tally
from rulekit.model.alerts import AlertSet
from rulekit.model.risk_lists import MeanList
from rulekit.model.rulesets import Model, RuleList, RuleSet
from rulekit.model.scorecards import Scorecard
from rulekit.values import Array

ALL_ROWS = -1
"""The line that stands for the whole batch."""


def line_count(rules: RuleSet) -> int:
    """Lists and alerts have a last line for the rows that no rule covers."""
    return len(rules) + (rules.decides in ("first", "any"))


def subjects(model: Model) -> Array:
    """For each line, the position in `classes` of the class whose rate it has: the positive one, or else its own."""
    if model.positive is None:
        assert isinstance(model, RuleList)
        return model.label_ids
    return np.full(line_count(model), model.classes.index(model.positive))


def centre_of(rules: RuleSet) -> float:
    """A usual value of a numeric target. Sums are of distances from it, so that their squares keep their digits."""
    if isinstance(rules, Scorecard | MeanList):
        return float(rules.base if isinstance(rules, Scorecard) else rules.default)
    means = rules.measures["mean"]
    return float(np.append(means[np.isfinite(means)], 0)[0])


def line_sums(rules: RuleSet, piece: Piece, levels: Array) -> pd.DataFrame:
    """By group and line, the sums that `_summands` names."""
    outcomes = _outcomes(rules, piece, levels)
    summands = _summands(piece, outcomes)
    parts = [tally({"group": piece.groups, "line": ALL_ROWS}, summands)]
    if rules.ordered:
        return pd.concat([*parts, tally({"group": piece.groups, "line": levels}, summands)])
    if isinstance(rules, AlertSet):
        left = levels == 1
        sums = {name: values[left] for name, values in summands.items()}
        parts.append(tally({"group": piece.groups[left], "line": len(rules)}, sums))
    if isinstance(rules, Model) or piece.numbers is not None:
        parts += _covering(piece, np.arange(len(rules)), rules, summands)
    else:
        for positions, some in by_then(rules):
            parts += _covering(piece, positions, some, _summands(piece, piece.holds(some[0].then)))
    return pd.concat(parts)


def _outcomes(rules: RuleSet, piece: Piece, levels: Array) -> Array:
    """For each row, what its lines' rates or means are of. The rules of a plain set each have their own THEN."""
    if piece.numbers is not None:
        return piece.numbers - centre_of(rules)
    is_hit = np.zeros(len(piece), bool)
    if isinstance(rules, Model):
        subject = subjects(rules)[levels] if rules.ordered else rules.classes.index(rules.positive)
        is_hit = piece.labels == subject
    return np.where(piece.labelled, is_hit, np.nan)


def _summands(piece: Piece, outcomes: Array) -> dict[str, Array]:
    """What each row adds. A name that ends in `squares` is the same sum by squared weight."""
    known = ~np.isnan(outcomes)
    outcomes = np.where(known, outcomes, 0)

    def both(values: Array) -> tuple[Array, Array]:
        weighted = piece.weights * values
        return weighted, weighted if piece.squares is piece.weights else piece.squares * values

    summands = {"rows": piece.weights, "squares": piece.squares}
    summands["labelled"], summands["labelled_squares"] = (piece.weights, piece.squares) if known.all() else both(known)
    if piece.numbers is None:
        summands["hits"], summands["hit_squares"] = both(outcomes)
    else:
        summands["distance"], summands["squared_distance"] = piece.weights * outcomes, piece.weights * outcomes**2
    return summands


def _covering(piece: Piece, positions: Array, rules: RuleSet, summands: dict[str, Array]) -> Iterator[pd.DataFrame]:
    groups = np.unique(piece.groups).tolist()
    for group in groups:
        values = list(summands.values())
        if len(groups) > 1:
            inside = {id(each): each * (piece.groups == group) for each in values}
            values = [inside[id(each)] for each in values]
        index = pd.MultiIndex.from_product([[group], positions], names=["group", "line"])
        yield pd.DataFrame(piece.sums(rules, values), index, list(summands))
