"""The selector's work from start to end, and an honest account of it."""

from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit_plugins.selectors.risk.models import model_of
from rulekit_plugins.selectors.risk.objective import Objective
from rulekit_plugins.selectors.risk.prices import Prices, eased_prices, fitted_to, strict_prices
from rulekit_plugins.selectors.risk.problem import Lines
from rulekit_plugins.selectors.risk.search import Search

if TYPE_CHECKING:
    from rulekit_plugins.selectors.risk import Risk

_LEAST_NOISE = 0.01  # of a number's variance: where a list explains more, its rules must still not be free


def solve(options: "Risk", rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    objective = Objective(options, table)
    pool = _pool(objective, rules, context)
    pinned = int(objective.decides[:-1].sum())

    def listed(lines: Lines) -> rulekit.RuleSet:
        return rulekit.RuleSet.from_rules([*objective.pinned, *pool.take(lines[pinned:])])

    strict, eased, noise = strict_prices(table), eased_prices(len(pool)), 1.0
    _set_prices(objective, strict, noise)
    if len(pool) == pinned or not objective.decides[-1]:
        return _finished(objective, listed(()), context, is_proved=True)
    search, has_defaults = Search(objective, pool, context), None in (options.rule_price, options.condition_price)
    try:
        if has_defaults and objective.outcome.is_number:
            _set_prices(objective, eased, _LEAST_NOISE)
            unexplained = objective.loss(objective.sums_of(listed(search.quick_list()))) / objective.whole_loss
            noise = max(unexplained, _LEAST_NOISE)
        _set_prices(objective, strict if options.rule_price is None else eased, noise)
        search.improve()
        if options.rule_price is None:
            if search.leaves_more():
                _set_prices(objective, eased, noise)
                search.improve()
            elif len(search.lines) == pinned < objective.most_rules:
                context.warn(
                    "No candidate stands out more than the luckiest of so many would by chance, so none was used. "
                    "To see the best of them all the same, set rule_price=1."
                )
        is_proved = search.prove()
    except KeyboardInterrupt:
        context.warn("Ctrl-C stopped the search. This is the best list so far.")
        raise rulekit.Interrupted(_finished(objective, listed(search.lines), context, is_proved=False)) from None
    return _finished(objective, listed(search.lines), context, is_proved)


def _pool(objective: Objective, rules: rulekit.RuleSet, context: rulekit.Context) -> rulekit.RuleSet:
    """The pinned rules that decide any row, then each IF that may be used. Plainer ones come first, and win ties."""
    table, pinned = objective.table, objective.pinned
    for rule in pinned.take(~objective.decides[:-1]):
        context.warn(
            f"The pinned rule IF {rulekit.format_conditions(rule.conditions)} decides no training row, "
            "so it takes after a line next to it."
        )
    if rules.uses([str(table.target)]).any():
        rules = rules.take(~rules.uses([str(table.target)]))
        context.warn(f"Passed over the candidates whose IF tests the target, {table.target!r}.")
    allowed = objective.allows(rules)
    if not allowed.all():
        context.facts["against_monotone"] = int((~allowed).sum())
    rules = rules.take(allowed).with_thens(table.thens[:1], 0).in_canonical_order()
    wordiness = [len(each.values) + each.or_missing + (each.op in ("!=", "not in")) for each in rules.vocabulary]
    rules = rules.take(np.lexsort([np.append(wordiness, 0)[rules.if_ids].sum(axis=1), rules.lengths]))
    return rulekit.RuleSet.pool([pinned.take(objective.decides[:-1]).with_thens(table.thens[:1], 0), rules])


def _set_prices(objective: Objective, defaults: Prices, noise: float) -> None:
    options = objective.options
    usual = fitted_to(defaults, objective.table.effective_rows, objective.whole_loss, noise)
    objective.prices = Prices(
        usual.rule if options.rule_price is None else options.rule_price,
        usual.condition if options.condition_price is None else options.condition_price,
    )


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
