"""Searching a sample for finalists, and choosing among those on all rows, where the limits and figures then hold."""

from typing import TYPE_CHECKING, Any

import numpy as np

import rulekit
from rulekit import helpers

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl

_PLAIN_SEARCH: dict[str, Any] = {"engine": "search", "formulation": None, "effort": 1.0, "time_limit": None}
_QUICK = 0.25  # the effort of the search for runners-up
_OF_ALL_ROWS = (
    "objective",
    "errors",
    "rule_penalty",
    "condition_penalty",
    "length_penalty",
    "false_positive_rate",
    "recall",
)


def for_whole(
    options: "Orl", pool: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    if options.constraints:
        raise rulekit.InputError("constraints can hold only on rows in memory. Set 'sample' to all.")
    limits = options.model_dump(include={"max_false_positive_rate", "min_recall"}, exclude_none=True)

    def search(limits: dict[str, float]) -> rulekit.RuleList:
        context.warnings.clear()
        return options.model_copy(update=limits).select(pool, sample, context)

    def measure(rules: rulekit.RuleList, table: rulekit.Table) -> dict[str, float | None]:
        assert options.positive is not None
        positive, totals = table.class_index(options.positive), table.class_totals
        calls_it = np.array([table.class_index(label) == positive for label in rules.labels])
        called = table.coverage(rules).captured()[calls_it].sum(axis=0)
        false_rate = (called.sum() - called[positive]) / (totals.sum() - totals[positive])
        figures = {"max_false_positive_rate": false_rate, "min_recall": called[positive] / totals[positive]}
        return {name: float(figures[name]) for name in limits}

    def runners_up(count: int) -> rulekit.RuleSet:
        free = {"rule_penalty": 0, "condition_penalty": 0, "length_penalty": {}, "max_rules": count, "pinned": None}
        return options.model_copy(update=_PLAIN_SEARCH | free | {"effort": _QUICK}).select(pool, sample, quiet)

    quiet = rulekit.Context(rng=context.rng, quiet=True)
    finalists, grouped = helpers.finalists(
        limits, search, measure, sample, whole, runners_up=None if limits else runners_up
    )
    result = options.model_copy(update=_PLAIN_SEARCH).select(finalists, grouped, quiet)
    context.facts |= {name: quiet.facts[name] for name in _OF_ALL_ROWS if name in quiet.facts}
    return result
