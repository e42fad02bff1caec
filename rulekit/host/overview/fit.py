"""Figures of groups of training rows, such as those that a line captures, and of a model's fit to them all."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rulekit.errors import plural
from rulekit.host.overview import meanings
from rulekit.host.overview.parts import Figure
from rulekit.host.sections import format_cell
from rulekit.model.ranking import Ranking
from rulekit.table.table import Table
from rulekit.values import Array, Value


def group_means(table: Table, groups: Array, count: int, values: Array) -> pd.DataFrame:
    """For each group: `rows`, the `mean` and `variance` of `values`, and Kish's count of `effective` rows."""
    weights = np.ones(len(table)) if table.relative_weights is None else table.relative_weights
    importance = weights if table.counts is None else weights / table.counts

    def total(summands: Array | float) -> "pd.Series[float]":
        return pd.Series(np.bincount(groups, weights * summands, count))

    mean = total(values) / total(1)
    return pd.DataFrame(
        {
            "rows": table.tally(groups, count),
            "mean": mean,
            "variance": total((values - mean.to_numpy()[groups]) ** 2) / total(1),
            "effective": (total(1) ** 2 / total(importance)).fillna(0),
        }
    )


def predicted_classes(answers: pd.DataFrame, table: Table) -> Array:
    """For each line of a model's answers, the position of its prediction in the table's classes."""
    kinds, labels = pd.factorize(answers["prediction"])
    return np.asarray(np.array([table.class_index(label) for label in labels.tolist()])[kinds])


def found_by_class(
    classes: Sequence[Value], actual: Array, predicted: Array, weights: Array | None
) -> dict[Value, float]:
    """For each class that has rows, the share of them that is predicted as that class."""
    weights = np.ones(len(actual)) if weights is None else weights
    rows, right = (np.bincount(actual, each, len(classes)) for each in (weights, weights * (actual == predicted)))
    return {label: float(right[place] / rows[place]) for place, label in enumerate(classes) if rows[place]}


def ranking_fit(table: Table, scores: Array, positive: int) -> tuple[list[Figure], str]:
    auc = Ranking(scores, table.labels == positive, table.evidence).auc()
    overall, outcome = percent(table.class_totals[positive] / table.total), table.thens[positive]
    return (
        [
            Figure("training AUC", f"{auc:.3f}", meanings.auc(outcome)),
            Figure(f"have {outcome}", overall, f"The share of all training rows that have {outcome}."),
        ],
        f"Training AUC {auc:.3f}, where 0.5 is chance and 1 is perfect. Overall, {overall} have {outcome}.",
    )


def number_fit(table: Table, predictions: Array) -> tuple[list[Figure], str]:
    numbers, weights = np.asarray(table.numbers), table.weights
    errors, spreads = numbers - predictions, numbers - np.average(numbers, weights=weights)
    explained = 1 - np.average(errors**2, weights=weights) / np.average(spreads**2, weights=weights)
    error, plain = (amount(np.average(np.abs(each), weights=weights)) for each in (errors, spreads))
    shown = three_places(explained)
    return (
        [
            Figure("training R²", shown, meanings.r_squared(table.target)),
            Figure("mean error", error, meanings.MEAN_ERROR),
            Figure("mean error of the mean alone", plain, "The mean error of giving every row the overall mean."),
        ],
        f"Training R² {shown}, with predictions off by {error} on average, against {plain} for the mean alone.",
    )


def rows_and_share(rows: float, table: Table) -> str:
    return f"{plural(rows, 'row')} ({percent(rows / table.total)})"


def percent(share: float) -> str:
    """To a tenth of a point, or to two digits where that would hide a small share."""
    return f"{share:.1%}" if share >= 0.01 or share == 0 else f"{format(100 * share, '#.2g')}%"


def three_places(number: float) -> str:
    return f"{number:z.3f}"


def amount(number: float) -> str:
    """To four digits, as an estimate deserves."""
    return format_cell(float(f"{number:.4g}"))
