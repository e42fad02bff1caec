"""Making rules that were typed or saved elsewhere mean on a table what they meant there."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection

from rulekit.errors import InputError, listed
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.reading.options import spelled_as_in
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.condition import ORDERINGS, Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import refitted, stored_names
from rulekit.table import binding
from rulekit.table.column import Column
from rulekit.table.table import Table
from rulekit.values import Value, value_text


def adopted(rules: RuleSet, table: Table, warn: Callable[[str], None] | None = None) -> RuleSet:
    """A plain set of the same rules in the same order, with no measures, for `table.bind`.

    A value that the table has only in another letter case is written as it is there, and `warn` is told. What the
    rules took for a missing cell stays so.
    """
    rules = rules.with_formulas(table.derived)
    if isinstance(rules, Model) and rules.gives_actions:
        rules = with_idle_thens(rules, table)  # its own are about a column that the table may lack
    columns = stored_names(each.column for each in (*rules.conditions_used(), *rules.conditions_used(then=True)))
    spelled = {name: spelled_as_in(table.names, name) for name in sorted(columns)}
    names = {name: own for name, own in spelled.items() if own in table.names}  # `bind` explains the others
    saved = {names[name]: each for name, each in rules.remembered.items() if name in names}
    exact = {name: each for name, each in saved.items() if each.exact}
    cases = {
        name: _Cases(table.column(name), saved.get(name))
        for name in names.values()
        if table.baskets is None and name != table.target and table.column(name).kind == "text"
        if name not in exact
    }

    def in_the_tables_words(condition: Condition, in_if: bool) -> Condition:
        name = names.get(condition.column, condition.column)
        if isinstance(name, Derived):
            return dataclasses.replace(condition, column=refitted(name, lambda each: in_the_tables_words(each, True)))
        renamed = condition if name == condition.column else dataclasses.replace(condition, column=name)
        return cases[name].respelled(renamed) if name in cases else renamed

    bare = RuleSet(rules.vocabulary, rules.if_ids, rules.then_ids)
    bare.attributes, bare.original = rules.attributes, rules.original
    result = binding.bind(bare, in_the_tables_words)
    changes = [change for each in cases.values() for change in each.changes]
    if changes and warn is not None:
        warn(f"Values that the table has only in another letter case are written its way: {listed(changes)}.")
    own, tested = rules.reading.options, stored_names(each.column for each in rules.conditions_used())
    codes = {names[name]: own.missing_in(name) for name in sorted(tested) if name in names and table.baskets is None}
    codes |= {name: each.missing for name, each in saved.items()}
    lacking = {name: [gap for gap in gaps if gap not in table.options.missing_in(name)] for name, gaps in codes.items()}
    readings = {name: _with_gaps(name, gaps, table) for name, gaps in lacking.items() if gaps}
    for name in (name for name in exact if table.baskets is None and table.column(name).kind == "text"):
        readings[name] = readings.get(name, ColumnReading(kind="text")).model_copy(update={"exact": True})
    return result.with_reading(Reading(readings, table.saved_options))


def with_idle_thens(rules: RuleSet, table: Table) -> RuleSet:
    """The same IFs, with a THEN that says nothing and that the table can count."""
    return rules.with_thens([Condition(table.target or table.features[0], "is present")], 0)


class _Cases:
    """The values of a text column, whatever their letter case."""

    def __init__(self, column: Column, saved: ColumnReading | None) -> None:
        self._column, self.changes = column, dict[str, None]()
        told_apart = set(map(value_text, saved.values or ())) if saved else set()
        self._twins: dict[str, list[Value]] = defaultdict(list)
        for text in column.texts:
            if value_text(text) not in told_apart:
                self._twins[value_text(text).casefold()].append(text)

    def respelled(self, condition: Condition) -> Condition:
        if condition.op in ORDERINGS:
            return condition
        values = [twin for value in condition.values for twin in self._spellings(value)]
        if tuple(values) == condition.values:
            return condition
        return Condition(
            condition.column, "in" if condition.op in ("==", "in") else "not in", values, condition.or_missing
        )

    def _spellings(self, value: Value) -> list[Value]:
        twins = self._twins.get(value_text(value).casefold())
        if not twins or self._column.encode(value) >= 0:
            return [value]
        self.changes[f"{value!r} as {' or '.join(map(repr, twins))} in {self._column.name!r}"] = None
        return twins


def _with_gaps(name: str, gaps: Collection[str], table: Table) -> ColumnReading:
    """The table's reading of a column, with these spellings of a missing cell. Its own cells must not change by that,
    since every stage has to see the same rows."""
    own = table.reading([name]).columns[name]
    unknown = {"values": None, "span": None, "rare_share": 0}  # until the rules are counted on all rows
    reading = own.model_copy(update={"missing": (*own.missing, *gaps), **unknown})
    cells = table.read_as({name: reading}).column(name).missing.sum() - table.column(name).missing.sum()
    if cells:
        raise InputError(
            f"these rules take {listed(map(repr, gaps))} in {name!r} for missing, and this table is not read so, "
            f"which would misjudge {cells:,} of its rows. List {listed(f'{name}={gap}' for gap in gaps)} under "
            "'missing'."
        )
    return reading
