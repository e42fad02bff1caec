"""A model made ready to answer for one row, or a few."""

import datetime
import functools
import itertools
import numbers
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rulekit.deciding.steps import Step, StepOperations
from rulekit.errors import InputError
from rulekit.logs import note_log
from rulekit.model.few_rows.frames import SmallFrame
from rulekit.model.few_rows.notes import SparingLog, UnloggedRows
from rulekit.model.few_rows.verdicts import UNREAD, Judge, Verdict, judges_of, nothing_is_plain
from rulekit.model.new_rows import Rows
from rulekit.model.sets import RuleSet
from rulekit.reading.baskets.store import Numbering
from rulekit.reading.frames import is_frame
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.rules.derived import Derived
from rulekit.table.column import Column

CELL_OPTIONS = frozenset({"decimal", "date_order", "percent", "unfamiliar"})
"""With any other data option, a row is more than its tested cells, and all of it is read as usual."""

MOST_CELLS = 20_000
"""That are remembered, of those which are not plain. They take a few megabytes."""
_LONGEST_REMEMBERED = 200  # characters of a cell
_REMEMBERED_TYPES = (str, numbers.Number, np.generic, datetime.date, datetime.time, datetime.timedelta, pd.Period)
_MOST_REASONS = 1 << 16  # answers remembered times rules, since each answer may quote every rule
_DIGITS_AS_TRUTHS = bytes.maketrans(b"01", bytes([False, True]))

_Key: TypeAlias = tuple[int, type, str]


class _Layout(NamedTuple):
    """The names that the last row or frame had."""

    names: list[Any]
    positions: list[int] | None
    """Of each tested column among them. None if one is lacking, or a name comes twice."""


class _Reading(NamedTuple):
    """What the usual reader made of some columns."""

    rows: int
    verdicts: list[list[Verdict]]
    notes: Sequence[str]


class Scorer:
    """Many threads may share it. All that changes is what it remembers, and any of that can be worked out again."""

    def __init__(
        self, rules: RuleSet, answers_by: Callable[[StepOperations], Mapping[str, Step]], options: Mapping[str, Any]
    ) -> None:
        self._rules, self._options = rules, options
        operations = StepOperations(len(rules))
        self._answers_of = operations.function(answers_by(operations))
        self._judges = judges_of(rules)
        self._names = [judge.name for judge in self._judges]
        self._looks_up = options.keys() <= CELL_OPTIONS and not any(isinstance(name, Derived) for name in self._names)
        checked = DataOptions.checked(**options) if self._looks_up else None
        self._look_ups = [
            judge.look_up(functools.partial(self._column_of, judge), checked) if checked else nothing_is_plain
            for judge in self._judges
        ]
        readings = [judge.reading for judge in self._judges]
        has_items = any(each.item for each in readings)
        self._takes_baskets = has_items or all(each.kind == "boolean" for each in readings)
        self._item_types = {str, int} if has_items else {str}  # to other rules, numbers are more likely a table's row
        self._folded_names = {name.casefold() for name in self._names}

        self._all_rules = (1 << len(rules)) - 1
        self._noted = 1 << (len(rules) + len(self._judges))
        """One more bit of a verdict, for a remembered cell whose reading may have needed a note."""
        self._untold = ~self._all_rules & ~self._noted
        """The bits for which `answer` reads a cell as usual: all of `UNREAD`, and each column's until it has a note."""
        self._answers = functools.lru_cache(max(_MOST_REASONS // (len(rules) + len(readings) + 1), 1))(self._worked_out)
        self._remembered: dict[_Key | None, Verdict] = {}
        self._layout = _Layout([], self._positions_in([]))
        self._log = SparingLog()

    def answer(self, row: Any) -> dict[str, Any]:
        """For a mapping of names to cells, or the items of one basket."""
        if type(row) is not dict:
            if not isinstance(row, Mapping) and (not hasattr(row, "keys") or is_frame(row)):
                return self._answers(self._of_basket(row)).copy()
            row = _as_dict(row)
        return self._answers(self._of_mapping(row)).copy()

    def answers(self, rows: Rows, frame: SmallFrame) -> list[dict[str, Any]] | None:
        """For each row of a frame, with the notes and errors of any other. None if all of it must be read as usual.

        The answers are shared, so leave them as they are.
        """
        positions = self._positions(frame.names)
        may_be_order_lines = self._rules.reading.options.item is not None
        if not positions or not self._looks_up or may_be_order_lines:
            return None
        columns = list(map(frame.cells_at, positions))
        if frame.rows == 1:
            cells = [column[0] for column in columns]
            verdicts = list(map(operator.call, self._look_ups, cells))
            if (verdict := _joined(verdicts)) == UNREAD:
                verdict = _joined(self._with_remembered(verdicts, cells))
            if verdict & ~self._all_rules:
                verdict = self._of_frame(rows, [[each] for each in verdicts], cells)[0]
            return [self._answers(verdict)]
        by_column = [list(map(look_up, cells)) for look_up, cells in zip(self._look_ups, columns, strict=True)]
        return list(map(self._answers, self._of_frame(rows, by_column, None)))

    def _of_frame(self, rows: Rows, by_column: list[list[Verdict]], alone: Sequence[Any] | None) -> list[Verdict]:
        """Each row's verdict. A column with any odd cell is read whole, since its other cells may contradict that."""
        if unsettled := [at for at, some in enumerate(by_column) if _joined(some) & ~self._all_rules]:
            reading = self._read(rows, unsettled, alone)
            for at, some in zip(unsettled, reading.verdicts, strict=True):
                by_column[at] = some
            for note in reading.notes:
                note_log.warning("%s", note)
        return list(map(_joined, zip(*by_column, strict=True)))

    # One row

    def _of_mapping(self, row: dict[Any, Any]) -> Verdict:
        try:
            cells = list(map(row.__getitem__, self._names))
        except KeyError:
            if (positions := self._positions(list(row))) is None:
                return self._of_whole(_frame_of(row))
            cells = list(map(list(row.values()).__getitem__, positions))
        if not self._looks_up:
            return self._of_whole(_frame_of(row))
        verdicts = list(map(operator.call, self._look_ups, cells))
        verdict = _joined(verdicts)
        return self._of_odd_cells(verdicts, cells) if verdict & self._untold else verdict

    def _of_odd_cells(self, verdicts: list[Verdict], cells: Sequence[Any]) -> Verdict:
        verdicts = self._with_remembered(verdicts, cells)
        if unsettled := [at for at, verdict in enumerate(verdicts) if verdict & self._untold]:
            reading = self._read(_frame_of({self._names[at]: cells[at] for at in unsettled}), unsettled, cells)
            for at, (verdict,) in zip(unsettled, reading.verdicts, strict=True):
                verdicts[at] = verdict
            self._tell(reading.notes, _joined(verdicts))
        return _joined(verdicts)

    def _of_basket(self, basket: Any) -> Verdict:
        is_basket = isinstance(basket, Collection) and not isinstance(basket, str | bytes) and not is_frame(basket)
        if not (is_basket and self._takes_baskets):
            also = ", or the items of one basket" if self._takes_baskets else ""
            raise InputError(
                f"predict_one takes a mapping of column names to cells{also}, and not {type(basket).__name__}. "
                "For a frame or a file, use predict or explain."
            )
        if self._looks_up and set(map(type, basket)) <= self._item_types:
            numbering = Numbering()  # which cleans their names
            numbering.of(list(basket))
            held = set(numbering.names)
            if self._folded_names.isdisjoint(map(str.casefold, held.difference(self._names))):
                verdict = _joined(map(operator.call, self._look_ups, map(held.__contains__, self._names)))
                if not verdict & ~self._all_rules:
                    return verdict
        return self._of_whole([list(basket)])

    def _of_whole(self, rows: Rows) -> Verdict:
        reading = self._read(rows, range(len(self._judges)), None)
        if reading.rows != 1:
            raise InputError("The data options leave this row out, so there is nothing to predict.")
        verdict = _joined(some[0] for some in reading.verdicts)
        self._tell(reading.notes, verdict)
        return verdict

    def _tell(self, notes: Sequence[str], verdict: Verdict) -> None:
        """If threads race here, a column is at worst read and noted once more."""
        self._untold &= ~verdict
        self._log.add(notes)

    # Cells that are not plain

    def _read(self, rows: Rows, places: Sequence[int], alone: Sequence[Any] | None) -> _Reading:
        """The tested columns at these places, as usual. `alone` has the cells of a single row, to remember."""
        judges = [self._judges[at] for at in places]
        conditions = [condition for judge in judges for condition in judge.holders]
        new_rows = UnloggedRows(rows, conditions, self._rules.reading, **self._options)
        (table,) = new_rows
        verdicts = [judge.verdicts(table.column(judge.name)) for judge in judges]
        noted = self._noted if new_rows.reading_notes else 0
        for at, some in zip(places, verdicts, strict=True):
            if alone is not None and (key := _key(at, alone[at])) is not None:
                if len(self._remembered) >= MOST_CELLS:
                    self._remembered.clear()
                self._remembered[key] = some[0] | noted
        return _Reading(len(table), verdicts, new_rows.notes)

    def _with_remembered(self, verdicts: list[Verdict], cells: Sequence[Any]) -> list[Verdict]:
        return [
            self._remembered.get(_key(at, cells[at]), UNREAD) if verdict == UNREAD else verdict
            for at, verdict in enumerate(verdicts)
        ]

    def _column_of(self, judge: Judge, texts: Sequence[str]) -> Column:
        """These cells as the usual reader has them, unless it would note how it read one."""
        frame = pd.DataFrame({judge.name: texts}, dtype=object)
        options = {**self._options, "unfamiliar": "allow"}
        new_rows = UnloggedRows(frame, list(judge.holders), self._rules.reading, **options)
        (table,) = new_rows
        if new_rows.reading_notes:
            raise InputError(new_rows.reading_notes[0])
        return table.column(judge.name)

    # Names and answers

    def _positions(self, names: list[Any]) -> list[int] | None:
        layout = self._layout
        if names != layout.names:
            layout = self._layout = _Layout(names, self._positions_in(names))
        return layout.positions

    def _positions_in(self, names: Sequence[Any]) -> list[int] | None:
        positions = {str(name): at for at, name in enumerate(names)}
        spelled = [spelled_as_in(positions, name) for name in self._names]
        if len(positions) < len(names) or not positions.keys() >= set(spelled):
            return None
        return [positions[name] for name in spelled]

    def _worked_out(self, verdict: Verdict) -> dict[str, Any]:
        answers = self._answers_of(_set_bits(~verdict & self._all_rules))
        odd = (verdict & ~self._noted) >> len(self._rules)
        answers["unfamiliar"] = ", ".join([self._names[at] for at in _set_bits(odd)]) if odd else ""
        return answers


def _joined(verdicts: Iterable[Verdict]) -> Verdict:
    return functools.reduce(operator.or_, verdicts, 0)


def _set_bits(bits: int) -> list[int]:
    """Their positions, ascending. Going through the digits as text is several times faster than shifting."""
    lowest_first = bin(bits)[:1:-1].encode().translate(_DIGITS_AS_TRUTHS)
    return list(itertools.compress(itertools.count(), lowest_first))


def _key(place: int, cell: Any) -> _Key | None:
    """By its type and text, since 1, 1.0 and True are equal and may read differently. None if it is not kept."""
    if not isinstance(cell, _REMEMBERED_TYPES) or len(text := repr(cell)) > _LONGEST_REMEMBERED:
        return None
    return place, type(cell), text


def _as_dict(row: Any) -> dict[Any, Any]:
    """By each key, since `dict` would give the lists that a web form keeps behind its keys."""
    if isinstance(row, pd.Series):
        return dict(zip(row.index, row.array, strict=True))
    return {name: row[name] for name in row.keys()}  # noqa: SIM118, as a database's row iterates over its cells


def _frame_of(row: Mapping[Any, Any]) -> pd.DataFrame:
    cells = np.fromiter(row.values(), object, len(row))
    return pd.DataFrame(cells[None], columns=pd.Index(list(map(str, row)), dtype=object), dtype=object)
