"""Searching a sample for finalists, and choosing among those on all rows, where the list then falls."""

from typing import TYPE_CHECKING

import rulekit
from rulekit import helpers
from rulekit_plugins.selectors.risk.prices import Prices
from rulekit_plugins.selectors.risk.solving import solve

if TYPE_CHECKING:
    from rulekit_plugins.selectors.risk import Risk

_NEXT_TO_FREE = 0.1  # nats
_QUICK = 0.25  # the effort of the search for runners-up
_OF_ALL_ROWS = ("objective", "loss", "rule_price", "condition_price")


def for_whole(
    options: "Risk", pool: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    if sample.numbers is None and len(sample.classes) == 2:  # of two about as common, the rarer might differ
        options = options.model_copy(update={"positive": whole.classes[whole.positive_index(options.positive)]})
    quiet = rulekit.Context(rng=context.rng, quiet=True)

    def runners_up(count: int) -> rulekit.RuleSet:
        free = {"rule_price": _NEXT_TO_FREE, "condition_price": 0, "max_rules": count, "pinned": None}
        return solve(options.model_copy(update=free | {"effort": _QUICK}), pool, sample, quiet)

    finalists, grouped = helpers.finalists(
        {}, lambda _: solve(options, pool, sample, context), lambda *_: {}, sample, whole, runners_up=runners_up
    )
    prices = Prices(context.facts["rule_price"], context.facts["condition_price"])
    result = solve(options.model_copy(update={"effort": 1.0}), finalists, grouped, quiet, least_prices=prices)
    context.facts |= {name: quiet.facts[name] for name in _OF_ALL_ROWS}
    return result
