"""What rules carry in order to plan for new rows, and the planner that a selector makes of it."""

import abc
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pydantic
from pydantic import Field

from rulekit.reading.saved import ColumnReading
from rulekit.table.column import Column
from rulekit.values import Array

_PAIRS_A_PIECE = 1_000_000  # of a row and an action, each of which may become a few lines


class SavedActions(pydantic.BaseModel, frozen=True, extra="forbid"):
    """All that is needed to plan for new rows."""

    by: str = Field(description="The selector that wrote this, and that reads it.")
    columns: dict[str, ColumnReading] = Field(description="The columns that new rows need, and how to read each.")
    content: dict[str, Any] = Field(description="In that selector's own terms.")


class Planner(abc.ABC):
    """Says which actions each row stands to gain by."""

    actions: int
    """How many of the rules it can offer."""
    has_prices: bool = False
    notes: Sequence[str] = ()
    """What the user should know of any plan."""

    @abc.abstractmethod
    def offers(self, columns: Mapping[str, Column]) -> pd.DataFrame:
        """A line for each row, rule and change, in that order.

        It has the row's position as `row`, then `rule`, `column`, `from`, `to`, `cost` as an ordered category,
        `probability`, `before`, `gain` and, with `has_prices`, `price`.
        """

    def pieces(self, columns: Mapping[str, Column], rows: Array, best: bool = False) -> Iterator[pd.DataFrame]:
        """`offers` for some rows, in at least one piece. With `best`, only the cheapest, then most probable, action."""
        step = max(_PAIRS_A_PIECE // max(self.actions, 1), 1)
        for start in range(0, max(len(rows), 1), step):
            some = rows[start : start + step]
            lines = self.offers({name: column.take(some) for name, column in columns.items()})
            lines = lines.assign(row=some[lines["row"].to_numpy()])
            yield _best_actions(lines) if best and len(lines) else lines


def action_starts(lines: pd.DataFrame) -> Array:
    """Which lines of a plan are the first of a row's action."""
    rows, rules = lines["row"].to_numpy(), lines["rule"].to_numpy()
    return np.asarray((np.diff(rows, prepend=-1) != 0) | (np.diff(rules, prepend=-1) != 0))


def _best_actions(lines: pd.DataFrame) -> pd.DataFrame:
    is_start = action_starts(lines)
    starts = np.flatnonzero(is_start)
    rows, chances = lines["row"].to_numpy()[starts], lines["probability"].to_numpy()[starts]
    hardest = np.maximum.reduceat(lines["cost"].cat.codes.to_numpy(), starts)
    ranked = np.lexsort([-chances, hardest, rows])
    is_best = np.zeros(len(starts), bool)
    is_best[ranked[np.diff(rows[ranked], prepend=-1) != 0]] = True
    return pd.DataFrame(lines[is_best[np.cumsum(is_start) - 1]])
