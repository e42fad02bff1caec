"""Recommendations: for each basket, the best items that it lacks, and the rule behind each."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean
from rulekit.model.sets import RuleSet
from rulekit.table.measures import MEASURES
from rulekit.table.table import Table
from rulekit.values import Array

_USUAL_ORDER = ("confidence", "lift", "support")
_SMALL_IS_GOOD = ("p_adjusted", "p_corrected", "length")


class Offers:
    """An *offer* is a rule with one item of its THEN. They are kept best first."""

    def __init__(self, rules: RuleSet, top: int, by: str | None) -> None:
        if not isinstance(top, int | np.integer) or top < 1:
            raise InputError(f"'top' must be a whole number of 1 or more, not {top!r}.")
        if rules.decides:
            raise InputError("'top' recommends items by association rules, and these rules are a model. Use 'predict'.")
        if others := [each for each in rules.conditions_used(then=True) if not each.asks_for_true]:
            raise InputError(f"'top' recommends the items of THEN, and this is no item: {others[0]}")
        best_first = _best_first(rules, by)
        positions, places = np.nonzero(rules.then_ids[best_first] >= 0)
        self._top, self._rules = top, best_first[positions]
        self._items = rules.then_ids[self._rules, places]
        self._names = np.array([condition.column for condition in rules.vocabulary], object)
        self._offers = RuleSet(rules.vocabulary, rules.if_ids[self._rules], self._items[:, None])

    def best(self, table: Table) -> Iterator[pd.DataFrame]:
        """Lines of `row`, `rank`, `item` and `rule`. Rows and rules are positions, and ranks count from 1."""
        coverage = table.coverage(self._offers)
        for stretch in coverage.stretches():
            unheld = coverage.row_lists(stretch) > coverage.row_lists(stretch, correct=True)
            pairs = unheld.tocsc().tocoo()  # by row, and then best first
            row, offer = pairs.col.astype(np.int64), pairs.row
            is_best_of_item = ~pd.Index(row * len(self._names) + self._items[offer]).duplicated()
            row, offer = row[is_best_of_item], offer[is_best_of_item]
            rank = np.arange(len(row)) - np.searchsorted(row, row) + 1
            row, offer, rank = (each[rank <= self._top] for each in (row, offer, rank))
            item = self._names[self._items[offer]]
            yield pd.DataFrame({"row": stretch.start + row, "rank": rank, "item": item, "rule": self._rules[offer]})


def _small_is_good(name: str) -> bool:
    return name in _SMALL_IS_GOOD or (name in MEASURES and MEASURES[name].lower_is_better)


def _best_first(rules: RuleSet, by: str | None) -> Array:
    """Ties, as among typed rules that have no measures, go to the earlier rule."""
    numbers = {name: values for name, values in rules.measures.items() if values.dtype.kind in "biuf"}
    if by is not None and by not in numbers and len(rules):
        hint = did_you_mean(by, numbers) if numbers else " Count them on a table first, with the source 'file'."
        raise InputError(f"These rules have no measure {by!r}.{hint}")
    names = [name for name in (by, *_USUAL_ORDER) if name in numbers]
    keys = [numbers[name] * (1.0 if _small_is_good(name) else -1.0) for name in names]
    return np.lexsort([np.arange(len(rules)), *reversed(keys)])
