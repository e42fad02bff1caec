"""Order lines in an engine, as a table of baskets."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rulekit.engines.engine import Engine
from rulekit.reading.baskets.orders import detail_columns, named_columns
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.saved import ColumnReading
from rulekit.rules.array import RuleArray
from rulekit.rules.condition import Condition
from rulekit.table.columns import Columns
from rulekit.table.counting import Summand
from rulekit.table.large.drawing import Strata, weighing
from rulekit.table.large.engine_table import MOST_GROUPS, EngineTable, too_many_groups
from rulekit.table.large.narrowing import skip_blank_targets
from rulekit.table.large.order_lines import CountedKinds, Kinds, OrderLines
from rulekit.table.sampling import Draw, allotted, sample_size
from rulekit.table.table import Table
from rulekit.table.weights import Weights
from rulekit.values import Array

_CELLS_A_LINE = 2
_NO_OTHER_COLUMNS: dict[str, Any] = {"ignore": (), "keep": (), "monotone": {}}
"""For a table of only the counted items, since these options may name others."""


class OrdersTable(EngineTable):
    def __init__(
        self, lines: OrderLines, census: CountedKinds, drawn: Table, draw: Draw, redraw: Callable[[bool], Table]
    ) -> None:
        super().__init__(lines.engine, drawn, draw, redraw)
        self._lines, self._kept = lines, [census]

    @cached_property
    def all_rows(self) -> Table:
        return self._table_of(self._kept[0].whole())

    def most_holding(self) -> Array:
        assert self.baskets is not None
        return np.array([self._lines.weights.get(item, 0.0) for item in self.baskets.items])

    def parts(
        self, rules: RuleArray[Any], conjunctions: Sequence[Array], summands: Sequence[Summand]
    ) -> Iterator[Table]:
        items = self._items(rules, [condition for each in summands for condition in each.where])
        found = next((each for each in self._kept if items <= set(each.items)), None)
        return map(self._table_of, self._counted(items) if found is None else found)

    def grouped(self, rules: RuleArray[Any], amounts: Sequence[str] = ()) -> Table:
        items = self._items(rules, [])
        found = next((each for each in self._kept if items <= set(each.items) and len(each) <= MOST_GROUPS), None)
        if found is None:
            found = self._counted(items)
        if len(found) > MOST_GROUPS:
            raise too_many_groups(len(found))
        return self._table_of(found.whole())

    def _with_sample(self, drawn: Table, is_reread: bool) -> Table:
        result = OrdersTable(self._lines, self._kept[0], drawn, self._draw, self._redraw)
        result._kept = self._kept
        return result

    def _items(self, rules: RuleArray[Any], others: Sequence[Condition]) -> set[str]:
        assert self.baskets is not None
        conditions = itertools.chain(rules.conditions_used(), rules.conditions_used(then=True), others)
        return self.baskets.positions.keys() & {str(self.target), *(each.column for each in conditions)}

    def _counted(self, items: set[str]) -> CountedKinds:
        self._kept.append(self._lines.kinds(sorted(items), f"counting the baskets of {len(items):,} items"))
        return self._kept[-1]

    def _table_of(self, kinds: Kinds) -> Table:
        fixed = dict(_NO_OTHER_COLUMNS)
        if self.target is not None and self.column(self.target).kind == "number":
            fixed["numeric"] = self.numbers is not None
        table = Table(kinds.baskets, origin=self.engine.origin, **dict(self.options) | fixed)
        weights = table._weights
        counts = kinds.orders if weights.counts is None else kinds.orders * weights.counts
        return table.reweighted(Weights(len(table), weights.importance, counts))


def orders_table(
    engine: Engine, options: DataOptions, saved: Mapping[str, ColumnReading], seed: int, is_weighted: bool
) -> Table | None:
    """None if there are so few orders that all are to be searched."""
    options = named_columns(engine.names, options)
    details = detail_columns(engine.names, options)
    target = None if options.target is None else spelled_as_in(details, options.target)
    given = {"weight": options.weight, "count": options.count}
    named = {option: spelled_as_in(details, name) for option, name in given.items() if name}
    if not set(named.values()) <= set(details) or (engine.is_tiny and options.sample is None):
        return None  # reading them in memory will name what is lacking
    lines = OrderLines(engine, options, details, weighing(engine, options, named))
    items = [] if target is None or target in details else [spelled_as_in(lines.weights, target)]
    census = lines.kinds(items, "counting the orders")
    kinds = census.whole()
    if target in details and _lack_targets(kinds, options, engine, str(target)):
        skipped = skip_blank_targets(engine, str(target), options)
        return orders_table(engine, options, saved, seed, is_weighted) if skipped else None
    orders = int(kinds.orders.sum())
    size = sample_size(options.sample, orders, math.ceil(_CELLS_A_LINE * lines.lines / orders)) if orders else None
    if size is None:
        return None
    strata = Strata(np.array([orders]))
    if target in details and (classes := _class_texts(kinds, options, engine, str(target))) is not None:
        strata = Strata.of_texts(str(target), classes, pd.Series(kinds.orders))

    def drawn(is_weighted: bool) -> Table:
        baskets, of_baskets = lines.draw(strata, allotted(strata.sizes, size, is_weighted), seed)
        sample = Table(baskets, saved=saved, origin=engine.origin, **dict(options))
        return OrdersTable(lines, census, sample, Draw(of_baskets, strata.sizes, seed, is_weighted), drawn)

    return drawn(is_weighted)


def _lack_targets(kinds: Kinds, options: DataOptions, engine: Engine, target: str) -> bool:
    details = Columns(kinds.baskets.details, options.model_copy(update={"target": None}), engine.origin, {})
    return details[target].has_missing


def _class_texts(kinds: Kinds, options: DataOptions, engine: Engine, target: str) -> Array | None:
    """For each kind, its class as the engine prints it. None if the target is a number, or is cut."""
    table = Table(kinds.baskets, origin=engine.origin, **dict(options) | _NO_OTHER_COLUMNS)
    is_cut = target in table.options.cuts
    return None if is_cut or table.numbers is not None else kinds.texts[target]
