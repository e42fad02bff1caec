"""Shares, rates and means, each with how much evidence stands behind it."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from rulekit.auditing.batch import Piece
from rulekit.auditing.levels import class_places, predictions_at, probabilities_at
from rulekit.model.ranking import Ranking
from rulekit.model.rulesets import Model
from rulekit.table.intervals import mean_interval, rate_interval
from rulekit.values import Array, Value


class Sample(NamedTuple):
    """Arrays of one shape, with NaN for what is not known."""

    value: Array
    weight: Array
    """Of the rows that `value` is taken over."""
    evidence: Array
    """How many rows of equal weight would tell as much."""
    variance: Array | None = None
    """Of the rows about a mean. A share or a rate has None."""

    def interval(self) -> tuple[Array, Array]:
        if self.variance is None:
            return rate_interval(self.value, self.evidence)
        return mean_interval(self.value, self.variance, self.evidence)

    def columns(self, name: str) -> dict[str, Array]:
        low, high = self.interval()
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}

    def take(self, places: Any) -> "Sample":
        variance = None if self.variance is None else self.variance[places]
        return Sample(self.value[places], self.weight[places], self.evidence[places], variance)


def ratio(above: Any, below: Any) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(np.asarray(above, float) / np.where(np.asarray(below) > 0, below, np.nan))


def proportion(part: Any, part_squares: Any, whole: Any, whole_squares: Any) -> Sample:
    """From sums of weights and of squared weights.

    Kish's sample size would do if weights were alike inside and outside the part. After a class or a stratum has been
    oversampled they are not, so each side counts by its own usual weight.
    """
    part, part_squares, whole, whole_squares = np.broadcast_arrays(part, part_squares, whole, whole_squares)
    share, usual = ratio(part, whole).clip(0, 1), ratio(whole_squares, whole)
    is_split = (share > 0) & (share < 1 - 1e-9)  # closer to 1, the rest is only a trace of rounding
    inside, outside = ratio(part_squares, part), ratio(whole_squares - part_squares, whole - part)
    return Sample(share, whole, ratio(whole, np.where(is_split, inside * (1 - share) + outside * share, usual)))


def mean(weight: Any, squares: Any, distance: Any, squared_distance: Any, centre: float) -> Sample:
    """From the sums of weights, of squared weights, and of weighted distances from `centre` and their squares."""
    offset = ratio(distance, weight)
    variance = np.maximum(ratio(squared_distance, weight) - offset**2, 0)
    return Sample(centre + offset, np.asarray(weight), ratio(np.square(weight), squares), variance)


Z = 1.959964
"""Standard deviations that hold 95% of a normal distribution."""
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # what 0 counts as in the log loss, as in `evaluate`
_RANGES = {"r2": (-np.inf, 1), **dict.fromkeys(["auc", "f1", "balanced_accuracy"], (0, 1))}


class Score(NamedTuple):
    value: float
    influence: Array | None = None
    """None if it has no interval."""
    parts: tuple[Array, Array] | None = None
    """For a share of rows: which cells it counts, and among which."""


class Cells(NamedTuple):
    """Labelled rows that a model treats alike. Classes are positions among those of the batch."""

    predicted: Array
    probabilities: Array  # [cell, class]
    actual: Array
    rows: Array

    @staticmethod
    def of(model: Model, classes: Sequence[Value], levels: Array, labels: Array, rows: Array) -> "Cells":
        places = class_places(model, classes)
        probabilities = np.zeros((len(levels), len(classes)))
        probabilities[:, places] = probabilities_at(model, levels)
        return Cells(places[predictions_at(model, levels)], probabilities, labels, rows)


def class_scores(cells: Cells, positive: int | None) -> dict[str, Score]:
    predicted, probabilities, actual, rows = cells
    right, everyone = predicted == actual, np.ones(len(rows), bool)
    present = np.unique(actual).tolist()
    ranked = present if positive is None else [positive]
    rankings = [Ranking(probabilities[:, label], actual == label, rows) for label in ranked]
    losses = -np.log(probabilities[np.arange(len(rows)), actual].clip(_LEAST_PROBABILITY, 1))
    scores = {
        "accuracy": _share(right, everyone, rows),
        "balanced_accuracy": _mean_of([_share(right, actual == label, rows) for label in present]),
        "auc": _mean_of([_auc(ranking, actual == label) for label, ranking in zip(ranked, rankings, strict=True)]),
        "average_precision": _mean_of([Score(ranking.average_precision()) for ranking in rankings]),
        "log_loss": _quotient(losses, everyone, rows),
    }
    if positive is None:
        return scores
    is_positive, is_flagged = actual == positive, predicted == positive
    return scores | {
        "precision": _share(is_positive, is_flagged, rows),
        "recall": _share(is_flagged, is_positive, rows),
        "f1": _quotient(2 * (is_positive & is_flagged), is_positive.astype(int) + is_flagged, rows),
        "flagged": _share(is_flagged, everyone, rows),
        "false_positive_rate": _share(is_flagged, ~is_positive, rows),
        "false_negative_rate": _share(~is_flagged, is_positive, rows),
    }


def number_scores(moments: pd.DataFrame, prefix: str = "") -> dict[str, Score]:
    """`moments` has a row for each term. `prefix` picks one model's."""
    sums = moments["sum"]
    mean = sums / sums["rows"]

    def moved_by(term: str) -> Array:
        """The influence on a term's mean."""
        return np.asarray(((moments.index == term) - mean[term] * (moments.index == "rows")) / sums["rows"])

    absolute, squared = f"{prefix}absolute_error", f"{prefix}squared_error"
    variance = mean["squared_distance"] - mean["distance"] ** 2
    variance = variance if variance > 1e-12 * mean["squared_distance"] else np.nan  # else it is rounding alone
    on_variance = moved_by("squared_distance") - 2 * mean["distance"] * moved_by("distance")
    unexplained, root = mean[squared] / variance, mean[squared] ** 0.5
    return {
        "r2": Score(1 - unexplained, (unexplained * on_variance - moved_by(squared)) / variance),
        "mean_absolute_error": Score(mean[absolute], moved_by(absolute)),
        "root_mean_squared_error": Score(root, moved_by(squared) / (2 * root or np.inf)),
    }


def term_share(moments: pd.DataFrame, term: str) -> Score:
    """The share of rows for which a term of 0 or 1 is 1."""
    return _quotient(moments.index == term, moments.index == "rows", moments["sum"].to_numpy())


def standard_error(influence: Array | None, squares: Array | pd.DataFrame) -> float:
    """`squares` has each cell's squared weights, or else it is the moments."""
    if influence is None:
        return np.nan
    if isinstance(squares, pd.DataFrame):
        return float(np.maximum(influence @ squares[squares.index].to_numpy() @ influence, 0) ** 0.5)
    return float((influence**2 @ squares) ** 0.5)


def with_intervals(scores: dict[str, Score], rows: Array, squares: Array | pd.DataFrame) -> pd.DataFrame:
    """A row for each score: `value`, `low` and `high`. A share has Wilson's interval."""
    table = {}
    for name, score in scores.items():
        if score.parts is not None:
            sums = [weights @ cells for cells in score.parts for weights in (rows, squares)]
            low, high = proportion(*sums).interval()
        else:
            half = Z * standard_error(score.influence, squares) or np.nan  # rows that all agree tell no spread
            low, high = np.clip([score.value - half, score.value + half], *_RANGES.get(name, (0, np.inf)))
        table[name] = {"value": score.value, "low": float(low), "high": float(high)}
    return pd.DataFrame(table).T.rename_axis("score")


def _quotient(above: Array, below: Array, rows: Array) -> Score:
    total = rows @ below
    value = float(ratio(rows @ above, total))
    return Score(value, ratio(above - value * below, total))


def _share(counted: Array, among: Array, rows: Array) -> Score:
    return _quotient(counted & among, among, rows)._replace(parts=(counted & among, among))


def _mean_of(scores: list[Score]) -> Score:
    known = [score for score in scores if not np.isnan(score.value)]
    if not known:
        return Score(np.nan)
    influences = [score.influence for score in known if score.influence is not None]
    return Score(float(np.mean([score.value for score in known])), np.mean(influences, axis=0) if influences else None)


def _auc(ranking: Ranking, is_sought: Array) -> Score:
    auc = ranking.auc()
    return Score(auc) if np.isnan(auc) else Score(auc, ranking.auc_influence(is_sought))


def tally(keys: Mapping[str, Any], sums: Mapping[str, Any]) -> pd.DataFrame:
    """Each of `sums`, added up over the entries that share all `keys`. The keys become the index."""
    return pd.DataFrame({**keys, **sums}).groupby(list(keys)).sum()


def over(tallied: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """A coarser tally, with only these of its keys."""
    return tallied.groupby(level=list(keys)).sum()


def stacked(tallies: list[pd.DataFrame]) -> pd.DataFrame:
    whole = pd.concat(tallies)
    return over(whole, *map(str, whole.index.names))


def moments(piece: Piece, terms: Mapping[str, Array], among: Array) -> pd.DataFrame:
    """By group and term: its weighted `sum`, and its products with each term by squared weight, for intervals.

    Only the rows `among` count. The term `rows` is 1 for each.
    """
    names = ["rows", *terms]
    values = np.column_stack([np.ones(len(piece)), *terms.values()])
    parts = {}
    for group in np.unique(piece.groups).tolist():
        rows = np.flatnonzero(among & (piece.groups == group))
        some = values[rows]
        products = pd.DataFrame((some.T * piece.squares[rows]) @ some, pd.Index(names, name="term"), names)
        parts[group] = products.assign(sum=piece.weights[rows] @ some)
    return pd.DataFrame(pd.concat(parts, names=["group"]))


@dataclasses.dataclass(frozen=True, eq=False)
class Tallies:
    """Each field of a subclass is a tally, or None where these rules need none."""

    def __add__(self, other: Self) -> Self:
        pairs = {name: [ours, getattr(other, name)] for name, ours in vars(self).items() if ours is not None}
        return dataclasses.replace(self, **{name: stacked(pair) for name, pair in pairs.items()})
