"""Which of a model's rules fire on each row, for models in which all of them count."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.rules.array import RuleArray, distinct_rows
from rulekit.table.table import Table
from rulekit.values import Array


class Firing(NamedTuple):
    """Rows fall into few patterns, so whatever follows from the rules that fire is worked out once for each."""

    patterns: Array  # [pattern, rule]
    pattern_of_row: Array

    @staticmethod
    def of(rules: RuleArray[Any], table: Table) -> "Firing":
        covers = table.coverage(rules).matrix()
        firsts, kinds = distinct_rows(np.packbits(covers, axis=0).T.astype(np.int32))
        return Firing(covers[:, firsts].T, kinds)

    def numbers(self, order: Array) -> Array:
        """For each pattern, the numbers of its rules between spaces, as `order` ranks them."""
        return np.array([" ".join(map(str, order[fired[order]] + 1)) for fired in self.patterns], object)


def spelled_out(numbers: "pd.Series[str]", lines: list[str]) -> Array:
    """Each cell of `Firing.numbers` as the lines of those rules."""
    kinds, distinct = pd.factorize(numbers)
    texts = ["; ".join(lines[int(number) - 1] for number in each.split()) for each in distinct]
    return np.array(texts, object)[kinds]
