"""The baskets of an engine's table, read into memory."""

from collections.abc import Iterable, Iterator

import pandas as pd

from rulekit.engines.engine import Engine
from rulekit.reading.baskets import orders
from rulekit.reading.baskets.store import Baskets
from rulekit.reading.options import DataOptions


def all_orders(engine: Engine, options: DataOptions) -> Baskets:
    options = orders.named_columns(engine.names, options)
    pieces = engine.rows("reading all order lines", orders.wanted_columns(engine.names, options))
    return orders_in(pieces, engine.label, options)


def orders_in(pieces: Iterable[pd.DataFrame], label: str, options: DataOptions) -> Baskets:
    def lines() -> Iterator[orders.Lines]:
        first = 1
        for piece in pieces:
            yield orders.Lines(
                {str(name): piece[name] for name in piece}, f"{label}, row", range(first, first + len(piece))
            )
            first += len(piece)

    return orders.order_baskets(lines(), options)
