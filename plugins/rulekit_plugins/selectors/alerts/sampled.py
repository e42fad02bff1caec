"""Searching a sample for finalists, and choosing among those on all rows, where the limits and figures then hold."""

from typing import TYPE_CHECKING

import rulekit
from rulekit import helpers
from rulekit_plugins.selectors.alerts.objective import LIMITS, Objective, bad_values, value_faults
from rulekit_plugins.selectors.alerts.solving import solve

if TYPE_CHECKING:
    from rulekit_plugins.selectors.alerts import Alerts

_OF_THE_SEARCH = ("status", "lower_bound", "engine", "working_set", "against_monotone")


def for_whole(
    options: "Alerts", pool: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    if options.constraints:
        raise rulekit.InputError("constraints can hold only on rows in memory. Set 'sample' to all.")
    options = options.model_copy(update={"positive": sample.classes[sample.positive_index(options.positive)]})
    unlimited = options.model_copy(update=dict.fromkeys([*LIMITS, "value"]))
    amounts = [] if options.value is None else [options.value]
    if options.value is not None:
        _check_values(options.value, whole, sample.thens[sample.positive_index(options.positive)])

    def search(limits: dict[str, float]) -> rulekit.RuleSet:
        context.warnings.clear()
        return options.model_copy(update=limits).select(pool, sample, context)

    def measure(rules: rulekit.RuleSet, table: rulekit.Table) -> dict[str, float | None]:
        objective = Objective(unlimited, table)
        figures = objective.figures(objective.catch(objective.flagged_by(rules)))
        return {name: figures[LIMITS[name]] for name in options.limits}

    finalists, grouped = helpers.finalists(options.limits, search, measure, sample, whole, amounts)
    prices = {name: context.facts[name] for name in ("rule_price", "condition_price")}
    again = options.model_copy(update=prices | {"engine": "search", "effort": 1.0, "time_limit": None})
    recount = rulekit.Context(rng=context.rng, quiet=True)
    result = solve(again, Objective(again, grouped), finalists, recount, is_recount=True)
    context.facts |= {name: value for name, value in recount.facts.items() if name not in _OF_THE_SEARCH}
    return result


def _check_values(name: str, whole: rulekit.Table, positive: rulekit.Condition) -> None:
    """An engine's sums would pass over a missing value, and hide a negative one."""
    faults = value_faults(name)
    rules = rulekit.RuleSet.from_rules(rulekit.Rule([condition], positive) for condition in faults.values())
    for fault, weight in zip(faults, whole.coverage(rules).counts().correct, strict=True):
        if weight:
            raise bad_values(name, fault, "some positive rows outside the sample")
