"""Rules on the rows of a table: each line's rate or mean, and the tally of them all."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from rulekit.measuring.averages import Averages, averages_by, averages_of, means, rates, weights_and_squares
from rulekit.measuring.question import Question, places_of, with_further
from rulekit.measuring.results import Figure, figures
from rulekit.measuring.tallies import Answers, Outcomes, Tally, tally, tally_model, tally_terms
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.table.counting import Summand
from rulekit.table.coverage import unpack_bits
from rulekit.table.table import Table
from rulekit.values import Array

MOST_RULES = 1000
"""Of a plain set. The work grows with rules times rows, so a larger set is judged by a random sample of its rules."""
_PAIRS_AT_ONCE = 2**21  # of a rule and a row, which take some tens of bytes each


def metrics_of(rules: RuleSet) -> Sequence[str]:
    """Those that suit a result, the leading one first."""
    return rules.metrics if isinstance(rules, Model) else ("confidence",)


def figures_on(model: Model, table: Table) -> dict[str, Figure]:
    """The model's own metrics on all rows of any table.

    An engine's grouped rows tell neither their clusters nor the spread of their errors, so there the figures of a
    number, and those of a table with a `group`, have no interval.
    """
    rows = table.grouped(model)
    question = Question.of(model, rows)
    found = figures(tally_model(model, rows, question), question, model.metrics)
    if table.is_in_memory or (model.classes and table.group is None):
        return found
    return {name: figure.with_ends(np.nan, np.nan) for name, figure in found.items()}


class Responses:
    """What rules say of each row of a table in memory, to be tallied for any of those rows."""

    def __init__(self, rules: RuleSet, table: Table, question: Question) -> None:
        self._said: Answers | Mapping[str, Array]
        if isinstance(rules, Model):
            self._said = Answers.of(rules, rules.levels(table), question.classes)
        else:
            self._said = _terms_of_set(rules, table)

    def tally(self, outcomes: Outcomes, rows: Array | slice = slice(None), mean: float | None = None) -> Tally:
        """`outcomes` are those of `rows`."""
        if isinstance(self._said, Answers):
            return tally(outcomes, self._said.take(rows), mean=mean)
        return tally_terms(outcomes, {name: values[rows] for name, values in self._said.items()})

    def tally_after(self, old: "Responses", outcomes: Outcomes, rows: Array, mean: float | None = None) -> Tally:
        """Of two models, for their differences."""
        assert isinstance(old._said, Answers) and isinstance(self._said, Answers)
        return tally(outcomes, old._said.take(rows), self._said.take(rows), mean=mean)


def line_names(rules: RuleSet) -> pd.Index:
    """A rule's number, or `base` or `default`."""
    if not isinstance(rules, Model):
        return pd.RangeIndex(1, len(rules) + 1, name="rule")
    return pd.Index([line.name if line.rule is None else line.rule + 1 for line in rules.lines()], name="rule")


def line_averages(rules: RuleSet, table: Table, *, by_group: bool = True) -> Averages:
    """For each of `line_names`, over the rows that it fits or, in a list, that it is the first to fit: their mean, or
    the share of them that have the class that it is about. Without `by_group`, rows count as independent."""
    if not isinstance(rules, Model):
        return _of_rules(rules, table, None, by_group)
    table, count = table.grouped(rules), len(rules) + 1
    subjects = line_subjects(rules, table) if rules.classes else None

    def values(lines: Array) -> Array:
        return np.asarray(table.numbers if subjects is None else table.labels == subjects[lines])

    if rules.ordered:
        deciders = table.coverage(rules).first()
        return averages_by(table, deciders, count, values(deciders))
    if rules.combine.has_default:
        return _of_rules(rules, table, subjects, by_group)
    base = np.zeros(len(table), np.intp)
    of_rules = _of_rules(rules, table, None if subjects is None else subjects[1:], by_group)
    return _joined([averages_by(table, base, 1, values(base)), of_rules])


def line_subjects(model: Model, table: Table) -> Array:
    """For each line of a model of classes, the position among the table's of the class that its rate is about."""
    subjects = model.subjects[: len(model) + model.ordered]
    if not model.combine.has_default:
        of_base = model.predictions_at(model.default_level)[0]
        subjects = np.append(of_base if model.positive is None else model.classes.index(model.positive), subjects)
    return np.asarray(places_of(model.classes, with_further(table.classes, model.classes))[subjects.astype(np.intp)])


def _of_rules(rules: RuleSet, table: Table, subjects: Array | None, by_group: bool) -> Averages:
    """`subjects` has the class that each rule's rate is about. Without them, that is its THEN."""
    if by_group and table.clusters is not None and len(rules):
        return _joined(list(_row_by_row(rules, table, subjects)))
    coverage, numbers = table.coverage(rules), table.numbers
    weights, squares = weights_and_squares(table)
    importance = None if table.weights is None else squares / weights

    def sums(ids: Array, times: Array | None = None) -> tuple[Array, Array]:
        """By weight, and by squared weight."""
        summands = [Summand(times=times)]
        if importance is not None:
            summands.append(Summand(times=importance if times is None else importance * times))
        found = coverage.add_up([ids], summands)[0]
        return found[:, 0], found[:, -1]

    if numbers is not None:
        centre = numbers.mean()  # taken off first, so that the squares keep their digits
        powers = [Summand(times=numbers - centre), Summand(times=(numbers - centre) ** 2)]
        distance, squared_distance = coverage.sums(powers).by_rule.T
        return means(*sums(rules.if_ids), distance, squared_distance, centre)
    if subjects is None:
        return rates(*sums(np.hstack([rules.if_ids, rules.then_ids])), *sums(rules.if_ids))
    hits = np.zeros((2, len(rules)))
    for subject in np.unique(subjects):
        some = np.flatnonzero(subjects == subject)
        hits[:, some] = sums(rules.if_ids[some], table.labels == subject)
    return rates(hits[0], hits[1], *sums(rules.if_ids))


def _row_by_row(rules: RuleSet, table: Table, subjects: Array | None) -> Iterator[Averages]:
    step = max(_PAIRS_AT_ONCE // len(table), 1)
    for start in range(0, len(rules), step):
        some = rules.as_set().take(np.arange(start, min(start + step, len(rules))))
        coverage = table.coverage(some)
        lines, rows = np.nonzero(coverage.matrix())
        if table.numbers is not None:
            values = table.numbers[rows]
        elif subjects is None:
            values = coverage.matrix(correct=True)[lines, rows].astype(bool)
        else:
            values = table.labels[rows] == subjects[start + lines]
        yield averages_of(table, rows, lines, len(some), values)


def _joined(parts: Sequence[Averages]) -> Averages:
    return Averages._make(None if each[0] is None else np.concatenate(each) for each in zip(*parts, strict=True))


def _terms_of_set(rules: RuleSet, table: Table) -> dict[str, Array]:
    """For each row: the rules `covering` it, those whose THEN is `right`, and how many would be `expected` to be if IF
    had no bearing on THEN."""
    if len(rules) > MOST_RULES:
        rules = rules.take(np.sort(np.random.default_rng(0).choice(len(rules), MOST_RULES, replace=False)))
    coverage = table.coverage(rules)
    counts = coverage.counts()
    shares = counts.then / counts.total
    covering, right, expected = np.zeros((3, len(table)))
    for some, rows, bits in coverage.blocks():
        for of_rule, share in zip(bits, shares[some], strict=True):
            covered = _row_numbers(of_rule, rows)
            covering[covered] += 1
            expected[covered] += share
    for _, rows, bits in coverage.blocks(correct=True):
        for of_rule in bits:
            right[_row_numbers(of_rule, rows)] += 1
    return {"covering": covering, "right": right, "expected": expected}


def _row_numbers(bits: Array, rows: slice) -> Array:
    return np.asarray(rows.start + np.flatnonzero(unpack_bits(bits, rows.stop - rows.start)))
