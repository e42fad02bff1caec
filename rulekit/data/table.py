"""A DataFrame with its target, row weights and cut points."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from rulekit.data import cuts, screening
from rulekit.data.binding import bind
from rulekit.data.cells import Schema, read_column
from rulekit.data.column import Column, Kind, value_text
from rulekit.data.coverage import Coverage
from rulekit.data.directions import keeps_directions
from rulekit.data.options import COLUMN_OPTIONS, DataOptions, spelled_as_in
from rulekit.data.spelling import Spelling
from rulekit.data.weights import Weights, checked_weights
from rulekit.errors import InputError, did_you_mean, plural
from rulekit.rules.condition import ORDERINGS, Value
from rulekit.rules.ruleset import RuleSet

Array = npt.NDArray[Any]

DEFAULT_BINS = 4


class Table:
    """The rows that a chain runs on. `options` are those of `DataOptions`.

    `weights` is an array, for callers who hold no weight column. Rows of weight 0 are removed here, so no
    stage ever sees them. `types` fixes how some columns are read, and `spelling` is what their file revealed.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        target: str | None = None,
        *,
        weights: npt.ArrayLike | None = None,
        counts: npt.ArrayLike | None = None,
        types: Mapping[str, Kind] | None = None,
        spelling: Spelling | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"Rows must be a pandas DataFrame, not {type(frame).__name__}.")
        self.frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
        self.options = DataOptions.checked(target=target, **options).for_columns(self.frame.columns)
        self.target = self.options.target
        self.file_notes: list[str] = []
        self.path: Path | None = None
        """The file that the rows came from, which no report may overwrite."""
        self._spelling = spelling or Spelling(self.options.decimal, self.options.date_order)
        self._types = dict(types or {})
        self._columns: dict[str, Column] = {}
        self._check_names()
        repeats = None if counts is None else checked_weights(counts, len(self), "The counts", whole=True)
        self._weights = Weights(len(self), self._read_weights(weights), repeats)
        if self._weights.combined is not None:
            kept = np.flatnonzero(self._weights.combined)
            self.frame, self._weights = self.frame.iloc[kept], self._weights.take(kept)
            self._columns.clear()
        self.weights = self._weights.combined
        """A positive weight for each row, or None if every row counts once."""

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
    def numbers(self) -> Array | None:
        """The target's cells if it is a number, and None if it holds classes or there is none."""
        column = None if self.target is None else self.column(self.target)
        if column is None or column.kind != "number" or column.has_missing:
            return None
        count = len(column.distinct)
        return column.data if count > 200 or (count > 20 and (column.distinct % 1 != 0).any()) else None

    @cached_property
    def directions(self) -> dict[str, int]:
        """For each `monotone` column, 1 if raising it may only favour `classes[1]` or a higher number; else -1."""
        if not self.options.monotone:
            return {}
        flip = self.numbers is None and self.class_totals[0] < self.class_totals[1]
        return {name: 1 if (way == "up") != flip else -1 for name, way in self.options.monotone.items()}

    def keeps_directions(self, rules: RuleSet) -> Array:
        """For each rule, whether it keeps to `directions`. Any list of such rules is monotone as a whole."""
        if not self.directions:
            return np.ones(len(rules), bool)
        if self.numbers is None:
            pushes = 2 * self.class_indices(rules) - 1
        else:
            pushes = np.array([1 if each.op[0] == ">" else -1 for each in rules.vocabulary])[rules.then_ids[:, 0]]
        return keeps_directions(rules, pushes, {self.column(name): way for name, way in self.directions.items()})

    @staticmethod
    def for_rules(frame: pd.DataFrame, rules: RuleSet, spelling: Spelling | None = None) -> "Table":
        """New rows, read by the column types that `rules` were made with."""
        guessed: dict[str, Kind] = {}  # for rules that were typed by hand
        for condition in rules.conditions_used():
            if condition.op in ORDERINGS:
                guessed[condition.column] = "date" if isinstance(condition.value, str) else "number"
            elif any(isinstance(value, str) for value in condition.values):
                guessed.setdefault(condition.column, "text")
        types = {**guessed, **rules.schema.types}
        return Table(frame, types=types, spelling=spelling, **rules.schema.lasting_options)

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        return f"<Table of {plural(len(self), 'row')} and {plural(len(self.features), 'feature')}>"

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The columns that sources may build conditions on."""
        return tuple(name for name in self.inputs if name not in self._identifiers)

    @cached_property
    def notes(self) -> list[str]:
        """What the user should know about how the table was read."""
        return [*self.file_notes, *screening.notes(self, self._identifiers)]

    @cached_property
    def total(self) -> float:
        """The number of rows, counted by weight."""
        return len(self) if self.weights is None else float(self.weights.sum())

    def tally(self, codes: Array, size: int) -> Array:
        """The weight of the rows with each code from 0 to `size` - 1. Negative codes are left out."""
        counts = np.bincount(codes.astype(np.intp) + 1, self.weights, size + 1)[1:]
        return self.as_counts(counts)

    def as_counts(self, sums: Array) -> Array:
        """Sums of row weights, as integers where the weights are whole."""
        return sums.astype(np.int64) if self._whole_weights else sums

    def column(self, name: str) -> Column:
        if name not in self._columns:
            known = spelled_as_in(self.frame.columns, name) if name in self._types else name  # as saved rules name it
            self._require(known, "The table has no column")
            self._columns[name] = read_column(
                name, self.frame[known], self.options, self._spelling, self._types.get(name)
            )
        return self._columns[name]

    def schema(self, names: Iterable[str]) -> Schema:
        return Schema({name: self.column(name).kind for name in dict.fromkeys(names)}, self.options)

    def take(self, rows: npt.ArrayLike) -> "Table":
        """A table of some rows, with the same features and column types. It makes its own cuts."""
        chosen = np.asarray(rows)
        types = self.schema([*self.features, *([self.target] if self.target else [])]).types
        ignore = [name for name in self.frame.columns if name not in {*self.features, self.target}]
        weights = None if self.weights is None else self.weights[chosen]
        return self._remade(self.frame.iloc[chosen], weights, types, ignore=ignore, keep=self.features)

    def without(self, names: Iterable[str]) -> "Table":
        """The same table, ignoring more columns."""
        ignore = [*self.options.ignore, *names, *([self.options.weight] if self.options.weight else [])]
        return self._remade(self.frame, self.weights, self._types, ignore=ignore)

    def coverage(self, rules: RuleSet) -> Coverage:
        """Which rows each rule covers."""
        return Coverage(self, rules)

    def bind(self, rules: RuleSet) -> RuleSet:
        """Rules from elsewhere, checked against this table and with values spelled as it spells them."""
        return bind(self, rules)

    @property
    def classes(self) -> tuple[Value, ...]:
        return self._target_column.levels

    @property
    def labels(self) -> Array:
        """Each row's position in `classes`."""
        return self._target_column.codes

    @cached_property
    def class_totals(self) -> Array:
        return self.tally(self.labels, len(self.classes))

    @property
    def majority(self) -> Value:
        return self.classes[int(self.class_totals.argmax())]

    def class_index(self, label: Value) -> int:
        """The position in `classes` of a label, matched by its text."""
        column = self._target_column
        try:
            return int(np.flatnonzero(column.distinct == column.encode(label))[0])
        except (IndexError, InputError):
            hint = did_you_mean(label, self.classes)
            raise InputError(f"{self.target!r} has no class {value_text(label)!r}.{hint}") from None

    def class_indices(self, rules: RuleSet) -> Array:
        """For each rule, the position in `classes` of the class that it predicts."""
        result = np.zeros(len(rules.vocabulary) + 1, np.int32) - 1
        for then in rules.conditions_used(then=True):
            if then.column == self.target and then.op == "==" and not then.or_missing:
                result[rules.vocabulary.index(then)] = self.class_index(then.value)
        indices = np.where((rules.then_ids[:, 1:] >= 0).any(axis=1), -1, result[rules.then_ids[:, 0]])
        if (indices < 0).any():
            rule = rules[int(indices.argmin())]
            raise InputError(f"This rule does not predict a class of {self.target!r}: {rule}")
        return indices

    def check(self) -> None:
        """Refuse a table that nothing can be learned from."""
        if len(self) == 0:
            raise InputError("The table has no rows.")
        screening.check_size(self, self.inputs)
        if not self.features:
            raise InputError(" ".join(["The table has no column for rules to use.", *self.notes]))
        for name in (*self.options.cuts, *self.options.bins):
            self.cuts(name)
        if self.target is not None and self.numbers is None and len(self.classes) == 1:
            only = self.classes[0]
            raise InputError(f"The target {self.target!r} has one class, {only!r}, so there is nothing to predict.")

    def cuts(self, name: str, bins: int = DEFAULT_BINS) -> tuple[float, ...]:
        """Where an ordered column is cut into bins, in the units of its `data`: as the options say, or else
        into `bins` of equal frequency."""
        column = self.column(name)
        if column.kind == "text" or column.nominal:
            raise InputError(f"{name!r} is a nominal column, so it takes no cuts or bins.")
        if name in self.options.cuts:
            return tuple(sorted({column.encode(cut) for cut in self.options.cuts[name]}))
        weights = column.tally(self.relative_weights)
        return cuts.cut_points(column, cuts.equal_frequency_gaps(weights, self.options.bins.get(name, bins)))

    def thresholds(self, name: str, bins: int = 8, splits: int = 4) -> tuple[float, ...]:
        """Finer `cuts`, joined by the splits that best separate the classes. The options overrule both."""
        even = self.cuts(name, bins)
        column = self.column(name)
        if self.target is None or name in self.options.cuts or name in self.options.bins or not even:
            return even
        present = ~column.missing
        weights = None if self.relative_weights is None else self.relative_weights[present]
        gaps = cuts.informative_gaps(column.codes[present], self.labels[present], weights, splits)
        return tuple(sorted({*even, *cuts.cut_points(column, gaps)}))

    def short_threshold(self, name: str, entry: float) -> Value:
        """The shortest value that splits an ordered column's rows as `data <= entry` does."""
        column = self.column(name)
        gap = int(np.searchsorted(column.distinct, entry, side="right")) - 1
        inside = 0 <= gap < len(column.distinct) - 1
        return column.decode(cuts.cut_points(column, np.array([gap]))[0] if inside else entry)

    @cached_property
    def inputs(self) -> list[str]:
        """`features`, with the columns that are left out as identifiers."""
        left_out = {self.target, self.options.weight, *self.options.ignore}
        return [name for name in self.frame.columns if name not in left_out]

    @cached_property
    def _identifiers(self) -> list[str]:
        keep = set(self.options.keep)
        return [name for name in self.inputs if name not in keep and screening.is_identifier(self, name)]

    @cached_property
    def _whole_weights(self) -> bool:
        return self.weights is None or bool((self.weights % 1 == 0).all() and self.total < 2**53)

    @cached_property
    def _target_column(self) -> Column:
        if self.target is None:
            raise InputError("This needs a target: name the column to predict.")
        column = self.column(self.target)
        screening.check_target(self, column)
        return column

    def _remade(self, frame: pd.DataFrame, weights: Array | None, types: Mapping[str, Kind], **changes: Any) -> "Table":
        options = self.options.model_dump(exclude={"weight"}) | changes
        return Table(frame, weights=weights, types=types, spelling=self._spelling, **options)

    def _require(self, name: str, problem: str) -> None:
        if name not in self.frame.columns:
            raise InputError(f"{problem} {name!r}.{did_you_mean(name, self.frame.columns)}")

    def _check_names(self) -> None:
        names, options = self.frame.columns, self.options
        if names.has_duplicates:
            raise InputError(f"The table has more than one column named {names[names.duplicated()][0]!r}.")
        for option in COLUMN_OPTIONS:
            given = getattr(options, option)
            for name in [given] if isinstance(given, str) else given or ():
                self._require(name, f"{option}: the table has no column")
        if options.target is not None and options.target in (options.weight, *options.ignore):
            raise InputError(f"The target {options.target!r} cannot also be ignored or be the weight.")
        if both := options.cuts.keys() & options.bins.keys():
            raise InputError(f"Give {min(both)!r} either cuts or bins, not both.")

    def _read_weights(self, given: npt.ArrayLike | None) -> Array | None:
        name = self.options.weight
        if name is not None and given is not None:
            raise InputError("Give either a weight column or an array of weights, not both.")
        if name is not None:
            column = self.column(name)
            given = column.data if column.kind == "number" else np.full(len(self), np.nan)
        if given is None:
            return None
        weights = np.asarray(given, np.float64)
        if weights.shape != (len(self),):
            raise InputError(f"There are {len(self):,} rows, and weights of shape {weights.shape}.")
        bad = ~(np.isfinite(weights) & (weights >= 0))
        if bad.any():
            where = f"The weight column {name!r}" if name else "The weights"
            raise InputError(f"{where} must hold numbers of 0 or more; data row {int(bad.argmax()) + 1} does not.")
        if len(self) and not weights.any():
            raise InputError("Every row's weight is zero.")
        return weights
