"""How rows are grouped by their target, and the target's column for the groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulekit.engines.engine import Engine
from rulekit.rules.condition import Condition
from rulekit.table.column import Column
from rulekit.table.cuts import banded
from rulekit.table.intervals import mean_and_spread
from rulekit.table.large.columns import EngineColumn
from rulekit.table.large.grouping import ColumnTest, Key, NumberRequest, RowGroups, Steps, passed
from rulekit.table.large.quadrature import quadrature
from rulekit.values import Array, Value


class GroupRows(NamedTuple):
    """Those of a table of groups. A number takes up to three for each group."""

    groups: pd.DataFrame
    cells: pd.DataFrame
    columns: dict[str, Column]
    weights: Array
    squares: Array


@dataclass(frozen=True)
class TargetGrouping:
    """Classes are grouped by the cells of `name`. With a `column`, the target is a number, or has `cuts`."""

    engine: Engine
    name: str | None
    column: EngineColumn | None = None
    cuts: Sequence[Value] = ()

    @property
    def is_number(self) -> bool:
        return self.column is not None and not self.cuts

    @property
    def cells(self) -> list[str]:
        return [self.name] if self.name is not None and self.column is None else []

    @property
    def keys(self) -> list[Key]:
        """They come first among a request's. A row's band is the first that it passes, and a blank has none."""
        if self.column is None or not self.cuts:
            return []
        name, cuts = self.column.name, sorted(self.cuts, key=self.column.odd_cells.encode)
        conditions = [*(Condition(name, "<=", cut) for cut in dict.fromkeys(cuts)), Condition(name, "is present")]
        return [frozenset([ColumnTest(self.column, condition)]) for condition in conditions]

    def number(self, examples: Array, steps: Sequence[Steps] = (), by_squares: bool = False) -> NumberRequest | None:
        """`examples` are some of its numbers, to measure the others by."""
        if self.column is None or self.cuts:
            return None
        finite = examples[np.isfinite(examples)]
        usual = finite.clip(*np.quantile(finite, [0.01, 0.99])) if len(finite) else np.zeros(1)
        return NumberRequest(self.column, *mean_and_spread(usual, np.ones(len(usual))), steps, by_squares)

    def bands(self, groups: pd.DataFrame) -> Array:
        """For each group, the position of its first key, or the number of keys."""
        passes = np.column_stack([passed(groups, bit) for bit in range(len(self.keys))])
        return np.asarray((~passes).sum(axis=1))

    def unbanded(self, groups: pd.DataFrame) -> Column:
        """For each group, a cell that lies in its band."""
        assert self.column is not None
        like = self.column.odd_cells
        edges = [like.encode(test.condition.value) for key in self.keys[:-1] for test in key]
        return Column(like.name, like.kind, np.array([*edges, np.inf, np.nan])[self.bands(groups)])

    def rows(self, groups: pd.DataFrame, found: RowGroups) -> GroupRows:
        number, name = found.request.number, str(self.name)
        weights, squares = groups["weight"].to_numpy(), groups["squares"].to_numpy()
        if number is not None:
            positions, numbers, weights, squares = quadrature(groups, number, found.sums["weight"])
            groups = groups.iloc[positions].reset_index(drop=True)
            return GroupRows(groups, pd.DataFrame(), {name: Column(name, "number", numbers)}, weights, squares)
        columns = {name: banded(self.unbanded(groups), self.cuts)} if self.cuts else {}
        return GroupRows(groups, self.engine.as_table(groups), columns, weights, squares)
