"""From a table to the pool: independent runs on all cores, and the rules that they grew."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import rulekit
from rulekit.compiled import in_parallel
from rulekit.helpers import FarValues, Purpose, TellingSample
from rulekit_plugins.sources.boost.binning import Feature, bin_table
from rulekit_plugins.sources.boost.conditions import Forms, condition_of
from rulekit_plugins.sources.boost.patterns import exact_patterns
from rulekit_plugins.sources.boost.purposes import actions, far_values, flagging, groups, lists, ranking, sums
from rulekit_plugins.sources.boost.runs import Grown, Job, Task

_PLANS: dict[Purpose, Callable[[Job], list[Task]]] = {
    "list": lists.plan,
    "sum": sums.plan,
    "ranking": ranking.plan,
    "flagging": flagging.plan,
    "groups": groups.plan,
    "actions": actions.plan,
}
_SAMPLED_PLANS = (sums.plan,)
"""These see only a sample of a very large table. A sum loses nothing by a threshold that is a few rows off."""
_ROWS_FOR_ROUGH_RULES = 60_000  # which place a threshold to two digits
_NOTABLE_VALUES = 50  # a nominal column with more may hold an effect that its rows are too few to show


class _Offer(NamedTuple):
    rules: rulekit.RuleSet
    grown: list[Grown]  # the same, as tests on `features`
    features: list[Feature]
    evidence: float  # how many rows' worth they were grown for


def grow_pool(
    table: rulekit.Table, purpose: Purpose, rounds: int, lists: int, max_length: int, context: rulekit.Context
) -> rulekit.RuleSet:
    def grown_on(given: rulekit.Table, plan: Callable[[Job], list[Task]]) -> _Offer:
        of_given = Feature.all_of(given)
        rows, features = given, of_given
        size = _ROWS_FOR_ROUGH_RULES if context.may_be_rough else None
        if (size or plan in _SAMPLED_PLANS) and (sample := TellingSample.of(given, context.rng, size)):
            rows, features = sample.table, [feature.on(sample.table) for feature in of_given]
        binned, outcomes = bin_table(rows, features, rows.labels if rows.numbers is None else rows.numbers)
        focus = tuple(column for column, name in enumerate(rows.features) if name in context.focus)
        job = Job(
            table=rows,
            binned=binned,
            outcomes=outcomes,
            rounds=rounds,
            lists=lists,
            max_length=max_length,
            positive=context.positive,
            rng=context.rng,
            value=context.value,
            focus=focus,
        )
        grown, forms = dict.fromkeys(_carry_out(plan(job), context)), Forms(binned)
        offered = dict.fromkeys(Grown(tests, rule.then) for rule in grown for tests in forms.of(rule.tests))
        condition = functools.cache(lambda test: condition_of(test, features[test.column], rows))
        thens = table.thens
        rules = rulekit.RuleSet.from_rules(rulekit.Rule(map(condition, tests), thens[then]) for tests, then in offered)
        return _Offer(rules, list(offered), of_given, given.effective_rows)

    rules, grown, features, evidence = grown_on(FarValues.usual_rows(table), _PLANS[purpose])
    explaining = []
    if FarValues.are_in(table, rules):
        for_far = grown_on(table, functools.partial(far_values.plan, FarValues(table, rules).is_usual)).rules
        far_groups = FarValues(table, rulekit.RuleSet.pool([rules, for_far])).groups
        rules = rulekit.RuleSet.pool([rules, far_groups])
        explaining = [each.column for each in far_groups.conditions_used()]
    _warn_of_unused(features, grown, explaining, context)
    if purpose == "actions":
        rules = rules.take(table.keeps_directions(rules))
    elif table.numbers is None:
        rules = rulekit.RuleSet.pool([rules, exact_patterns(table, features, max_length, evidence)])
    return rules.unique().in_canonical_order()


def _carry_out(planned: list[Task], context: rulekit.Context) -> list[Grown]:
    """Each run has its own random numbers, so threads do not change the result."""
    generators = context.rng.spawn(len(planned))
    grown: list[Grown] = []
    results = in_parallel(lambda number: list(planned[number](generators[number])), range(len(planned)))
    for done, rules in enumerate(results, 1):
        grown += rules
        context.progress(f"{len(grown):,} rules grown", done, len(planned))
    return grown


def _warn_of_unused(
    features: list[Feature], grown: list[Grown], explaining: list[str], context: rulekit.Context
) -> None:
    """The columns `explaining` far values are in use too."""
    used = {test.column for rule in grown for test in rule.tests if len(set(test.members)) > 1}
    used |= {position for position, feature in enumerate(features) if feature.column.name in explaining}
    for position, feature in enumerate(features):
        if not feature.is_ordered and feature.last_code > _NOTABLE_VALUES and position not in used:
            context.warn(
                f"The column {feature.column.name!r} was passed over: no set of its {feature.last_code:,} values "
                "did better than chance. If it matters, group its values into fewer."
            )
