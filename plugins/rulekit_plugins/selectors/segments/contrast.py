"""How each rule's rows differ from the other rows, and how surprising that is.

*Evidence* is minus the log of a one-sided p-value. Weights make rows matter more, and never make them more evidence.
Heavy rows may go with the outcome, as class weights do, or with the rule, as in a survey. So the rows of each outcome
are first scaled to their effective number (Kish's), and then those of a rule are scaled down to theirs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import Summand, Sums, fisher_evidence, mean_evidence, without_noise

_BANDS = 16  # of a number, which take the place of classes where weights go with the outcome
_PULLED_IN = 0.01  # of a number's rows at each end, for the test alone: a long tail would drown every difference


class Contrast(NamedTuple):
    """For each rule. A *level* is the rate of its THEN, or the mean of a numeric target."""

    covered: Array  # by weight
    share: Array  # of all the weight
    level: Array
    overall: Array
    difference: Array  # from the overall level, towards THEN
    evidence: Array


@dataclass(frozen=True, eq=False)
class Population:
    """A table or a part of it."""

    table: rulekit.Table
    numbers: Array | None

    @staticmethod
    def of(table: rulekit.Table) -> "Population":
        return Population(table, table.numbers)

    def take(self, mask: Array) -> "Population":
        if mask.all():
            return self
        return Population(self.table.take(mask), None if self.numbers is None else self.numbers[mask])

    def covered_by(self, rules: rulekit.RuleSet, position: int) -> Array:
        return np.asarray(self.table.coverage(rules.take([position])).matrix()[0])

    @property
    def repeats(self) -> Array:
        """How many rows each row stands for."""
        return np.ones(len(self.table)) if self.table.counts is None else self.table.counts

    def weights(self, rules: rulekit.RuleSet, within: Sequence[rulekit.Condition] = ()) -> Array:
        """The weight of the rows that each rule covers, and that meet these conditions too."""
        return np.asarray(self.table.coverage(rules).sums([Summand(within)]).by_rule[:, 0])

    def sizes(self, rules: rulekit.RuleSet) -> Array:
        """How many rows each rule covers, whatever their weights."""
        per_weight = None if self.table.weights is None else self.repeats / self.table.weights
        return np.asarray(self.table.coverage(rules).sums([Summand(times=per_weight)]).by_rule[:, 0].round())

    def contrast(self, rules: rulekit.RuleSet) -> Contrast:
        return self._of_rates(rules) if self.numbers is None else self._of_means(rules, self.numbers)

    def _of_rates(self, rules: rulekit.RuleSet) -> Contrast:
        counts = self.table.coverage(rules).counts()
        level, overall = _ratio(counts.correct, counts.covered), counts.then / counts.total
        evidence = fisher_evidence(counts.effective_cells())
        return Contrast(counts.covered, counts.covered / counts.total, level, overall, level - overall, evidence)

    def _of_means(self, rules: rulekit.RuleSet, numbers: Array) -> Contrast:
        table, coverage, sides = self.table, self.table.coverage(rules), sides_of(rules)
        overall = np.average(numbers, weights=table.weights)
        covered, impact = coverage.sums([Summand(), Summand(times=numbers - overall)]).by_rule.T
        importance = _uneven_importance(table)
        if importance is None:
            scales = np.full(len(table), table.effective_rows / table.total)
        else:
            scales = _scales_by_band(numbers, importance, self.repeats)
        worth = scales if table.weights is None else scales * table.weights  # of each row, in rows
        scores = _pulled_in(numbers, self.repeats)
        scores = scores - np.average(scores, weights=worth)
        drawn, excess = coverage.sums([Summand(times=scales), Summand(times=scales * scores)]).by_rule.T
        drawn, evidence = without_noise(drawn), np.zeros(len(rules))
        for side in np.unique(sides):
            some = sides == side
            evidence[some] = mean_evidence(side * scores, worth, drawn[some], side * excess[some])
        if importance is not None:
            evidence *= _discount(coverage.sums([Summand(times=importance * scales**2)]), drawn / worth.sum())
        difference, levels = _ratio(impact, covered), np.full(len(rules), overall)
        return Contrast(covered, covered / table.total, levels + difference, levels, sides * difference, evidence)


def sides_of(rules: rulekit.RuleSet) -> Array:
    """For each rule on a number, 1 if its THEN says high, and -1 if it says low."""
    return np.asarray(np.array([1 if each.op == ">" else -1 for each in rules.vocabulary], int)[rules.then_ids[:, 0]])


def _uneven_importance(table: rulekit.Table) -> Array | None:
    """None if all rows are alike. A sample has one `importance` for all, but each of its rows is one draw."""
    each = table.importance if isinstance(table.importance, np.ndarray | None) else table.weights
    if each is None or np.ptp(without_noise(each / each.max())) == 0:
        return None
    return each


def _scales_by_band(numbers: Array, importance: Array, repeats: Array) -> Array:
    """For each row, what turns the weight of its band of outcomes into that band's effective number of rows."""
    edges = np.quantile(numbers, np.arange(1, _BANDS) / _BANDS, weights=repeats, method="inverted_cdf")
    bands = np.searchsorted(edges, numbers)
    return np.asarray(_ratio(*(np.bincount(bands, repeats * importance**power) for power in (1, 2)))[bands])


def _pulled_in(numbers: Array, repeats: Array) -> Array:
    """An end is left alone where that would leave it no different from the middle, as with a rare cost."""
    low, middle, high = np.quantile(numbers, [_PULLED_IN, 0.5, 1 - _PULLED_IN], weights=repeats, method="inverted_cdf")
    return np.asarray(numbers.clip(low if low < middle else -np.inf, high if high > middle else np.inf))


def _discount(squares: Sums, share: Array) -> Array:
    """The variance of a rule's excess if its rows had typical weights, over that with their own; at most 1."""
    inside, total = squares.by_rule[:, 0], squares.total[0]
    own = (1 - share) ** 2 * inside + share**2 * (total - inside)
    return np.asarray(_ratio(share * (1 - share) * total, own).clip(0, 1))


def _ratio(top: Array, bottom: Array) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0))
