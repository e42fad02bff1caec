"""The plan for the rows of the run itself that lack the outcome."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd

import rulekit
from rulekit.helpers import SavedActions
from rulekit_plugins.selectors.achievability.planner import Planner

Lines: TypeAlias = Callable[[rulekit.RuleSet, bool], Iterator[pd.DataFrame]]
"""From the final rules, and whether to keep only each row's best, to at least one piece. `row` is a position."""


class ActionPlan:
    """The artifact `plan`. It can be far larger than the table, so it is made in pieces when asked for."""

    def __init__(self, table: rulekit.Table, lines: Lines) -> None:
        self._table, self._lines = table, lines

    def pieces(self, rules: rulekit.RuleSet, id: str | None = None, best: bool = False) -> Iterator[pd.DataFrame]:
        """The plan for `rules`, numbered from 1. With `best`, only each row's cheapest, then most probable, action."""
        table = self._table
        if id is not None:
            table.column(id)  # refuses an unknown name
            names = table.frame[id].convert_dtypes().to_numpy(object)
        else:  # a file's rows are counted from 1, and a DataFrame's go by its index
            names = table.index.to_numpy() + 1 if table.path else table.index.to_numpy()
        for piece in self._lines(rules, best):
            named = piece.assign(row=names[piece["row"]]).astype({"cost": object})
            yield named if id is None or id in piece else named.rename(columns={"row": id})


def gaining_lines(table: rulekit.Table, positive: int, saved: SavedActions) -> Lines:
    """As `rulekit.plan` would give them."""

    def lines(rules: rulekit.RuleSet, best: bool) -> Iterator[pd.DataFrame]:
        columns = {name: table.column(name) for name in saved.columns}
        return Planner(rules.with_actions(saved)).pieces(columns, np.flatnonzero(table.labels != positive), best)

    return lines


def action_plan(run: rulekit.Run, id: str | None = None, best: bool = False) -> pd.DataFrame:
    """The plan for a run's final rules, as one DataFrame. `id` names a column that identifies rows."""
    if "plan" not in run.artifacts:
        raise rulekit.InputError("This run has no action plan. Add the selector 'achievability' to the chain.")
    pieces = list(run.artifacts["plan"].pieces(run.rules, id, best))
    return pd.DataFrame(pd.concat([piece for piece in pieces if len(piece)] or pieces[:1], ignore_index=True))
