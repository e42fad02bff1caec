"""A rule's IF in SQL, on cells as `predict` reads them. NULL fails every comparison, just as a missing cell does."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

import rulekit
from rulekit import Condition, Value
from rulekit.helpers import MISSING_WORDS, ColumnReading, Derived, portable, stored_conditions, written_cells
from rulekit_plugins.reporters.sql.formulas import Formulas, StoredColumns
from rulekit_plugins.reporters.sql.writer import Writer, float_text

_OPERATORS = {"==": "=", "!=": "<>"}
_ACCENTS = re.compile("[\u0300-\u036f]")  # Unicode's combining marks
_ENDS_IN_A_ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)\s*$")

_FLOAT32 = np.finfo(np.float32)

_MINUS = "(\N{MINUS SIGN}"  # accounts write -5 as (5)
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
_ISO = {
    "date": re.compile(rf"\d{{4}}-\d\d-\d\d([T ]{_CLOCK})?|\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+(Z|[-+]\d\d:\d\d)"),
    "time": re.compile(_CLOCK),
}
_WANTED = {"number": "numbers", "duration": "seconds", "date": "ISO dates", "time": "times such as 17:30:00"}


class Sides(NamedTuple):
    """The parts of a comparison, in SQL. `gaps` are the values that stand for a missing cell."""

    cell: str
    values: list[str]
    gaps: list[str]
    folds_case: bool = False

    @property
    def present(self) -> str:
        """The cell, or NULL if it is missing."""
        cell = self.cell
        for gap in self.gaps:
            cell = f"NULLIF({cell}, {gap})"
        return cell


class Spellings:
    """The values that a text column had in training, and whether any of them differ only in case, or also accents."""

    def __init__(self, column: ColumnReading) -> None:
        self.known = {str(value) for value in column.order or column.values or ()}
        has_twins = len({value.casefold() for value in self.known}) < len(self.known)
        self._is_exact = column.exact or has_twins
        named = self.known.union(column.missing)
        plain = {_ACCENTS.sub("", unicodedata.normalize("NFKD", value.casefold())) for value in named}
        self.has_lookalikes = len(plain) < len(named)

    def ignore_case(self, texts: Sequence[str]) -> bool:
        """`predict` takes RED for a known red, unless text is exact or training told some such spellings apart."""
        has_letters = any(text.lower() != text.upper() for text in texts)
        return has_letters and self.known.issuperset(texts) and not self._is_exact


class Predicates(StoredColumns):
    """`notes` has what a reader should know of the predicates so far."""

    def __init__(self, run: rulekit.Run, writer: Writer) -> None:
        self._table, self._columns, self._writer, self._forms = run.table, run.rules.tested, writer, writer.forms
        self._used = stored_conditions(run.rules.conditions_used())
        self._formulas = Formulas(self, writer)
        self._written: dict[Condition, str] = {}
        self._floats: dict[str, Floats] = {}
        self._cells: dict[str, str] = {}
        self._spellings = {name: Spellings(column) for name, column in self._columns.items()}
        self._zoned: dict[str, bool] = {}
        self.notes = [f"Exact text: {name}" for name, column in self._columns.items() if column.exact]
        if self.notes and self._forms.uncollated:
            self.notes.append("If the collation of such a column ignores letter case, set 'dialect'.")

    def of(self, conditions: Sequence[Condition]) -> str:
        for condition in conditions:
            if condition not in self._written:
                self._written[condition] = self._test(condition)
        return " AND ".join(self._written[condition] for condition in conditions) or "1 = 1"

    def reading(self, name: str) -> ColumnReading:
        return self._columns[name]

    def cell(self, name: str) -> str:
        column, is_present = self._writer.column(name), Condition(name, "is present")
        if self._columns[name].kind in ("date", "time"):
            return self._moments(column, is_present, in_formula=True).present
        return self._sides(is_present).present

    def respelled(self, name: str) -> str:
        cell, spellings, literal = self.cell(name), self._spellings[name], self._writer.literal
        known = [literal(text) for text in sorted(spellings.known) if spellings.ignore_case([text])]
        whens = " ".join(f"WHEN LOWER({text}) THEN {text}" for text in known)
        return f"CASE LOWER({cell}) {whens} ELSE {cell} END" if known else cell

    def has_fractions(self, name: str) -> bool:
        return self._table.column(name).has_fractions

    def was_float32(self, name: str) -> bool:
        return str(self._table.frame[name].dtype).lower() in ("float32", "float[pyarrow]")

    def _test(self, original: Condition) -> str:
        if isinstance(original.column, Derived):
            return self._formulas.test(original.column, original)
        condition = portable(original, self._columns[original.column])
        if condition.op != original.op:
            self.notes.append(f"Written as a list of values: {original}")
        if self._writer.dialect == "mysql":
            condition = _without_padded_values(condition)
        op, sides = condition.op, self._sides(condition)
        present = sides.present
        if op in ("is missing", "is present"):
            return f"{present} IS NULL" if op == "is missing" else f"{present} IS NOT NULL"
        if not sides.values:  # never, or always. Unlike 1 = 0, this reads back with its column
            return f"({present} IS NULL {'AND' if op == 'in' else 'OR'} {present} IS NOT NULL)"
        cell = sides.cell if op in ("==", "in") and not {*sides.values} & {*sides.gaps} else present
        if sides.folds_case:
            cell = f"LOWER({cell})"
        if len(sides.values) > 1:
            test = f"{cell} {'IN' if op in ('==', 'in') else 'NOT IN'} ({', '.join(sides.values)})"
        else:
            test = f"{cell} {_OPERATORS.get(op, op)} {sides.values[0]}"
        return f"({test} OR {present} IS NULL)" if condition.or_missing else test

    def _sides(self, condition: Condition) -> Sides:
        name, kind = self._writer.column(condition.column), self._columns[condition.column].kind
        if kind == "boolean":
            cell = self._forms.fill(self._forms.boolean, name)
            return Sides(cell, [self._writer.literal(value) for value in condition.values], [])
        if kind in ("number", "duration"):
            return self._numbers(name, condition)
        return self._moments(name, condition) if kind in ("date", "time") else self._texts(name, condition)

    def _texts(self, name: str, condition: Condition) -> Sides:
        column, literal = self._columns[condition.column], self._writer.literal
        texts = [str(value) for value in condition.values]
        spellings = self._spellings[condition.column]
        folds_case = spellings.ignore_case(texts)
        values = []
        for text in texts:
            for spelling in dict.fromkeys([text, unicodedata.normalize("NFD", text)]):  # both ways to write an ö
                # The database lowers both sides, so that they agree on whichever letters it knows.
                needs_lowering = folds_case and spelling != spelling.lower()
                values.append(f"LOWER({literal(spelling)})" if needs_lowering else literal(spelling))
        gaps = dict.fromkeys(["", *column.missing, *map(str, self._missing_times(condition.column))])
        if self._forms.uncollated and spellings.has_lookalikes:  # only then, as a generated column allows no subquery
            name = self._forms.fill(self._forms.uncollated, name)
        return Sides(self._forms.fill(self._forms.text, name), values, list(map(literal, gaps)), folds_case)

    def _numbers(self, name: str, condition: Condition) -> Sides:
        key, column = condition.column, self._columns[condition.column]
        spelled = Condition(key, "in", self._missing_times(key))
        gaps = [*column.missing_numbers, *map(float, portable(spelled, column).values)]
        if key not in self._floats:
            used = (portable(each, column) for each in self._used if each.column == key)
            constants = [*gaps, *(float(value) for each in used for value in each.values)]
            number = self._cell(key, self._forms.number)
            if column.had_missing or self.has_fractions(key):  # else it is stored as whole numbers
                number = self._forms.fill(self._forms.unless_nan, name, number)
            self._floats[key] = Floats(name, number, constants, self.was_float32(key), self._writer)
        numbers = [value for value in condition.values if not isinstance(value, str)]
        cell, values = self._floats[key].sides(condition.op, numbers, gaps)
        return Sides(cell, values, [self._writer.literal(gap) for gap in gaps])

    def _moments(self, name: str, condition: Condition, in_formula: bool = False) -> Sides:
        forms, is_date = self._forms, self._columns[condition.column].kind == "date"
        cell_form, value_form = (forms.date, forms.date_value) if is_date else (forms.time, forms.time_value)
        if is_date and forms.zoned_date and self._had_zones(condition.column):
            cell_form = forms.zoned_date

        def literals(moments: Sequence[Value]) -> list[str]:
            texts = (_date_text(str(moment)) if is_date else str(moment) for moment in moments)
            return [forms.fill(value_form, value=self._writer.literal(text)) for text in texts]

        gaps = self._missing_times(condition.column)
        if forms.any_moment and not (condition.values or gaps or in_formula):
            return Sides(forms.fill(forms.any_moment, name), [], [])
        cell = self._cell(condition.column, cell_form)
        if is_date and gaps:
            cell = forms.fill(forms.date_as_value, cell)
        return Sides(cell, literals(condition.values), literals(gaps))

    def _cell(self, name: str, form: str) -> str:
        """A number, date or time in its form or, if SQLite may meet it as text, in one that allows for that."""
        reading, dialect = self._columns[name], self._writer.dialect
        is_number = reading.kind in ("number", "duration")
        if dialect != "sqlite" and not (dialect is None and is_number):
            return self._forms.fill(form, self._writer.column(name))
        if name not in self._cells:
            stored = StoredText(name, reading, self._writer)
            self._cells[name] = stored.number() if is_number else stored.moment(form, self._table)
            self.notes += filter(None, [stored.note])
        return self._cells[name]

    def _missing_times(self, name: str) -> list[Value]:
        """Those spellings of a missing cell that are themselves of the column's kind, as 9999-12-31 is a date."""
        times: list[Value] = []
        if self._columns[name].kind not in ("number", "text"):
            column = self._table.column(name)
            for gap in self._columns[name].missing:
                with contextlib.suppress(rulekit.InputError):
                    times.append(column.decode(column.encode(gap)))
        return times

    def _had_zones(self, name: str) -> bool:
        if name not in self._zoned:
            cells = self._table.frame[name]
            self._zoned[name] = isinstance(cells.dtype, pd.DatetimeTZDtype) or (
                not pd.api.types.is_datetime64_dtype(cells)
                and any(_ENDS_IN_A_ZONE.search(str(cell)) for cell in cells.unique())
            )
            if self._zoned[name]:
                self.notes.append(f"{name!r} had time zones in training, so it must be a TIMESTAMP.")
        return self._zoned[name]


def _without_padded_values(condition: Condition) -> Condition:
    """No trimmed cell is "red ", but MySQL ignores spaces at the end, even under a binary collation."""
    kept = [value for value in condition.values if not str(value).endswith(" ")]
    if len(kept) == len(condition.values):
        return condition
    return Condition(condition.column, "in" if condition.op in ("==", "in") else "not in", kept, condition.or_missing)


def _date_text(date: str) -> str:
    """With a time of day, and no zeros at the end of its fraction, so that it also compares well as text."""
    day, _, time = date.partition("T")
    return f"{day} {time.rstrip('0') if '.' in time else time or '00:00:00'}"


class Nearest(NamedTuple):
    """The 32-bit float that is nearest to a constant."""

    stored: float
    printed: float


class Floats:
    """Comparisons that hold for a column of 32-bit floats as they do for any other column of numbers.

    `predict` takes a 32-bit float for the decimal that it prints as. A database widens it instead, so that its 0.3
    becomes 0.30000001 and fails `x <= 0.3`. Only the one float that is nearest to a constant can be misjudged.

    `constants` are all those that the column meets.
    `cell` is the column as a number, and `was_float32` is its type in training.
    """

    def __init__(self, name: str, cell: str, constants: Sequence[float], was_float32: bool, writer: Writer) -> None:
        self._name, self._cell, self._was_float32, self._writer = name, cell, was_float32, writer
        stored = np.clip(np.array(constants, float), _FLOAT32.min, _FLOAT32.max).astype(np.float32)
        printed = rulekit.Table(pd.DataFrame({"x": np.append(stored, np.float32(0))})).column("x").data
        self._nearest = dict(zip(constants, map(Nearest, stored.tolist(), printed.tolist()), strict=False))

    def sides(self, op: str, values: Sequence[float], gaps: Sequence[float]) -> tuple[str, list[str]]:
        """The cell and the values to compare. The cell can also be compared with `gaps`."""
        writer, literals = self._writer, [self._writer.literal(value) for value in values]
        is_threshold = op in ("<", "<=", ">", ">=")
        # Whole numbers that are tested for equality are codes, which no column of floats would hold.
        constants = [each for each in (*values, *gaps) if is_threshold or not float(each).is_integer()]
        inexact = [each for each in constants if self._nearest[each] != (each, each)]
        if not inexact:
            return self._cell, literals
        if is_threshold and inexact == list(values) and self._nearest[values[0]].printed == values[0]:
            is_above = self._nearest[values[0]].stored > values[0]
            if is_above == (op in ("<", ">=")):  # it lies on the same side as the value itself
                return self._cell, literals
            if writer.forms.narrowed_value and not self._was_float32 and _is_short(values[0]):
                return self._cell, [writer.forms.fill(writer.forms.narrowed_value, self._name, literals[0])]
        return self._as_printed([self._nearest[each] for each in inexact]), literals

    def _as_printed(self, floats: Sequence[Nearest]) -> str:
        forms, cases = self._writer.forms, []
        if not (self._was_float32 or forms.is_float32):
            return self._cell
        for stored, printed in dict.fromkeys(each for each in floats if each.stored != each.printed):
            test, value = f"{self._name} = {float_text(stored)}", self._writer.literal(printed)
            if forms.is_float32 and not self._was_float32:  # what was such a float stays one, even in a wider column
                test += " AND " + forms.fill(forms.is_float32, self._name, value)
            cases.append(f"WHEN {test} THEN {self._widened(value)}")
        return f"CASE {' '.join(cases)} ELSE {self._cell} END" if cases else self._widened(self._cell)

    def _widened(self, number: str) -> str:
        """Some databases would otherwise narrow the constant."""
        return self._writer.cast([number], "double")[0]


def _is_short(value: float) -> bool:
    """Whether it is written as a DECIMAL, of so few digits that any database narrows it to the nearest float."""
    return repr(value) == f"{value:.{_FLOAT32.precision}g}" and "e" not in repr(value)


class StoredText:
    """A column of numbers, dates or times in SQLite, where a table that was imported from CSV holds them all as text.

    SQLite compares such a cell with anything, and says nothing. So a column whose training cells were spelled in a way
    that it cannot read gets an expression that either reads that spelling or stops the query. `note` says what a reader
    should know of that.
    """

    def __init__(self, name: str, reading: ColumnReading, writer: Writer) -> None:
        self._name, self._reading, self._writer, self._forms = name, reading, writer, writer.forms
        self._cell = writer.column(name)
        self._text = f"TRIM(CAST({self._cell} AS VARCHAR))"
        self.note: str | None = None

    def number(self) -> str:
        reading = self._reading
        is_spelled = reading.marks is not None or reading.unit or reading.infinities or reading.kind == "duration"
        if not is_spelled:
            return self._forms.fill(self._forms.number, self._cell)
        readings = [] if reading.bare_percent == "fraction" else list(self._readings_of_numbers())
        return self._forms.fill(str(self._forms.spelled_number), self._cell, self._read_or_stop(readings))

    def moment(self, form: str, table: rulekit.Table) -> str:
        """`form` gives NULL for a cell that it cannot read."""
        cell, cells = self._forms.fill(form, self._cell), written_cells(table, self._name)
        if all(_ISO[self._reading.kind].fullmatch(text) or math.isnan(entry) for text, entry in cells.items()):
            return cell
        return f"COALESCE({cell}, {self._read_or_stop([])})"

    def _readings_of_numbers(self) -> Iterator[str]:
        """Each is a WHEN for one way of writing them."""
        reading, text = self._reading, self._text
        changes = dict.fromkeys(filter(None, [reading.unit]), "")
        changes |= {mark: "-" * (mark in _MINUS) for mark in reading.marks or "" if not (mark.isalpha() or mark == ",")}
        if reading.decimal == ",":
            changes |= {".": "", ",": "."}
        else:
            changes |= {",": ""} if "," in (reading.marks or "") else {}
            yield f"WHEN CAST({self._cell} AS DOUBLE PRECISION) = {self._cell} THEN {self._cell} - '0'"
        if reading.infinities:
            infinity = f"CAST(REPLACE(LOWER({text}), 'inf', '9e999') AS NUMERIC)"
            yield f"WHEN LTRIM(LOWER({text}), '+-') IN ('inf', 'infinity') THEN {infinity}"
        for old, new in changes.items():
            text = f"REPLACE({text}, {self._writer.literal(old)}, '{new}')"
        if changes:
            yield f"WHEN RTRIM(TRIM({text}), '.0123456789') IN ('', '-', '+') THEN CAST({text} AS NUMERIC)"

    def _read_or_stop(self, readings: Sequence[str]) -> str:
        self.note = (
            f"In {self._name!r}, SQLite stops with 'integer overflow' at a text that it cannot read. "
            f"Then store {_WANTED[self._reading.kind]} there."
        )
        gaps = sorted({"", *MISSING_WORDS, *map(str.lower, self._reading.missing)})
        is_missing = f"WHEN LOWER({self._text}) IN ({', '.join(map(self._writer.literal, gaps))}) THEN NULL"
        stop = self._forms.fill(str(self._forms.stop), self._cell)
        return f"CASE {' '.join([is_missing, *readings])} ELSE {stop} END"
