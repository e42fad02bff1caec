"""What the engines share: the best set so far, the bound, and when to stop."""

import math
import time
from collections.abc import Sequence

import rulekit


class Status:
    def __init__(self, context: rulekit.Context, deadline: float) -> None:
        self.context, self.deadline = context, deadline
        self.best: tuple[int, ...] | None = None
        """Positions among the candidates. None until some set meets the limits."""
        self.score = -math.inf
        self.ceiling = 1.0
        """No set of the candidates scores more. Minus infinity means that none meets the limits."""
        self.tolerance = 1e-9
        """How far above the score the ceiling of a finished proof may lie."""
        self.timed_out = False

    def should_stop(self) -> bool:
        """Call it often: it also shows progress."""
        best = "no set yet" if self.best is None else f"best objective {as_loss(self.score):.4g}"
        self.context.progress(f"{best}, lower bound {as_loss(self.ceiling):.4g}")
        self.timed_out = time.monotonic() > self.deadline
        return self.timed_out

    def offer(self, rules: Sequence[int], score: float) -> None:
        if score > self.score:
            self.best, self.score = tuple(rules), score

    def lower_ceiling(self, ceiling: float) -> None:
        self.ceiling = min(self.ceiling, ceiling)


def as_loss(score: float) -> float:
    """The objective that reports state: the points by which a score falls short of 100%."""
    return 100 * (1 - score)
