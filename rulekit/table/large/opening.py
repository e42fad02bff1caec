"""From an engine to a table: all of its rows if they are few, or else a sample and the means to count the rest."""

import functools
from collections.abc import Mapping, Sequence

import pandas as pd

from rulekit.engines.engine import Engine, joined
from rulekit.reading.options import DataOptions
from rulekit.reading.saved import ColumnReading
from rulekit.rules.formulas import stored_names
from rulekit.table.calculating import derived_by
from rulekit.table.columns import check_names, with_derived
from rulekit.table.large.census import Census
from rulekit.table.large.ignored import leave_ignored, with_ignored
from rulekit.table.large.narrowing import apply_where
from rulekit.table.large.order_lines import all_orders
from rulekit.table.large.orders import orders_table
from rulekit.table.large.rows import RowsTable
from rulekit.table.sampling import Draw, allotted, sample_size
from rulekit.table.table import Table
from rulekit.table.where import Where


def engine_table(
    engine: Engine, options: DataOptions, saved: Mapping[str, ColumnReading], seed: int, is_weighted: bool
) -> Table:
    """Without `is_weighted`, the sample is a plain one, for stages that cannot honour weights."""
    options = options.model_copy(update=engine.declared)
    where = Where.of(options, saved)
    needed = [*(where.by_column if where else ()), *stored_names(derived_by(options).values())]
    options = leave_ignored(engine, options, needed)
    if where:
        apply_where(engine, where)

    def in_memory(rows: object) -> Table:
        return Table(rows, saved=saved, origin=engine.origin, **dict(options))

    def all_rows(names: Sequence[str]) -> pd.DataFrame:
        return joined(engine.rows("reading all rows", names))

    if options.basket is not None:
        sampled = None if options.sample == "all" else orders_table(engine, options, saved, seed, is_weighted)
        return in_memory(all_orders(engine, options)) if sampled is None else sampled
    if options.sample == "all" or options.item is not None:
        return with_ignored(engine, all_rows(engine.fetched), all_rows, in_memory)
    names = with_derived(engine.names, options)
    options = options.for_columns(names)
    check_names(names, options)
    options.check_missing(engine.names)
    if engine.is_tiny and options.sample is None:
        return with_ignored(engine, engine.first_rows, all_rows, in_memory)
    census = Census(engine, options, saved)
    sizes = census.strata.sizes
    size = sample_size(options.sample, int(sizes.sum()), len(engine.names))
    if size is None:
        table = with_ignored(engine, all_rows(engine.fetched), all_rows, in_memory)
        if len(table) != sizes.sum():
            raise engine.changed()
        return table

    def drawn(is_weighted: bool) -> Table:
        draw_of = functools.partial(census.draw, allotted(sizes, size, is_weighted), seed)
        rows, strata = draw_of(engine.fetched)
        sample = with_ignored(engine, rows, lambda names: draw_of(names).rows, in_memory)
        draw = Draw(strata, sizes, seed, is_weighted)
        table = RowsTable(census, sample.drawn_for(draw.stands_for(sample.counts)), draw, drawn)
        table.check()
        return table

    return drawn(is_weighted)
