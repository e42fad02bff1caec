"""Drift: the changes since training that are both large and beyond chance.

The tests come in four families, each with its own chance of a false alarm: columns, shares, rates, and the whole.
Actual against expected outcomes are tested beside those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rulekit.auditing import chance
from rulekit.auditing.batch import watched_conditions
from rulekit.auditing.chance import Limits
from rulekit.auditing.counts import line_count, line_names
from rulekit.auditing.sides import Baseline, Dependence, Present, widened
from rulekit.measuring.averages import Averages, ratio
from rulekit.measuring.stability import ColumnBins, stability_index
from rulekit.measuring.training import BandSums
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.rules.condition import Condition
from rulekit.values import Array, Value, value_text

OPTIMISM_A_CONDITION = 0.6
"""A rule was picked for looking good on its training rows, and each condition was a further chance to fit their noise.
So each adds this much to the variance of its training figures. Tuned with examples/benchmarks/drift.py."""
_STRICTER = 10
"""Actual against expected outcomes, overall and by band, each get a tenth of a family's chance of a false alarm. They
pool many rows, so they can afford it."""
_ENDS_OF_A_RANGE = 2
_FEWEST_GROUPS = 20  # that a column's rows count as. A blanked column is drift even if all rows come from three sites
_CERTAIN = 1e12  # rows, for a figure that is taken as exact. With far more, rounding would swamp a likelihood ratio
_IMAGINED_ROWS = 0.5  # of each outcome in a band, so that one with a single outcome is not taken to be free of chance


class Change(NamedTuple):
    """One figure that has drifted. The first four kinds are of a column, and the next three of a rule."""

    kind: Literal[
        "blank", "unfamiliar", "values", "suspect", "share", "rate", "mean", "band", "expected", "outcome", "stability"
    ]
    training: float
    """For `band` and `expected`: what the model expects of the new rows, corrected by its error in training."""
    now: float
    p_value: float
    """Before the correction for the number of tests."""
    column: str | None = None
    condition: str | None = None
    rule: int | str | None = None
    label: Value | None = None
    """The class, where a rate that is no rule's has drifted."""
    band: int | None = None


class Expectation(NamedTuple):
    """What a model expects of all the labelled rows, and what they have: the rate of a class, or a mean."""

    label: Value | None
    expected: float
    corrected: float
    """`expected`, after each band has been moved by as much as it was off in training. NaN if that is not known."""
    actual: float
    p_value: float
    is_off: bool
    """Whether the gap is both large and beyond chance."""


def find_drift(before: Baseline, now: Present, positive: int | None, limits: Limits) -> list[Change]:
    """Columns come first, since a broken one explains much else."""
    tests = _Tests(before, now, limits)
    return [*tests.columns(), *tests.lines(), *tests.bands(positive), *tests.shares(), *tests.whole(positive)]


def stability(before: Baseline, now: Present) -> float:
    """Where the rules have no bins to go by, the largest index of one rule's rows against the rest."""
    if before.bins is not None and now.bins is not None and len(before.bins) == len(now.bins):
        return float(stability_index(before.bins / before.row_weight, now.bins / now.row_weight))
    old, new = (
        np.column_stack([side.shares.value, 1 - side.shares.value]) * side.rows / side.row_weight
        for side in (before, now)
    )
    known = ~np.isnan(old[:, 0])
    return float(stability_index(old[known], new[known]).max()) if known.any() else np.nan


def column_stability(before: Baseline | None, now: Present) -> dict[str, float]:
    """For each column that a model tests, so far as its training figures tell."""
    model = now.rules
    if before is None or not isinstance(model, Model) or model.training is None:
        return {}
    blanks = {name: Condition(name, "is missing") for name in model.tested}
    old = {blanks[name]: 0.0 for name, reading in model.tested.items() if reading.had_missing is False}
    old |= {each.condition: each.rows for each in model.training.conditions}
    new = dict(zip(watched_conditions(model), now.counts.conditions["rows"].tolist(), strict=True))
    new |= dict(zip(blanks.values(), now.counts.columns["blank"].tolist(), strict=True))
    found = {}
    for name, bins in ColumnBins.of(model).items():
        then, later = bins.rows(old, before.rows) / before.row_weight, bins.rows(new, now.rows) / now.row_weight
        found[name] = np.nan if np.isnan([then, later]).any() else float(stability_index(then, later))
    return found


def expectations(before: Baseline | None, now: Present, positive: int | None, limits: Limits) -> list[Expectation]:
    """One for a number, for the positive of two classes, or for each of more. With no training figures, the model's
    word is taken as exact. There are none without labels, or for rules that state neither probabilities nor numbers."""
    bands = _Bands.of(before, now, positive)
    if bands is None:
        return []
    old, new = bands.overall()
    p_values = chance.averages_differ(old, new)
    is_large = _moved(old, new, now, limits.expected_factor, limits.expected_spread)
    is_off = is_large & limits.beyond_chance(p_values, _STRICTER * len(p_values))
    expected, actual = (sums.sum(axis=0) / bands.now.rows.sum() for sums in (bands.now.expected, bands.now.actual))
    corrected = actual - (new.value - old.value) if bands.trained else np.full(len(actual), np.nan)
    columns = (each.tolist() for each in (expected, corrected, actual, p_values, is_off))
    return list(map(Expectation._make, zip(bands.labels, *columns, strict=True)))


class _Tests:
    def __init__(self, before: Baseline, now: Present, limits: Limits) -> None:
        self._before, self._now, self._limits, self._rules = before, now, limits, now.rules
        self._column_tests = len(now.counts.conditions) + 2 * len(now.counts.columns)
        self._whole_tests = (len(now.outcome.classes) or 1) + 1  # the outcome, and the stability index
        self._of_shares = before.dependence.cells, now.dependence.cells
        self._of_outcomes = before.dependence.outcomes, now.dependence.outcomes
        self._of_columns = tuple(
            min(side.dependence.cells, max(side.rows / side.row_weight / _FEWEST_GROUPS, 1)) for side in (before, now)
        )

    def columns(self) -> list[Change]:
        """Each column has its plainest change only."""
        of_columns: dict[str | None, Change] = {}
        shifted = self._conditions() if self._rules.training else self._suspects()
        for change in [*self._blanks(), *self._unfamiliar(), *shifted]:
            of_columns.setdefault(change.column, change)
        return list(of_columns.values())

    def shares(self) -> Iterator[Change]:
        old, new = self._before.shares, self._now.shares
        p_values = self._differ(old, new, self._of_shares, _conditions_of_lines(self._rules))
        is_large = chance.odds_moved(old.value, new.value, self._limits.factor)
        for line in self._drifted(p_values, is_large, np.isfinite(p_values).sum()):
            yield Change("share", old.value[line], new.value[line], p_values[line], rule=line_names(self._rules)[line])

    def lines(self) -> Iterator[Change]:
        old, new, rules = self._before.outcomes, self._now.outcomes, self._rules
        p_values = self._differ(old, new, self._of_outcomes, _conditions_behind_outcomes(rules))
        kind: Literal["mean", "rate"] = "mean" if self._now.outcome.is_number else "rate"
        for line in self._drifted(p_values, self._is_large(old, new), np.isfinite(p_values).sum()):
            yield Change(kind, old.value[line], new.value[line], p_values[line], rule=line_names(rules)[line])

    def bands(self, positive: int | None) -> Iterator[Change]:
        """Of scores. A list expects one figure of each line, so there `lines` is the same test."""
        bands = _Bands.of(self._before, self._now, positive)
        if (
            bands is None
            or bands.trained is None
            or len(bands.now.rows) == 1
            or line_count(self._rules) > len(self._rules)
        ):
            return
        due, actual = bands.each()
        p_values = self._differ(due, actual, self._of_outcomes, _conditions_of_lines(self._rules).sum())
        tests = _STRICTER * np.isfinite(p_values).sum()
        for place in self._drifted(p_values.ravel(), self._is_large(due, actual).ravel(), tests):
            band, column = divmod(place, len(bands.labels))
            figures = due.value[band, column], actual.value[band, column], p_values[band, column]
            yield Change("band", *figures, label=bands.labels[column], band=band + 1)

    def whole(self, positive: int | None) -> Iterator[Change]:
        before, now = self._before, self._now
        for each in expectations(before, now, positive, self._limits):
            if each.is_off and not np.isnan(each.corrected):
                yield Change("expected", each.corrected, each.actual, each.p_value, label=each.label)
        yield from self._outcome()
        if before.bins is not None and now.bins is not None and len(before.bins) == len(now.bins):
            optimism = 1 + OPTIMISM_A_CONDITION * _conditions_of_lines(self._rules).max(initial=0)
            old, new = (side.row_weight * side.dependence.cells for side in (before, now))
            p_value, index = chance.bins_differ(before.bins / old / optimism, now.bins / new), stability(before, now)
            if index >= self._limits.stability and self._limits.beyond_chance(np.array(p_value), self._whole_tests):
                yield Change("stability", 0.0, index, p_value)

    def _outcome(self) -> Iterator[Change]:
        before, now = self._before, self._now
        labels: list[Value | None] = [*now.outcome.classes] or [None]
        if before.overall_mean is not None:
            old, new = before.overall_mean, now.overall_mean
        else:
            unknown = 0 if before.class_rows else np.nan
            rows = [before.class_rows.get(value_text(each), unknown) for each in now.outcome.classes]
            old, new = before.share(np.array(rows)), now.class_shares
        p_values = self._differ(old, new, self._of_outcomes)
        drifted = sorted(self._drifted(p_values, self._is_large(old, new), self._whole_tests))
        if len(labels) == 2 == len(drifted):  # one says it all
            drifted = [int(old.value.argmin())]
        for place in drifted:
            yield Change("outcome", old.value[place], new.value[place], p_values[place], label=labels[place])

    def _blanks(self) -> Iterator[Change]:
        rules, cells = self._rules, self._now.counts.columns
        old = self._before.share(training_blanks(rules))
        new = self._now.share(cells["blank"], cells["blank_squares"])
        p_values = self._differ(old, new, self._of_columns)
        least = np.maximum(np.minimum((1 - old.value) / 2, self._limits.cells), chance.LEAST_MOVE)
        for place in sorted(self._drifted(p_values, np.abs(new.value - old.value) >= least, self._column_tests)):
            yield Change("blank", old.value[place], new.value[place], p_values[place], list(rules.tested)[place])

    def _unfamiliar(self) -> Iterator[Change]:
        """Beyond the share of values that were too rare to list, new ones turn up. By Good and Turing's estimate, they
        do so as often as training had values that it saw once, and it cannot have had more of those than values."""
        before, tested, cells = self._before, self._rules.tested, self._now.counts.columns
        unlisted = np.array([each.rare_share for each in tested.values()])
        rare = np.array([_ENDS_OF_A_RANGE if each.values is None else len(each.values) for each in tested.values()])
        old = before.share(unlisted * before.rows + rare * before.row_weight * self._of_columns[0])
        new = self._now.share(cells["strange"], cells["strange_squares"])
        p_values = self._differ(old, new, self._of_columns)
        for place in sorted(self._drifted(p_values, new.value - old.value >= self._limits.cells, self._column_tests)):
            yield Change("unfamiliar", unlisted[place], new.value[place], p_values[place], list(tested)[place])

    def _conditions(self) -> Iterator[Change]:
        """Conditions that pass another share of the rows than they did, the clearest first."""
        assert self._rules.training is not None
        conditions, passed = watched_conditions(self._rules), self._now.counts.conditions
        remembered = {each.condition: each.rows for each in self._rules.training.conditions}
        old = self._before.share(np.array([remembered.get(condition, np.nan) for condition in conditions]))
        new = self._now.share(passed["rows"], passed["squares"])
        p_values = self._differ(old, new, self._of_columns, conditions=1)
        is_large = chance.odds_moved(old.value, new.value, self._limits.column_factor)
        moved = sorted(self._drifted(p_values, is_large, self._column_tests))
        for place in sorted(moved, key=lambda place: -abs(new.value[place] - old.value[place])):
            if (condition := conditions[place]).op != "is missing":  # blanks have a test of their own
                figures = old.value[place], new.value[place], p_values[place]
                yield Change("values", *figures, condition.column, str(condition))

    def _suspects(self) -> Iterator[Change]:
        """An older file holds no figures of columns, so the blame goes by rules that cover another share of the rows.

        It falls on a condition of theirs that now passes all filled cells or none, or else on each column that only
        such rules test.
        """
        rules, now = self._rules, self._now
        covered = now.counts.covered["rows"].to_numpy()
        old, new = self._before.covering, now.share(covered, covered * now.row_weight)
        p_values = self._differ(old, new, self._of_columns, _conditions_of_lines(rules)[: len(rules)])
        moved = chance.odds_moved(old.value, new.value, self._limits.factor)
        moved &= self._limits.beyond_chance(p_values, self._column_tests + len(rules))
        passed = dict(zip(watched_conditions(rules), now.counts.conditions["rows"], strict=True))
        blank = dict(zip(rules.tested, now.counts.columns["blank"], strict=True))
        only_moved = {name for name in rules.tested if moved.any() and moved[rules.uses([name])].all()}
        for place in np.flatnonzero(moved).tolist():
            conditions, stuck = rules[place].conditions, []
            for condition in conditions:
                filled = now.rows - blank[condition.column]
                passes = passed[condition] - blank[condition.column] * condition.accepts_missing
                if min(passes, filled - passes) <= chance.LEAST_MOVE * now.rows:
                    stuck.append(condition)
            for condition in stuck or [each for each in conditions if each.column in only_moved]:
                figures = old.value[place], new.value[place], p_values[place]
                yield Change("suspect", *figures, column=condition.column, rule=place + 1)

    def _differ(
        self, old: Averages, new: Averages, dependence: Sequence[float], conditions: Array | float = 0
    ) -> Array:
        """The p-values, with both sides taken as the weaker evidence that they may be.

        The rules were fitted to the training rows, and where weights are now heavier than overall, they probably were
        then. Where they are lighter, a few heavy rows may be absent by luck, so that earns nothing.
        """
        heaviness, row_weight = _heaviness(new, self._now), self._now.row_weight
        old = widened(old, heaviness * dependence[0] * (1 + OPTIMISM_A_CONDITION * conditions))
        new = new._replace(evidence=new.weight / row_weight / heaviness / dependence[1])
        return chance.averages_differ(old, new, _variance_of_target(self._now))

    def _is_large(self, old: Averages, new: Averages) -> Array:
        return _moved(old, new, self._now, self._limits.factor, self._limits.spread)

    def _drifted(self, p_values: Array, is_large: Array, tests: float) -> list[int]:
        """Their positions, the surest first."""
        places = np.flatnonzero(is_large & self._limits.beyond_chance(p_values, tests))
        return list(places[np.argsort(p_values[places], kind="stable")].tolist())


@dataclass(frozen=True, eq=False)
class _Bands:
    """Expected against actual outcomes, as [band, label].

    A model that was off in training, as a typed one may be, is expected to be off by as much again in each band. So
    the test is of the change in its errors, and the training rows' own chance counts.
    """

    labels: list[Value | None]
    now: BandSums
    trained: BandSums | None
    _before: Baseline | None
    _present: Present

    @staticmethod
    def of(before: Baseline | None, now: Present, positive: int | None) -> "_Bands | None":
        model, sums = now.rules, now.counts.band_outcomes
        if not isinstance(model, Model) or sums is None or not now.labelled:
            return None
        if model.classes and not model.gives_probabilities:
            return None
        columns = list(range(len(model.classes) or 1))
        if len(columns) == 2:
            columns = [positive if positive in columns else 1]
        trained = before.band_outcomes if before else None
        sums = sums.pooled() if trained is None or len(trained.rows) != len(sums.rows) else sums
        labels: list[Value | None] = [model.classes[column] if model.classes else None for column in columns]
        return _Bands(labels, sums.of_columns(columns), trained and trained.of_columns(columns), before, now)

    def each(self) -> tuple[Averages, Averages]:
        """What is due in each band, with the evidence of its training rows, and what it has."""
        now, trained, present = self.now, self.trained, self._present
        rows, due = now.rows[:, None], ratio(now.expected, now.rows[:, None])
        old = Averages(due, rows, np.full(rows.shape, _CERTAIN), _variance_of_errors(now))
        if trained is not None and self._before is not None:
            trained_rows = trained.rows[:, None]
            due = due + ratio(trained.actual - trained.expected, trained_rows)
            old = Averages(due, trained_rows, trained_rows / self._before.row_weight, _variance_of_errors(trained))
        row_weights = present.band_row_weights[:, None] if len(rows) > 1 else present.row_weight
        new = Averages(ratio(now.actual, rows), rows, rows / row_weights, _variance_of_errors(now))
        if present.outcome.is_number:
            return old, new
        return old._replace(value=due.clip(0, 1), variance=None), new._replace(variance=None)

    def overall(self) -> tuple[Averages, Averages]:
        """The same for each label, over the bands that both sides have rows in, each counted by its rows now.

        Only the variance within bands is chance here, so this is a sharper test than that of the outcome alone.
        """
        (old, new), present = self.each(), self._present
        known = np.flatnonzero(~np.isnan(old.value[:, 0]))
        old, new = old.take(known), new.take(known)
        parts = ratio(new.weight, new.weight.sum())
        heaviness = _heaviness(new, present)
        if old.variance is not None and new.variance is not None:
            within = np.maximum(old.variance, new.variance) + np.finfo(np.float64).tiny ** 0.5  # so never 0
            spread, total = (parts * within).sum(axis=0), np.array([_variance_of_target(present)])
        else:
            hits = old.value * old.evidence + new.value * new.evidence + _IMAGINED_ROWS
            rate = hits / (old.evidence + new.evidence + 2 * _IMAGINED_ROWS)
            within, overall_rate = rate * (1 - rate), (parts * rate).sum(axis=0)
            spread = total = overall_rate * (1 - overall_rate)
            heaviness = np.maximum(heaviness, _heaviness(present.class_shares, present).max())

        def pooled(side: Averages, rows: Array, dependence: Dependence) -> Averages:
            of_clusters = (dependence.outcomes - 1) * ratio(total, rows.sum())
            variance = (parts**2 * within * heaviness / rows).sum(axis=0) + of_clusters
            value = (parts * side.value).sum(axis=0) if len(known) else np.full(len(spread), np.nan)
            return Averages(
                value, side.weight.sum(), ratio(spread, variance), None if side.variance is None else spread
            )

        return (
            pooled(old, old.evidence, self._before.dependence if self._before else Dependence()),
            pooled(new, new.weight / present.row_weight, present.dependence),
        )


def training_blanks(rules: RuleSet) -> Array:
    """For each tested column, its blank training rows, or NaN if they are not known."""
    remembered = rules.training.conditions if rules.training else ()
    blanks = {each.column: each.rows for each in remembered if each.op == "is missing"}
    had = [blanks.get(name, 0 if each.had_missing is False else np.nan) for name, each in rules.tested.items()]
    return np.array(had, float)


def _variance_of_errors(sums: BandSums) -> Array:
    rows = sums.rows[:, None]
    bias = ratio(sums.actual - sums.expected, rows)
    return np.asarray(np.maximum(ratio(sums.squared_errors[:, None], rows) - bias**2, 0))


def _variance_of_target(now: Present) -> float:
    return np.asarray(now.overall_mean.variance).item() if now.outcome.is_number else np.nan


def _moved(old: Averages, new: Averages, now: Present, factor: float, spread: float) -> Array:
    if new.variance is None:
        return chance.odds_moved(old.value, new.value, factor)
    return chance.mean_moved(old.value, new.value, _variance_of_target(now) ** 0.5, factor, spread)


def _heaviness(some: Averages, now: Present) -> Array:
    """How much heavier some of the new rows are than all of them, and at least 1."""
    return np.asarray(np.fmax(ratio(some.weight, some.evidence) / now.row_weight, 1))


def _conditions_of_lines(rules: RuleSet) -> Array:
    """For each line, with both ends of a range counted. A default counts as the longest rule."""
    lengths = (rules.if_ids >= 0).sum(axis=1)
    return np.append(lengths, lengths.max(initial=0))[: line_count(rules)]


def _conditions_behind_outcomes(rules: RuleSet) -> Array:
    """A list's rule is left the rows that those above chose not to take, so it inherits some of their luck, which
    partly cancels out. A default is left what every rule chose not to take, and inherits it all."""
    lengths = _conditions_of_lines(rules)[: len(rules)]
    above = np.cumsum(lengths) - lengths
    return np.append(lengths + np.sqrt(above) * rules.ordered, lengths.sum())[: line_count(rules)]
