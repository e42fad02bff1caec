"""Drift: the changes since training that are both large and beyond chance."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from rulekit.auditing.counting.audit_counts import watched_conditions
from rulekit.auditing.counting.lines import line_count
from rulekit.auditing.statistics import chance
from rulekit.auditing.statistics.baseline import Baseline
from rulekit.auditing.statistics.present import Present
from rulekit.auditing.statistics.samples import Sample, ratio
from rulekit.model.rulesets import RuleSet
from rulekit.values import Array, Value, value_text

LARGE_SHARE_OF_CELLS = 0.05
"""That have turned blank or unfamiliar, or are blank no longer."""
LARGE_ODDS_RATIO_OF_CELLS = 2.0
"""At a normal column's median, this is a shift with a stability index of about 0.2."""
_ENDS_OF_A_RANGE = 2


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


def line_names(rules: RuleSet) -> list[int | str]:
    return [*range(1, len(rules) + 1), "default"][: line_count(rules)]


def find_drift(before: Baseline, now: Present) -> list[Change]:
    """Columns come first, since a broken one explains much else. Each has its plainest change only."""
    of_columns: dict[str | None, Change] = {}
    for change in [*_odd_cells(before, now), *(_conditions if now.rules.training else _suspects)(before, now)]:
        of_columns.setdefault(change.column, change)
    return [*of_columns.values(), *_outcomes(before, now), *_shares(before, now), *_whole(before, now)]


def stability(before: Baseline, now: Present) -> float:
    """Where the rules have no bins to go by, the largest index of one rule's rows against the rest."""
    if before.bins is not None and now.bins is not None:
        return float(chance.stability_index(before.bins / before.row_weight, now.bins / now.row_weight))
    old, new = (
        np.column_stack([side.shares.value, 1 - side.shares.value]) * side.rows / side.row_weight
        for side in (before, now)
    )
    known = ~np.isnan(old[:, 0])
    return float(chance.stability_index(old[known], new[known]).max()) if known.any() else np.nan


def _discounted(before: Sample, now: Sample, row_weight_now: float, conditions: Array | float = 0) -> Sample:
    """Training rows as the weaker evidence that they are: the rules were fitted to them, and wherever weights are
    now more uneven than overall, they were probably so then."""
    unevenness = np.fmax(ratio(now.weight, now.evidence) / row_weight_now, 1)
    return before._replace(evidence=before.evidence / unevenness / (1 + chance.OPTIMISM_A_CONDITION * conditions))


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


def _column_tests(now: Present) -> int:
    return len(now.counts.conditions) + 2 * len(now.counts.columns)


def _odd_cells(before: Baseline, now: Present) -> Iterator[Change]:
    rules, cells, tests = now.rules, now.counts.columns, _column_tests(now)
    names, readings = list(rules.tested), list(rules.tested.values())
    remembered = rules.training.conditions if rules.training else ()
    blanks = {each.column: each.rows for each in remembered if each.op == "is missing"}
    had = [blanks.get(name, 0 if each.had_missing is False else np.nan) for name, each in rules.tested.items()]
    old, new = before.share(np.array(had, float)), now.share(cells["blank"], cells["blank_squares"])
    p_values = chance.proportions_differ(_discounted(old, new, now.row_weight), new)
    is_large = np.abs(new.value - old.value) >= np.clip((1 - old.value) / 2, chance.LEAST_MOVE, LARGE_SHARE_OF_CELLS)
    for place in np.flatnonzero(is_large & chance.beyond_chance(p_values, tests)):
        yield Change("blank", old.value[place], new.value[place], p_values[place], column=names[place])

    # No training cell was unfamiliar, yet rare values turn up. By Good and Turing's estimate, they do so as often
    # as training had values that it saw once, and it cannot have had more of those than it had values.
    rare = np.array([_ENDS_OF_A_RANGE if each.values is None else len(each.values) for each in readings])
    old, new = before.share(rare * before.row_weight), now.share(cells["strange"], cells["strange_squares"])
    p_values = chance.proportions_differ(_discounted(old, new, now.row_weight), new)
    for place in np.flatnonzero(
        (new.value - old.value >= LARGE_SHARE_OF_CELLS) & chance.beyond_chance(p_values, tests)
    ):
        yield Change("unfamiliar", 0.0, new.value[place], p_values[place], column=names[place])


def _conditions(before: Baseline, now: Present) -> Iterator[Change]:
    """Conditions that pass another share of the rows than they did, the clearest first."""
    assert now.rules.training is not None
    conditions = watched_conditions(now.rules)
    remembered = {each.condition: each.rows for each in now.rules.training.conditions}
    old = before.share(np.array([remembered.get(condition, np.nan) for condition in conditions]))
    new = now.share(now.counts.conditions["rows"], now.counts.conditions["squares"])
    p_values = chance.proportions_differ(_discounted(old, new, now.row_weight, conditions=1), new)
    is_large = chance.odds_moved(old.value, new.value, LARGE_ODDS_RATIO_OF_CELLS)
    moved = np.flatnonzero(is_large & chance.beyond_chance(p_values, _column_tests(now)))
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
    p_values = chance.proportions_differ(
        _discounted(old, new, now.row_weight, _conditions_of_lines(rules)[: len(rules)]), new
    )
    moved = chance.odds_moved(old.value, new.value) & chance.beyond_chance(p_values, _column_tests(now) + len(rules))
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


def _shares(before: Baseline, now: Present) -> Iterator[Change]:
    old, new = before.shares, now.shares
    p_values = chance.proportions_differ(_discounted(old, new, now.row_weight, _conditions_of_lines(now.rules)), new)
    yield from _of_lines("share", now.rules, old, new, p_values, chance.odds_moved(old.value, new.value))


def _outcomes(before: Baseline, now: Present) -> Iterator[Change]:
    new = now.outcomes
    old = _discounted(before.outcomes, new, now.row_weight, _conditions_behind_outcomes(now.rules))
    yield from _of_lines("mean" if now.outcome.is_number else "rate", now.rules, old, new, *_tested(old, new, now))


def _tested(old: Sample, new: Sample, now: Present) -> tuple[Array, Array]:
    """The p-values of some rates or means, and which have moved far."""
    if new.variance is None:
        return chance.proportions_differ(old, new), chance.odds_moved(old.value, new.value)
    variance = np.asarray(now.overall_mean.variance).item()
    return chance.means_differ(old, new, variance), chance.mean_moved(old.value, new.value, variance**0.5)


def _of_lines(
    kind: Literal["share", "rate", "mean"], rules: RuleSet, old: Sample, new: Sample, p_values: Array, is_large: Array
) -> Iterator[Change]:
    names = line_names(rules)
    drifted = np.flatnonzero(is_large & chance.beyond_chance(p_values, int(np.isfinite(p_values).sum())))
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
    p_values, is_large = _tested(_discounted(old, new, now.row_weight), new, now)
    drifted = np.flatnonzero(is_large & chance.beyond_chance(p_values, tests))
    if len(labels) == 2 == len(drifted):  # one says it all
        drifted = drifted[[old.value.argmin()]]
    for place in drifted:
        yield Change("outcome", old.value[place], new.value[place], p_values[place], label=labels[place])
    if before.bins is not None and now.bins is not None:
        optimism = 1 + chance.OPTIMISM_A_CONDITION * _conditions_of_lines(now.rules).max(initial=0)
        p_value = chance.bins_differ(before.bins / before.row_weight / optimism, now.bins / now.row_weight)
        index = stability(before, now)
        if index >= chance.LARGE_STABILITY_INDEX and chance.beyond_chance(np.array(p_value), tests):
            yield Change("stability", 0.0, index, p_value)
