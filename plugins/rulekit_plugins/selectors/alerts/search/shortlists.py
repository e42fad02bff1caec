"""Which candidates to look at, when there are too many to look at all."""

import itertools

import numpy as np

from rulekit import Array
from rulekit_plugins.selectors.alerts.candidates import Candidates
from rulekit_plugins.selectors.alerts.objective import Catch, Goal

_TILTS = 1.0, 0.1, 0.01, 10.0, 0.001  # bases of goals that dislike false alarms more or less, in positive rows


def most_promising(candidates: Candidates, added: Catch, goal: Goal, prices: Array, count: int) -> list[int]:
    """The rules that add the most at several precisions, in turn. Those that meet the limits get every other turn."""
    rankings = []
    useful, allowed = added.hits > 0, goal.allows(candidates.with_pinned)
    for tilt in _TILTS:
        tilted = Goal(tilt * candidates.objective.positives, 1.0)
        order = np.argsort(-tilted.score(added, prices), kind="stable")
        rankings += [order[among[order]][:count].tolist() for among in (useful & allowed, useful)]
    turns = itertools.chain(*itertools.zip_longest(*rankings))
    return [rule for rule in dict.fromkeys(turns) if rule is not None][:count]
