"""The order in which a card's rules are printed. It has no effect on scores."""

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.scorecard.cells import Cells


def reading_order(rules: rulekit.RuleSet, points: Array, cells: Cells, pinned: int) -> list[int]:
    """Pinned rules come first. Rules on the same columns stand together, like the steps of one question, and the groups
    that move scores most come earliest."""
    groups: dict[frozenset[str], list[int]] = {}
    for position in range(pinned, len(rules)):
        groups.setdefault(frozenset(each.column for each in rules[position].conditions), []).append(position)
    shares, relative = cells.weights / cells.weights.sum(), points / (np.abs(points).max(initial=0) or 1)

    def influence(group: list[int]) -> float:
        scores = cells.design[:, 1:][:, group] @ relative[group]
        return round(float(shares @ np.abs(scores - shares @ scores)), 9)

    steps = [sorted(group, key=lambda position: rules.if_ids[position].tolist()) for group in groups.values()]
    steps.sort(key=lambda group: (-influence(group), rules.if_ids[group[0]].tolist()))
    return [*range(pinned), *(position for group in steps for position in group)]
