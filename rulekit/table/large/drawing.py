"""The pass in which an engine draws the sample. Each row gets a lot, and the lowest of each stratum are kept."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from rulekit.engines.engine import MODULUS, Engine, joined
from rulekit.engines.query import Query, all_of, fails, first_of, scattered, whole
from rulekit.errors import plural
from rulekit.reading.options import DataOptions
from rulekit.reading.saved import ColumnReading
from rulekit.table.large.columns import EngineColumn
from rulekit.values import Array

_SPARE_DEVIATIONS, _SPARE_ROWS = 6, 20  # that are drawn beyond those wanted, so that chance all but never gives fewer


class Strata(NamedTuple):
    """The size of each. A row is in the first whose test it passes, and with no tests there is one."""

    sizes: Array
    tests: Callable[[Query], list[nw.Expr]] = lambda _: []

    @staticmethod
    def of_texts(name: str, texts: Array, rows: "pd.Series[float]") -> "Strata":
        """One for each text of a column, from groups of so many `rows`."""
        sizes = rows.groupby(texts).sum()
        return Strata(
            sizes.to_numpy(np.int64), lambda query: [query.among(query.text(name), [text]) for text in sizes.index]
        )


def weighing(engine: Engine, options: DataOptions, names: Mapping[str, str | None]) -> dict[str, EngineColumn]:
    """The columns of the options `weight` and `count`, for those of `names` that are given."""
    number = ColumnReading(kind="number")
    return {
        option: EngineColumn(engine, name, number, options, engine.first_rows) for option, name in names.items() if name
    }


def having_weight(query: Query, columns: Mapping[str, EngineColumn]) -> list[nw.Expr]:
    return [fails(column.amount(query) == 0.0) for column in columns.values()]


def drawn_rows(
    query: Query,
    names: Sequence[str],
    strata: Strata,
    weights: Mapping[str, EngineColumn],
    place: nw.Expr,
    wanted: Array,
    seed: int,
    unit: str = "place",
) -> pd.DataFrame:
    """These columns and `stratum`, in order of `place`. The rows with one cell in the column `unit` count as one."""
    engine = query.engine
    enough = wanted + _SPARE_DEVIATIONS * np.sqrt(wanted) + _SPARE_ROWS
    limits = np.ceil(MODULUS * np.minimum(enough / strata.sizes, 1)).astype(np.int64).tolist()
    with engine.reading():
        cells, tests, has_weight = list(map(query.fetched, names)), strata.tests(query), having_weight(query, weights)
        stratum = first_of([nw.when(test).then(whole(each)) for each, test in enumerate(tests)] or [whole(0)])
        limit = first_of([nw.when(nw.col("stratum") == each).then(whole(limit)) for each, limit in enumerate(limits)])
        frame = (
            query.frame().with_columns(stratum=stratum, place=place).with_columns(lot=scattered(nw.col("place"), seed))
        )
        frame = frame.filter(all_of([nw.col("lot") < limit, *has_weight]))
        frame = engine.gathered(frame.select(*dict.fromkeys([*cells, "stratum", "place", "lot", unit])))
    rows = joined(
        engine.pieces(frame, f"drawing a sample of {plural(int(wanted.sum()), 'row' if unit == 'place' else 'order')}")
    )
    return _lowest(engine, rows, pd.factorize(rows[unit])[0], strata, wanted)


def _lowest(engine: Engine, rows: pd.DataFrame, units: Array, strata: Strata, wanted: Array) -> pd.DataFrame:
    """The rows of the units that have the lowest lots in their stratum. `units` are numbered from 0."""
    firsts = np.unique(units, return_index=True)[1]
    stratum, lot, place = (rows[name].to_numpy(np.int64) for name in ("stratum", "lot", "place"))
    found = np.bincount(stratum[firsts], minlength=len(wanted))
    if ((found != wanted) & (wanted == strata.sizes) | (found == 0)).any():
        raise engine.changed()
    order = np.lexsort([each[firsts] for each in (place, lot, stratum)])
    ranks = np.empty(len(firsts), np.int64)
    ranks[order] = np.arange(len(firsts)) - np.repeat(np.cumsum(found) - found, found)
    kept = np.flatnonzero(ranks[units] < wanted[stratum])
    return rows.iloc[kept[np.argsort(place[kept], kind="stable")]].reset_index(drop=True)
