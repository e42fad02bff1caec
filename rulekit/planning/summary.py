"""A plan in figures: its totals, and what other budgets would buy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulekit.errors import plural
from rulekit.host.sections import format_cell
from rulekit.model.actions import action_starts
from rulekit.planning.budget import Knapsack

_BUDGETS = np.array([0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3])  # as multiples of the one that was given


@dataclass
class Totals:
    """`planned` leaves out the control rows, as do `gain`, `worth` and `spent`."""

    outcome: str
    value: str | None
    has_prices: bool
    rows: int = 0
    planned: int = 0
    controls: int = 0
    actions: int = 0
    free: int = 0
    gain: float = 0
    worth: float = 0
    spent: float = 0
    shortfall: float | None = None

    def add(self, lines: pd.DataFrame) -> None:
        is_start = action_starts(lines)
        actions = lines[is_start]
        acting = actions[~actions["control"]]
        self.planned += acting["row"].nunique()
        self.controls += actions.loc[actions["control"], "row"].nunique()
        self.actions += len(acting)
        self.gain += acting["gain"].sum()
        self.worth += acting["worth"].sum()
        if self.has_prices:
            prices = np.bincount(np.cumsum(is_start) - 1, lines["price"], len(actions))[~actions["control"]]
            self.spent += prices.sum()
            self.free += int((prices == 0).sum())

    def __str__(self) -> str:
        sentences = [f"{self.planned:,} of {plural(self.rows, 'row')} get an action."]
        if self.controls:
            sentences.append(f"Another {self.controls:,} are marked as controls: leave those alone.")
        if self.actions > self.planned:
            sentences.append("Some have a choice of actions, whose gains do not add up.")
        elif self.planned:
            worth = f", worth {format_cell(self.worth)} in {self.value}" if self.value else ""
            price = f", at a price of {format_cell(self.spent)}" if self.has_prices else ""
            sentences.append(f"If all follow it, expect {self.gain:,.1f} more with {self.outcome}{worth}{price}.")
        if self.shortfall is not None and self.free:
            sentences.append(f"For {plural(self.free, 'row')} the action is free, as the domain puts no price on it.")
        if self.shortfall == 0:
            sentences.append("On these estimates, no plan within the budget gains more.")
        elif self.shortfall is not None:
            sentences.append(f"On these estimates, no plan within the budget adds over {self.shortfall:.2g} to that.")
        return " ".join(sentences)


def budget_curve(knapsack: Knapsack, budget: float) -> pd.DataFrame:
    """It ends where every row has its best action."""
    full = knapsack.full_price
    budgets = _BUDGETS * (min(budget, full) or full)
    budgets = np.append(budgets[budgets < full], full)
    bought = [knapsack.allocate(each) for each in budgets]
    curve = pd.DataFrame(
        {
            "budget": budgets,
            "spent": [each.spent for each in bought],
            "rows": [each.rows for each in bought],
            "gain": [each.worth for each in bought],
        }
    )
    further_gain = np.diff(curve["gain"], prepend=knapsack.allocate(0).worth)
    further_price = np.diff(curve["spent"], prepend=0)
    return curve.assign(gain_per_further_unit=further_gain / np.where(further_price > 0, further_price, np.nan))
