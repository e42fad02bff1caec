"""The scores of `evaluate`, from tallies, with intervals.

Each score comes with its influence: how far it would move if a cell of the tally, or a term of the moments, gained a
unit of weight. Its variance follows from that, and so does the variance of the difference between two models on the
same rows. For AUC this is DeLong's method.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulekit.auditing.counting.levels import class_places, predictions_at, probabilities_at
from rulekit.auditing.statistics.samples import proportion, ratio
from rulekit.model.ranking import Ranking
from rulekit.model.rulesets import Model
from rulekit.values import Array, Value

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
