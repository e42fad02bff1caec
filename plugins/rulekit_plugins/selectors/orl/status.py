"""What the engines share with the thread that watches them."""

import math

import numpy as np

from rulekit import Array
from rulekit_plugins.selectors.orl.objective import Choice


class Status:
    """The best list so far, the bound, and the flag that stops every kernel."""

    def __init__(self, stop_flag: Array | None = None) -> None:
        self.best: Choice | None = None
        self.objective = math.inf
        self.pending = math.inf
        """The objective of a list that the solver has found, but not yet handed over."""
        self.bound = 0.0
        """No list of the candidates scores less. Infinite means that none meets the limits."""
        self.tolerance = 1e-9
        """How far below the objective, relatively, the bound of a finished proof may lie."""
        self.facts: dict[str, object] = {}
        self.warnings: list[str] = []
        self.stop_flag = np.zeros(1, np.int64) if stop_flag is None else stop_flag

    @property
    def stopped(self) -> bool:
        return bool(self.stop_flag[0])

    def offer(self, choice: Choice, objective: float) -> None:
        if objective < self.objective:
            self.best, self.objective = choice, objective

    def raise_bound(self, bound: float) -> None:
        self.bound = max(self.bound, bound)
