"""Which figures suit each kind of result, and what they are called."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulekit.host.overview import meanings
from rulekit.host.overview.fit import amount, percent, three_places
from rulekit.host.unseen import statistics
from rulekit.host.unseen.answers import MOST_RULES
from rulekit.host.unseen.statistics import Measured
from rulekit.model.alerts import AlertSet
from rulekit.model.rulesets import Model, RuleSet
from rulekit.table.table import Table


class Gauge(NamedTuple):
    """How to take one figure from answered rows. `baseline` gives that of `guess`, which uses no rules."""

    name: str
    label: str
    meaning: str
    measure: Callable[[pd.DataFrame], Measured]
    guess: str = ""
    baseline: Callable[[pd.DataFrame], float] | None = None
    printed: Callable[[float], str] = percent
    limits: tuple[float, float] = (0, 1)


def gauges_for(rules: RuleSet, training: Table, whole: Table) -> list[Gauge]:
    """The leading one first. The answered rows will be those of `whole`, and a guess knows only `training`."""
    if not isinstance(rules, Model):
        return [_confidence(rules)]
    if not rules.classes:
        return _of_number(training)
    if rules.positive is None:
        return [_accuracy(training, whole)]
    positive = whole.class_index(rules.positive)
    outcome = str(whole.thens[positive])
    return _of_alerts(positive, outcome) if isinstance(rules, AlertSet) else [_auc(positive, outcome)]


def _accuracy(training: Table, whole: Table) -> Gauge:
    majority = whole.class_index(training.majority)
    return Gauge(
        "accuracy",
        "accuracy",
        meanings.ACCURACY,
        lambda rows: statistics.share(rows, rows["actual"] == rows["predicted"]),
        f"always predicting {training.majority}",
        lambda rows: statistics.share(rows, rows["actual"] == majority).value,
    )


def _auc(positive: int, outcome: str) -> Gauge:
    return Gauge(
        "auc",
        "AUC",
        meanings.auc(outcome),
        lambda rows: statistics.auc(rows, positive),
        "ranking at random",
        lambda rows: 0.5,
        three_places,
    )


def _of_alerts(positive: int, outcome: str) -> list[Gauge]:
    def flagged(rows: pd.DataFrame) -> Measured:
        return statistics.share(rows, rows["predicted"] == positive)

    def caught_among(rows: pd.DataFrame, column: str) -> Measured:
        is_caught = (rows["actual"] == positive) & (rows["predicted"] == positive)
        return statistics.share(rows, is_caught, rows[column] == positive)

    return [
        Gauge(
            "precision",
            "precision",
            meanings.precision(outcome),
            lambda rows: caught_among(rows, "predicted"),
            "flagging at random",
            lambda rows: statistics.share(rows, rows["actual"] == positive).value,
        ),
        Gauge(
            "recall",
            "recall",
            meanings.recall(outcome),
            lambda rows: caught_among(rows, "actual"),
            "flagging as many at random",
            lambda rows: flagged(rows).value,
        ),
        Gauge("flagged", "flag rate", meanings.FLAG_RATE, flagged),
    ]


def _of_number(training: Table) -> list[Gauge]:
    mean = float(np.average(np.asarray(training.numbers), weights=training.weights))
    return [
        Gauge(
            "r2",
            "R²",
            meanings.r_squared(training.target),
            statistics.r_squared,
            "the mean alone",
            lambda rows: 0.0,
            three_places,
            (-np.inf, 1),
        ),
        Gauge(
            "mean_absolute_error",
            "mean error",
            meanings.MEAN_ERROR,
            lambda rows: statistics.amount(rows, (rows["actual"] - rows["predicted"]).abs()),
            "the mean alone",
            lambda rows: statistics.amount(rows, (rows["actual"] - mean).abs()).value,
            amount,
            (0, np.inf),
        ),
    ]


def _confidence(rules: RuleSet) -> Gauge:
    which = f"{MOST_RULES:,} rules drawn at random" if len(rules) > MOST_RULES else "all the rules"
    return Gauge(
        "confidence",
        "confidence",
        f"Confidence is how often THEN holds where IF does, taken over {which}.",
        lambda rows: statistics.share(rows, rows["right"], rows["covering"]),
        "the same THENs with no IF",
        lambda rows: statistics.share(rows, rows["expected"], rows["covering"]).value,
    )
