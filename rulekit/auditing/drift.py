"""Drift: the changes since training that are both large and beyond chance."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from rulekit.auditing.batch import watched_conditions
from rulekit.auditing.counts import line_count
from rulekit.auditing.scores import Sample, ratio
from rulekit.auditing.sides import Baseline, Present
from rulekit.model.rulesets import RuleSet
from rulekit.values import Array, Value, value_text


class Change(NamedTuple):
    """One figure that has drifted. The first four kinds are of a column, and the next three of a rule."""

    kind: Literal["blank", "unfamiliar", "values", "suspect", "share", "rate", "mean", "outcome", "stability"]
    training: float
    now: float
    p_value: float
    """Before the correction for the number of tests."""
    column: str | None = None
    condition: str | None = None
    rule: int | str | None = None
    label: Value | None = None
    """The class, where the overall outcome has drifted."""


def discounted(before: Sample, now: Sample, row_weight: float, conditions: Array | float = 0) -> tuple[Sample, Sample]:
    """Both sides as the weaker evidence that they may be. `row_weight` is that of all the new rows.

    The rules were fitted to the training rows, and where weights are now heavier than overall, they probably were then.
    Where they are lighter, a few heavy rows may be absent by luck, so that earns nothing.
    """
    heaviness = np.fmax(ratio(now.weight, now.evidence) / row_weight, 1)
    return (
        before._replace(evidence=before.evidence / heaviness / (1 + OPTIMISM_A_CONDITION * conditions)),
        now._replace(evidence=now.weight / row_weight / heaviness),
    )


def conditions_of_lines(rules: RuleSet) -> Array:
    """For each line, with both ends of a range counted. A default counts as the longest rule."""
    lengths = (rules.if_ids >= 0).sum(axis=1)
    return np.append(lengths, lengths.max(initial=0))[: line_count(rules)]


def conditions_behind_outcomes(rules: RuleSet) -> Array:
    """A list's rule is left the rows that those above chose not to take, so it inherits some of their luck, which
    partly cancels out. A default is left what every rule chose not to take, and inherits it all."""
    lengths = conditions_of_lines(rules)[: len(rules)]
    above = np.cumsum(lengths) - lengths
    return np.append(lengths + np.sqrt(above) * rules.ordered, lengths.sum())[: line_count(rules)]


def line_names(rules: RuleSet) -> list[int | str]:
    return [*range(1, len(rules) + 1), "default"][: line_count(rules)]


def find_drift(before: Baseline, now: Present) -> list[Change]:
    """Columns come first, since a broken one explains much else."""
    return [*column_drift(before, now), *_outcomes(before, now), *_shares(before, now), *_whole(before, now)]


def stability(before: Baseline, now: Present) -> float:
    """Where the rules have no bins to go by, the largest index of one rule's rows against the rest."""
    if before.bins is not None and now.bins is not None:
        return float(stability_index(before.bins / before.row_weight, now.bins / now.row_weight))
    old, new = (
        np.column_stack([side.shares.value, 1 - side.shares.value]) * side.rows / side.row_weight
        for side in (before, now)
    )
    known = ~np.isnan(old[:, 0])
    return float(stability_index(old[known], new[known]).max()) if known.any() else np.nan


def _shares(before: Baseline, now: Present) -> Iterator[Change]:
    old, new = before.shares, now.shares
    p_values = proportions_differ(*discounted(old, new, now.row_weight, conditions_of_lines(now.rules)))
    yield from _of_lines("share", now.rules, old, new, p_values, odds_moved(old.value, new.value))


def _outcomes(before: Baseline, now: Present) -> Iterator[Change]:
    old, new = discounted(before.outcomes, now.outcomes, now.row_weight, conditions_behind_outcomes(now.rules))
    yield from _of_lines("mean" if now.outcome.is_number else "rate", now.rules, old, new, *_tested(old, new, now))


def _tested(old: Sample, new: Sample, now: Present) -> tuple[Array, Array]:
    """The p-values of some rates or means, and which have moved far."""
    if new.variance is None:
        return proportions_differ(old, new), odds_moved(old.value, new.value)
    variance = np.asarray(now.overall_mean.variance).item()
    return means_differ(old, new, variance), mean_moved(old.value, new.value, variance**0.5)


def _of_lines(
    kind: Literal["share", "rate", "mean"], rules: RuleSet, old: Sample, new: Sample, p_values: Array, is_large: Array
) -> Iterator[Change]:
    names = line_names(rules)
    drifted = np.flatnonzero(is_large & beyond_chance(p_values, int(np.isfinite(p_values).sum())))
    for line in drifted[np.argsort(p_values[drifted], kind="stable")]:
        yield Change(kind, old.value[line], new.value[line], p_values[line], rule=names[line])


def _whole(before: Baseline, now: Present) -> Iterator[Change]:
    labels: list[Value | None] = [*now.outcome.classes] or [None]
    tests = len(labels) + 1
    if before.overall_mean is not None:
        old, new = before.overall_mean, now.overall_mean
    else:
        unknown = 0 if before.class_rows else np.nan
        old = before.share(np.array([before.class_rows.get(value_text(each), unknown) for each in now.outcome.classes]))
        new = now.class_shares
    p_values, is_large = _tested(*discounted(old, new, now.row_weight), now)
    drifted = np.flatnonzero(is_large & beyond_chance(p_values, tests))
    if len(labels) == 2 == len(drifted):  # one says it all
        drifted = drifted[[old.value.argmin()]]
    for place in drifted:
        yield Change("outcome", old.value[place], new.value[place], p_values[place], label=labels[place])
    if before.bins is not None and now.bins is not None:
        optimism = 1 + OPTIMISM_A_CONDITION * conditions_of_lines(now.rules).max(initial=0)
        p_value = bins_differ(before.bins / before.row_weight / optimism, now.bins / now.row_weight)
        index = stability(before, now)
        if index >= LARGE_STABILITY_INDEX and beyond_chance(np.array(p_value), tests):
            yield Change("stability", 0.0, index, p_value)


LARGE_SHARE_OF_CELLS = 0.05
"""That have turned blank or unfamiliar, or are blank no longer."""
LARGE_ODDS_RATIO_OF_CELLS = 2.0
"""At a normal column's median, this is a shift with a stability index of about 0.2."""
_ENDS_OF_A_RANGE = 2


def column_drift(before: Baseline, now: Present) -> list[Change]:
    """Each column has its plainest change only."""
    of_columns: dict[str | None, Change] = {}
    for change in [*_odd_cells(before, now), *(_conditions if now.rules.training else _suspects)(before, now)]:
        of_columns.setdefault(change.column, change)
    return list(of_columns.values())


def _column_tests(now: Present) -> int:
    return len(now.counts.conditions) + 2 * len(now.counts.columns)


def _odd_cells(before: Baseline, now: Present) -> Iterator[Change]:
    rules, cells, tests = now.rules, now.counts.columns, _column_tests(now)
    names, readings = list(rules.tested), list(rules.tested.values())
    remembered = rules.training.conditions if rules.training else ()
    blanks = {each.column: each.rows for each in remembered if each.op == "is missing"}
    had = [blanks.get(name, 0 if each.had_missing is False else np.nan) for name, each in rules.tested.items()]
    old, new = before.share(np.array(had, float)), now.share(cells["blank"], cells["blank_squares"])
    p_values = proportions_differ(*discounted(old, new, now.row_weight))
    is_large = np.abs(new.value - old.value) >= np.clip((1 - old.value) / 2, LEAST_MOVE, LARGE_SHARE_OF_CELLS)
    for place in np.flatnonzero(is_large & beyond_chance(p_values, tests)):
        yield Change("blank", old.value[place], new.value[place], p_values[place], column=names[place])

    # Beyond the share of values that were too rare to list, new ones turn up. By Good and Turing's estimate, they do
    # so as often as training had values that it saw once, and it cannot have had more of those than it had values.
    unlisted = np.array([each.rare_share for each in readings])
    rare = np.array([_ENDS_OF_A_RANGE if each.values is None else len(each.values) for each in readings])
    old = before.share(unlisted * before.rows + rare * before.row_weight)
    new = now.share(cells["strange"], cells["strange_squares"])
    p_values = proportions_differ(*discounted(old, new, now.row_weight))
    for place in np.flatnonzero((new.value - old.value >= LARGE_SHARE_OF_CELLS) & beyond_chance(p_values, tests)):
        yield Change("unfamiliar", unlisted[place], new.value[place], p_values[place], column=names[place])


def _conditions(before: Baseline, now: Present) -> Iterator[Change]:
    """Conditions that pass another share of the rows than they did, the clearest first."""
    assert now.rules.training is not None
    conditions = watched_conditions(now.rules)
    remembered = {each.condition: each.rows for each in now.rules.training.conditions}
    old = before.share(np.array([remembered.get(condition, np.nan) for condition in conditions]))
    new = now.share(now.counts.conditions["rows"], now.counts.conditions["squares"])
    p_values = proportions_differ(*discounted(old, new, now.row_weight, conditions=1))
    is_large = odds_moved(old.value, new.value, LARGE_ODDS_RATIO_OF_CELLS)
    moved = np.flatnonzero(is_large & beyond_chance(p_values, _column_tests(now)))
    for place in moved[np.argsort(-np.abs(new.value - old.value)[moved], kind="stable")]:
        condition = conditions[place]
        if condition.op != "is missing":  # blanks have a test of their own
            yield Change(
                "values", old.value[place], new.value[place], p_values[place], condition.column, str(condition)
            )


def _suspects(before: Baseline, now: Present) -> Iterator[Change]:
    """An older file holds no figures of columns, so the blame goes by rules that cover another share of the rows.

    It falls on a condition of theirs that now passes all filled cells or none, or else on each column that only such
    rules test.
    """
    rules, covered = now.rules, now.counts.covered["rows"].to_numpy()
    old, new = before.covering, now.share(covered, covered * now.row_weight)
    p_values = proportions_differ(*discounted(old, new, now.row_weight, conditions_of_lines(rules)[: len(rules)]))
    moved = odds_moved(old.value, new.value) & beyond_chance(p_values, _column_tests(now) + len(rules))
    passed = dict(zip(watched_conditions(rules), now.counts.conditions["rows"], strict=True))
    blank = dict(zip(rules.tested, now.counts.columns["blank"], strict=True))
    only_moved = {name for name in rules.tested if moved.any() and moved[rules.uses([name])].all()}
    for place in np.flatnonzero(moved).tolist():
        conditions, stuck = rules[place].conditions, []
        for condition in conditions:
            filled = now.rows - blank[condition.column]
            passes = passed[condition] - blank[condition.column] * condition.accepts_missing
            if min(passes, filled - passes) <= LEAST_MOVE * now.rows:
                stuck.append(condition)
        for condition in stuck or [each for each in conditions if each.column in only_moved]:
            figures = old.value[place], new.value[place], p_values[place]
            yield Change("suspect", *figures, column=condition.column, rule=place + 1)


FALSE_ALARMS_A_FAMILY = 0.01
"""The chance of a false alarm that each of the four families of tests shares out: columns, shares, rates, the whole."""
OPTIMISM_A_CONDITION = 0.6
"""A rule was picked for looking good on its training rows, and each condition was a further chance to fit their noise.
So each adds this much to the variance of its training figures. Tuned with examples/benchmarks/drift.py."""
LARGE_ODDS_RATIO = 1.5
LEAST_MOVE = 0.0005
"""Of a share or a rate. Next to 0 and 1, the odds multiply at a move that nobody would notice."""
LARGE_SHARE_OF_SPREAD = 0.25
LARGE_STABILITY_INDEX = 0.25
"""The usual bar in credit scoring."""
_IMAGINED_ROWS = 0.5  # in each bin of a stability index, so that an empty one gives no infinity


def beyond_chance(p_values: Array, tests: int) -> Array:
    """By Bonferroni's correction for a family of so many tests."""
    return np.asarray(p_values * tests < FALSE_ALARMS_A_FAMILY)


def proportions_differ(before: Sample, now: Sample) -> Array:
    """The p-value of a likelihood ratio test. Left alone it would overrate a few rows, such as no hit among 20, so
    the new figure is first moved half a row towards the old one."""
    half_row = ratio(0.5, now.evidence)
    now = now._replace(value=now.value + np.clip(before.value - now.value, -half_row, half_row))
    pooled = ratio(before.value * before.evidence + now.value * now.evidence, before.evidence + now.evidence)
    pooled = pooled.clip(1e-15, 1 - 1e-15)
    nats = sum(
        side.evidence * (special.rel_entr(side.value, pooled) + special.rel_entr(1 - side.value, 1 - pooled))
        for side in (before, now)
    )
    return np.asarray(special.erfc(np.sqrt(np.maximum(nats, 0))))


def means_differ(before: Sample, now: Sample, overall_variance: float) -> Array:
    """The p-value of Student's test, with the larger variance of the two, since few rows often miss a long tail.

    `overall_variance` stands in where an older file does not hold that of training.
    """
    assert before.variance is not None and now.variance is not None
    variance = np.maximum(np.where(np.isnan(before.variance), overall_variance, before.variance), now.variance)
    error = np.sqrt(variance * (ratio(1, before.evidence) + ratio(1, now.evidence)))
    freedom = np.minimum(before.evidence, now.evidence) - 1
    distance = np.abs(now.value - before.value) / np.maximum(error, 1e-9 * np.abs(before.value) + 1e-100)
    return np.asarray(2 * special.stdtr(np.where(freedom >= 1, freedom, np.nan), -distance))


def bins_differ(before: Array, now: Array) -> float:
    """The p-value of a likelihood ratio test on two rows of counts."""
    counts = np.array([before, now])[:, before + now > 0]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = max(2 * special.rel_entr(counts, expected).sum(), 0)
    return float(special.chdtrc(counts.shape[1] - 1, statistic)) if counts.shape[1] > 1 else 1.0


def stability_index(before: Array, now: Array) -> Array:
    """The population stability index of two sets of counts, along their last axis."""
    is_used = before + now > 0
    old, new = (np.where(is_used, counts + _IMAGINED_ROWS, 0) for counts in (before, now))
    old, new = (counts / counts.sum(axis=-1, keepdims=True) for counts in (old, new))
    return np.asarray(((new - old) * np.log(np.where(is_used, ratio(new, old), 1))).sum(axis=-1))


def odds_moved(before: Array, now: Array, factor: float = LARGE_ODDS_RATIO) -> Array:
    up, down = now * (1 - before), before * (1 - now)
    return np.asarray((np.maximum(up, down) >= factor * np.minimum(up, down)) & (np.abs(now - before) >= LEAST_MOVE))


def mean_moved(before: Array, now: Array, spread: float) -> Array:
    """By a good part of the target's spread or, since a long tail inflates that, by as large a factor as odds must."""
    distance, smaller = np.abs(now - before), np.minimum(np.abs(before), np.abs(now))
    has_multiplied = (distance >= (LARGE_ODDS_RATIO - 1) * smaller) & (distance >= spread * LARGE_SHARE_OF_SPREAD / 5)
    return np.asarray((distance > 0) & ((distance >= LARGE_SHARE_OF_SPREAD * spread) | has_multiplied))
