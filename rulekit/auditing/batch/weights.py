"""How much each row of a piece counts. Rows that weigh nothing stay, so that every row keeps its number."""

from collections.abc import Mapping

import numpy as np

from rulekit.table.column import Column
from rulekit.table.table import Table
from rulekit.table.weights import checked_weights
from rulekit.values import Array


def row_weights(table: Table, columns: Mapping[str, Column], row_numbers: Array) -> tuple[Array, Array]:
    """Weight times count, and squared weight times count. If no row has a weight, they are one array.

    They are the table's own, or else from `columns`, which may have a `weight` and a `count`.
    """
    if table.weights is not None:
        return table.weights, table.weights**2 / (1 if table.counts is None else table.counts)
    amounts = {
        option: checked_weights(column.data, option, column.name, row_numbers) for option, column in columns.items()
    }
    counts = amounts.get("count", np.ones(len(table)))
    if "weight" not in amounts:
        return counts, counts
    return counts * amounts["weight"], counts * amounts["weight"] ** 2
