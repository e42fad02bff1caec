"""One model on one fold's test rows, reduced to the sums that every figure follows from.

Whatever depends on the order of scores is worked out here, within the fold. Each fold's model has levels of its own,
so pooled scores would rank rows by their fold: even a constant would not get an AUC of one half.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rulekit.evaluation.question import Question, row_weights
from rulekit.model.outcomes import probability_names
from rulekit.model.ranking import Ranking
from rulekit.model.rulesets import Model
from rulekit.table.table import Table
from rulekit.values import Array

BAND_EDGES = (0, 0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99, 1)
"""Of probability, for calibration. They narrow towards the ends, where the rows of a rare event lie."""
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
"""What a probability of 0 counts as in the log loss, as in scikit-learn."""


class Size(NamedTuple):
    rules: float = np.nan
    conditions: float = np.nan


@dataclass(frozen=True)
class ClassTrial:
    """Everything is by row weight. Each class is ranked against the rest."""

    size: Size
    rows: float
    confusion: Array  # [actual, predicted]
    log_loss: float
    ruled_out: float  # the rows whose actual class was given a probability of 0
    auc: Array  # [class]
    average_precision: Array  # [class]
    deciles: Array  # [class, decile, (rows, expected, found)]
    bands: Array  # [class, band, (rows, expected, found)]


@dataclass(frozen=True)
class NumberTrial:
    """Means are by row weight."""

    size: Size
    rows: float
    mean: float
    variance: float
    squared_error: float
    absolute_error: float
    deciles: Array  # [decile, (rows, sum predicted, sum actual)]


Trial: TypeAlias = ClassTrial | NumberTrial


def model_trial(model: Model, answers: pd.DataFrame, test: Table, question: Question) -> Trial:
    size = Size(len(model), float(model.lengths.sum()))
    if not question.classes:
        return number_trial(answers["prediction"].to_numpy(np.float64), test, size)
    probabilities = np.zeros((len(test), len(question.classes)))
    probabilities[:, question.places(model.classes)] = answers[probability_names(model.classes)].to_numpy()
    kinds, labels = pd.factorize(answers["prediction"])
    decisions = np.eye(len(question.classes), dtype=bool)[question.places(labels)[kinds]]
    return class_trial(probabilities, decisions, test, question, size)


def class_trial(probabilities: Array, decisions: Array, test: Table, question: Question, size: Size) -> ClassTrial:
    """Both arrays are [row, class]. `decisions` says how much of a row is given to each class."""
    weights, count = row_weights(test), probabilities.shape[1]
    actual = question.places(test.classes)[test.labels]
    of_actual = probabilities[np.arange(len(test)), actual]
    auc, average_precision, deciles, bands = [], [], [], []
    for place, scores in enumerate(probabilities.T):
        ranking = Ranking(scores, actual == place, weights)
        auc.append(ranking.auc())
        average_precision.append(ranking.average_precision())
        deciles.append(ranking.deciles())
        bands.append(_by_band(scores, actual == place, weights))
    return ClassTrial(
        size=size,
        rows=float(weights.sum()),
        confusion=np.column_stack([np.bincount(actual, weights * given, count) for given in decisions.T]),
        log_loss=float(np.average(-np.log(of_actual.clip(LEAST_PROBABILITY, 1)), weights=weights)),
        ruled_out=float(weights[of_actual == 0].sum()),
        auc=np.array(auc),
        average_precision=np.array(average_precision),
        deciles=np.array(deciles),
        bands=np.array(bands),
    )


def number_trial(predicted: Array, test: Table, size: Size) -> NumberTrial:
    actual, weights = test.numbers, row_weights(test)
    assert actual is not None
    mean = float(actual[0] + np.average(actual - actual[0], weights=weights))  # exact if all are the same
    return NumberTrial(
        size=size,
        rows=float(weights.sum()),
        mean=mean,
        variance=float(np.average((actual - mean) ** 2, weights=weights)),
        squared_error=float(np.average((actual - predicted) ** 2, weights=weights)),
        absolute_error=float(np.average(np.abs(actual - predicted), weights=weights)),
        deciles=Ranking(predicted, actual, weights).deciles(),
    )


def _by_band(scores: Array, outcomes: Array, weights: Array) -> Array:
    """A probability on an edge belongs to the band below it."""
    bands, count = np.searchsorted(BAND_EDGES[1:-1], scores), len(BAND_EDGES) - 1
    return np.column_stack([np.bincount(bands, weights * each, count) for each in (1, scores, outcomes)])
