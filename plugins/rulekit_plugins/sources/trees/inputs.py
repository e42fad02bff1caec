"""Which of the table's columns a model was fitted on: by name, as dummies, or by position.

A model knows cells as it was given them, and rules know them as the table reads them. This also matches those two.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import rulekit
from rulekit import InputError, Value
from rulekit.helpers import Column, did_you_mean, listed
from rulekit_plugins.sources.trees.features import Feature, Flag, Step, as_objects

_SEPARATORS = ("_", "__", "=", ":", ".")  # between a dummy's column and its value. pandas puts the first
_MISSING_DUMMIES = ("nan", "<NA>", "NaT", "None")  # how get_dummies ends the name that dummy_na adds
ASK_FOR_FEATURES = "List the model's columns under 'features', in the order that it was fitted on."


class _Dummy(NamedTuple):
    column: str
    value: Any
    is_held: bool
    """Whether some row of the table has that value, or it stands for missing cells."""


class ModelInputs:
    """Finds a model's columns in a table. `features` and `sparse` are the options of those names."""

    def __init__(self, table: rulekit.Table, features: Sequence[str] | None, sparse: bool | None) -> None:
        self.table, self.sparse, self._given = table, sparse, features
        self.by_position = False
        """Whether the model has no names, so that the table's order was taken for its own."""
        self.dummies: set[str] = set()
        """The model's names that were taken for dummies."""
        self.has_names = False
        """Whether the model's first step has column names."""
        self.is_fed_as_it_is = table.path is None
        """Whether the model would get the table's cells as they are spelled, with -999 as a number."""
        self.notes: list[str] = []
        self._known: dict[tuple[Step, str], list[tuple[Any, rulekit.Value]]] = {}

    def fed(
        self, earlier: list[Feature] | None, names: Sequence[Any] | None, count: int, spell: Callable[[str], str] = str
    ) -> list[Feature]:
        """What a step with these columns is fed: the features of the `earlier` steps or, with none, the table's.

        `spell` turns one of the table's names into the model's.
        """
        if earlier is not None:
            if len(earlier) != count:
                raise InputError(
                    f"a step was fitted on {count} columns, and the steps before it give {len(earlier)}. "
                    "Fit the pipeline as a whole."
                )
            return earlier
        self.has_names = names is not None
        if self._given is not None:
            if len(self._given) != count:
                raise InputError(f"the model was fitted on {count} columns, and 'features' lists {len(self._given)}.")
            names, spell = self._given, str
        elif names is None:
            names, spell = self._in_order(count), str
        names = [str(name) for name in names]
        columns = {spell(name): name for name in self.table.inputs}
        unclaimed = {spelled: name for spelled, name in columns.items() if spelled not in names}
        dummies = self._dummies([name for name in names if name not in columns], unclaimed, spell)
        found = [self._feature(name, columns.get(name), dummies.get(name)) for name in names]
        return [feature.stored(bool(self.sparse)) for feature in found]

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    def column_of(self, feature: Feature) -> Column:
        """Refuses a feature whose column the table lacks."""
        if feature.column is None:
            raise self.lacking(feature.name)
        return self.table.column(feature.column)

    def lacking(self, name: str) -> InputError:
        start = "the model was fitted on" if self._given is None else "'features' lists"
        if name in self.table.names:
            return InputError(f"{start} {name!r}, which is ignored here, or is the target or the weight.")
        hint = did_you_mean(name, self.table.inputs)
        return InputError(f"{start} {name!r}, which is not among the table's inputs.{hint}")

    def advice(self, usual: str) -> str:
        """What to do about a column that does not fit. Without names, it is likely to be the wrong one."""
        return ASK_FOR_FEATURES if self.by_position else usual

    def values_known_to(self, step: Step, column: str) -> list[tuple[Any, rulekit.Value]]:
        """The cells that a step knows, each with its value in the column. Missing ones are left out."""
        if (step, column) not in self._known:
            values = as_read(self.table, column, step.known).items()
            self._known[step, column] = [(step.known[place], value) for place, value in values if value is not None]
        return self._known[step, column]

    def _in_order(self, count: int) -> Sequence[str]:
        for names in (self.table.inputs, self.table.features):
            if len(names) == count:
                self.by_position = True
                self.note("The model has no column names, so its columns are taken in the table's order.")
                return names
        raise InputError(
            f"the model was fitted on {count} columns with no names, and the table has {len(self.table.inputs)} "
            f"beside the target. {ASK_FOR_FEATURES}"
        )

    def _feature(self, name: str, column: str | None, dummy: _Dummy | None) -> Feature:
        if dummy is None:
            return Feature(name, column, np.dtype(float) if column is None else number_dtype(self.table, column))
        self.dummies.add(name)
        return Feature(name, dummy.column, np.dtype(bool), (Flag(dummy.value),))

    def _dummies(self, names: list[str], columns: dict[str, str], spell: Callable[[str], str]) -> dict[str, _Dummy]:
        """Those of the names that `pd.get_dummies` could have made of these columns."""
        readings: dict[str, list[_Dummy]] = {}
        for column in columns.values():
            for name, dummy in self._dummies_of(column, names, spell):
                readings.setdefault(name, []).append(dummy)
        found = {}
        for name, options in readings.items():
            held = [dummy for dummy in options if dummy.is_held]
            if len(held) > 1:
                raise InputError(
                    f"the model's {name!r} could be a dummy of {held[0].column!r} or of {held[1].column!r}. "
                    "Give the table that the model was fitted on, with its dummies."
                )
            found[name] = held[0] if held else max(options, key=lambda dummy: len(dummy.column))
        if unheld := [repr(name) for name, dummy in found.items() if not dummy.is_held]:
            self.note(f"These are taken for dummies of values that no row has: {listed(unheld)}.")
        return found

    def _dummies_of(self, column: str, names: list[str], spell: Callable[[str], str]) -> Iterator[tuple[str, _Dummy]]:
        """A column has dummies only if one of them names a value that it holds."""
        for separator in _SEPARATORS:
            prefix = spell(column) + separator
            matching = [name for name in names if name.startswith(prefix)]
            if not matching:
                continue
            levels = set(self.table.column(column).levels)
            respelled = {spell(level): level for level in levels if isinstance(level, str)}
            endings = [respelled.get(name[len(prefix) :], name[len(prefix) :]) for name in matching]
            values = as_read(self.table, column, endings)
            if not levels.intersection(values.values()):
                continue
            seen: dict[rulekit.Value, str] = {}
            for position, (name, ending) in enumerate(zip(matching, endings, strict=True)):
                value = values.get(position)
                if value is not None and seen.setdefault(value, name) != name:
                    raise twins_error(column, seen[value], name, value)
                if ending in _MISSING_DUMMIES and value not in levels:
                    yield name, _Dummy(column, pd.NA, is_held=True)
                elif position in values:
                    yield name, _Dummy(column, ending, is_held=value is None or value in levels)
            return


def frame_dtype(table: rulekit.Table, name: str) -> Any:
    """The type that a column came in. Baskets are not asked for their frame, which may be huge."""
    return np.dtype(bool) if table.baskets is not None else table.frame[name].dtype


def number_dtype(table: rulekit.Table, name: str) -> np.dtype[Any]:
    """The type in which a model gets a column's numbers."""
    dtype = frame_dtype(table, name)
    dtype = getattr(dtype, "numpy_dtype", dtype)
    return dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else np.dtype(float)


def as_read(table: rulekit.Table, name: str, cells: Sequence[Any]) -> dict[int, Value | None]:
    """By position, the value that each cell would be in this column, or None for missing.

    A cell that the column could not hold, such as a word among numbers, is left out.
    """
    reading = table.reading([name]).columns[name]
    if any(isinstance(cell, str) for cell in cells):
        reading = reading.model_copy(update={"values": None, "order": None})  # to a model, RED is not red

    def read(positions: Sequence[int]) -> dict[int, Value | None]:
        frame = pd.DataFrame({name: pd.Series(as_objects([cells[position] for position in positions]), dtype=object)})
        column = rulekit.Table(frame, saved={name: reading}).column(name)
        entries = zip(positions, column.data.tolist(), column.missing, strict=True)
        return {position: None if is_missing else column.decode(entry) for position, entry, is_missing in entries}

    with contextlib.suppress(rulekit.InputError):
        return read(range(len(cells)))
    found: dict[int, Value | None] = {}
    for position in range(len(cells)):
        with contextlib.suppress(rulekit.InputError):
            found |= read([position])
    return found


def missing_cells(table: rulekit.Table, name: str) -> list[Any]:
    """Each way in which the table spells a missing cell of this column: NaN, None, a blank, -999."""
    column = table.column(name)
    return list(pd.unique(table.frame[name][column.missing].to_numpy(object))) if column.has_missing else []


def as_number(cell: Any) -> float:
    """NaN for what is not a number."""
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def meaning(cell: Any) -> float | str:
    """What the spellings of a cell share, such as 7, 7.0 and " 007"."""
    number = as_number(cell)
    return str(cell).strip() if np.isnan(number) else number


def twins_error(name: str, first: Any, second: Any, value: Value) -> rulekit.InputError:
    return rulekit.InputError(
        f"in {name!r}, the model tells {first!r} from {second!r}, and the table reads both as {value!r}. "
        "If they are codes, list the column under 'nominal'. If not, fit the model on one spelling."
    )
