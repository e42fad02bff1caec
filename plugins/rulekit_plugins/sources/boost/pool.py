"""From a table to the pool: independent runs on all cores, and the rules that they grew."""

import functools
from collections.abc import Callable

import rulekit
from rulekit.compiled import in_parallel
from rulekit_plugins.sources.boost import far
from rulekit_plugins.sources.boost.binning import Feature, bin_table
from rulekit_plugins.sources.boost.forms import Forms
from rulekit_plugins.sources.boost.patterns import exact_patterns
from rulekit_plugins.sources.boost.plan import Job, Run
from rulekit_plugins.sources.boost.purposes import actions, flagging, groups, lists, ranking, sums
from rulekit_plugins.sources.boost.runs import Grown
from rulekit_plugins.sources.boost.wording import condition_of

_PLANS: dict[rulekit.Purpose, Callable[[Job], list[Run]]] = {
    "list": lists.plan,
    "sum": sums.plan,
    "ranking": ranking.plan,
    "flagging": flagging.plan,
    "groups": groups.plan,
    "actions": actions.plan,
}
_NOTABLE_VALUES = 50  # a nominal column with more may hold an effect that its rows are too few to show


def grow_pool(
    table: rulekit.Table, purpose: rulekit.Purpose, rounds: int, lists: int, max_length: int, context: rulekit.Context
) -> rulekit.RuleSet:
    def grown_on(rows: rulekit.Table, plan: Callable[[Job], list[Run]]) -> rulekit.RuleSet:
        features = [Feature.of(rows, name) for name in rows.features]
        binned, outcomes = bin_table(rows, features, rows.labels if rows.numbers is None else rows.numbers)
        focus = tuple(column for column, name in enumerate(rows.features) if name in context.focus)
        job = Job(
            rows, binned, outcomes, rounds, lists, max_length, context.positive, context.rng, context.value, focus
        )
        grown, forms = dict.fromkeys(_carry_out(plan(job), context)), Forms(binned)
        offered = dict.fromkeys(Grown(tests, rule.then) for rule in grown for tests in forms.of(rule.tests))
        condition = functools.cache(lambda test: condition_of(test, features[test.column], rows))
        thens = table.thens
        rules = rulekit.RuleSet.from_rules(rulekit.Rule(map(condition, tests), thens[then]) for tests, then in offered)
        if plan is not far.plan:
            _warn_of_unused(features, list(offered), context)
        if purpose == "actions":
            return rules.take(table.keeps_directions(rules))
        if table.numbers is None:
            return rulekit.RuleSet.pool([rules, exact_patterns(table, features, max_length, binned.weights.sum())])
        return rules

    rules = grown_on(rulekit.FarValues.usual_rows(table), _PLANS[purpose])
    if table.has_far_values:
        rules = rulekit.RuleSet.pool([rules, rulekit.FarValues(table, grown_on(table, far.plan)).groups])
    return rules.unique().in_canonical_order()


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
