"""From the options, the table and the pool to the problem that is solved."""

import math
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.scorecard.chance import beats_chance
from rulekit_plugins.selectors.scorecard.losses import LogLoss, Loss, SquaredLoss
from rulekit_plugins.selectors.scorecard.problem import Problem

if TYPE_CHECKING:
    from rulekit_plugins.selectors.scorecard import ScorecardSelector

_RULE_PRICE = 0.0
_CONDITION_PRICE = 0.3  # in logs of the table's cells: chance offers more as they multiply


def pose(
    options: "ScorecardSelector", rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context
) -> Problem:
    pinned = options.pinned_rules(table)
    pool = _keeping_directions(rules.distinct_ifs(), table, context)
    if options.rule_price is None and options.condition_price is None and len(pool) and not beats_chance(table, pool):
        context.facts["only_chance"] = True
        context.warn(
            f"None of the {rulekit.plural(len(pool), 'candidate')} does better than chance could, so none is used. "
            "To use them anyway, set condition_price."
        )
        pool = pool.take([])
    candidates = pool.with_thens(table.thens, 0).in_canonical_order()
    if len(pinned):
        candidates = rulekit.RuleSet.pool([pinned.with_thens(table.thens, 0), candidates])

    may_lower, may_raise = table.ways_open_to(candidates).T
    signs = may_raise.astype(int) - may_lower
    loss: Loss
    if table.numbers is None:
        positive = table.positive_index(options.positive)
        loss, signs = LogLoss(table.evidence, (table.labels == positive).astype(float)), signs if positive else -signs
    else:
        loss = SquaredLoss.of(table)
    prices = _prices(options, candidates, table, context)
    return Problem(table, loss, candidates, prices, signs, len(pinned), options.max_rules)


def _prices(
    options: "ScorecardSelector", candidates: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context
) -> Array:
    size = math.log(table.effective_rows * max(len(table.features), 1))
    rule = round(_RULE_PRICE * size, 2) if options.rule_price is None else options.rule_price
    condition = round(_CONDITION_PRICE * size, 2) if options.condition_price is None else options.condition_price
    context.facts.update(rule_price=rule, condition_price=condition)
    return np.asarray(rule + condition * candidates.lengths, float)


def _keeping_directions(rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    is_open = table.ways_open_to(rules).any(axis=1)
    if is_open.all():
        return rules
    closed = context.facts["against_monotone"] = int((~is_open).sum())
    context.warn(
        f"Passed over {closed:,} of {rulekit.plural(len(rules), 'candidate')}, since points of either sign would go "
        "against monotone."
    )
    return rules.take(is_open)
