"""The first two passes over an ordinary table: counting its classes, and drawing the sample."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from rulekit.engines.engine import Engine, Stored
from rulekit.engines.query import Query
from rulekit.errors import InputError, WholeTableError, plural
from rulekit.reading.options import DataOptions
from rulekit.reading.saved import ColumnReading
from rulekit.table.columns import Columns
from rulekit.table.large.columns import EngineColumn
from rulekit.table.large.drawing import Strata, drawn_rows, weighing
from rulekit.table.large.grouping import GroupRequest, RowGroups, count_groups
from rulekit.table.large.narrowing import skip_blank_targets
from rulekit.table.large.targets import TargetGrouping
from rulekit.table.table import Table
from rulekit.table.target import LARGEST_NUMBER, MAX_CLASSES
from rulekit.values import Array

_MOST_SPELLINGS = 5 * MAX_CLASSES


class Drawn(NamedTuple):
    rows: pd.DataFrame
    strata: Array


class Census:
    """A stratum is a class as it is spelled, a band, or else all rows."""

    def __init__(self, engine: Engine, options: DataOptions, saved: Mapping[str, ColumnReading]) -> None:
        self.engine, self._options, self._saved = engine, options, saved
        self._first = self._first_columns()
        self.weighing = weighing(engine, options, {"weight": options.weight, "count": options.count})
        if options.target is not None and self._first[options.target].has_missing:
            self._skip_blanks()
        self._count()
        if self._blanks():
            self._skip_blanks()
            self._count()
        self.strata = self._checked_strata()

    def _count(self) -> None:
        self.outcome = self._outcome_of(Columns(self.engine.first_rows, self._options, self.engine.origin, self._saved))
        self.groups = self._grouping()
        if self.outcome.cells and (by_all_rows := self._outcome_of(self._classes())) != self.outcome:
            self.outcome = by_all_rows
            self.groups = self._grouping()

    def _skip_blanks(self) -> None:
        skip_blank_targets(self.engine, str(self._options.target), self._options)
        self._first = self._first_columns()

    def _first_columns(self) -> Columns:
        plain = self._options.model_copy(update={"target": None, "nominal": ()})  # each is read as a feature is
        return Columns(self.engine.first_rows, plain, self.engine.origin, self._saved)

    def _blanks(self) -> int:
        """The rows with no target. Too many classes are refused later."""
        outcome = self.outcome
        if outcome.name is None or not 0 < len(self.groups) <= _MOST_SPELLINGS:
            return 0
        groups = self.groups.whole()
        if outcome.cells:
            is_blank = self._classes()[outcome.name].missing
        elif outcome.cuts:
            is_blank = outcome.bands(groups) == len(outcome.keys)
        else:
            is_blank = np.isnan(groups["number_low"].to_numpy())
        return int(groups["rows"][is_blank].sum())

    def outcome_for(self, drawn: Table) -> TargetGrouping:
        """The sample settles where bins are cut."""
        cuts = drawn.options.cuts.get(str(drawn.target), ())
        return self.outcome if not cuts else TargetGrouping(self.engine, drawn.target, self.outcome.column, tuple(cuts))

    def draw(self, wanted: Array, seed: int, names: Sequence[str]) -> Drawn:
        """These columns of so many rows of each stratum, in the engine's order."""
        engine, query = self.engine, Query(self.engine)
        with engine.reading():
            place = query.position()
        rows = drawn_rows(query, names, self.strata, self.weighing, place, wanted, seed)
        return Drawn(engine.as_table(rows), rows["stratum"].to_numpy(np.int64))

    def _outcome_of(self, columns: Columns) -> TargetGrouping:
        name, options = self._options.target, self._options
        if name is None:
            return TargetGrouping(self.engine, None)
        is_cut = name in options.cuts or name in options.bins
        if not is_cut and (columns[name].kind != "number" or options.holds_labels(name, len(columns[name].distinct))):
            return TargetGrouping(self.engine, name)
        reading = self._first.reading(name, lambda _: False)
        reading = reading if is_cut else reading.model_copy(update={"kind": "number"})
        column = EngineColumn(self.engine, name, reading, options, self.engine.first_rows)
        return TargetGrouping(self.engine, name, column, tuple(options.cuts.get(name, ())))

    def _classes(self) -> Columns:
        """Of a target with very many values, only the first."""
        groups = next(iter(self.groups)) if len(self.groups) > _MOST_SPELLINGS else self.groups.whole()
        return Columns(self.engine.as_table(groups), self._options, self.engine.origin, {})

    def _grouping(self) -> RowGroups:
        engine, outcome = self.engine, self.outcome
        examples = self._first[str(outcome.name)].data if outcome.is_number else np.zeros(0)
        used = [name for name in engine.names if name not in self._options.ignore]
        watched = [name for name in used if engine.stored[name] is not Stored.CONTAINER]
        request = GroupRequest(
            self.weighing,
            keys=outcome.keys,
            cells=outcome.cells,
            number=outcome.number(examples),
            fingerprints=[] if engine.notices_changes else watched,
        )
        return count_groups(
            engine, request, "counting the classes" if outcome.cells or outcome.cuts else "counting the rows"
        )

    def _checked_strata(self) -> Strata:
        outcome, name = self.outcome, str(self.outcome.name)
        if not self.groups.sums["rows"]:
            raise InputError("Every row's weight or count is zero." if self.weighing else "The table has no rows.")
        if len(self.groups) > _MOST_SPELLINGS:
            raise InputError(
                f"The target {name!r} has {len(self.groups):,} different values, which is past the limit of "
                f"{MAX_CLASSES} classes. Choose another target, or group its values into classes."
            )
        if blanks := self._blanks():
            raise WholeTableError(
                f"The target {name!r} is missing in {plural(blanks, 'row')} that {self.engine.name} cannot tell from "
                "the others. List their spelling under 'missing', or set 'sample' to all."
            )
        groups = self.groups.whole()
        rows = groups["rows"]
        if outcome.cells:
            return Strata.of_texts(name, groups[f"{self.engine.aliases[name]}_text"].to_numpy(object), rows)
        if outcome.cuts:
            sizes = rows.groupby(outcome.bands(groups)).sum()
            tests = [test for band in sizes.index for test in outcome.keys[band]]
            return Strata(sizes.to_numpy(np.int64), lambda query: [column.meets(query, each) for column, each in tests])
        if outcome.is_number and groups[["number_low", "number_high"]].abs().to_numpy().max() > LARGEST_NUMBER:
            raise InputError(
                f"The target {name!r} is past the limit of {LARGEST_NUMBER:g} in some row. Correct or remove it."
            )
        return Strata(np.array([int(rows.sum())]))
