"""A table as a matrix of numbers, for scikit-learn's trees."""

import numpy as np

from rulekit.rules.condition import Condition
from rulekit.table.table import Table
from rulekit.values import Array

MAX_ONE_HOT = 100


def encode_table(table: Table) -> tuple[Array, list[str | Condition]]:
    """A float32 matrix, and what each of its columns is.

    A name stands for an ordered column's position among its distinct values, NaN if missing; positions
    survive float32 where dates and long numbers would not. A condition stands for 1 where it holds, with
    one for each of a nominal column's `MAX_ONE_HOT` commonest values that a rule may name.
    """
    meanings: list[str | Condition] = []
    for name in table.features:
        column = table.column(name)
        if column.is_ordered:
            meanings.append(name)
            continue
        by_size = np.argsort(-column.tally(table.weights), kind="stable")
        commonest = by_size[table.may_name(name)[by_size]][:MAX_ONE_HOT]
        meanings += [Condition(name, "==", column.levels[code]) for code in np.sort(commonest)]
    matrix = np.empty((len(table), len(meanings)), np.float32, order="F")
    for position, meaning in enumerate(meanings):
        if isinstance(meaning, str):
            matrix[:, position] = np.where(table.column(meaning).missing, np.nan, table.column(meaning).codes)
        else:
            matrix[:, position] = table.column(meaning.column).test(meaning)
    return matrix, meanings
