"""What one cell settles about its row. `Column.test` is asked once for all cells that must fare alike."""

import bisect
import contextlib
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rulekit.errors import InputError
from rulekit.model.familiarity import unfamiliar_cells, unfamiliar_conditions
from rulekit.model.few_rows.plain_cells import BLANK_TYPES, NOT_PLAIN, converters_for, missing_entries
from rulekit.model.sets import RuleSet
from rulekit.reading.options import DataOptions
from rulekit.reading.respelling import KnownValues
from rulekit.reading.saved import ColumnReading
from rulekit.rules.condition import Condition
from rulekit.rules.derived import Derived
from rulekit.table.binding import blame
from rulekit.table.column import Column
from rulekit.values import Array, value_text

Verdict: TypeAlias = int
"""Bits: one for each rule, set if the cell fails it, and then one for each column, set if it is unfamiliar there.
So a row's verdict is that of its cells, joined by OR."""

UNREAD: Verdict = -1
"""Of a cell that is not plain. It has every bit, and so has any row with such a cell."""

LookUp: TypeAlias = Callable[[Any], Verdict]

_USUAL_BLANKS = ("", "NA", "N/A", "NaN", "nan", "null", "NULL")  # worth reading beforehand, unless a column is text
_MOST_PAIRS = 1 << 25  # of a rule and a cell of one column, each of which takes a byte while it is judged
_FLOAT32_STEP = 2.0**-23  # of a number's size: the most by which its neighbours of 32 bits differ from it
_WHOLE_IN_FLOAT32 = 2**24  # up to here each whole number has a float of its own


class Spellings(NamedTuple):
    """Some texts, and the column that the usual reader made of them."""

    texts: Sequence[str]
    column: Column


class Judge:
    """Gives verdicts on the cells of one tested column."""

    def __init__(self, rules: RuleSet, name: str, reading: ColumnReading, bit: int) -> None:
        """`bit` is the position of the one that says a cell is unfamiliar."""
        self.name, self.reading, self.unfamiliar = name, reading, 1 << bit
        self._rules = rules
        self.holders: dict[Condition, list[int]] = {}
        """For each condition on this column, the positions of the rules that have it."""

    def verdicts(self, column: Column) -> list[Verdict]:
        """For each cell."""
        fails = np.zeros((len(self._rules), len(column.data)), bool)
        for condition, holders in self.holders.items():
            try:
                fails[holders] |= ~column.test(condition)
            except InputError as error:
                raise blame(self._rules, condition, error) from None
        failed = [int.from_bytes(bits.tobytes(), "little") for bits in np.packbits(fails, 0, "little").T]
        are_odd = unfamiliar_cells(column, self.reading).tolist()
        return [bits | self.unfamiliar if is_odd else bits for bits, is_odd in zip(failed, are_odd, strict=True)]

    def look_up(self, read: Callable[[Sequence[str]], Column], options: DataOptions) -> LookUp:
        """A function for the verdict on a plain cell. `read` is the usual reader, and refuses what needs a note."""
        named = [value for each in self._conditions() for value in each.values]
        is_text = self.reading.kind == "text" or self.reading.order is not None
        cells = 2 * len(named) + len(self.reading.order or ())
        if cells * len(self._rules) <= _MOST_PAIRS:
            with contextlib.suppress(InputError):  # which reading a row as usual will explain
                return self._among_texts(read) if is_text else self._among_entries(read, named, options)
        return nothing_is_plain

    def _conditions(self) -> list[Condition]:
        return [*self.holders, *unfamiliar_conditions(self.name, self.reading)]

    def _among_entries(
        self, read: Callable[[Sequence[str]], Column], named: Iterable[Any], options: DataOptions
    ) -> LookUp:
        """Each value that a condition names is a stretch of entries, and so is all that lies between two of them."""
        blanks = [*_USUAL_BLANKS, *self.reading.missing]
        column, gaps = read(blanks), missing_entries(self.reading)
        blank_verdicts = dict(zip(blanks, self.verdicts(column), strict=True))
        missing = blank_verdicts[""]
        marks = {*map(column.encode, named), *gaps}
        if any(map(math.isnan, marks)):
            return nothing_is_plain
        if column.kind == "boolean":
            starts = [0.0, 1.0]
        else:
            starts = sorted({-math.inf, *marks, *(math.nextafter(mark, math.inf) for mark in marks)})
        entries: Array = np.where(np.isin(starts, gaps), np.nan, starts)
        verdicts = self.verdicts(Column(self.name, column.kind, entries, unit=column.unit))
        edges, converters = starts[1:], converters_for(self.reading, options)
        if converters.get(float) is float:
            converters[np.float32] = lambda cell: _within_one_stretch(float(cell), edges)

        def look_up(cell: Any) -> Verdict:
            kind = type(cell)
            if kind is str and cell in blank_verdicts:
                return blank_verdicts[cell]
            try:
                entry = converters[kind](cell)
            except (KeyError, *NOT_PLAIN):
                return UNREAD
            return missing if math.isnan(entry) else verdicts[bisect.bisect_right(edges, entry)]

        return look_up

    def _among_texts(self, read: Callable[[Sequence[str]], Column]) -> LookUp:
        """The texts of training have a verdict each. All others that spell nothing known have one between them."""
        reading, named = self.reading, [value for each in self.holders for value in each.values]
        groups = [list(map(value_text, some or ())) for some in (reading.order, reading.values, named)]
        texts = ["", *reading.missing, *next(filter(None, groups), [])]
        spoken_for = {text.casefold() for some in (texts, map(str, named), *groups) for text in some}
        known_values = [KnownValues(self.name, some) for some in groups if some]
        stranger = "x" * (max(map(len, spoken_for)) + 1)
        *verdicts, of_strangers = self.verdicts(read([*texts, stranger]))
        known = dict(zip(texts, verdicts, strict=True))

        def is_a_stranger(text: str) -> bool:
            if reading.bands or value_text(text).strip() != text or text.casefold() in spoken_for:
                return False
            return not any(values.respellings([text]) for values in known_values)

        def look_up(cell: Any) -> Verdict:
            kind = type(cell)
            if kind is str or kind is np.str_:
                verdict = known.get(cell)
                if verdict is None:
                    return of_strangers if is_a_stranger(cell) else UNREAD
                return verdict
            is_blank = kind in BLANK_TYPES or (isinstance(cell, float) and math.isnan(cell))
            return known[""] if is_blank else UNREAD

        return look_up


def judges_of(rules: RuleSet) -> list[Judge]:
    """One for each tested column, and then for each derived one, which has no unfamiliar cell."""
    derived = {
        each.column: ColumnReading(kind="number")
        for each in rules.conditions_used()
        if isinstance(each.column, Derived)
    }
    tested = (rules.tested | derived).items()
    judges = {name: Judge(rules, name, reading, bit) for bit, (name, reading) in enumerate(tested, len(rules))}
    holders: dict[int, list[int]] = {}
    for position, ids in enumerate(rules.if_ids.tolist()):
        for index in ids:
            holders.setdefault(index, []).append(position)
    for index, condition in enumerate(rules.vocabulary):
        if index in holders:
            judges[condition.column].holders[condition] = holders[index]
    return list(judges.values())


def nothing_is_plain(cell: Any) -> Verdict:
    return UNREAD


def _within_one_stretch(stored: float, edges: Sequence[float]) -> float:
    """A float of 32 bits is read as some decimal that rounds to it. Unless an edge is near, it matters not which."""
    if not math.isfinite(stored) or (stored.is_integer() and abs(stored) < _WHOLE_IN_FLOAT32):
        return stored
    doubt = abs(stored) * _FLOAT32_STEP
    if bisect.bisect_right(edges, stored - doubt) != bisect.bisect_right(edges, stored + doubt):
        raise ValueError
    return stored
