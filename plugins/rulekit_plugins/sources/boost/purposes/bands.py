"""Candidates for a card of bands. Nothing is grown, since that selector fits all of a column's edges together."""

from collections.abc import Iterator

import numpy as np

import rulekit
from rulekit import Condition


def single_conditions(table: rulekit.Table) -> rulekit.RuleSet:
    """A rule for each round threshold of an ordered column, and one for the commonest value of any other."""
    conditions = [condition for name in table.features for condition in _conditions_on(table, name)]
    places = np.arange(len(conditions))[:, None]
    return rulekit.RuleSet([*conditions, table.thens[1]], places, np.full_like(places, len(conditions)))


def _conditions_on(table: rulekit.Table, name: str) -> Iterator[Condition]:
    column = table.column(name)
    if column.is_ordered:
        yield from (Condition(name, "<=", column.decode(cut)) for cut in table.round_cuts(name))
        yield from (Condition(name, "==", code) for code in table.codes(name))
    elif (rows := column.tally(table.weights) * table.may_name(name)).any():
        yield Condition(name, "==", column.levels[int(rows.argmax())])
    if column.has_missing:
        yield Condition(name, "is missing")
