"""The lines of a plan, for one action."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rulekit import Array
from rulekit_plugins.selectors.achievability.domain import COSTS
from rulekit_plugins.selectors.achievability.levers import decoded
from rulekit_plugins.selectors.achievability.moves import STAYS, Move

_COST = pd.CategoricalDtype(list(COSTS), ordered=True)


def change_lines(rule: int, moves: Sequence[Move], rows: Array, **figures: Array) -> list[pd.DataFrame]:
    """For each move, a line for each of `rows` that has to make it. `figures` have a value for each of `rows`."""
    pieces = []
    for move in moves:
        needs = move.cost[move.situation[rows]] != STAYS
        column, situations = move.lever.column, move.situation[rows[needs]]
        old, new = (pd.Series(decoded(column, side[situations]), dtype=object) for side in (move.start, move.end))
        cells = _cells(rows[needs], rule, column.name, old, new, move.cost[situations])
        cells |= {name: values[needs] for name, values in figures.items()}
        pieces.append(pd.DataFrame(cells | {"price": move.prices[situations]}))
    return pieces


def no_lines(*figures: str) -> pd.DataFrame:
    """The same columns, with the same types."""
    counts, values = np.zeros(0, np.int64), np.zeros(0, object)
    cells = _cells(counts, 0, "", values, values, counts)
    return pd.DataFrame(cells | dict.fromkeys([*figures, "price"], np.zeros(0)))


def _cells(rows: Array, rule: int, column: str, old: object, new: object, costs: Array) -> dict[str, object]:
    cost = pd.Categorical.from_codes(costs, dtype=_COST)
    return {"row": rows, "rule": rule, "column": column, "from": old, "to": new, "cost": cost}
