"""Boosting runs, and the pool that their rules make."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import rulekit
from rulekit.compiled import Array, in_parallel
from rulekit_plugins.sources.boost.binning import Binned, Feature, bin_table
from rulekit_plugins.sources.boost.grower import Grower, Test
from rulekit_plugins.sources.boost.losses import LogLoss, SquaredLoss
from rulekit_plugins.sources.boost.wording import condition_of

_MEAN_DIGITS = 3


class Grown(NamedTuple):
    tests: tuple[Test, ...]
    then: int  # a class's position; for a number, 1 for above the mean and 0 for the rest


def grow_pool(table: rulekit.Table, rounds: int, max_length: int, context: rulekit.Context) -> rulekit.RuleSet:
    features = [Feature.of(table, name) for name in table.features]
    binned, outcomes = bin_table(table, features, table.labels if table.numbers is None else table.numbers)
    thens = _thens(table, binned, outcomes)

    def run(task: tuple[int, np.random.Generator]) -> list[Grown]:
        label, rng = task
        grower = Grower(binned, max_length, rng)
        if len(thens) > 2:
            return list(_boost(grower, LogLoss(outcomes == label, binned.weights), [(1, label)], rounds, max_length))
        is_number = table.numbers is not None
        loss = SquaredLoss(outcomes, binned.weights) if is_number else LogLoss(outcomes == 1, binned.weights)
        return list(_boost(grower, loss, [(1, 1), (-1, 0)], rounds, max_length))

    grown: list[Grown] = []
    for done, rules in enumerate(in_parallel(run, enumerate(context.rng.spawn(len(thens)))), 1):
        grown += rules
        context.progress(f"{len(grown):,} rules grown", done, len(thens))
    condition = functools.cache(lambda test: condition_of(test, features[test.column], table))
    forms = dict.fromkeys(Grown(tests, rule.then) for rule in grown for tests in _forms(rule.tests))
    rules = [rulekit.Rule(map(condition, tests), thens[then]) for tests, then in forms]
    return rulekit.RuleSet.from_rules(rules).unique().in_canonical_order()


def _boost(
    grower: Grower, loss: LogLoss | SquaredLoss, aims: list[tuple[int, int]], rounds: int, max_length: int
) -> Iterator[Grown]:
    turns = itertools.cycle(itertools.product(range(1, max_length + 1), aims))
    for length, (sign, then) in itertools.islice(turns, rounds):
        loss.write_sums(sign, grower.sums)
        if tests := grower.grow(sign, length):
            loss.add_rule(grower.covered, sign, grower.sums)
            yield Grown(tests, then)


def _forms(tests: tuple[Test, ...]) -> Iterator[tuple[Test, ...]]:
    yield tests
    if len(tests) > 1:
        yield from itertools.combinations(tests, len(tests) - 1)


def _thens(table: rulekit.Table, binned: Binned, outcomes: Array) -> list[rulekit.Condition]:
    target = str(table.target)
    if table.numbers is None:
        return [rulekit.Condition(target, "==", label) for label in table.classes]
    mean = float(f"{np.average(outcomes, weights=binned.weights):.{_MEAN_DIGITS}g}")
    return [rulekit.Condition(target, op, table.column(target).decode(mean)) for op in ("<=", ">")]
