"""The trials of all folds, added up into figures and tables."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.evaluation.question import Question
from rulekit.evaluation.trials import BAND_EDGES, ClassTrial, NumberTrial, Trial
from rulekit.model.ranking import DECILES
from rulekit.values import Array

BANDS = [f"{100 * low:g}% to {100 * high:g}%" for low, high in itertools.pairwise(BAND_EDGES)]
_DECILE_NUMBERS = pd.RangeIndex(1, DECILES + 1, name="decile")


def scores(models: Mapping[Any, Sequence[Trial]], question: Question) -> pd.DataFrame:
    """A row for each model."""
    rows = [
        _class_scores(of_classes(trials), question) if question.classes else _number_scores(of_number(trials))
        for trials in models.values()
    ]
    return pd.DataFrame(rows, index=list(models))


def of_classes(trials: Sequence[Trial]) -> list[ClassTrial]:
    return [trial for trial in trials if isinstance(trial, ClassTrial)]


def of_number(trials: Sequence[Trial]) -> list[NumberTrial]:
    return [trial for trial in trials if isinstance(trial, NumberTrial)]


def confusion(trials: Sequence[ClassTrial]) -> Array:
    return np.asarray(np.sum([trial.confusion for trial in trials], axis=0))


def per_class(trials: Sequence[ClassTrial]) -> dict[str, Array]:
    pooled = confusion(trials)
    right, actual, predicted = pooled.diagonal(), pooled.sum(axis=1), pooled.sum(axis=0)
    return {
        "precision": _ratio(right, predicted),
        "recall": _ratio(right, actual),
        "rows": actual,
        "f1": _ratio(2 * right, actual + predicted),
        "flagged": predicted / pooled.sum(),
        "auc": _over_folds(trials, [trial.auc for trial in trials]),
        "average_precision": _over_folds(trials, [trial.average_precision for trial in trials]),
    }


def calibration(trials: Sequence[ClassTrial], place: int) -> pd.DataFrame:
    """For each band of probability that has rows, one class's mean probability and its actual rate."""
    sums = np.sum([trial.bands[place] for trial in trials], axis=0)
    table = _predicted_and_actual(sums, pd.Index(BANDS, name="probability"))
    return table[table["rows"] > 0]


def lift(trials: Sequence[ClassTrial], place: int) -> pd.DataFrame:
    """For each tenth of the rows, likeliest first: one class's rate, its lift, and the running share of it found."""
    table = by_decile([trial.deciles[place] for trial in trials])
    rates = table["actual"].to_numpy()
    return table.assign(lift=_ratio(rates, rates.mean()), found=_ratio(rates.cumsum(), rates.sum()))


def by_decile(folds: Sequence[Array]) -> pd.DataFrame:
    return _predicted_and_actual(np.sum(folds, axis=0), _DECILE_NUMBERS)


def _predicted_and_actual(sums: Array, index: pd.Index) -> pd.DataFrame:
    rows, predicted, actual = sums.T
    return pd.DataFrame({"rows": rows, "predicted": _ratio(predicted, rows), "actual": _ratio(actual, rows)}, index)


def _class_scores(trials: Sequence[ClassTrial], question: Question) -> dict[str, float]:
    pooled, by_class, positive = confusion(trials), per_class(trials), question.positive
    ranked = slice(None) if positive is None else slice(positive, positive + 1)
    row = {
        "accuracy": pooled.trace() / pooled.sum(),
        "fold_sd": _spread([trial.confusion.trace() / trial.rows for trial in trials]),
        "balanced_accuracy": _mean(by_class["recall"]),
        **_sizes(trials),
        "auc": _mean(by_class["auc"][ranked]),
        "auc_fold_sd": _spread([_mean(trial.auc[ranked]) for trial in trials]),
        "average_precision": _mean(by_class["average_precision"][ranked]),
        "log_loss": _over_folds(trials, [trial.log_loss for trial in trials]).item(),
    }
    if positive is not None:
        row |= {name: by_class[name][positive] for name in ("precision", "recall", "f1", "flagged")}
    if question.costs is not None:
        row["cost"] = (by_class["rows"] - pooled.diagonal()) @ question.costs / pooled.sum()
    return row


def _number_scores(trials: Sequence[NumberTrial]) -> dict[str, float]:
    def pooled(values: list[float]) -> float:
        return float(_over_folds(trials, values).item())

    offsets = [trial.mean - trials[0].mean for trial in trials]
    middle = pooled(offsets)
    variance = pooled([trial.variance + (offset - middle) ** 2 for trial, offset in zip(trials, offsets, strict=True)])
    squared_error = pooled([trial.squared_error for trial in trials])
    return {
        "r2": 1 - float(_ratio(squared_error, variance)),
        "fold_sd": _spread([float(_ratio(trial.squared_error, trial.variance)) for trial in trials]),
        "mean_absolute_error": pooled([trial.absolute_error for trial in trials]),
        "root_mean_squared_error": squared_error**0.5,
        **_sizes(trials),
    }


def _sizes(trials: Sequence[Trial]) -> dict[str, float]:
    rules, conditions = np.mean([trial.size for trial in trials], axis=0)
    return {"rules": rules, "conditions": conditions}


def _over_folds(trials: Sequence[Trial], values: npt.ArrayLike) -> Array:
    """The mean of each fold's value, or values, by the fold's rows. A fold that has NaN for one is left out of it."""
    columns = np.reshape(values, (len(trials), -1))
    rows = np.array([trial.rows for trial in trials])
    return _ratio(rows @ np.nan_to_num(columns), rows @ ~np.isnan(columns))


def _ratio(above: npt.ArrayLike, below: npt.ArrayLike) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(np.divide(above, np.where(np.equal(below, 0), np.nan, below)))


def _mean(values: Array) -> float:
    return float(pd.Series(values).mean())


def _spread(values: list[float]) -> float:
    return float(pd.Series(values).std())
