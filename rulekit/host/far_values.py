"""Which candidates explain the far values of a number, and which of those values are strays.

A few far values would decide a search by squared error alone, and hide every other effect. So a stage chooses its
rules on the usual rows, and adds a rule for each group in which far values gather. Its numbers then come from all rows.
"""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulekit.errors import listed, plural
from rulekit.host.context import Context
from rulekit.model.sets import RuleSet
from rulekit.rules.condition import format_conditions
from rulekit.rules.words import format_amount
from rulekit.table import doubtful_targets
from rulekit.table.counting import Summand
from rulekit.table.measures import Counts
from rulekit.table.significance import fisher_evidence, log_tries
from rulekit.table.table import Table
from rulekit.values import Array

_MARGIN = 7.0  # nats beyond Bonferroni's bound. A false group shifts many predictions, and a real one passes by far
_FEWEST_ROWS = 2  # one row is no group, however well a rule fits it
_LEAST_STEP = 0.05  # in logs: a part whose values are no larger than this is not worth a rule
_MOST_GROUPS = 60  # as many as a scorecard may have rules
_TAIL = 0.05  # of the rows, at each end. A larger group is found by any search
_OUTLYING = 4  # times the distance of that tail, and times the other rows' standard deviation
_MOST_NAMED = 10  # strays in a note. The others are counted
_DIGITS = 4  # of an amount in a note


class _Group(NamedTuple):
    position: int  # among the candidates
    side: int
    evidence: float  # in nats, less what so many tries could gain


class FarValues:
    """Those of a table in memory, and up to `most` of the `candidates` that explain them.

    `pinned` rules are candidates too, and take none of that room. A rule explains far values if it holds more of them
    than chance would allow, or if it marks a part of such a group that lies further out still.
    """

    def __init__(
        self, table: Table, candidates: RuleSet, most: int = _MOST_GROUPS, pinned: RuleSet | None = None
    ) -> None:
        self._table, self._numbers = table, np.asarray(table.numbers)
        self._repeats = np.ones(len(table)) if table.counts is None else table.counts
        parts = [] if pinned is None else [_ifs_of(pinned, table)]
        self._pool = RuleSet.pool([*parts, _ifs_of(candidates, table).in_canonical_order()])
        self._is_pinned = np.arange(len(self._pool)) < (0 if pinned is None else len(pinned))
        self._tries, self._ways = log_tries(table, self._pool), table.ways_open_to(self._pool)
        self._sides = table.far_sides + _sides_by_group(table, self._pool)
        self._found: list[_Group] = []
        self._owners = np.full(len(table), -1)  # for each row, the place in `_found` of the narrowest rule that has it
        while group := self._next_group(most):
            self._add(group, self._owners < 0)
        for _ in range(self._room(most) // 2):  # the rest is left to the usual rows
            if not (part := self._next_part()):
                break
            self._add(*part)

    @staticmethod
    def are_in(table: Table, candidates: RuleSet) -> bool:
        """Whether the target is a number, and has far values or a small group whose mean lies far out."""
        if table.numbers is None:
            return False
        return table.has_far_values or bool(_sides_by_group(table, _ifs_of(candidates, table)).any())

    @staticmethod
    def usual_rows(table: Table) -> Table:
        """The table without its far values, or the table itself if it has none."""
        return table.take(table.far_sides == 0) if table.has_far_values else table

    @cached_property
    def groups(self) -> RuleSet:
        """The rules that explain far values, the clearest first. Each THEN says on which side those lie."""
        rules = self._pool.take([group.position for group in self._found])
        return rules.with_thens(self._table.thens, (self.sides > 0).astype(int))

    @property
    def sides(self) -> Array:
        """For each of `groups`, 1 if it lies far above the usual values, and -1 if far below."""
        return np.array([group.side for group in self._found], int)

    @property
    def p_values(self) -> Array:
        """For each of `groups`, corrected for the rules that could have been tried."""
        return np.exp([-group.evidence for group in self._found])

    @property
    def is_usual(self) -> Array:
        """For each row, whether its value is no far one."""
        return np.asarray(self._sides == 0)

    @property
    def in_groups(self) -> Array:
        """For each row, whether one of `groups` covers it."""
        return np.asarray(self._owners >= 0)

    @property
    def strays(self) -> Array:
        """For each row, whether it has a far value that none of `groups` explains."""
        return np.asarray((self._sides != 0) & ~self.in_groups)

    @contextlib.contextmanager
    def choosing_others(self, context: Context) -> Iterator[Context]:
        """A context for that. Beside some groups, a note such as that no rule beats chance says what it is true of."""
        if not len(self.groups):
            yield context
            return
        inner = context.aside()
        inner.facts = context.facts
        try:
            yield inner
        finally:
            for note in inner.warnings:
                context.warn(f"Among the usual values: {note}")

    def without_groups(self, rules: RuleSet) -> RuleSet:
        """Those whose IF is not that of one of `groups`."""
        ifs = {rule.conditions for rule in self.groups}
        return rules.take([place for place, rule in enumerate(rules) if rule.conditions not in ifs]) if ifs else rules

    def ask_about_code(self) -> None:
        """Refuse strays of which most have one exact value, unless the options say that it is real."""
        name = str(self._table.target)
        if name not in self._table.options.keep:
            doubtful_targets.ask_about_strays(
                self._table.column(name), self._numbers[self.strays], self._repeats[self.strays]
            )

    def notes(self, whole: Table, excess: float = 0.0) -> Iterator[str]:
        """For a result on `whole`, of which this table may be a sample. `excess` is what strays add to a prediction."""
        is_sample, rows = whole is not self._table, self._repeats[self.strays].sum()
        if len(self.groups):
            ifs = listed((f"IF {format_conditions(rule.conditions)}" for rule in self.groups), _MOST_NAMED)
            yield f"Far values gather under {ifs}. Any other rule was chosen on the usual values alone."
        if rows:
            where = " in the sample" if is_sample else ""
            strays = f"No rule explains {plural(rows, 'far value')}{where}: {self._named_strays(is_sample)}."
        elif is_sample and not self._sides.any():
            strays = "The sample missed the target's far values, so no rule explains them."
        else:
            return
        spread = f" So that totals are right, they add about {_amount(excess)} to every other prediction."
        yield f"{strays} They had no say in the choice of rules.{spread if excess else ''}"

    def _named_strays(self, is_sample: bool) -> str:
        """The farthest come first. A sample's rows have no numbers that the user could look up."""
        rows = np.flatnonzero(self.strays)
        rows = rows[np.argsort(-np.abs(self._numbers[rows] - self._table.thens[0].value), kind="stable")]
        named = [
            format_amount(float(number)) + ("" if is_sample else f" in data row {row}")
            for number, row in zip(self._numbers[rows], self._table.row_numbers[rows], strict=True)
        ]
        return listed(named, _MOST_NAMED)

    def _room(self, most: int) -> int:
        return most - sum(not self._is_pinned[group.position] for group in self._found)

    def _add(self, group: _Group, among: Array) -> None:
        self._owners[among & self._covered_by(group)] = len(self._found)
        self._found.append(group)

    def _covered_by(self, group: _Group) -> Array:
        return np.asarray(self._table.coverage(self._pool.take([group.position])).matrix()[0])

    def _next_group(self, most: int) -> _Group | None:
        """The rule in which the far values of one side gather most clearly, of the rows that are in no group yet."""
        left, is_open = self._owners < 0, self._is_pinned | (self._room(most) > 0)
        best = []
        for side in np.unique(self._sides[self.strays]).tolist():
            (rows, far), (all_rows, all_far) = _sums(self._table, self._pool, [left, left & (self._sides == side)])
            best += self._best(is_open * _gathering(rows, far, all_rows, all_far), side)
        return max(best, key=lambda group: group.evidence, default=None)

    def _next_part(self) -> tuple[_Group, Array] | None:
        """The rule inside a group whose far values are most clearly commoner or larger, and the rows of that group."""
        usual, best = self._numbers[self.is_usual], []
        distances = np.abs(self._numbers - np.median(usual)) / (np.ptp(usual) or 1)
        for place, group in enumerate(self._found):
            own = self._owners == place
            if not (far := own & (self._sides == group.side)).any():
                continue
            sizes = np.log(distances, out=np.zeros(len(far)), where=far & (distances > 0))
            sizes[far] -= sizes[far].mean()
            sums, totals = _sums(self._table, self._pool, [~self._covered_by(group), own, far, sizes, sizes**2])
            commoner, larger = _gathering(*sums[1:3], *totals[1:3]), _further_out(sums[2:], totals[2:, None])
            evidence = np.maximum(commoner, larger)
            evidence += (evidence > _MARGIN) * self._tries_settled_by(group)
            best += [(part, own) for part in self._best((sums[0] == 0) * evidence, group.side)]
        return max(best, key=lambda found: found[0].evidence, default=None)

    def _tries_settled_by(self, group: _Group) -> float:
        """A part need not pay again for the values that its group names. A threshold, though, can be moved."""
        columns = [self._table.column(each.column) for each in self._pool[group.position].conditions]
        return 0.0 if any(column.is_ordered for column in columns) else float(self._tries[group.position])

    def _best(self, evidence: Array, side: int) -> list[_Group]:
        """The candidate that beats chance by most, if any does and keeps to `monotone`."""
        net = np.where(self._ways[:, int(side > 0)], evidence - self._tries, 0).round(6)
        return [_Group(int(net.argmax()), side, float(net.max()))] if net.max(initial=0) > _MARGIN else []


def _ifs_of(rules: RuleSet, table: Table) -> RuleSet:
    return rules.take(~rules.uses([str(table.target)])).with_thens(table.thens, 0)


def _sides_by_group(table: Table, rules: RuleSet) -> Array:
    """A long tail, or a target that is nearly always 0, leaves no gap before a costly group. So the rows of the tail
    are far too where they gather under a small rule whose mean lies far out. This gives the side of each."""
    numbers, result = np.asarray(table.numbers), np.zeros(len(table), np.int8)
    is_usual = table.far_sides == 0
    repeats = is_usual * (1 if table.counts is None else table.counts)
    low, middle, high = np.quantile(numbers, [_TAIL, 0.5, 1 - _TAIL], weights=repeats, method="inverted_cdf")
    unit = np.ptp(numbers[is_usual]) or 1.0
    distances = is_usual * (numbers - middle) / unit
    for side, edge in ((1, high), (-1, low)):
        reach, in_tail = side * (edge - middle) / unit, is_usual & (side * (numbers - edge) > 0)
        while (side * distances[in_tail]).max(initial=0) > _OUTLYING * reach:
            left = is_usual & (result == 0)
            sums, totals = _sums(table, rules, [left, in_tail, left * distances, left * distances**2])
            (rows, far, total, _), (other_rows, _, other_total, other_squares) = sums, totals[:, None] - sums
            with np.errstate(divide="ignore", invalid="ignore"):
                spreads = np.sqrt((other_squares / other_rows - (other_total / other_rows) ** 2).clip(min=0))
                is_outlying = side * total / rows > _OUTLYING * np.maximum(reach, spreads)
            some = np.flatnonzero(is_outlying & (rows <= 2 * _TAIL * totals[0]))
            net = _gathering(rows[some], far[some], *totals[:2]) - log_tries(table, rules.take(some))
            if net.max(initial=0) <= _MARGIN:
                break
            covered = table.coverage(rules.take([some[net.round(6).argmax()]])).matrix()[0]
            result[in_tail & covered], in_tail = side, in_tail & ~covered
    return result


def _sums(table: Table, rules: RuleSet, terms: list[Array]) -> tuple[Array, Array]:
    """[term, rule], and each term's total. Weights are no evidence, so a row counts only by its repeats."""
    each = (1 if table.counts is None else table.counts) / (1 if table.weights is None else table.weights)
    sums = table.coverage(rules).sums([Summand(times=term * each) for term in terms])
    return sums.by_rule.T, sums.total


def _gathering(rows: Array, far: Array, all_rows: float, all_far: float) -> Array:
    """Minus the log of the chance that so many `rows`, drawn at random, hold so many `far` ones or more."""
    rows, far, all_rows, all_far = rows.round(), far.round(), round(all_rows), round(all_far)
    cells = Counts(covered=rows, correct=far, then=np.full(len(rows), all_far), total=all_rows).cells()
    return np.where(far >= _FEWEST_ROWS, fisher_evidence(cells), 0)


def _further_out(inside: Array, totals: Array) -> Array:
    """Minus the log of a t-test's p-value that a part's mean is above the rest's.

    The larger variance stands for both. Each argument has the rows, the sum and the sum of squares.
    """
    from scipy.special import stdtr

    rows, sums, squares = np.stack([inside, totals - inside], axis=1)
    is_testable = (rows.round() >= _FEWEST_ROWS).all(axis=0)
    rows = rows.clip(min=_FEWEST_ROWS)
    means = sums / rows
    variance = ((squares - rows * means**2) / (rows - 1)).max(axis=0).clip(min=np.finfo(float).eps)
    t = (means[0] - means[1]) / np.sqrt(variance * (1 / rows).sum(axis=0))
    is_testable &= means[0] - means[1] > _LEAST_STEP
    return np.where(is_testable, -np.log(stdtr(rows.sum(axis=0) - 2, -t).clip(min=np.finfo(float).tiny)), 0)


def _amount(number: float) -> str:
    return format_amount(float(f"{number:.{_DIGITS}g}"))
