"""The action plan: a line for each relevant row, rule and change."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.achievability.domain import COSTS

if TYPE_CHECKING:
    from rulekit_plugins.selectors.achievability.relevance import Judge, Verdict

_COLUMNS = ("rule", "column", "from", "to", "cost", "probability")
_ROWS_A_PIECE = 100_000


class ActionPlan:
    """The artifact `plan`. It can be far larger than the table, so it is made in pieces when asked for."""

    def __init__(self, judge: "Judge") -> None:
        self._judge = judge

    def pieces(self, rules: rulekit.RuleSet, id: str | None = None, best: bool = False) -> Iterator[pd.DataFrame]:
        """The plan for `rules`, numbered from 1. With `best`, only each row's cheapest, then most probable, action."""
        table = self._judge.table
        if id is not None:
            table.column(id)  # refuses an unknown name
            names = table.frame[id].convert_dtypes().to_numpy(object)
        else:  # a file's rows are counted from 1, and a DataFrame's go by its index
            names = table.index.to_numpy() + 1 if table.path else table.index.to_numpy()
        header = [id if id is not None and id not in _COLUMNS else "row", *_COLUMNS]
        yield pd.DataFrame(columns=header)
        chosen = self._best_rules(rules) if best else None
        lines: Iterable[pd.DataFrame] = (
            piece
            for position, verdict in self._verdicts(rules)
            for piece in _lines(position, verdict, chosen, len(table))
        )
        if best and (few := list(lines)):  # a few lines a row, which are easier to use in row order
            lines = [pd.concat(few).sort_values("row", kind="stable")]
        for piece in lines:
            yield piece.assign(row=names[piece["row"]]).set_axis(header, axis=1)

    def _verdicts(self, rules: rulekit.RuleSet) -> Iterator[tuple[int, "Verdict"]]:
        actions = np.flatnonzero(rules.uses(self._judge.levers))
        for place, verdict in self._judge.verdicts(rules.take(actions), probabilities=True):
            yield int(actions[place]), verdict

    def _best_rules(self, rules: rulekit.RuleSet) -> Array:
        count = len(self._judge.table)
        chosen, least = np.full(count, -1), np.full(count, np.inf)
        for position, verdict in self._verdicts(rules):
            rows = np.flatnonzero(rulekit.unpack_bits(verdict.rows, count))
            hardest = np.max([move.cost[move.situation[rows]] for move in verdict.moves], axis=0)
            price = hardest - np.round(verdict.probabilities[rows], 12)  # which is in (0.5, 1]
            better = (price < least[rows]) | ((price == least[rows]) & (position < chosen[rows]))
            chosen[rows[better]], least[rows[better]] = position, price[better]
        return chosen


def _lines(position: int, verdict: "Verdict", chosen: Array | None, count: int) -> Iterator[pd.DataFrame]:
    relevant = rulekit.unpack_bits(verdict.rows, count)
    everyone = np.flatnonzero(relevant if chosen is None else relevant & (chosen == position))
    for start in range(0, len(everyone), _ROWS_A_PIECE):
        changes = []
        for move in verdict.moves:
            rows, column = everyone[start : start + _ROWS_A_PIECE], move.lever.column
            rows = rows[move.cost[move.situation[rows]] >= 0]
            situations = move.situation[rows]
            values = [_decoded(column, data) for data in (column.data[rows], move.end[situations])]
            costs = np.array(COSTS, object)[move.cost[situations]]
            cells = [rows, position + 1, column.name, *values, costs, verdict.probabilities[rows]]
            if len(rows):
                changes.append(pd.DataFrame(dict(zip(["row", *_COLUMNS], cells, strict=True))))
        yield pd.concat(changes).sort_values("row", kind="stable")


def _decoded(column: rulekit.Column, data: Array) -> "pd.Series":
    distinct, inverse = np.unique(data, return_inverse=True)
    missing = column.test(rulekit.Condition(column.name, "is missing"), distinct)
    values = [None if gap else column.decode(entry) for entry, gap in zip(distinct.tolist(), missing, strict=True)]
    return pd.Series(np.array(values, object)[inverse], dtype=object)


def action_plan(run: rulekit.Run, id: str | None = None, best: bool = False) -> pd.DataFrame:
    """The plan for a run's final rules, as one DataFrame. `id` names a column that identifies rows."""
    if "plan" not in run.artifacts:
        raise rulekit.InputError("This run has no action plan. Add the selector 'achievability' to the chain.")
    header, *pieces = run.artifacts["plan"].pieces(run.rules, id, best)
    return pd.DataFrame(pd.concat(pieces or [header], ignore_index=True))
