"""Drift: the changes since training that are both large and beyond chance."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from rulekit.auditing.counting.lines import line_count
from rulekit.auditing.statistics import chance
from rulekit.auditing.statistics.baseline import Baseline
from rulekit.auditing.statistics.changes import Change, conditions_behind_outcomes, conditions_of_lines, discounted
from rulekit.auditing.statistics.column_drift import column_drift
from rulekit.auditing.statistics.present import Present
from rulekit.auditing.statistics.samples import Sample
from rulekit.model.rulesets import RuleSet
from rulekit.values import Array, Value, value_text


def line_names(rules: RuleSet) -> list[int | str]:
    return [*range(1, len(rules) + 1), "default"][: line_count(rules)]


def find_drift(before: Baseline, now: Present) -> list[Change]:
    """Columns come first, since a broken one explains much else."""
    return [*column_drift(before, now), *_outcomes(before, now), *_shares(before, now), *_whole(before, now)]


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


def _shares(before: Baseline, now: Present) -> Iterator[Change]:
    old, new = before.shares, now.shares
    p_values = chance.proportions_differ(*discounted(old, new, now.row_weight, conditions_of_lines(now.rules)))
    yield from _of_lines("share", now.rules, old, new, p_values, chance.odds_moved(old.value, new.value))


def _outcomes(before: Baseline, now: Present) -> Iterator[Change]:
    old, new = discounted(before.outcomes, now.outcomes, now.row_weight, conditions_behind_outcomes(now.rules))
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
    p_values, is_large = _tested(*discounted(old, new, now.row_weight), now)
    drifted = np.flatnonzero(is_large & chance.beyond_chance(p_values, tests))
    if len(labels) == 2 == len(drifted):  # one says it all
        drifted = drifted[[old.value.argmin()]]
    for place in drifted:
        yield Change("outcome", old.value[place], new.value[place], p_values[place], label=labels[place])
    if before.bins is not None and now.bins is not None:
        optimism = 1 + chance.OPTIMISM_A_CONDITION * conditions_of_lines(now.rules).max(initial=0)
        p_value = chance.bins_differ(before.bins / before.row_weight / optimism, now.bins / now.row_weight)
        index = stability(before, now)
        if index >= chance.LARGE_STABILITY_INDEX and chance.beyond_chance(np.array(p_value), tests):
            yield Change("stability", 0.0, index, p_value)
