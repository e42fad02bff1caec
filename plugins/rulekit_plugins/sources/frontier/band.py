"""The band around the frontier, which decides whether a rule is kept."""

from dataclasses import dataclass

import numpy as np

from rulekit import Array
from rulekit.helpers import Counts


@dataclass(frozen=True)
class Band:
    eta: float
    min_covered: float
    min_then: float

    def bar(self, best: Array | float) -> Array:
        """The correct rows needed where the frontier has `best`: eta times it, rounded half up, and at least 1."""
        return np.asarray(np.maximum(np.floor(self.eta * best + 0.5 + 1e-9), 1))

    def lowest_bar(self, counts: Counts, for_class: bool) -> float:
        """What these rules already force every rule to reach."""
        small = (counts.covered <= self.min_covered) & (for_class | (counts.then <= self.min_then))
        return float(self.bar(counts.correct[small].max(initial=0)))

    def keeps(self, counts: Counts) -> Array:
        """Which rules are in the band, given that `counts` includes every rule on the frontier."""
        covered, then = np.maximum(counts.covered, self.min_covered), np.maximum(counts.then, self.min_then)
        keep = np.zeros(len(covered), bool)
        steps, heights = np.zeros(0), np.zeros(0)  # the frontier of the rules with a THEN no larger
        order = np.argsort(then, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(then[order])) + 1):
            steps, heights = np.r_[steps, covered[group]], np.r_[heights, counts.correct[group]]
            rising = np.argsort(steps, kind="stable")
            steps, heights = steps[rising], np.maximum.accumulate(heights[rising])
            corners = np.diff(heights, prepend=-1) > 0
            steps, heights = steps[corners], heights[corners]
            keep[group] = counts.correct[group] >= self.bar(
                heights[np.searchsorted(steps, covered[group], "right") - 1]
            )
        return keep
