"""How each rule's rows differ from the other rows, and how surprising that is.

*Evidence* is minus the log of a one-sided p-value. Weights make rows matter more, and never make them more evidence.
Heavy rows may go with the outcome, as class weights do, or with the rule, as in a survey. Both tests allow for both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit import Array, Summand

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
class Rows:
    """A table or a part of it. `numbers` are those of the whole table, with strays pulled in."""

    table: rulekit.Table
    numbers: Array | None

    @staticmethod
    def of(table: rulekit.Table) -> "Rows":
        return Rows(table, None if table.numbers is None else table.tamed_numbers)

    def take(self, mask: Array) -> "Rows":
        if mask.all():
            return self
        return Rows(self.table.take(mask), None if self.numbers is None else self.numbers[mask])

    def covered_by(self, rules: rulekit.RuleSet, position: int) -> Array:
        return np.asarray(self.table.coverage(rules.take([position])).matrix()[0])

    @property
    def importance(self) -> Array | None:
        """Each row's weight without its count, or None if all are alike."""
        weights, counts = self.table.weights, self.table.counts
        if weights is None:
            return None
        each = weights if counts is None else weights / counts
        return None if np.ptp(rulekit.without_noise(each / each.max())) == 0 else each

    def weights(self, rules: rulekit.RuleSet, within: Sequence[rulekit.Condition] = ()) -> Array:
        """The weight of the rows that each rule covers, and that meet these conditions too."""
        return np.asarray(self.table.coverage(rules).sums([Summand(within)]).by_rule[:, 0])

    def sizes(self, rules: rulekit.RuleSet) -> Array:
        """How many rows each rule covers, whatever their weights."""
        weights, counts = self.table.weights, self.table.counts
        per_weight = None if weights is None else (1 if counts is None else counts) / weights
        return np.asarray(self.table.coverage(rules).sums([Summand(times=per_weight)]).by_rule[:, 0].round())

    def contrast(self, rules: rulekit.RuleSet) -> Contrast:
        return self._of_rates(rules) if self.numbers is None else self._of_means(rules, self.numbers)

    def _of_rates(self, rules: rulekit.RuleSet) -> Contrast:
        importance = self.importance
        cells = _cells(self.table, rules, None)
        covered, total = cells[0].sum(axis=0), self.table.total
        if importance is None:
            evidence = _fisher(cells * (self.table.effective_rows / total))
        else:  # each line of the table, and then each column, is cut down to its effective number of rows
            squares = _cells(self.table, rules, importance)
            scales = (_ratio(cells.sum(axis, keepdims=True), squares.sum(axis, keepdims=True)) for axis in (0, 1))
            evidence = np.minimum(*(_fisher(cells * scale) for scale in scales))
        level, overall = _ratio(cells[0, 0], covered), cells[:, 0].sum(axis=0) / total
        return Contrast(covered, covered / total, level, overall, level - overall, evidence)

    def _of_means(self, rules: rulekit.RuleSet, numbers: Array) -> Contrast:
        table, coverage = self.table, self.table.coverage(rules)
        overall, scores = np.average(numbers, weights=table.weights), _pulled_in(numbers, table.relative_weights)
        scores = scores - np.average(scores, weights=table.weights)
        summands = [Summand(), Summand(times=numbers - overall), Summand(times=scores)]
        covered, impact, excess = coverage.sums(summands).by_rule.T
        counts = np.ones(len(table)) if table.counts is None else table.counts
        importance, unit, share = self.importance, table.total / counts.sum(), covered / table.total
        if importance is None:
            sizes, trust = (covered / unit).round(), 1.0
        else:  # rows are shuffled along with their weights
            sizes, scores = self.sizes(rules), scores * importance / unit
            trust = _trust(coverage.sums([Summand(times=importance)]), share, sizes / counts.sum())
        sides, evidence = sides_of(rules), np.zeros(len(rules))
        for side in np.unique(sides):
            some = sides == side
            evidence[some] = rulekit.mean_evidence(side * scores, counts, sizes[some], side * excess[some] / unit)
        difference = _ratio(impact, covered)
        overall = np.full(len(rules), overall)
        return Contrast(covered, share, overall + difference, overall, sides * difference, evidence * trust)


def sides_of(rules: rulekit.RuleSet) -> Array:
    """For each rule on a number, 1 if its THEN says high, and -1 if it says low."""
    return np.asarray(np.array([1 if each.op == ">" else -1 for each in rules.vocabulary], int)[rules.then_ids[:, 0]])


def _cells(table: rulekit.Table, rules: rulekit.RuleSet, times: Array | None) -> Array:
    """[IF holds or not, THEN holds or not, rule]: the rows' weights, multiplied by `times`."""
    firsts, then_of_rule = rulekit.distinct_rows(rules.then_ids)
    sides = [rules.if_ids, np.hstack([rules.if_ids, rules.then_ids]), rules.then_ids[firsts], np.full((1, 1), -1)]
    covered, both, thens, total = (sums[:, 0] for sums in table.coverage(rules).add_up(sides, [Summand(times=times)]))
    then = thens[then_of_rule]
    return np.asarray(np.array([[both, covered - both], [then - both, total - covered - then + both]]).clip(min=0))


def _fisher(cells: Array) -> Array:
    """Fisher's exact test, from its first term and a geometric series that is just above the rest.

    Unlike the sum itself, this is quick for many rules, never underflows, and takes fractions of rows.
    """
    from scipy.special import gammaln

    (both, only_if), (only_then, neither) = cells
    margins = gammaln(cells.sum(axis=0) + 1).sum(axis=0) + gammaln(cells.sum(axis=1) + 1).sum(axis=0)
    log_first = margins - gammaln(cells + 1).sum(axis=(0, 1)) - gammaln(cells.sum(axis=(0, 1)) + 1)
    step = only_if * only_then / ((both + 1) * (neither + 1))
    above = both * neither > only_if * only_then
    return np.where(above, np.log1p(-step * above) - log_first, 0).clip(min=0)


def _pulled_in(numbers: Array, weights: Array | None) -> Array:
    """An end is left alone where that would leave it no different from the middle, as with a rare cost."""
    weights = np.ones(len(numbers)) if weights is None else weights
    low, middle, high = np.quantile(numbers, [_PULLED_IN, 0.5, 1 - _PULLED_IN], weights=weights, method="inverted_cdf")
    return np.asarray(numbers.clip(low if low < middle else -np.inf, high if high > middle else np.inf))


def _trust(squares: rulekit.Sums, of_weight: Array, of_rows: Array) -> Array:
    """How far shuffling can be believed: the variance that it assumes, over that of the rule's own weights."""
    inside, total = squares.by_rule[:, 0], squares.total[0]
    own = (1 - of_weight) ** 2 * inside + of_weight**2 * (total - inside)
    return np.asarray(_ratio(of_rows * (1 - of_rows) * total, own).clip(0, 1))


def _ratio(top: Array, bottom: Array) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0))
