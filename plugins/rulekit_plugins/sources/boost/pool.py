"""From a table to the pool: independent runs on all cores, and the rules that they grew."""

import functools
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

import rulekit
from rulekit.compiled import Array, in_parallel
from rulekit_plugins.sources.boost import runs
from rulekit_plugins.sources.boost.binning import Binned, Feature, bin_table
from rulekit_plugins.sources.boost.blending import with_blends
from rulekit_plugins.sources.boost.forms import Forms
from rulekit_plugins.sources.boost.grower import Grower
from rulekit_plugins.sources.boost.losses import LogLoss, SquaredLoss
from rulekit_plugins.sources.boost.patterns import exact_patterns
from rulekit_plugins.sources.boost.runs import Aim, Grown
from rulekit_plugins.sources.boost.wording import condition_of, thens_of

Run: TypeAlias = Callable[[np.random.Generator], Iterator[Grown]]

_BOTH_WAYS = Aim(1, then=1), Aim(-1, then=0)
_NOTABLE_VALUES = 50  # a nominal column with more may hold an effect that its rows are too few to show


def grow_pool(
    table: rulekit.Table, rounds: int, lists: int, max_length: int, context: rulekit.Context
) -> rulekit.RuleSet:
    features = [Feature.of(table, name) for name in table.features]
    binned, outcomes = bin_table(table, features, table.labels if table.numbers is None else table.numbers)
    planned = _boosting_runs(table, binned, outcomes, rounds, max_length)
    if lists and table.numbers is None:
        planned += _covering_runs(binned, outcomes, lists, max_length, context.rng)
    grown, forms = dict.fromkeys(_carry_out(planned, context)), Forms(binned)
    offered = list(dict.fromkeys(Grown(tests, rule.then) for rule in grown for tests in forms.of(rule.tests)))
    condition = functools.cache(lambda test: condition_of(test, features[test.column], table))
    thens = thens_of(table, outcomes, binned.weights)
    rules = rulekit.RuleSet.from_rules(rulekit.Rule(map(condition, tests), thens[then]) for tests, then in offered)
    _warn_of_unused(features, offered, context)
    if table.numbers is None:
        rules = rulekit.RuleSet.pool([rules, exact_patterns(table, features, max_length, binned.weights.sum())])
    return rules.unique().in_canonical_order()


def _boosting_runs(table: rulekit.Table, binned: Binned, outcomes: Array, rounds: int, max_length: int) -> list[Run]:
    """One for each class against the rest. Two classes, or a number, get two that work in both directions."""
    is_number = table.numbers is not None

    def boost(label: int, aims: tuple[Aim, ...], rng: np.random.Generator) -> Iterator[Grown]:
        loss = SquaredLoss(outcomes, binned.weights) if is_number else LogLoss(outcomes == label, binned.weights)
        return runs.boost(Grower(binned, max_length, runs.BOOSTING_PRICE, rng), loss, aims, rounds)

    if is_number or len(table.classes) == 2:
        return [functools.partial(boost, 1, aims) for aims in (_BOTH_WAYS, _BOTH_WAYS[::-1])]
    return [functools.partial(boost, label, (Aim(1, label),)) for label in range(len(table.classes))]


def _covering_runs(binned: Binned, labels: Array, lists: int, max_length: int, rng: np.random.Generator) -> list[Run]:
    blended, all_labels = with_blends(binned, labels, rng)

    def cover(rng: np.random.Generator) -> Iterator[Grown]:
        return runs.cover(Grower(blended, max_length, runs.COVERING_PRICE, rng), all_labels, blended.weights, rng)

    return [cover] * lists


def _carry_out(planned: list[Run], context: rulekit.Context) -> list[Grown]:
    """Each run has its own random numbers, so threads do not change the result."""
    generators = context.rng.spawn(len(planned))
    grown: list[Grown] = []
    results = in_parallel(lambda number: list(planned[number](generators[number])), range(len(planned)))
    for done, rules in enumerate(results, 1):
        grown += rules
        context.progress(f"{len(grown):,} rules grown", done, len(planned))
    return grown


def _warn_of_unused(features: list[Feature], grown: list[Grown], context: rulekit.Context) -> None:
    used = {test.column for rule in grown for test in rule.tests if len(set(test.members)) > 1}
    for position, feature in enumerate(features):
        if not feature.is_ordered and feature.last_code > _NOTABLE_VALUES and position not in used:
            context.warn(
                f"The column {feature.column.name!r} was passed over: no set of its {feature.last_code:,} values "
                "did better than chance. If it matters, group its values into fewer."
            )
