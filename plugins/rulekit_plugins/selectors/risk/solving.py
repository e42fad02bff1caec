"""The selector's work from start to end, and an honest account of it."""

from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit.helpers import format_conditions
from rulekit_plugins.selectors.risk.chance import beats_chance, leaves_more
from rulekit_plugins.selectors.risk.models import model_of
from rulekit_plugins.selectors.risk.objective import Objective
from rulekit_plugins.selectors.risk.prices import Prices, eased_prices, strict_prices
from rulekit_plugins.selectors.risk.search import Search

if TYPE_CHECKING:
    from rulekit_plugins.selectors.risk import Risk


def solve(
    options: "Risk",
    rules: rulekit.RuleSet,
    table: rulekit.Table,
    context: rulekit.Context,
    least_prices: Prices | None = None,
) -> rulekit.RuleSet:
    """With `least_prices`, the rules have had their test against luck on a sample, at those."""
    objective = Objective(options, table)
    for rule in objective.idle_pinned:
        context.warn(
            f"The pinned rule IF {format_conditions(rule.conditions)} decides no training row, "
            "so it takes after a line next to it."
        )
    pool = _pool(objective, rules, context)
    objective.set_prices(eased_prices(len(pool)))
    if not (len(pool) and objective.room and len(objective.rows_left.weights)):
        return _finished(objective, objective.pinned, context, is_proved=True)
    search = Search(objective, pool, context)
    try:
        if not _find_list(objective, pool, search, least_prices):
            context.warn(
                "No candidate stands out more than the luckiest of so many would by chance, so none was chosen. "
                "To see the best of them all the same, set rule_price=1."
            )
            return _finished(objective, objective.pinned, context, is_proved=False)
        is_proved = search.prove()
    except KeyboardInterrupt:
        context.warn("Ctrl-C stopped the search. This is the best list so far.")
        raise rulekit.Interrupted(_finished(objective, search.listed(), context, is_proved=False)) from None
    return _finished(objective, search.listed(), context, is_proved)


def _find_list(objective: Objective, pool: rulekit.RuleSet, search: Search, least_prices: Prices | None) -> bool:
    """Settle the prices that were not given, and search at them. False if the pool holds nothing but luck."""
    table = objective.table
    if objective.outcome.is_number:
        objective.learn_noise(search.quick_list())
    if objective.options.rule_price is None and least_prices is None:
        objective.set_prices(strict_prices(table))
        search.improve()
        if not leaves_more(table, search.listed(), pool, search.rows):
            return beats_chance(table, pool.take(search.lines)) or beats_chance(table, pool)
    objective.set_prices(least_prices or eased_prices(len(pool)))
    search.improve()
    return True


def _pool(objective: Objective, rules: rulekit.RuleSet, context: rulekit.Context) -> rulekit.RuleSet:
    """Each IF that may be used. Plainer ones come first, and win ties."""
    table = objective.table
    if (tests_target := rules.uses([str(table.target)])).any():
        rules = rules.take(~tests_target)
        context.warn(f"Passed over the candidates whose IF tests the target, {table.target!r}.")
    allowed = objective.allows(rules)
    if not allowed.all():
        context.facts["against_monotone"] = int((~allowed).sum())
    rules = rules.take(allowed).distinct_ifs().with_thens(table.thens[:1], 0).in_canonical_order()
    wordiness = [len(each.values) + each.or_missing + (each.op in ("!=", "not in")) for each in rules.vocabulary]
    return rules.take(np.lexsort([np.append(wordiness, 0)[rules.if_ids].sum(axis=1), rules.lengths]))


def _finished(
    objective: Objective, rules: rulekit.RuleSet, context: rulekit.Context, is_proved: bool
) -> rulekit.RuleSet:
    sums, prices = objective.sums_of(rules), objective.prices
    loss = objective.loss(sums)
    value = loss + prices.rule * len(rules) + prices.condition * int(rules.lengths.sum())
    context.facts |= {
        "status": "optimal" if is_proved else "feasible",
        "objective": _tidy(value),
        "loss": _tidy(loss),
        "rule_price": prices.rule,
        "condition_price": prices.condition,
    }
    if is_proved:
        context.facts["lower_bound"] = _tidy(value)
    return model_of(objective, rules, sums)


def _tidy(nats: float) -> float:
    """Without the noise of the order in which rows were added up."""
    return round(nats, 6)
