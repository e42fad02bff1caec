"""Tested columns that have been blanked, rescaled or otherwise changed since training."""

from collections.abc import Iterator

import numpy as np

from rulekit.auditing.batch.piece import watched_conditions
from rulekit.auditing.statistics import chance
from rulekit.auditing.statistics.baseline import Baseline
from rulekit.auditing.statistics.changes import Change, conditions_of_lines, discounted
from rulekit.auditing.statistics.present import Present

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
    p_values = chance.proportions_differ(*discounted(old, new, now.row_weight))
    is_large = np.abs(new.value - old.value) >= np.clip((1 - old.value) / 2, chance.LEAST_MOVE, LARGE_SHARE_OF_CELLS)
    for place in np.flatnonzero(is_large & chance.beyond_chance(p_values, tests)):
        yield Change("blank", old.value[place], new.value[place], p_values[place], column=names[place])

    # Beyond the share of values that were too rare to list, new ones turn up. By Good and Turing's estimate, they do
    # so as often as training had values that it saw once, and it cannot have had more of those than it had values.
    unlisted = np.array([each.rare_share for each in readings])
    rare = np.array([_ENDS_OF_A_RANGE if each.values is None else len(each.values) for each in readings])
    old = before.share(unlisted * before.rows + rare * before.row_weight)
    new = now.share(cells["strange"], cells["strange_squares"])
    p_values = chance.proportions_differ(*discounted(old, new, now.row_weight))
    for place in np.flatnonzero(
        (new.value - old.value >= LARGE_SHARE_OF_CELLS) & chance.beyond_chance(p_values, tests)
    ):
        yield Change("unfamiliar", unlisted[place], new.value[place], p_values[place], column=names[place])


def _conditions(before: Baseline, now: Present) -> Iterator[Change]:
    """Conditions that pass another share of the rows than they did, the clearest first."""
    assert now.rules.training is not None
    conditions = watched_conditions(now.rules)
    remembered = {each.condition: each.rows for each in now.rules.training.conditions}
    old = before.share(np.array([remembered.get(condition, np.nan) for condition in conditions]))
    new = now.share(now.counts.conditions["rows"], now.counts.conditions["squares"])
    p_values = chance.proportions_differ(*discounted(old, new, now.row_weight, conditions=1))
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
        *discounted(old, new, now.row_weight, conditions_of_lines(rules)[: len(rules)])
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
