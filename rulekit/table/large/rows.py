"""An ordinary table in an engine: which groupings its counts take, and keeping those for the next request."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rulekit.errors import plural
from rulekit.reading.options import spelled_as_in
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.array import RuleArray, distinct_rows
from rulekit.rules.condition import Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import stored_names
from rulekit.table.column import Column
from rulekit.table.columns import infinities_of, span_of
from rulekit.table.counting import Summand
from rulekit.table.large.census import Census
from rulekit.table.large.columns import EngineColumn
from rulekit.table.large.derived import DerivedColumn
from rulekit.table.large.engine_table import MOST_GROUPS, EngineTable, too_many_groups
from rulekit.table.large.group_table import GroupedTable, GroupWeights, Keys
from rulekit.table.large.grouping import FEW_RULES, GroupRequest, Key, RowGroups, Steps, count_groups, key_of, steps_of
from rulekit.table.people import FEW_VALUES
from rulekit.table.quartiles import quartiles
from rulekit.table.sampling import Draw
from rulekit.table.table import Table
from rulekit.values import Array, value_order

_BULK = (0.01, 0.25, 0.5, 0.75, 0.99)  # quantiles that part the usual values of a number
_WASTE = 1024  # times the groups that rules need. An earlier grouping with more is slower to use than a new pass
_SAME_CUT = 1e-9  # of a number's spread


class RowsTable(EngineTable):
    def __init__(self, census: Census, sample_rows: Table, draw: Draw, redraw: Callable[[bool], Table]) -> None:
        super().__init__(census.engine, sample_rows, draw, redraw)
        self._census, self._outcome = census, census.outcome_for(sample_rows)
        self._kept: list[RowGroups] = []  # the groupings so far, the latest first
        self._counted_alone: dict[Condition, float] = {}
        self._engine_columns: dict[str, EngineColumn] = {}

    @cached_property
    def all_rows(self) -> Table:
        found = self._census.groups
        if self._outcome != self._census.outcome:  # as when the sample settled a target's bins
            if not self._kept:
                self._kept.append(self._grouping([], GroupRequest(self._census.weighing), "counting the classes"))
            found = self._kept[-1]
        return self._table_of(found.whole(), found)

    def parts(
        self, rules: RuleArray[Any], conjunctions: Sequence[Array], summands: Sequence[Summand]
    ) -> Iterator[Table]:
        amounts = [each.times for each in summands if isinstance(each.times, str) and each.times != self.target]
        vocabulary = [*rules.vocabulary, *(condition for each in summands for condition in each.where)]
        starts = np.cumsum([len(rules.vocabulary), *(len(each.where) for each in summands)])
        asked = [*conjunctions, *(np.arange(start, stop)[None] for start, stop in itertools.pairwise(starts))]
        found = next((each for each in self._kept if self._serves(each, vocabulary, asked, amounts)), None)
        if found is None:
            are_few = _are_few(rules)
            keys = [*self._keys_of(rules), *(self._key(each.where) for each in summands)] if are_few else []
            if not are_few or not self._keys(keys).settle(vocabulary, asked):  # then each condition gets its own
                used = [*_all_conditions(rules), *vocabulary[len(rules.vocabulary) :]]
                keys = [self._key([condition]) for condition in used]
            found = self._count(rules, keys, amounts, [])
        return (self._table_of(piece, found) for piece in found)

    def known_sums(self, rules: RuleArray[Any], conjunctions: Sequence[Array]) -> list[Array] | None:
        if any((ids[:, 1:] >= 0).any() for ids in conjunctions):
            return None
        rows = [self._counted_alone.get(condition, np.nan) for condition in rules.vocabulary]
        sums = [np.array([*rows, self.total])[ids[:, 0]] for ids in conjunctions]
        return None if any(np.isnan(each).any() for each in sums) else sums

    def grouped(self, rules: RuleArray[Any], amounts: Sequence[str] = ()) -> Table:
        steps = steps_of(rules, self._column, rules.turns.at) if self._outcome.is_number else []
        for found in self._kept:
            is_near = len(rules) > FEW_RULES or len(found) < _WASTE * 2 ** len(rules)
            is_small = is_near and len(found) <= MOST_GROUPS
            asked = [rules.if_ids, rules.then_ids]
            if is_small and self._serves(found, rules.vocabulary, asked, amounts) and _has_steps(found, steps):
                break
        else:
            found = self._count(rules, self._keys_of(rules), amounts, steps)
        if len(found) > MOST_GROUPS:
            raise too_many_groups(len(found))
        return self._table_of(found.whole(), found)

    def reading(self, names: Iterable[str], named: Iterable[Condition] = ()) -> Reading:
        """What the sample shows, with what the passes have seen in all rows."""
        columns = {
            name: self._widened(name, reading) for name, reading in super().reading(names, named).columns.items()
        }
        return Reading(columns, self.saved_options)

    def _with_sample(self, sample_rows: Table, is_reread: bool) -> Table:
        result = RowsTable(self._census, sample_rows, self._draw, self._redraw)
        if not is_reread:
            result._kept, result._counted_alone = self._kept, self._counted_alone
            result._engine_columns, result._outcome = self._engine_columns, self._outcome
        return result

    def _column(self, name: str) -> EngineColumn:
        if name == self.target and self._outcome.column is not None:
            return self._outcome.column
        name = self._columns.with_formula(name)
        if name not in self._engine_columns and isinstance(name, Derived):
            self._engine_columns[name] = DerivedColumn(self.column(name), self._used_in_a_formula)
        if name not in self._engine_columns:
            column, listed = self.column(name), self._sample_rows.reading([name]).columns[name]
            reading = self._columns.saved.get(name) or listed.model_copy(update={"values": None})
            is_open = column.kind == "text" and listed.values is None
            by_value = column.nominal and listed.values is not None
            self._engine_columns[name] = EngineColumn(
                self.engine, name, reading, self.options, self._columns.frame, by_value=by_value, is_open=is_open
            )
        return self._engine_columns[name]

    def _used_in_a_formula(self, name: str) -> EngineColumn:
        return self._column(spelled_as_in(self.names, name))

    def _key(self, conditions: Iterable[Condition]) -> Key:
        return key_of((each for each in conditions if each.column != self._free), self._column)

    @property
    def _free(self) -> str | None:
        return None if self._outcome.is_number else self.target

    def _keys(self, keys: Sequence[Key]) -> Keys:
        return Keys(keys, {test.column for key in keys for test in key}, self._free)

    def _keys_of(self, rules: RuleArray[Any]) -> list[Key]:
        return [self._key(side) for rule in rules for side in (rule.conditions, rule.then)]

    def _serves(
        self, found: RowGroups, vocabulary: Sequence[Condition], asked: Sequence[Array], amounts: Sequence[str]
    ) -> bool:
        has_amounts = {column.name for column in found.request.amounts}.issuperset(amounts)
        return has_amounts and self._keys(found.request.keys).settle(vocabulary, asked)

    def _count(
        self, rules: RuleArray[Any], keys: Sequence[Key], amounts: Sequence[str], steps: Sequence[Steps]
    ) -> RowGroups:
        """The pass also takes all else that a result is saved with, so that reports need no other."""
        used = (self._columns.with_formula(each.column) for each in _all_conditions(rules))
        names = [name for name in stored_names(used) if name != self.target]
        readings = self._sample_rows.reading(names).columns
        wanted = [*rules.conditions_used(), *(Condition(name, "is missing") for name in names)]
        wanted += [each for name in names for each in quartiles(self.column(name), readings[name])]
        alone = [self._key([each]) for each in dict.fromkeys(wanted) if each not in self._counted_alone]
        if not _are_few(rules) and all(len(key) < 2 for key in keys):
            keys, alone = [*keys, *alone], []  # a bit is cheaper than a sum where there are many groups
        columns = list(map(self._column, names))
        request = GroupRequest(
            self._census.weighing,
            amounts=list(map(self._column, amounts)),
            alone=[test for key in alone for test in key],
            ranges=[each for each in columns if each.has_plain_numbers],
            fingerprints=[] if self.engine.notices_changes else [*names, *amounts, *filter(None, [self.target])],
        )
        found = self._grouping(keys, request, f"counting {plural(len(rules), 'rule')}", steps)
        self._counted_alone.update({test.condition: found.passed(test)[0] for test in request.alone})
        self._kept.insert(0, found)
        return found

    def _grouping(
        self, keys: Sequence[Key], request: GroupRequest, purpose: str, steps: Sequence[Steps] = ()
    ) -> RowGroups:
        outcome, number = self._outcome, None
        if outcome.is_number:
            keys = [*keys, *(self._key([then]) for then in self.thens)]
            number = outcome.number(
                self._usual_numbers, [Steps(self._usual_cuts()), *(each for each in steps if each.cuts)]
            )
        has_points = {key for each in steps for key in each.points}  # even a rule with no condition then needs its key
        keys = [key for key in dict.fromkeys([*outcome.keys, *keys]) if key or key in has_points]
        found = count_groups(
            self.engine, dataclasses.replace(request, keys=keys, cells=outcome.cells, number=number), purpose
        )
        if not found.agrees_with(self._census.groups):
            raise self.engine.changed()
        return found

    def _usual_cuts(self) -> list[float]:
        """The mean, since errors are set against those of the mean alone, and steps that show the number's shape."""
        numbers = self._usual_numbers
        return [self.overall_mean, *np.quantile(numbers, _BULK), numbers.max()]

    @property
    def _usual_numbers(self) -> Array:
        return np.asarray(np.asarray(self.numbers)[self.far_sides == 0])

    def _table_of(self, groups: pd.DataFrame, found: RowGroups) -> Table:
        rows = self._outcome.rows(groups, found)
        for place, column in enumerate(found.request.amounts):
            means = rows.groups[f"amount{place}"] / rows.groups["weight"]
            rows.columns[column.name] = Column(column.name, "number", means.to_numpy())
        weights = GroupWeights.of(rows.weights, rows.squares, self._census.groups.has_whole_weights)
        return GroupedTable(self, self._keys(found.request.keys), rows.groups, rows.cells, rows.columns, weights)

    def _widened(self, name: str, reading: ColumnReading) -> ColumnReading:
        if name == self.target:
            ends = None if self.numbers is None else span_of(self.all_rows.column(name))
            return reading if ends is None else reading.model_copy(update={"span": ends})
        blank = Condition(name, "is missing")
        found = next((each for each in self._kept if self._has_seen(each, name)), None)
        if found is None:
            return reading
        column = self._column(name)
        has_blank = (
            self._counted_alone[blank] > 0 if blank in self._counted_alone else found.any_pass(self._key([blank]))
        )
        seen = column.witnesses(found.ends(column), has_blank)
        changes: dict[str, Any] = {"had_missing": has_blank}
        if reading.kind == "number":
            changes |= {"span": span_of(seen), "infinities": infinities_of(seen)}
        if reading.values is not None and not reading.order:
            is_listed = seen.kind == "text" or self.column(name).nominal or seen.is_flag
            values = tuple(sorted({*reading.values, *seen.levels}, key=value_order))
            if len(values) > FEW_VALUES and name not in self.options.keep:
                values = reading.values  # one that the sample lacks may be one person's
            changes["values"] = values if is_listed else None
        if reading.bands:  # of which the sample may have missed some
            bands = tuple(map(str, seen.order))
            changes |= {"order": bands, "values": None if reading.values is None else bands}
        return reading.model_copy(update=changes)

    def _has_seen(self, found: RowGroups, name: str) -> bool:
        blank = Condition(name, "is missing")
        tests = (*found.request.alone, *(test for key in found.request.keys if len(key) == 1 for test in key))
        return any(test.condition == blank for test in tests)


def _are_few(rules: RuleArray[Any]) -> bool:
    return len(distinct_rows(rules.if_ids)[0]) <= FEW_RULES


def _all_conditions(rules: RuleArray[Any]) -> list[Condition]:
    return [*rules.conditions_used(), *rules.conditions_used(then=True)]


def _has_steps(found: RowGroups, wanted: Sequence[Steps]) -> bool:
    number = found.request.number
    for steps in wanted:
        assert number is not None
        cuts = np.array([cut for each in number.steps if each.points == steps.points for cut in each.cuts])
        if not all((np.abs(cuts - cut) <= _SAME_CUT * number.unit).any() for cut in steps.cuts):
            return False
    return True
