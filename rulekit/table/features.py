"""Which of a table's columns and values rules may use, and what is worth a note or a refusal about them."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np

from rulekit.errors import InputError, plural
from rulekit.reading.options import DataOptions
from rulekit.reading.respelling import KnownValues
from rulekit.reading.saved import ColumnReading
from rulekit.rules.array import Plain, RuleArray
from rulekit.rules.condition import Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import stored_names
from rulekit.table import people, screening, special
from rulekit.table.baskets import checks as basket_checks
from rulekit.table.column import Column
from rulekit.table.columns import Columns
from rulekit.table.weights import Weights
from rulekit.values import Array, Value, value_text

_NOTABLE_SHARE = 0.05  # of the rows. Where fewer have rare values, no rule is the worse for passing them over
_FEWEST_PEOPLE = 20  # among fewer, such as a firm's few large customers, nearly every value would be rare


class Features:
    """The items of baskets are never looked at one by one, since there may be very many.

    If the rows are some of a `whole`, that says which columns are identifiers, and which values are rare or codes.
    """

    def __init__(self, columns: Columns, options: DataOptions, weights: Weights, whole: "Features | None") -> None:
        self._columns, self._options, self._weights, self.whole = columns, options, weights, whole
        self._named: dict[str, people.Names | None] = {}
        self._rare: dict[str, frozenset[Value]] = {}
        self._codes: dict[str, special.Codes] = {}
        self._amounts: dict[str, Column] = {}

    @cached_property
    def inputs(self) -> list[str]:
        options = self._options
        left_out = {options.target, *options.roles, *options.ignore}
        return [name for name in self._columns.names if name not in left_out]

    @cached_property
    def identifiers(self) -> list[str]:
        """The inputs that are left out."""
        if self._columns.baskets is not None:
            return []
        keep = {*self._options.keep, *self._options.derive}
        return [name for name in self.inputs if name not in keep and self.is_identifier(name)]

    @cached_property
    def usable(self) -> tuple[str, ...]:
        left_out = set(self.identifiers)
        return tuple(name for name in self.inputs if name not in left_out) if left_out else tuple(self.inputs)

    @cached_property
    def group(self) -> str | None:
        """The column that the options name, or else an identifier that repeats."""
        options = self._options
        if options.group is not None:
            return options.group or None
        if self.whole is not None:
            return self.whole.group
        if self._columns.baskets is not None:
            return None
        names = [*self.identifiers, *filter(self._is_ignored_identifier, options.ignore)]
        target = None if options.target is None else self._columns[options.target]
        return people.default_group(map(self._columns.__getitem__, names), target, self._weights)

    def are_of(self, columns: Columns) -> bool:
        """Whether they were judged on these very rows. A table of an engine's grouped rows borrows another's."""
        return columns is self._columns

    def is_identifier(self, name: str) -> bool:
        return self._what_it_names(name) is not None

    def rare_values(self, name: str) -> frozenset[Value]:
        """Those that no learned rule may name and no file may list."""
        if self._columns.baskets is not None or name == self._options.target or name in self._options.keep:
            return frozenset()
        if self.whole is not None:
            return self.whole.rare_values(name)
        if name not in self._rare:
            column, rare = self._columns[name], frozenset[Value]()
            if not column.is_ordered and len(column.distinct) > people.FEW_VALUES:
                is_rare = people.rare_levels(column, self._weights.counts, self._people)
                rare = frozenset(itertools.compress(column.levels, is_rare))
            self._rare[name] = rare
        return self._rare[name]

    def codes(self, name: str) -> special.Codes:
        """Those that the options declare, or else those that the cells suggest."""
        if self.whole is not None:
            return self.whole.codes(name)
        if name not in self._codes:
            self._codes[name] = self._find_codes(name)
        return self._codes[name]

    def amounts(self, name: str) -> Column:
        if not (codes := self.codes(name).values):
            return self._columns[name]
        if name not in self._amounts:
            self._amounts[name] = special.without_codes(self._columns[name], codes)
        return self._amounts[name]

    def may_name(self, name: str) -> Array:
        """For each of a column's `levels`, whether it is none of those."""
        column, rare = self._columns[name], self.rare_values(name)
        return np.array([level not in rare for level in column.levels]) if rare else np.ones(len(column.distinct), bool)

    def without_rare_values(self, rules: RuleArray[Plain]) -> Plain:
        vocabulary, is_void = list(rules.vocabulary), np.zeros(len(rules.vocabulary) + 1, bool)
        for index, condition in enumerate(rules.vocabulary):
            rare = self.rare_values(condition.column)
            if not rare.isdisjoint(condition.values):
                others = [value for value in condition.values if value not in rare]
                op = "in" if condition.op in ("==", "in") else "not in"
                vocabulary[index], is_void[index] = dataclasses.replace(condition, op=op, value=others), not others
        reworded: RuleArray[Plain] = rules.reworded((vocabulary, rules.if_ids, rules.then_ids))
        return reworded.take(~is_void[rules.if_ids].any(axis=1))

    def listing_no_rare_values(
        self, readings: Mapping[str, ColumnReading], named: Iterable[Condition]
    ) -> dict[str, ColumnReading]:
        """But for those that are `named` anyway."""
        rare = {name: set(self.rare_values(name)) for name, each in readings.items() if each.values}
        for condition in named:
            if condition.column in rare:
                rare[condition.column].difference_update(condition.values)
        return {**readings, **{name: self._without(name, readings[name], rare[name]) for name in rare if rare[name]}}

    def notes(self) -> list[str]:
        if self._columns.baskets is not None:
            return list(basket_checks.notes(self.usable))
        found = screening.notes(map(self._columns.__getitem__, self.usable), self.identifiers, self._options)
        on_codes = (special.notes_on(name, self.codes(name), self._made_from(name)) for name in self.usable)
        return [*found, *self._notes_on_rare_values(), *itertools.chain.from_iterable(on_codes)]

    def check(self) -> None:
        columns, options = self._columns, self._options
        if columns.baskets is not None:
            basket_checks.check(columns.baskets, options)
            return
        screening.check_width(len(self.inputs))
        screening.check_values(map(columns.__getitem__, self.usable))
        for name in options.special:
            if self.codes(name).values and (formulas := self._made_from(name)):
                raise InputError(
                    f"special: {formulas[0]!r} is made from {name!r}, and would take its codes for amounts. "
                    "List them under 'missing' instead."
                )
        if options.target is None:
            stored = [name for name in self.inputs if name not in columns.derived]
            basket_checks.ask_if_baskets(columns.frame, stored, options)
        if options.footer is None:
            screening.refuse_totals([columns[name] for name in (*self.inputs, options.target) if name is not None])

    def _find_codes(self, name: str) -> special.Codes:
        options, columns = self._options, self._columns
        if name in options.special:
            return special.declared_codes(columns[name], options.special[name])
        is_as_given = name == options.target or name in options.keep or name in options.roles
        if is_as_given or columns.baskets is not None or isinstance(columns.with_formula(name), Derived):
            return special.Codes()
        target = None if options.target is None else columns[options.target]
        return special.suspected_codes(columns[name], self._weights.counts, target)

    def _made_from(self, name: str) -> list[str]:
        derived = self._columns.derived
        return [each for each in derived if each not in self._options.ignore and name in stored_names([derived[each]])]

    def _without(self, name: str, reading: ColumnReading, rare: set[Value]) -> ColumnReading:
        """A value that only spells a listed one in another way stays, so that new rows keep the two apart."""
        column = self._columns[name]
        listed = KnownValues(name, (value_text(level) for level in column.levels if level not in rare))
        rare = rare - listed.respellings([value for value in rare if isinstance(value, str)]).keys()
        is_listed = np.array([level not in rare for level in column.levels])
        share = column.tally(self._weights.combined)[~is_listed].sum() / self._weights.total
        values = tuple(itertools.compress(column.levels, is_listed))
        return reading.model_copy(update={"values": values, "rare_share": float(f"{share:.3g}")})

    def _what_it_names(self, name: str) -> people.Names | None:
        if self.whole is not None:
            return self.whole._what_it_names(name)
        if name not in self._named:
            self._named[name] = people.what_it_names(self._columns[name], self._weights)
        return self._named[name]

    def _is_ignored_identifier(self, name: str) -> bool:
        """To ignore an id does not make its rows independent. But none is fetched from an engine."""
        if name not in self._columns.frame or name in (self._options.target, *self._options.roles):
            return False
        try:
            return self.is_identifier(name)
        except InputError:  # which may be why it is ignored
            return False

    @cached_property
    def _people(self) -> list[Column]:
        """The columns that tell which rows are of one person, where some have several."""
        names = [name for name in self.inputs if self._what_it_names(name) is people.Names.PEOPLE]
        if (group := self._options.group) and not people.is_named_for_things(group):
            names.append(group)
        columns = list(map(self._columns.__getitem__, names))
        return [each for each in columns if _FEWEST_PEOPLE <= len(each.distinct) < len(each.data)]

    def _notes_on_rare_values(self) -> Iterator[str]:
        for name in filter(self.rare_values, self.usable):
            rows, is_rare = self._columns[name].tally(self._weights.counts), ~self.may_name(name)
            if (share := rows[is_rare].sum() / rows.sum()) >= _NOTABLE_SHARE:
                yield (
                    f"In {name!r}, no rule is learned on the {plural(int(is_rare.sum()), 'value')} that fewer than "
                    f"{people.FEWEST_SHARING} {'people' if self._people else 'rows'} have ({share:.0%} of the rows), "
                    "since each could single someone out. List the column under 'keep' to use them."
                )
