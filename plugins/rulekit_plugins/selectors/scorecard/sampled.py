"""Searching a sample for finalists, and choosing among those and fitting their points on all rows."""

from typing import TYPE_CHECKING

import rulekit
from rulekit import helpers
from rulekit_plugins.selectors.scorecard.prices import DEFAULTS_BY_NAME, FEW_EFFECTS
from rulekit_plugins.selectors.scorecard.solving import solve, solve_among_finalists

if TYPE_CHECKING:
    from rulekit_plugins.selectors.scorecard import ScorecardSelector

_QUICK = 0.25  # the effort of the search for runners-up
_OF_THE_FIT = ("objective", "shrinkage", "rounding_cost", "noise")
_WORTH_A_PASS = 1_000_000  # rows. New points for a number need another, to count their errors


def for_whole(
    options: "ScorecardSelector",
    pool: rulekit.RuleSet,
    sample: rulekit.Table,
    whole: rulekit.Table,
    context: rulekit.Context,
) -> rulekit.Scorecard:
    if sample.numbers is None:  # of two classes about as common, the rarer might differ
        options = options.model_copy(update={"positive": whole.classes[whole.positive_index(options.positive)]})
    card = solve(options, pool, sample, context)
    for name in _OF_THE_FIT:
        context.facts.pop(name, None)
    if sample.numbers is not None and whole.effective_rows > _WORTH_A_PASS:
        return card
    quiet, recount = (rulekit.Context(rng=context.rng, quiet=True) for _ in range(2))

    def runners_up(count: int) -> rulekit.RuleSet:
        free = {"rule_price": 0, "condition_price": 0, "max_rules": count, "pinned": None, "effort": _QUICK}
        return solve(options.model_copy(update=free), pool, sample, quiet)

    finalists, grouped = helpers.finalists({}, lambda _: card, lambda *_: {}, sample, whole, runners_up=runners_up)
    defaults = DEFAULTS_BY_NAME[context.facts.get("effects", FEW_EFFECTS.name)]
    result = solve_among_finalists(options, finalists, grouped, defaults, recount)
    context.facts |= {name: recount.facts[name] for name in _OF_THE_FIT if name in recount.facts}
    for warning in recount.warnings:
        if warning not in context.warnings:
            context.warn(warning)
    return result
