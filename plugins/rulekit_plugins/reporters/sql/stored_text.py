"""Numbers, dates and times in SQLite, where a table that was imported from CSV holds them all as text.

SQLite compares such a cell with anything, and says nothing. So a column whose training cells were spelled in a way that
it cannot read gets an expression that either reads that spelling or stops the query.
"""

import math
import re
from collections.abc import Iterator, Sequence

import rulekit
from rulekit.helpers import MISSING_WORDS, ColumnReading, written_cells
from rulekit_plugins.reporters.sql.writer import Writer

_MINUS = "(\N{MINUS SIGN}"  # accounts write -5 as (5)
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
_ISO = {
    "date": re.compile(rf"\d{{4}}-\d\d-\d\d([T ]{_CLOCK})?|\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+(Z|[-+]\d\d:\d\d)"),
    "time": re.compile(_CLOCK),
}
_WANTED = {"number": "numbers", "duration": "seconds", "date": "ISO dates", "time": "times such as 17:30:00"}


class StoredText:
    """For one column. `note` says what a reader should know of its expression."""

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
