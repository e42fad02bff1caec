"""Columns cut into slots, which are the finest bands that they could have, and the conditions of a band of slots."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import rulekit
from rulekit import Array, Condition, Value
from rulekit.helpers import Column

_MOST_VALUES = 200  # of a nominal column. The rarer ones share a slot


@dataclass(frozen=True)
class Slots:
    """First come the stretches between the `cuts` of an ordered column, or else the `values` of a nominal one and then
    all its others. After those there is a slot for each of the special `codes`, and a last for missing cells."""

    column: Column
    cuts: tuple[float, ...] | None
    values: tuple[Value, ...]
    codes: tuple[Value, ...]
    direction: int  # 1 if points may only rise along the slots, -1 if they may only fall, and else 0
    is_fixed: bool  # whether the user's cuts are the edges

    @property
    def usual(self) -> int:
        """How many slots there are before those of codes and missing cells."""
        return len(self.values if self.cuts is None else self.cuts) + 1

    @property
    def missing(self) -> int:
        return self.usual + len(self.codes)

    def of_rows(self, table: rulekit.Table) -> Array:
        column = table.column(self.column.name)
        if self.cuts is None:
            places = {value: slot for slot, value in enumerate(self.values)}
            slots = np.array([places.get(level, len(places)) for level in column.levels], np.intp)
        else:
            slots = np.searchsorted(self.cuts, column.distinct)
            for slot, code in enumerate(self.codes, self.usual):
                slots[column.distinct == code] = slot
        return np.asarray(np.append(slots, self.missing).astype(np.uint16)[column.codes])

    def conditions(self, band: Sequence[int]) -> list[Condition]:
        """Those of a band, whose slots ascend. Its thresholds do not yet leave out the codes."""
        name, or_missing = self.column.name, self.missing in band
        usual = [slot for slot in band if slot < self.usual]
        if not usual:
            codes = [self.codes[slot - self.usual] for slot in band if slot != self.missing]
            return [Condition(name, "in", codes, or_missing)]
        if self.cuts is None and len(self.values) not in usual:
            return [Condition(name, "in", [self.values[slot] for slot in usual], or_missing)]
        if self.cuts is None:
            others = [value for slot, value in enumerate(self.values) if slot not in usual]
            return [Condition(name, "not in", others, or_missing)]
        bounds = [(">", usual[0] - 1), ("<=", usual[-1])]
        return [
            Condition(name, op, self.column.decode(self.cuts[edge]), or_missing)
            for op, edge in bounds
            if 0 <= edge < len(self.cuts)
        ] or [Condition(name, "not in", self.codes, or_missing)]


def slots_of(candidates: rulekit.RuleSet, table: rulekit.Table, raises_second: bool) -> list[Slots]:
    """For each column that a candidate tests or that the user has cut. `raises_second` is whether points are for the
    second class, or for a high number, as the table's directions are."""
    tests = defaultdict(list)
    for condition in candidates.conditions_used():
        tests[condition.column].append(condition)
    fixed = {*table.options.cuts, *table.options.bins} & {*table.features}
    found = []
    for name in sorted(tests.keys() | fixed):
        column, direction = table.amounts(name), table.directions.get(name, 0) * (1 if raises_second else -1)
        if name in fixed or table.column(name).is_ordered:
            cuts = table.cuts(name) if name in fixed else _edges(table, column, tests[name])
            found.append(Slots(column, cuts, (), table.codes(name), direction, name in fixed))
        else:
            found.append(Slots(table.column(name), None, _commonest(table, table.column(name)), (), direction, False))
    return found


def _edges(table: rulekit.Table, column: Column, tests: Sequence[Condition]) -> tuple[float, ...]:
    """The round cuts that come nearest to splitting the rows as these tests do."""
    cuts = np.array(table.round_cuts(column.name))
    if not len(cuts):
        return ()
    below = np.append(0, np.cumsum(column.tally(table.relative_weights)))
    wanted, codes = [], table.codes(column.name)
    for test in tests:
        entries = [column.encode(value) for value in test.values if value not in codes]
        if test.op not in ("<=", ">"):  # a test of single values has an edge on either side of each
            wanted += np.searchsorted(column.distinct, entries, "left").tolist()
        if test.op not in ("<", ">="):
            wanted += np.searchsorted(column.distinct, entries, "right").tolist()
    gaps = below[wanted][:, None] - below[np.searchsorted(column.distinct, cuts, "right")]
    return tuple(cuts[np.unique(np.abs(gaps).argmin(axis=1))].tolist())


def _commonest(table: rulekit.Table, column: Column) -> tuple[Value, ...]:
    by_size = np.argsort(-column.tally(table.relative_weights), kind="stable")
    chosen = by_size[table.may_name(column.name)[by_size]][:_MOST_VALUES]
    return tuple(column.levels[place] for place in np.sort(chosen))
