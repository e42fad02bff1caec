"""From answered rows to an estimate in figures and in words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from rulekit.host.overview.fit import found_by_class, percent
from rulekit.host.unseen.gauges import Gauge
from rulekit.host.unseen.parts import Estimate, EstimatedFigure
from rulekit.host.unseen.statistics import Measured
from rulekit.model.alerts import AlertSet
from rulekit.model.rulesets import Model, RuleSet
from rulekit.table.table import Table
from rulekit.values import Value

_MOST_CLASSES_NAMED = 6  # in a sentence. Of more, it names the best and the worst


class Method(NamedTuple):
    phrase: str
    sentence: str


def estimate_of(
    rules: RuleSet, table: Table, unseen: pd.DataFrame, measured: Sequence[tuple[Gauge, Measured]], method: Method
) -> Estimate | None:
    """A figure that these rows do not define is left out, such as precision where none is flagged."""
    figures = [_figure(gauge, each, unseen) for gauge, each in measured if all(map(math.isfinite, each))]
    if not figures:
        return None
    found = {}
    if isinstance(rules, Model) and rules.classes:
        columns = (unseen[name].to_numpy() for name in ("actual", "predicted", "weight"))
        found = found_by_class(table.classes, *columns)
    sentences = [*_results(figures), *(figure.meaning for figure in figures)]
    if found and not isinstance(rules, AlertSet):  # whose recall says it
        sentences.append(_found_sentence(found, str(table.target)))
    rows = float(unseen["weight"].sum())
    return Estimate(method.phrase, method.sentence, rows, figures, found, [*sentences, method.sentence])


def _figure(gauge: Gauge, measured: Measured, unseen: pd.DataFrame) -> EstimatedFigure:
    least, most = gauge.limits
    value, low, high = (float(min(max(number, least), most)) for number in measured)
    baseline = None if gauge.baseline is None else gauge.baseline(unseen)
    return EstimatedFigure(
        name=gauge.name,
        label=gauge.label,
        meaning=gauge.meaning,
        value=value,
        low=low,
        high=high,
        baseline=baseline,
        value_text=gauge.printed(value),
        low_text=gauge.printed(low),
        high_text=gauge.printed(high),
        baseline_text="" if baseline is None else gauge.printed(baseline),
        guess=gauge.guess,
    )


def _results(figures: Sequence[EstimatedFigure]) -> Iterator[str]:
    for figure in figures:
        opening, interval = ("On unseen rows, the", "95% interval ") if figure is figures[0] else ("The", "")
        against = f", against {figure.baseline_text} for {figure.guess}" if figure.guess else ""
        yield (
            f"{opening} {figure.label} is {figure.value_text} ({interval}{figure.low_text} to {figure.high_text})"
            f"{against}."
        )


def _found_sentence(found: Mapping[Value, float], target: str) -> str:
    if len(found) > _MOST_CLASSES_NAMED:
        worst, *_, best = sorted(found, key=found.__getitem__)
        shares = f"from {percent(found[worst])} for {worst} to {percent(found[best])} for {best}"
    else:
        shares = ", ".join(f"{percent(share)} for {label}" for label, share in found.items())
    return f"Of the unseen rows in each class of {target}, the share predicted rightly is {shares}."
