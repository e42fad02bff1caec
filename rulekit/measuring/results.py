"""From a tally to figures, each with its 95% interval."""

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rulekit import formats
from rulekit.errors import InputError
from rulekit.measuring.averages import ROUNDING, ratio
from rulekit.measuring.metrics import METRICS, Metric, metric_named, standard_metrics
from rulekit.measuring.question import Question
from rulekit.measuring.tallies import Tally
from rulekit.measuring.totals import Statistic, Totals
from rulekit.table.intervals import Z, student_quantile
from rulekit.values import Value


@dataclass(frozen=True)
class Figure:
    """A metric's value on some rows, with its 95% interval from `low` to `high`. What is not known is NaN."""

    name: str
    """For programs: `accuracy`, `auc`, `r2` and so on."""
    label: str
    meaning: str
    """A plain sentence."""
    value: float
    low: float
    high: float
    baseline: float | None = None
    """What a guess with no rules would get, if there is such a figure."""
    guess: str = ""
    """That guess, as a phrase such as "always predicting yes". Empty with no baseline."""
    format: formats.Format = field(default=formats.percent, repr=False)

    @property
    def value_text(self) -> str:
        return self.format(self.value)

    @property
    def low_text(self) -> str:
        return self.format(self.low)

    @property
    def high_text(self) -> str:
        return self.format(self.high)

    @property
    def baseline_text(self) -> str:
        return "" if self.baseline is None else self.format(self.baseline)

    def with_ends(self, low: float, high: float) -> "Figure":
        """The same with another interval, kept within the metric's limits."""
        low, high = np.clip([low, high], *METRICS[self.name].limits).tolist()
        return dataclasses.replace(self, low=low, high=high)


class Difference(NamedTuple):
    """Two models' figures on the same rows. `low` and `high` bound the difference, new less old."""

    old: float
    new: float
    difference: float
    low: float
    high: float


def figures(tally: Tally, question: Question, names: Iterable[str] | None = None, side: int = 0) -> dict[str, Figure]:
    """Those that are named, in that order, or else every standard one that applies."""
    totals = tally.totals(question, side)
    return {metric.name: _figure(metric, totals) for metric in _metrics(question, names)}


def values(tally: Tally, question: Question, names: Iterable[str] | None = None, side: int = 0) -> dict[str, float]:
    """The same without their intervals."""
    return values_of(tally.totals(question, side), names)


def plain_values(tally: Tally, question: Question) -> dict[str, float]:
    """Those of the standard metrics but for tests, which say nothing of the rows that a model was fitted to."""
    return values(tally, question, [name for name in standard_metrics(question) if not METRICS[name].is_a_test])


def values_of(totals: Totals, names: Iterable[str] | None = None) -> dict[str, float]:
    return {metric.name: _measured(metric, totals).value for metric in _metrics(totals.question, names)}


def by_class(tally: Tally, question: Question, name: str) -> dict[Value, Figure]:
    """A metric with each class in turn as the positive one."""
    cells = tally.cells(question)
    return {
        label: _figure(metric_named(name), dataclasses.replace(cells, question=_about(question, place)))
        for place, label in enumerate(question.classes)
    }


def differences(tally: Tally, question: Question, names: Iterable[str] | None = None) -> dict[str, Difference]:
    """For a tally of two models. The intervals are paired: a row on which both agree adds nothing to them."""
    old, new = tally.totals(question, 0), tally.totals(question, 1)
    metrics = (metric for metric in _metrics(question, names) if not metric.is_a_test)
    return {metric.name: _difference(metric, old, new) for metric in metrics}


def _metrics(question: Question, names: Iterable[str] | None) -> list[Metric]:
    metrics = list(map(metric_named, standard_metrics(question) if names is None else names))
    for metric in metrics:
        if not metric.applies(question):
            lack = "classes with no positive one" if question.positive is None else "classes"
            raise InputError(f"The metric {metric.name!r} does not suit {lack if question.classes else 'a number'}.")
    return metrics


def _about(question: Question, positive: int) -> Question:
    return dataclasses.replace(question, positive=positive)


def _measured(metric: Metric, totals: Totals) -> Statistic:
    if not totals.rows @ totals.everyone > 0:
        return Statistic(math.nan)
    statistic = metric.measure(totals)
    if math.isnan(statistic.value):
        return Statistic(math.nan)
    return statistic._replace(value=float(np.clip(statistic.value, *metric.limits)))  # which only rounding passes


def _figure(metric: Metric, totals: Totals) -> Figure:
    statistic, question = _measured(metric, totals), totals.question
    ends = (math.nan, math.nan) if statistic.influence is None else metric.interval(statistic, totals)
    majority = None if question.majority is None else question.classes[question.majority]
    words = {"target": question.target, "outcome": question.outcome, "majority": majority}
    baseline = None if metric.baseline is None else metric.baseline.figure(totals)
    guess = "" if metric.baseline is None or baseline is None else metric.baseline.phrase.format(**words)
    meaning = metric.meaning.format(**words)
    figure = Figure(metric.name, metric.label, meaning, statistic.value, *ends, baseline, guess, metric.format)
    return figure.with_ends(*ends)


def _difference(metric: Metric, old_totals: Totals, totals: Totals) -> Difference:
    """Where two models differ on a handful of rows, the plain interval is too narrow. So the most telling row counts
    twice in the variance."""
    old, new = _measured(metric, old_totals), _measured(metric, totals)
    change, reach = new.value - old.value, math.nan
    if old.influence is not None and new.influence is not None:
        influence = new.influence - old.influence
        error = math.hypot(totals.standard_error(influence), totals.largest_effect(influence))
        reach = Z * error
        if totals.is_clustered:
            clusters = totals.evidence(Statistic(change, among=(totals.everyone,)))
            reach = error * float(student_quantile(clusters - 1) * np.sqrt(ratio(clusters, clusters - 1)))
    if abs(change) + reach < ROUNDING * abs(old.value):
        change = reach = 0.0
    widest = metric.limits[1] - metric.limits[0]
    low, high = np.clip([change - reach, change + reach], -widest, widest).tolist()
    return Difference(old.value, new.value, change, low, high)
