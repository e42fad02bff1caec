"""One run of the selector: settling the prices, searching, and going from a sample to all rows."""

import math
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit.helpers import format_conditions
from rulekit.optimising import Optimisation, Prices, luck_note
from rulekit_plugins.selectors.risk.objective import Objective, model_of
from rulekit_plugins.selectors.risk.prices import beats_chance, eased_prices, leaves_more, strict_prices
from rulekit_plugins.selectors.risk.problem import Lines
from rulekit_plugins.selectors.risk.search import ListSearch

if TYPE_CHECKING:
    from rulekit_plugins.selectors.risk import Risk

_NEXT_TO_FREE = 0.1  # nats
_QUICK = 0.25  # the effort of the search for runners-up
_OF_ALL_ROWS = ("objective", "loss", "rule_price", "condition_price")


def solve(
    options: "Risk",
    rules: rulekit.RuleSet,
    table: rulekit.Table,
    context: rulekit.Context,
    least_prices: Prices | None = None,
) -> rulekit.RuleSet:
    """With `least_prices`, the rules have had their test against luck on a sample, at those."""
    optimisation = Optimisation[Lines](options, context)
    optimisation.keep((), math.inf)
    objective = Objective(options, table)
    for rule in objective.idle_pinned:
        context.warn(
            f"The pinned rule IF {format_conditions(rule.conditions)} decides no training row, "
            "so it takes after a line next to it."
        )
    pool = _pool(objective, rules, context)
    objective.set_prices(eased_prices(len(pool)))
    if not (len(pool) and objective.room and len(objective.rows_left.weights)):
        return _finished(objective, objective.pinned, optimisation, is_proved=True)
    search, is_proved = ListSearch(objective, pool, optimisation), False
    with optimisation:
        if _find_list(objective, pool, search, least_prices):
            is_proved = search.prove()
        else:
            optimisation.keep((), math.inf)
            context.warn(luck_note("none was chosen", "set rule_price=1"))
    if optimisation.stopped_by:
        search.mend()
    return _finished(objective, search.listed(), optimisation, is_proved)


def for_whole(
    options: "Risk", pool: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    """Search the sample for finalists, and choose among those on all rows, where the list then falls."""
    if sample.numbers is None and len(sample.classes) == 2:  # of two about as common, the rarer might differ
        options = options.model_copy(update={"positive": whole.classes[whole.positive_index(options.positive)]})

    def for_runners_up(count: int) -> "Risk":
        free = {"rule_price": _NEXT_TO_FREE, "condition_price": 0, "max_rules": count, "pinned": None}
        return options.model_copy(update=free | {"effort": _QUICK})

    def choose(own: "Risk", finalists: rulekit.RuleSet, rows: rulekit.Table, aside: rulekit.Context) -> rulekit.RuleSet:
        prices = Prices(context.facts["rule_price"], context.facts["condition_price"])
        return solve(own.model_copy(update={"effort": 1.0}), finalists, rows, aside, least_prices=prices)

    return options.among_finalists(
        sample,
        whole,
        context,
        search=lambda own, its_context: solve(own, pool, sample, its_context),
        choose=choose,
        facts=_OF_ALL_ROWS,
        runners_up=for_runners_up,
    )


def _find_list(objective: Objective, pool: rulekit.RuleSet, search: ListSearch, least_prices: Prices | None) -> bool:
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
    of_rules = np.append(wordiness, 0)[rules.if_ids].sum(axis=1)  # the 0 is for the padding of if_ids
    return rules.take(np.lexsort([of_rules, rules.lengths]))


def _finished(
    objective: Objective, rules: rulekit.RuleSet, optimisation: Optimisation[Lines], is_proved: bool
) -> rulekit.RuleSet:
    """`rules` are the pinned ones and the best list's. Their objective is counted afresh, on all rows."""
    sums, prices = objective.sums_of(rules), objective.prices
    loss = objective.loss(sums)
    value = loss + prices.rule * len(rules) + prices.condition * int(rules.lengths.sum())
    optimisation.keep(optimisation.best, _tidy(value))
    if is_proved:
        optimisation.mark_proved()
    facts = {"loss": _tidy(loss), "rule_price": prices.rule, "condition_price": prices.condition}
    return optimisation.finish(model_of(objective, rules, sums), facts)


def _tidy(nats: float) -> float:
    """Without the noise of the order in which rows were added up."""
    return round(nats, 6)
