"""From the options, the table and the pool to the problem that is solved."""

from typing import TYPE_CHECKING

import rulekit
from rulekit.helpers import plural
from rulekit_plugins.selectors.scorecard.losses import LogLoss, Loss, SquaredLoss
from rulekit_plugins.selectors.scorecard.prices import FEW_EFFECTS, Tariff
from rulekit_plugins.selectors.scorecard.problem import Problem
from rulekit_plugins.selectors.scorecard.twins import without_twins

if TYPE_CHECKING:
    from rulekit_plugins.selectors.scorecard import ScorecardSelector


def pose(
    options: "ScorecardSelector", rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context
) -> tuple[Problem, Tariff]:
    """The problem has the defaults for few effects."""
    pinned = options.pinned_rules(table).with_thens(table.thens, 0)
    pool = _keeping_directions(rules.distinct_ifs(), table, context).with_thens(table.thens, 0).in_canonical_order()
    candidates = rulekit.RuleSet.pool([pinned, pool]) if len(pinned) else pool
    may_lower, may_raise = table.ways_open_to(candidates).T
    signs = may_raise.astype(int) - may_lower
    distinct = without_twins(table, candidates, signs, len(pinned))
    candidates, signs = candidates.take(distinct), signs[distinct]

    tariff = Tariff(options, candidates, table)
    shrinkage = tariff.shrinkage(FEW_EFFECTS)
    loss: Loss
    if table.numbers is None:
        positive = table.positive_index(options.positive)
        loss = LogLoss(table.evidence, (table.labels == positive).astype(float), shrinkage)
        signs = signs if positive else -signs  # directions are about the second class
    else:
        loss = SquaredLoss.of(table, shrinkage)
    return Problem(table, loss, candidates, tariff.prices(FEW_EFFECTS), signs, len(pinned), options.max_rules), tariff


def _keeping_directions(rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    is_open = table.ways_open_to(rules).any(axis=1)
    if is_open.all():
        return rules
    closed = context.facts["against_monotone"] = int((~is_open).sum())
    context.warn(
        f"Passed over {closed:,} of {plural(len(rules), 'candidate')}, since points of either sign would go "
        "against monotone."
    )
    return rules.take(is_open)
