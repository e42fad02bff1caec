from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pydantic

import rulekit


class OneR(rulekit.Source):
    """Holte's OneR: a rule for each value or bin of the column that predicts best alone."""

    name: ClassVar[str] = "oner"
    api_version: ClassVar[int] = 2
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True

    columns: int = pydantic.Field(1, ge=1, description="How many of the best columns to take.")

    def generate(self, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        items = rulekit.Items.of(table)
        each_alone = np.arange(len(items))[:, None]
        counts = table.coverage(items.class_rules(each_alone, np.zeros(len(items), int))).class_counts()
        right_by_column = np.bincount(items.columns, counts.max(axis=1))
        best = np.argsort(-right_by_column, kind="stable")[: self.columns]
        return items.class_rules(each_alone, counts.argmax(axis=1)).take(np.isin(items.columns, best))


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield OneR
