"""A column, cut at the values that some rules name. All cells of one slot fare alike under those rules."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from rulekit.errors import InputError
from rulekit.reading.bands import with_room_filled
from rulekit.reading.saved import ColumnReading, Kind
from rulekit.reading.times import DAY, TIME_KINDS
from rulekit.rules.condition import Condition
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import Either, stored_names
from rulekit.rules.words import free_name
from rulekit.table.calculating import InMemory
from rulekit.table.column import Column
from rulekit.table.cuts import short_number
from rulekit.values import Array, Ranked, Value, value_text

MISSING = 1
"""A *mask* has a bit for each slot of a variable. The lowest is that of a missing cell."""
_OTHER_TEXT = "other"
_OPEN_KINDS: tuple[Kind, ...] = ("number", "date", "text")


class Stretch(NamedTuple):
    """The entries of one slot: just one, or all that lie strictly between two. `entry` stands for them."""

    low: float
    high: float
    entry: float

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest float in it."""
        return math.nextafter(self.low, self.high), math.nextafter(self.high, self.low)


class Variable:
    """`column` has a cell for each slot. `values` are those that the rules name."""

    def __init__(self, name: str, reading: ColumnReading, values: Collection[Value], is_whole: bool = False) -> None:
        self.name, self.kind = name, reading.kind
        self.step: float | None = None
        """If set, every entry is a multiple of it."""
        self.stretches: list[Stretch] = []
        """For each slot after the first, unless it holds text."""
        self.holes = reading.missing_numbers if self.kind == "number" else []
        """The numbers that are read as missing, and so are in no stretch."""
        if self.kind == "text":
            self.column = _text_column(name, reading, values)
        else:
            if is_whole or self.kind in ("month", "quarter", "boolean"):
                self.step = DAY if self.kind == "date" else 1.0
            empty = Column(name, self.kind, np.zeros(0), unit=reading.unit)
            self.stretches = self._stretches(sorted(set(map(empty.encode, values))))
            self.column = dataclasses.replace(empty, data=np.array([np.nan, *(each.entry for each in self.stretches)]))
        self.size = len(self.column.data)
        is_never_missing = reading.item or (isinstance(name, Derived) and name.formula.is_truth)
        self.everything = (1 << self.size) - 1 - MISSING * is_never_missing

    def mask(self, condition: Condition) -> int:
        """The slots that meet it."""
        return as_bits(self.column.test(condition)) & self.everything

    @property
    def other_text(self) -> int:
        """For text, the mask of all that no rule names."""
        return 1 << self.size - 1

    def cell(self, slot: int) -> Value | None:
        return None if slot == 0 else self.value(self.column.data[slot])

    def usual_cell(self, mask: int) -> Value | None:
        """Of those slots, one that reads well: a text that some rule names, or a whole number from the middle."""
        cells = list(map(self.cell, bits_of(mask & ~MISSING or mask)))
        plain = [cell for cell in cells if not isinstance(cell, float)] or cells
        return plain[0 if self.kind == "text" else len(plain) // 2]

    def value(self, entry: float) -> Value:
        value = self.column.decode(entry)
        return str(value) if isinstance(value, Ranked) else value

    def column_of(self, cells: Sequence[Value | None]) -> Column:
        """Any cells, read as this column's are."""
        if self.kind != "text":
            entries = [np.nan if cell is None else self.column.encode(cell) for cell in cells]
            return dataclasses.replace(self.column, data=np.array(entries, float))
        texts = dict.fromkeys([*self.column.texts, *(cell for cell in cells if cell is not None)])
        codes = {None: -1} | {text: code for code, text in enumerate(texts)}
        return dataclasses.replace(self.column, data=np.array([codes[cell] for cell in cells], int), texts=tuple(texts))

    def slots_of(self, data: Array) -> Array:
        """For the `data` of such a column. An entry that no row could have gets `size`."""
        if self.kind == "text":
            slots = np.full(len(self.column.texts) + 1, self.size)
            slots[self.column.data] = np.arange(self.size)
            return np.asarray(slots[np.minimum(data, len(self.column.texts) - 1)])
        lows, highs, _ = np.array(self.stretches).T
        places = np.searchsorted(np.where(lows == highs, highs, np.nextafter(highs, -np.inf)), data).clip(
            max=len(lows) - 1
        )
        is_inside = (data > lows[places]) | ((data == lows[places]) & (data == highs[places]))
        is_inside &= np.isfinite(data) & (data <= highs[places])
        if self.step is not None:
            is_inside &= np.where(is_inside, data, 0) % self.step == 0
        return np.where(np.isnan(data), 0, np.where(is_inside, places + 1, self.size))

    def _stretches(self, named: Sequence[float]) -> list[Stretch]:
        if self.kind == "boolean":
            return [Stretch(entry, entry, entry) for entry in (0.0, 1.0)]
        first, last = (-1.0, DAY) if self.kind == "time" else (-math.inf, math.inf)
        edges, found = [first, *sorted({*named, *self.holes}), last], []
        for low, high in itertools.pairwise(edges):
            if (entry := self._entry_between(low, high)) is not None:
                found.append(Stretch(low, high, entry))
            if high != last and high not in self.holes and (self.step is None or high % self.step == 0):
                found.append(Stretch(high, high, high))
        return found

    def _entry_between(self, low: float, high: float) -> float | None:
        """A round one, and near the edge where there is no other. None if there is no room."""
        if math.isinf(low) and math.isinf(high):
            return 1.0 if self.kind == "number" else TIME_KINDS[self.kind].parse(TIME_KINDS[self.kind].example)
        if self.step is None and self.kind == "number" and math.isfinite(high - low):
            return next((each for each in [short_number(low, high, strictly=True)] if each > low), None)
        steps = (*TIME_KINDS[self.kind].round_steps, 1.0) if self.kind in TIME_KINDS else (1.0,)
        if self.kind == "number":  # a float as large as 1e17 has no neighbour at a distance of 1
            steps += (abs(high if math.isinf(low) else low) or 1.0,) if math.isinf(high - low) else ()
        for step in (each for each in steps if each >= (self.step or 0)):
            entry = (math.ceil(high / step) - 1 if math.isinf(low) else math.floor(low / step) + 1) * step
            if low < entry < high:
                return entry
        return None


Row: TypeAlias = dict[Variable, Value | None]
"""Some cells of one row."""


def _text_column(name: str, reading: ColumnReading, values: Collection[Value]) -> Column:
    """The last slot is for any other text. No cell equals one that would be trimmed, or read as missing."""
    order = with_room_filled(reading.order or ()) if reading.bands else reading.order or ()
    texts = dict.fromkeys([*order, *sorted(map(value_text, values))])
    other = free_name(_OTHER_TEXT, {each.casefold() for each in (*texts, *reading.missing)})
    codes = [code for code, text in enumerate(texts) if text == text.strip() and text not in ("", *reading.missing)]
    return Column(name, "text", np.array([-1, *codes, len(texts)]), not order, (*texts, other), order=tuple(order))


def as_bits(passes: Array) -> int:
    return int.from_bytes(np.packbits(passes, bitorder="little").tobytes(), "little")


def bits_of(bitset: int) -> Iterator[int]:
    """Their positions, lowest first."""
    while bitset:
        position = lowest(bitset)
        yield position
        bitset ^= 1 << position


def lowest(bitset: int) -> int:
    return (bitset & -bitset).bit_length() - 1


def runs_of(mask: int) -> Iterator[tuple[int, int]]:
    """The start and the stop of each run of neighbouring slots."""
    edges = bits_of(mask ^ (mask << 1))
    return zip(edges, edges, strict=True)


def with_kinds_settled(readings: Mapping[str, ColumnReading], formulas: Sequence[Derived]) -> dict[str, ColumnReading]:
    """In `closed - opened > 30`, only the rest of the rules can show that `closed` is a date. Failing that, numbers."""
    result = dict(readings)
    waiting = {name: stored_names([name]) for name in formulas if not isinstance(name.formula, Either)}
    while waiting := {name: used for name, used in waiting.items() if any(result[each].is_open for each in used)}:
        name = max(waiting, key=lambda each: any(not result[column].is_open for column in waiting[each]))
        unknown = [each for each in waiting[name] if result[each].is_open]
        kinds = {each: result[each].kind for each in waiting[name] if each not in unknown}
        choices = ({**kinds, **dict.fromkeys(unknown, kind)} for kind in (*kinds.values(), *_OPEN_KINDS))
        chosen = next((each for each in choices if _has_meaning(name, each)), dict.fromkeys(unknown, _OPEN_KINDS[0]))
        result |= {each: result[each].model_copy(update={"kind": chosen[each], "is_open": False}) for each in unknown}
    return result


def _has_meaning(name: Derived, kinds: Mapping[str, Kind]) -> bool:
    def column(stored: str) -> Column:
        if isinstance(stored, Derived):
            return calculator.column(stored)
        is_text = kinds[stored] == "text"
        return Column(stored, kinds[stored], np.zeros(0, int if is_text else float), texts=(_OTHER_TEXT,) * is_text)

    calculator = InMemory(column, 0)
    try:
        calculator.column(name)
    except InputError:
        return False
    return True
