"""Counting the figures that rules remember of their training rows."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulekit.deciding.combiners import MOST_LEVELS
from rulekit.measuring.averages import Averages, averages_by, means, ratio, weights_and_squares
from rulekit.measuring.lines import line_averages, line_names
from rulekit.measuring.question import Question, places_of, with_further
from rulekit.measuring.results import plain_values, values
from rulekit.measuring.stability import ColumnBins
from rulekit.measuring.sums import distinct_entries
from rulekit.measuring.tallies import Answers, Outcomes, tally
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.model.training import BandOutcomes, Training
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.table.clusters import ALONE
from rulekit.table.counting import Summand
from rulekit.table.intervals import mean_and_spread
from rulekit.table.quartiles import quartiles
from rulekit.table.table import Table
from rulekit.values import Array, value_text

_TRACE = 1e-14  # of all rows. Those of a default are a difference, which may leave so much of none
_BANDS = 10  # as is usual for a stability index


@dataclass(frozen=True, eq=False)
class BandSums:
    """What a model expects of the labelled rows in each of its bands, and what they have.

    The columns are the model's classes, by rows. A number has one column, with its totals.
    """

    rows: Array  # [band]
    expected: Array  # [band, column]
    actual: Array
    squared_errors: Array  # [band], of a number

    def __add__(self, other: "BandSums") -> "BandSums":
        return BandSums(**{name: ours + vars(other)[name] for name, ours in vars(self).items()})

    def of_columns(self, columns: list[int]) -> "BandSums":
        return BandSums(self.rows, self.expected[:, columns], self.actual[:, columns], self.squared_errors)

    def pooled(self) -> "BandSums":
        """As one band."""
        return BandSums(**{name: sums.sum(axis=0, keepdims=True) for name, sums in vars(self).items()})


def band_count(model: Model, edges: Sequence[float]) -> int:
    if model.level_count is not None:
        return model.level_count
    return len(edges) + 1 if has_one_score(model) else len(model.classes)


def bands_at(model: Model, levels: Array, edges: Sequence[float]) -> Array:
    """A row's band is its level if those are few. Scores are cut at `edges`, and totals by class go by the winner."""
    if model.level_count is not None:
        return levels
    return np.searchsorted(edges, levels, side="right") if has_one_score(model) else model.predictions_at(levels)


def has_one_score(model: Model) -> bool:
    return model.level_count is None and model.default_level.ndim == 1


def band_sums(model: Model, levels: Array, actual: Array, weights: Array, edges: Sequence[float]) -> BandSums:
    """`actual` has numbers, or positions among classes that start with the model's. NaN and -1 are left out."""
    known = actual >= 0 if model.classes else ~np.isnan(actual)
    levels, actual, weights, count = levels[known], actual[known], weights[known], band_count(model, edges)
    bands = bands_at(model, levels, edges)
    rows = np.bincount(bands, weights, count)
    if not model.classes:
        predicted = model.predictions_at(levels)
        totals = (np.bincount(bands, weights * each, count) for each in (predicted, actual))
        squared_errors = np.bincount(bands, weights * (actual - predicted) ** 2, count)
        return BandSums(rows, next(totals)[:, None], next(totals)[:, None], squared_errors)
    width = len(model.classes)
    firsts, kinds = distinct_entries(np.atleast_2d(levels.T), len(levels))
    expected = np.zeros((count, width))
    if len(firsts):
        np.add.at(
            expected, bands[firsts], model.probabilities_at(levels[firsts]) * np.bincount(kinds, weights)[:, None]
        )
    is_own = actual < width
    counts = np.bincount(bands[is_own] * width + actual[is_own], weights[is_own], count * width)
    return BandSums(rows, expected, counts.reshape(count, width), np.zeros(count))


def design_effect(overall: Averages, spreads: Array, rows: float) -> float:
    """How many times as much some rates or means vary as they would on so many independent `rows`, and at least 1.

    `spreads` are the variances of single rows.
    """
    own = overall.value * (1 - overall.value) if overall.variance is None else overall.variance
    return float(np.fmax(ratio(np.nansum(ratio(own, overall.evidence)) * rows, np.nansum(spreads)), 1))


def with_training(rules: RuleSet, table: Table) -> RuleSet:
    """A copy with `training`. `rules` have been counted on `table`."""
    tested = rules.tested
    table = table.read_as(tested)
    rows = table.grouped(rules) if isinstance(rules, Model) else table
    of_bins = (
        [each for bins in ColumnBins.of(rules).values() for each in bins.parting] if isinstance(rules, Model) else []
    )
    conditions = list(dict.fromkeys([*rules.conditions_used(), *_landmarks(tested, table), *of_bins]))
    passed = table.coverage(one_rule_each(conditions)).sums([Summand()]).by_rule[:, 0]
    fields: dict[str, Any] = {
        "conditions": [
            {"column": each.column, "op": each.op, "value": each.value, "or_missing": each.or_missing, "rows": count}
            for each, count in zip(conditions, passed.tolist(), strict=True)
        ]
    }
    has_target = (rules if isinstance(rules, Model) else table).target is not None
    if has_target and table.numbers is not None:
        fields |= _of_a_number(rules, rows)
    elif has_target and (isinstance(rules, Model) or len(rules)):
        fields["class_rows"] = dict(zip(map(value_text, table.classes), table.class_totals.tolist(), strict=True))
    if has_target and isinstance(rules, Model):
        fields |= _of_a_model(rules, rows) | _intervals(rules, table)
    if table.clusters is not None:
        fields |= _of_clusters(table)
    result = copy.copy(rules)
    result.training = Training(rows=table.total, effective_rows=table.effective_rows, **fields)
    return result


def one_rule_each(conditions: Sequence[Condition]) -> RuleSet:
    """A rule for each condition, in order, so that a counter can count them."""
    ids = np.arange(len(conditions))[:, None]
    return RuleSet(conditions, ids, ids)


def _landmarks(tested: Mapping[str, ColumnReading], table: Table) -> Iterator[Condition]:
    """Tests that show a blanked or rescaled column even where the rules' own conditions pass few rows."""
    for name, reading in tested.items():
        if reading.had_missing:
            yield Condition(name, "is missing")
        yield from quartiles(table.column(name), reading)


def _of_a_number(rules: RuleSet, table: Table) -> dict[str, Any]:
    numbers = np.asarray(table.numbers)
    weights = np.ones(len(table)) if table.weights is None else table.weights
    mean, spread = mean_and_spread(numbers, weights)

    def standard(rows: Table) -> Array:
        return np.asarray((np.asarray(rows.numbers) - mean) / spread)

    summands = [Summand(), Summand(times=standard), Summand(times=lambda rows: standard(rows) ** 2)]
    sums = table.coverage(rules).sums(summands, first=rules.ordered)
    default = [sums.total - sums.by_rule.sum(axis=0)] if rules.ordered else []
    rows, totals, squares = np.array([*sums.by_rule, *default, sums.total]).T
    found, has_rows = means(rows, rows, totals, squares, mean / spread), rows > _TRACE * table.total
    standard_figures = {"means": found.value, "spreads": np.sqrt(np.asarray(found.variance))}
    return {
        name: [spread * each if is_known else None for each, is_known in zip(figures.tolist(), has_rows, strict=True)]
        for name, figures in standard_figures.items()
    }


def _of_a_model(model: Model, table: Table) -> dict[str, Any]:
    """Rows by level and class tell all else, so a model that keeps those is given nothing more."""
    if model.classes and model.captured is not None:
        return {}
    question = _question(model, table)
    levels, outcomes = model.levels(table), Outcomes.of(table, question.classes or None)
    fields = _of_scores(model, table, levels, outcomes) if has_one_score(model) else {}
    if "score_rows" in fields:
        return fields
    sums = band_sums(model, levels, outcomes.actual, outcomes.weights, fields.get("band_edges", ()))
    if all(np.isfinite(each).all() for each in vars(sums).values()):  # the squares of huge numbers may not be
        fields["outcomes"] = [
            BandOutcomes(rows=rows, expected=expected, actual=actual, squared_error=squared_error)
            for rows, expected, actual, squared_error in zip(
                *(each.tolist() for each in vars(sums).values()), strict=True
            )
        ]
    tallied = tally(outcomes._replace(cluster=ALONE), Answers.of(model, levels, question.classes))
    if not model.classes:
        return fields | values(tallied, question, ["mean_absolute_error", "root_mean_squared_error"])
    known = {name: value for name, value in plain_values(tallied, question).items() if math.isfinite(value)}
    positive = None if question.positive is None else value_text(question.classes[question.positive])
    return fields | {"metrics": known, "positive": positive}


def _intervals(model: Model, table: Table) -> dict[str, Any]:
    """Those that the run prints, where they do not follow from the counts. An engine's sums do not tell the groups."""
    is_plain = table.group is None and math.isclose(table.effective_rows, table.total)
    if is_plain or (table.group is not None and not table.is_in_memory):
        return {}
    ends = np.column_stack(line_averages(model, table).interval())[line_names(model) != "base"]
    return {"intervals": [tuple(each.tolist()) if np.isfinite(each).all() else None for each in ends]}


def _question(model: Model, table: Table) -> Question:
    """With the positive class that an audit takes unless it is told another."""
    if not model.classes:
        return Question(table.target)
    classes, positive = with_further(model.classes, table.classes), model.positive
    if positive is None and (len(table.classes) == 2 or table.options.positive is not None):
        positive = table.classes[table.positive_index()]
    return Question(table.target, classes, None if positive is None else int(places_of([positive], classes)[0]))


def _of_scores(model: Model, table: Table, levels: Array, outcomes: Outcomes) -> dict[str, Any]:
    """Bands of about equal size, in which rows with one score stay together."""
    scores, places = np.unique(levels, return_inverse=True)
    rows = table.tally(places, len(scores))
    bands = np.floor(_BANDS * (np.cumsum(rows) - rows / 2) / table.total)
    starts = np.flatnonzero(np.diff(bands, prepend=-1))
    fields = {"band_edges": scores[starts[1:]].tolist(), "band_rows": np.add.reduceat(rows, starts).tolist()}
    if len(model.classes) == 2 == len(table.classes) and scores.dtype.kind == "i" and len(scores) <= MOST_LEVELS:
        by_class = table.tally(2 * places + outcomes.actual, 2 * len(scores)).reshape(-1, 2)
        fields["score_rows"] = list(zip(scores.tolist(), *by_class.T.tolist(), strict=True))
    return fields


def _of_clusters(table: Table) -> dict[str, Any]:
    """Of a large table only the sample is at hand, and the whole tells at least as much."""
    everyone, (weights, squares) = np.zeros(len(table), np.intp), weights_and_squares(table)
    rows = weights.sum() ** 2 / squares.sum()
    fields = {"effective_groups": min(averages_by(table, everyone, 1, np.zeros(len(table))).evidence.item(), rows)}
    if table.numbers is not None:
        spreads = np.array([mean_and_spread(table.numbers, weights)[1] ** 2])
        overall = averages_by(table, everyone, 1, table.numbers)
    elif table.target is not None:
        by_class = [averages_by(table, everyone, 1, table.labels == place) for place in range(len(table.classes))]
        overall = Averages(*(np.concatenate(each) for each in list(zip(*by_class, strict=True))[:3]))
        spreads = overall.value * (1 - overall.value)
    else:
        return fields
    return fields | {
        "effective_outcomes": max(rows / design_effect(overall, spreads, rows), fields["effective_groups"])
    }
