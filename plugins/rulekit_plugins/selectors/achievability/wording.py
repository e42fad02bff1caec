"""Action rules in words: the columns that `achievability` adds, and its section of a report."""

from collections.abc import Collection, Iterator

import numpy as np

import rulekit
from rulekit_plugins.selectors.achievability.domain import COSTS

MEANINGS = {
    "who": rulekit.Meaning("For", "The rule's conditions on columns that cannot change."),
    "change": rulekit.Meaning("Change", "Its conditions on columns that can."),
    "relevant": rulekit.Meaning("Reach", "The rows that can follow the rule, and would probably gain by it."),
    "achievability": rulekit.Meaning("Achievability", "Those rows as a share of all rows."),
    "cost": rulekit.Meaning("Cost", "How hard the hardest of a row's changes is."),
}

_FEATURED = 25
_TERMS = (
    rulekit.Meaning("FOR", "Who the action is for, by what cannot change."),
    rulekit.Meaning("CHANGE TO", "What they would have to change."),
    rulekit.Meaning("Can follow it", "The rows that can make the change, and would probably gain. Bars show these."),
    rulekit.Meaning("Confidence", "Of the rows that already meet the whole rule, the share with the wanted outcome."),
    MEANINGS["cost"],
)


def in_words(rules: rulekit.RuleSet, by_cost: rulekit.Array, changeable: Collection[str]) -> dict[str, list[str]]:
    """The columns `who`, `change` and `cost`."""
    words: dict[str, list[str]] = {"who": [], "change": [], "cost": []}
    for rule, counts in zip(rules, by_cost, strict=True):
        stable = [condition for condition in rule.conditions if condition.column not in changeable]
        changes = [condition for condition in rule.conditions if condition.column in changeable]
        costs = {cost: count for cost, count in zip(COSTS, counts, strict=True) if count}
        each_cost = [f"{cost} for {rulekit.plural(count, 'row')}" for cost, count in costs.items()]
        words["who"].append(rulekit.format_conditions(stable) if stable else "anyone")
        words["change"].append(rulekit.format_conditions(changes))
        words["cost"].append(", ".join(each_cost if len(costs) > 1 else costs))
    return words


def actions_section(rules: rulekit.RuleSet) -> Iterator[rulekit.Section]:
    """The first rules. A later stage may have rewritten some, which are then no longer known to be actions."""
    if not rules.measures.keys() >= MEANINGS.keys():
        return
    actions = np.flatnonzero(np.isfinite(rules.measures["relevant"]))[:_FEATURED]
    bars = [
        rulekit.Bar(
            f"FOR {action['who']} CHANGE TO {action['change']}",
            [action["relevant"]],
            f"{rulekit.plural(action['relevant'], 'row')} can follow it. "
            f"Confidence {action['confidence']:.1%}. Cost: {action['cost']}.",
            rule=position + 1,
        )
        for position, action in zip(actions.tolist(), rules.take(actions).to_frame().to_dict("records"), strict=True)
    ]
    if bars:
        cut_short = [rulekit.Paragraph(f"The first {len(bars)} of {len(rules):,}.")] if len(bars) < len(rules) else []
        yield rulekit.Section("Actions", [*cut_short, rulekit.Bars(bars)], restates_columns=True, terms=_TERMS)
