"""From a list that was chosen on a sample to one whose limits and figures hold for all rows."""

from typing import TYPE_CHECKING

import numpy as np

import rulekit

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl

_PENALTIES = ("rule_penalty", "condition_penalty")
_FIGURES = ("objective", "errors", "false_positive_rate", "recall")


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

    finalists, grouped = rulekit.finalists(limits, search, measure, sample, whole)
    # Choosing among those rules again, on all rows, makes the limits hold and drops any rule that was luck.
    settled = {name: context.facts[name] for name in (*_PENALTIES, "length_penalty")}
    again = options.model_copy(
        update=settled | {"engine": "search", "formulation": None, "effort": 1.0, "time_limit": None}
    )
    recount = rulekit.Context(rng=context.rng, quiet=True)
    result = again.select(finalists, grouped, recount)
    context.facts |= {name: recount.facts[name] for name in _FIGURES if name in recount.facts}
    return result
