"""The rows that a chain runs on. Each of its parts does one job, and this is where they meet."""

import dataclasses
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.errors import InputError, plural
from rulekit.options import ClassWeight
from rulekit.reading.frames import Frame
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.reading.origin import Origin
from rulekit.reading.saved import ColumnReading, Reading
from rulekit.rules.array import Plain, RuleArray
from rulekit.rules.condition import ORDERINGS, Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import derived_columns, refitted, stored_conditions, stored_names
from rulekit.table import binding, cuts, leakage, round_numbers, special
from rulekit.table.baskets.coverage import BasketCoverage
from rulekit.table.clusters import clusters_of
from rulekit.table.column import Column
from rulekit.table.columns import Columns, check_names
from rulekit.table.counting import KnownCounts
from rulekit.table.coverage import Coverage
from rulekit.table.directions import Directions
from rulekit.table.features import Features
from rulekit.table.layout import columns_of
from rulekit.table.target import Target
from rulekit.table.weights import Weights, read_weights
from rulekit.values import Array, Value


class Table:
    """A frame or baskets, with its target, row weights and cut points. `options` are those of `DataOptions`.

    `weights` and `counts` are arrays, for callers who hold no such column. Rows with 0 in either are removed here,
    as are those that fail `where` or lack the target, so no stage ever sees them.
    `saved` fixes how some columns are read, and `origin` is what their file revealed.
    """

    is_in_memory: ClassVar[bool] = True
    """If not, the rows at hand are a sample of those in an engine, and only totals and sums are of them all."""

    def __init__(
        self,
        frame: Frame,
        target: str | None = None,
        *,
        weights: npt.ArrayLike | None = None,
        counts: npt.ArrayLike | None = None,
        saved: Mapping[str, ColumnReading] | None = None,
        origin: Origin | None = None,
        **options: Any,
    ) -> None:
        columns, checked = columns_of(frame, DataOptions.checked(target=target, **options), origin, saved or {})
        if checked.target is not None and (blank := columns[checked.target].missing).any():
            unit = "row" if columns.baskets is None else "basket"
            columns.origin.note(blank_targets_note(checked.target, int(blank.sum()), int((~blank).sum()), unit))
            columns = columns.afresh(checked, np.flatnonzero(~blank))
        row_weights = read_weights(columns, checked, weights, counts)
        if row_weights.combined is not None and not row_weights.combined.all():
            kept = np.flatnonzero(row_weights.combined)
            columns, row_weights = columns.afresh(checked, kept), row_weights.take(kept)
        if checked.target in checked.bins:  # its classes must stay the same on other rows
            checked = cuts.with_bins_as_cuts(columns[checked.target], checked, row_weights.relative)
            columns = columns.afresh(checked)
        self._assemble(columns, checked, row_weights, uuid.uuid4())

    def _assemble(
        self,
        columns: Columns,
        options: DataOptions,
        weights: Weights,
        identity: uuid.UUID,
        whole: Features | None = None,
    ) -> None:
        self._columns, self._weights = columns, weights
        self.options, self.target = options, options.target
        self.baskets = columns.baskets
        """The rows as sparse baskets, or None if they are an ordinary table. Each item is also a true/false column."""
        self.index = columns.frame.index
        """What the frame calls each row."""
        self.weights = weights.combined
        """Each row's weight times its count, or None if every row counts once."""
        self.counts = weights.counts
        """How many identical rows each row stands for, or None if it stands for itself."""
        self.path = columns.origin.path
        """The file that the rows came from, which no report may overwrite."""
        self.identity = identity
        """Shared by the tables that have the same rows because one was made from the other."""
        self._features = Features(columns, options, weights, whole)
        self._known_counts = KnownCounts()

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        return f"<Table of {plural(len(self), 'row')} and {plural(len(self.features), 'feature')}>"

    @property
    def row_numbers(self) -> Array:
        """Each row's number among those that were given, from 1. Messages call it the data row."""
        return self._columns.row_numbers

    @property
    def files(self) -> tuple[Path, ...]:
        """`path`, or all the parts of a table that has several."""
        return self._columns.origin.parts or ((self.path,) if self.path else ())

    # Columns

    @property
    def names(self) -> Collection[str]:
        """Those of all columns, in order."""
        return self._columns.names

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The raw rows, and the columns of `derive`. For baskets this takes a byte for each basket and item, so ask
        `names` or `column` instead."""
        return self._columns.whole_frame()

    def column(self, name: str) -> Column:
        return self._columns[name]

    @property
    def derived(self) -> Mapping[str, Derived]:
        """The columns of the option `derive`, by name."""
        return self._columns.derived

    @property
    def inputs(self) -> list[str]:
        """`features`, with the columns that are left out as identifiers."""
        return self._features.inputs

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that sources may build conditions on."""
        return self._features.usable

    @property
    def group(self) -> str | None:
        """The column that tells which rows belong together: the option `group`, or else an identifier that repeats."""
        return self._features.group

    @cached_property
    def clusters(self) -> Array | None:
        """For each row, a number that the rows of its `group` share. None if the rows at hand have no such cells."""
        if self.group is None or not self._features.are_of(self._columns):
            return None
        return clusters_of(self.column(self.group))

    @property
    def saved_options(self) -> DataOptions:
        """`options` as rules remember them: with the default `group` named, so that new rows get the same."""
        return self.options.model_copy(update={"group": self.group}) if self.group else self.options

    def may_name(self, name: str) -> Array:
        """For each of a column's `levels`, whether a learned rule may name it. A rare one could single out a person."""
        return self._features.may_name(name)

    def without_rare_values(self, rules: RuleArray[Plain]) -> Plain:
        """Learned rules whose conditions name no such value. A rule goes if one of its conditions named no other."""
        return self._features.without_rare_values(rules)

    def codes(self, name: str) -> tuple[Value, ...]:
        """A column's special codes: those of the option `special`, or else those that its cells suggest."""
        return self._features.codes(name).values

    def amounts(self, name: str) -> Column:
        """The column with its `codes` as missing cells. Thresholds are to be chosen on this."""
        return self._features.amounts(name)

    def apart_from_codes(self, rules: RuleArray[Plain], declared_only: bool = False) -> Plain | None:
        """A plain set in which each threshold leaves out its column's codes. None if they all do already."""
        result: Any = rules
        for name in dict.fromkeys(each.column for each in rules.vocabulary if each.op in ORDERINGS):
            if name in self.names and (name in self.options.special or not declared_only) and self.codes(name):
                changed = special.rules_apart_from_codes(result, self.amounts(name), self.codes(name))
                result = result if changed is None else changed
        for name in derived_columns(rules.vocabulary):
            if held := [each for each in stored_names([name]) if self.options.special.get(each)]:
                raise InputError(
                    f"special: a rule tests {held[0]!r} within {name}, where its codes cannot be set apart."
                )
        return None if result is rules else result

    def reading(self, names: Iterable[str], named: Iterable[Condition] = ()) -> Reading:
        """How these columns were read, for rules to remember. A rare value is listed only if it is `named`."""
        names = list(map(self._columns.with_formula, names))
        names = list(dict.fromkeys([*names, *stored_names(names)]))
        columns = {name: self._columns.reading(name, self._may_list_values) for name in names}
        for name in (name for name in names if self.codes(name)):
            columns[name] = columns[name].model_copy(update={"special": self.codes(name)})
        return Reading(self._features.listing_no_rare_values(columns, stored_conditions(named)), self.saved_options)

    def cuts(self, name: str, bins: int = cuts.DEFAULT_BINS) -> tuple[float, ...]:
        """Where an ordered column is cut into bins, in the units of its `data`: as the options say, or else
        into `bins` of equal frequency."""
        return cuts.bin_edges(self.amounts(name), self.options, self.relative_weights, bins)

    def thresholds(self, name: str, bins: int = 8, splits: int = 4) -> tuple[float, ...]:
        """Finer `cuts`, joined by the splits that best separate the classes. The options overrule both."""
        even = self.cuts(name, bins)
        if self.target is None or name in self.options.cuts or name in self.options.bins or not even:
            return even
        labels = self.labels if self.numbers is None else self.column(self.target).test(self.thens[1]).astype(int)
        return tuple(sorted({*even, *cuts.class_splits(self.amounts(name), labels, self.relative_weights, splits)}))

    def round_cuts(self, name: str) -> tuple[float, ...]:
        """Round thresholds for `data <= cut`, a hundredth of the rows apart or more. The options overrule them."""
        column = self.amounts(name)
        if column.kind != "number" or name in self.options.cuts or name in self.options.bins:
            return self.cuts(name, round_numbers.BINS_OF_OTHER_KINDS)
        splits = round_numbers.round_splits(column, self.relative_weights, with_strict=False)
        return tuple(splits[place][False] for place in sorted(splits))

    def short_threshold(self, name: str, entry: float) -> Value:
        """The shortest value that splits an ordered column's rows as `data <= entry` does."""
        return cuts.short_threshold(self.column(name), entry)

    # Weights

    @property
    def total(self) -> float:
        """The number of rows, counted by weight."""
        return self._weights.total

    @property
    def weight_scale(self) -> float:
        """The smallest row weight, counts aside."""
        return self._weights.scale

    @property
    def relative_weights(self) -> Array | None:
        """`weights` in units of `weight_scale`: exactly the same however all weights are scaled."""
        return self._weights.relative

    @property
    def effective_rows(self) -> float:
        """How many rows of equal weight would tell as much. Counts add to it, and the scale of weights does not."""
        return self._weights.effective_rows

    @cached_property
    def evidence(self) -> Array:
        """How many rows' worth of evidence each row is: its weight, scaled so that all add up to `effective_rows`."""
        weights = self.relative_weights
        return np.ones(len(self)) if weights is None else weights * (self.effective_rows / weights.sum())

    @property
    def importance(self) -> str | Array | float | None:
        """How much weight is one row's worth of evidence: a column of that, an entry for each row, or one for all."""
        if not self.is_in_memory:
            return self.options.weight
        return self._weights.importance if self._weights.worth is None else 1 / self._weights.worth

    @property
    def has_weight_arrays(self) -> bool:
        """Whether weights or counts came as arrays, which no file of options can repeat."""
        return self._weights.from_arrays and self.weights is not None

    def tally(self, codes: Array, size: int) -> Array:
        """The weight of the rows with each code from 0 to `size` - 1. Negative codes are left out."""
        return self.as_counts(np.bincount(codes.astype(np.intp) + 1, self.weights, size + 1)[1:])

    def as_counts(self, sums: Array) -> Array:
        """Sums of row weights, as integers where the weights are whole."""
        return sums.astype(np.int64) if self._weights.are_whole else sums

    # The target

    @property
    def numbers(self) -> Array | None:
        """The target's cells if it is a number, and None if it holds classes or there is none."""
        return None if self.target is None else self._target.numbers

    @property
    def tamed_numbers(self) -> Array:
        """`numbers` to choose rules by, with far values pulled in if they are few. No figure should use them."""
        return self._target.tamed_numbers

    @property
    def far_sides(self) -> Array:
        """For each row: 1 if its number lies far above the usual ones, -1 if far below, and else 0."""
        return self._target.far_sides

    @property
    def has_far_values(self) -> bool:
        """Whether the target is a number, and some row's lies far from the usual ones."""
        return self.numbers is not None and bool(self.far_sides.any())

    @property
    def thens(self) -> tuple[Condition, ...]:
        """A THEN for each class. For a number: at most its rounded mean, a few far values aside, and above it."""
        return self._target.thens

    def positive_index(self, label: Value | None = None) -> int:
        """The position in `thens` of this class, or else of the option `positive`, or else of the rarer of two."""
        return self._target.positive_index(label)

    @property
    def classes(self) -> tuple[Value, ...]:
        return self._target.classes

    def require_classes(self) -> None:
        """Refuse a target that is a number, or has too many values to be classes."""
        self._target.as_classes()

    @property
    def labels(self) -> Array:
        """Each row's position in `classes`."""
        return self._target.labels

    @cached_property
    def class_totals(self) -> Array:
        return self.tally(self.labels, len(self.classes))

    @property
    def majority(self) -> Value:
        return self.classes[int(self.class_totals.argmax())]

    def class_index(self, label: Value) -> int:
        """The position in `classes` of a label, matched by its text."""
        return self._target.class_index(label)

    def class_costs(self, class_weight: ClassWeight) -> Array:
        """The cost of an error on a row of each class. One that is not named costs 1."""
        return self._target.class_costs(class_weight)

    def class_indices(self, rules: RuleArray[Any]) -> Array:
        """For each rule, the position in `classes` of the class that it predicts."""
        return self._target.class_indices(rules)

    @property
    def directions(self) -> Mapping[str, int]:
        """For each `monotone` column, 1 if raising it may only favour `classes[1]` or a higher number; else -1."""
        return self._directions.signs if self.options.monotone else {}

    def keeps_directions(self, rules: RuleArray[Any]) -> Array:
        """For each rule, whether it keeps to `directions`. Any list of such rules is monotone as a whole."""
        return self._directions.kept_by(rules) if self.options.monotone else np.ones(len(rules), bool)

    def ways_open_to(self, rules: RuleArray[Any]) -> Array:
        """[rule, position in `thens`]: whether its IF would keep to `directions` with that THEN."""
        if not self.options.monotone:
            return np.ones((len(rules), len(self.thens)), bool)
        return self._directions.ways_open_to(rules)

    # Rules

    def coverage(self, rules: RuleArray[Any]) -> Coverage:
        """Which rows each rule covers, and sums over them."""
        kind = Coverage if self.baskets is None else BasketCoverage
        return kind(self, rules, self._known_counts)

    def grouped(self, rules: RuleArray[Any], amounts: Sequence[str] = ()) -> "Table":
        """A table in memory that gives these rules, and any of them, the same figures as this one does.

        Its rows may be groups. These have no cells but the target's, and a mean for each of the columns `amounts`.
        """
        return self

    def most_holding(self) -> Array:
        """For each item of `baskets`, a weight that the baskets which hold it do not exceed."""
        assert self.baskets is not None
        return self.baskets.counts(self.weights)

    def bind(self, rules: RuleArray[Plain]) -> Plain:
        """Rules from elsewhere, checked against this table and with values spelled as it spells them."""
        return binding.bind(rules, self.fitted)

    # Other tables

    def take(self, rows: npt.ArrayLike, *, counted_once: bool = False, counts: Array | None = None) -> "Table":
        """A table of some rows, with the same features and column types. It makes its own cuts.

        With `counted_once`, each stands for itself, whatever its count was. `counts` gives each a new one.
        """
        chosen = np.arange(len(self))[np.asarray(rows)]
        weights = self._weights.take(chosen)
        if counted_once or counts is not None:
            weights = dataclasses.replace(weights, counts=counts)
        changes: dict[str, Any] = {"footer": 0}  # whichever row is now last, it is data
        if self.baskets is None:
            changes["ignore"] = (*self.options.ignore, *self._features.identifiers)
        if self.target is not None and self.column(self.target).kind == "number":
            changes["numeric"] = self.numbers is not None  # however few of its values these rows have
        if self.target is not None:  # any doubt about it has been settled on all rows
            changes["keep"] = (*self.options.keep, self.target)
        if self.options.monotone:
            changes["positive"] = self._directions.positive
        options = self.options.model_copy(update=changes)
        return _assembled(self._columns.take(chosen), options, weights, uuid.uuid4(), self._features)

    def judged_as(self, whole: "Table") -> "Table":
        """The same table, with the identifiers and the rare values of another that has its columns."""
        return _assembled(self._columns, self.options, self._weights, self.identity, whole._features)

    def drawn_for(self, rows: Array) -> "Table":
        """The same table, knowing that it is a sample in which each row was drawn for so many."""
        return _assembled(
            self._columns, self.options, dataclasses.replace(self._weights, stands_for=rows), self.identity
        )

    def reweighted(self, weights: Weights | None) -> "Table":
        """The same rows, as a table of their own that is not to be sampled again. None keeps their weights."""
        options = self.options.model_copy(update={"sample": None})
        result = _assembled(self._columns, options, weights or self._weights, uuid.uuid4())
        result._features = self._features
        return result

    def without(self, names: Iterable[str]) -> "Table":
        """The same table, ignoring more columns."""
        return self.with_options(ignore=(*self.options.ignore, *names))

    def with_options(self, **changes: Any) -> "Table":
        """The same table with other options of how to learn. Its cells are not read again."""
        options = self.options.model_copy(update=changes).for_columns(self.names)
        check_names(self.names, options)
        return self._changed(self._columns, options)

    def read_as(self, saved: Mapping[str, ColumnReading]) -> "Table":
        """The same rows, with these columns read as some rules expect."""
        columns = self._columns.read_as(saved)
        return self if columns is self._columns else self._changed(columns, self.options)

    def _changed(self, columns: Columns, options: DataOptions) -> "Table":
        return _assembled(columns, options, self._weights, self.identity, self._features.whole)

    # Screening

    @property
    def reading_notes(self) -> list[str]:
        """What the user should know about how the file and its cells were read."""
        return self._columns.origin.notes

    @cached_property
    def notes(self) -> list[str]:
        """All that the user should know about the table."""
        found = [*self.reading_notes, *self._features.notes()]
        if self.target is not None:
            features = map(self.column, self.features)
            outcomes = self.labels if self.numbers is None else self.numbers
            found += leakage.notes(features, self.target, outcomes, self.numbers is not None, self.counts)
            found += self._target.notes()
        return [*found, self._directions.in_words()] if self.options.monotone else found

    def check(self) -> None:
        """Refuse a table that nothing can be learned from."""
        if len(self) == 0:
            raise InputError("The table has no rows.")
        self._features.check()
        if not self.features:
            raise InputError(" ".join(["The table has no column for rules to use.", *self.notes]))
        for name in (*self.options.cuts, *self.options.bins):
            if name != self.target:
                self.cuts(name)
        if self.target is not None:
            self._target.check()
        if not self.directions and self.options.positive is not None:  # asking for either refuses bad ones
            self.positive_index()

    def _may_list_values(self, name: str) -> bool:
        """An identifier's values, and a number that is the target, would give away the cells of single rows."""
        return self.numbers is None if name == self.target else not self._features.is_identifier(name)

    @cached_property
    def _target(self) -> Target:
        if self.target is None:
            raise InputError("This needs a target: name the column to predict.")
        return Target(self.column(self.target), self.options, self._weights, self.row_numbers)

    @cached_property
    def _directions(self) -> Directions:
        return Directions(self.options, self._columns, self._target, self.codes)

    def fitted(self, condition: Condition, in_if: bool = True) -> Condition:
        """One condition, as `bind` leaves it."""
        name, options = condition.column, self.options
        if not isinstance(name, Derived):
            name = spelled_as_in(self.names, name)
        elif name not in self.derived.values():  # those may rest on columns that rules must not test themselves
            name = refitted(name, self.fitted)
        if name == self.target and in_if:
            raise InputError(f"IF may not test the target {self.target!r}.")
        if name in (options.weight, options.count, *options.ignore):
            raise InputError(f"{name!r} is ignored or is the weight, so no rule may use it.")
        if name in options.roles:
            raise InputError(f"{name!r} is the {'time' if name == options.time else 'group'}, so no rule may use it.")
        if name == self.target and condition.op == "==" and self.numbers is None:
            label = self.classes[self.class_index(condition.value)]
            return dataclasses.replace(condition, column=name, value=label, is_item=False)
        return binding.spelled_as(self.column(name), condition)


def blank_targets_note(target: str, skipped: int, left: int, unit: str) -> str:
    if not left:
        raise InputError(f"The target {target!r} is missing in every {unit}.")
    return f"Skipped {skipped:,} of {plural(skipped + left, unit)}, in which the target {target!r} is missing."


def _assembled(
    columns: Columns, options: DataOptions, weights: Weights, identity: uuid.UUID, whole: Features | None = None
) -> Table:
    table = object.__new__(Table)
    table._assemble(columns, options, weights, identity, whole)
    return table
