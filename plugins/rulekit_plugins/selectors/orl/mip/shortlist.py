"""The few rules that the MIP is given when the pool is too large for it."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.orl.mip.variables import Groups
from rulekit_plugins.selectors.orl.objective import Choice, Objective

_ENTRIES_A_RULE = 150  # (group, rule) pairs, each a constraint, for each rule that is allowed
_FEWEST_OTHERS = 2  # rules beside the best list's, or the MIP would have nothing to choose from
_SHRINK = 7 / 8  # groups grow quickly with rules, so small steps suffice
_PRICES = 1, 4, 0.25, 16  # of a wrong row against a right one, most useful first


def make_shortlist(objective: Objective, rules: rulekit.RuleSet, lists: Iterable[Choice], most: int) -> Groups:
    """Rules of the given lists, best first, in turn with the strongest of each class, while the MIP stays small."""
    if len(rules) <= most:
        return Groups(objective, rules, np.arange(len(rules)))
    best, *others = [choice.rules for choice in lists] or [()]
    seen = dict.fromkeys(itertools.chain(*others))
    turns = itertools.chain(*itertools.zip_longest(seen, _strongest(objective, rules, most)))
    ranked = np.array([rule for rule in dict.fromkeys([*best, *turns]) if rule is not None])
    size = most
    while True:
        groups = Groups(objective, rules, np.sort(ranked[:size]))
        if size <= len(best) + _FEWEST_OTHERS or groups.covers.sum() <= _ENTRIES_A_RULE * most:
            return groups
        size = int(size * _SHRINK)


def _strongest(objective: Objective, rules: rulekit.RuleSet, count: int) -> Iterator[int]:
    """The best rules alone, for each class and for several prices of a wrong row. Limits shift that price."""
    counts, labels = objective.table.coverage(rules).counts(), objective.table.class_indices(rules)
    # Single precision drops the noise of the user's scale, which would otherwise decide ties.
    right, covered = ((each / objective.weight_unit).astype(np.float32) for each in (counts.correct, counts.covered))
    rankings: list[Array] = []
    for price in _PRICES:
        gains = right - price * (covered - right) - objective.rule_costs(rules)
        order = np.argsort(-gains, kind="stable")
        rankings += [order[labels[order] == label][:count] for label in np.unique(labels)]
    for place in range(count):
        yield from (int(ranking[place]) for ranking in rankings if place < len(ranking))
