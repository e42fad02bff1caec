"""Every sum that an audit needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulekit.auditing.batch import Piece, watched_conditions
from rulekit.auditing.levels import as_keys, by_then, first_two, levels_of, predictions_at, reliance
from rulekit.auditing.scores import Tallies, moments, tally
from rulekit.model.alerts import AlertSet
from rulekit.model.familiarity import strange_conditions
from rulekit.model.risk_lists import MeanList
from rulekit.model.rulesets import Model, RuleList, RuleSet
from rulekit.model.scorecards import Scorecard
from rulekit.rules.condition import Condition
from rulekit.values import Array


@dataclass(frozen=True, eq=False)
class AuditCounts(Tallies):
    """`rows` is always a sum of weights, and `squares` the same of squared weights."""

    lines: pd.DataFrame
    """By group and line."""
    covered: pd.DataFrame
    """By rule: the rows that it covers, whatever the other rules do."""
    levels: pd.DataFrame
    """By group, level and label. A plain set has the levels of alerts, and a model of a number has only 0."""
    without: pd.DataFrame
    """By rule, what rests on it."""
    conditions: pd.DataFrame
    """By position in `watched_conditions`: the rows that pass."""
    columns: pd.DataFrame
    """By position in the rules' `tested`: the blank cells, and the `strange` ones, which are filled and unfamiliar."""
    bands: pd.DataFrame | None
    """For a scorecard that remembers its bands of scores: by group and band."""
    numbers: pd.DataFrame | None
    """For a model of a number: `moments` of the labelled rows."""


def count_piece(rules: RuleSet, piece: Piece) -> AuditCounts:
    (table,) = piece.tables
    weights = {"rows": piece.weights, "squares": piece.squares}
    bands = numbers = None
    if not isinstance(rules, Model):
        levels, without = _covered_and_alone(rules, piece)
        keys = levels
    elif rules.classes:
        levels = levels_of(rules, table)
        keys, without = as_keys(rules, levels), _without_a_rule_of_classes(rules, piece, levels)
    else:
        levels = levels_of(rules, table)
        keys, without = np.zeros(len(piece), np.intp), _without_a_rule_of_numbers(rules, piece, levels)
        predicted = predictions_at(rules, levels)
        weights["predicted"] = piece.weights * predicted
        numbers = moments(piece, number_terms(piece, centre_of(rules), {"": predicted}), piece.labelled)
    if isinstance(rules, Scorecard) and rules.training and rules.training.band_rows:
        bands = _bands(rules, piece, levels, rules.training.band_edges)
    passed = piece.passing(watched_conditions(rules))
    return AuditCounts(
        lines=line_sums(rules, piece, levels),
        covered=pd.DataFrame(piece.sums(rules, [piece.weights]), columns=["rows"]).rename_axis("rule"),
        levels=tally({"group": piece.groups, "level": keys, "label": piece.labels}, weights),
        without=without,
        conditions=pd.DataFrame(passed, columns=["rows", "squares"]).rename_axis("condition"),
        columns=_odd_cells(rules, piece),
        bands=bands,
        numbers=numbers,
    )


def number_terms(piece: Piece, centre: float, predictions: dict[str, Array]) -> dict[str, Array]:
    """What the scores of a number are made of. Each model's terms start with its key in `predictions`."""
    assert piece.numbers is not None
    terms = {"distance": piece.numbers - centre, "squared_distance": (piece.numbers - centre) ** 2}
    for prefix, predicted in predictions.items():
        errors = predicted - piece.numbers
        terms |= {f"{prefix}absolute_error": np.abs(errors), f"{prefix}squared_error": errors**2}
    return terms


def _without_a_rule_of_classes(model: Model, piece: Piece, levels: Array) -> pd.DataFrame:
    rules, rows, spare = reliance(model, piece.tables[0], levels)
    keys = {"rule": rules, "level": as_keys(model, levels[rows]), "spare": as_keys(model, spare)}
    return tally(keys | {"label": piece.labels[rows]}, {"rows": piece.weights[rows]})


def _without_a_rule_of_numbers(model: Model, piece: Piece, levels: Array) -> pd.DataFrame:
    """The rows whose prediction would change, and what that would add to each sum of errors."""
    assert piece.numbers is not None
    rules, rows, spare = reliance(model, piece.tables[0], levels)
    predicted, instead = predictions_at(model, levels[rows]), predictions_at(model, spare)
    before, after = (np.nan_to_num(each - piece.numbers[rows]) for each in (predicted, instead))
    added = {
        "rows": predicted != instead,
        "absolute_error": np.abs(after) - np.abs(before),
        "squared_error": after**2 - before**2,
    }
    return tally({"rule": rules}, {name: piece.weights[rows] * values for name, values in added.items()})


def _covered_and_alone(rules: RuleSet, piece: Piece) -> tuple[Array, pd.DataFrame]:
    """Each row's level, and by rule the rows that no other rule with its THEN covers."""
    levels, alone = np.ones(len(piece), np.intp), np.zeros((len(rules), 2))
    for positions, some in by_then(rules):
        first, second = first_two(some, piece.tables[0])
        levels[first < len(some)] = 0
        rows = np.flatnonzero((first < len(some)) & (second == len(some)))
        if len(rows):
            hits = np.nan_to_num(piece.holds(some[0].then)[rows])
            for place, values in enumerate([piece.weights[rows], piece.weights[rows] * hits]):
                alone[positions, place] = np.bincount(first[rows], values, len(some))
    return levels, pd.DataFrame(alone, columns=["rows", "hits"]).rename_axis("rule")


def _bands(card: Scorecard, piece: Piece, scores: Array, edges: tuple[float, ...]) -> pd.DataFrame:
    """`expected` and `actual` are over the labelled rows."""
    if card.odds is None:
        assert piece.numbers is not None
        expected, actual = scores, np.nan_to_num(piece.numbers)
    else:
        expected, actual = card.odds.probability(scores), piece.labels == card.classes.index(card.odds.positive)
    labelled = piece.weights * piece.labelled
    return tally(
        {"group": piece.groups, "band": np.searchsorted(edges, scores, side="right")},
        {"rows": piece.weights, "labelled": labelled, "expected": labelled * expected, "actual": labelled * actual},
    )


def _odd_cells(rules: RuleSet, piece: Piece) -> pd.DataFrame:
    sums = []
    for name, reading in rules.tested.items():
        if reading.item and piece.tables[0].baskets is not None:  # held or not, and never blank
            sums.append([0.0] * 4)
            continue
        blank, *strange = piece.passing([Condition(name, "is missing"), *strange_conditions(name, reading)])
        sums.append([*blank, *sum(strange, np.zeros(2))])
    names = ["blank", "blank_squares", "strange", "strange_squares"]
    return pd.DataFrame(sums, columns=names, dtype=float).rename_axis("column")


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
