"""The inputs, and which of their rows meet a condition. Text is matched, and all else is compared as floats."""

import contextlib
import math
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

import rulekit
from rulekit import Condition
from rulekit.helpers import Column, ColumnReading, portable
from rulekit_plugins.reporters.onnx.graph import Graph, Tensor

_COMPARISONS = {"<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual"}
_PADDING = r"[\t-\r\x1c-\x20\x85\p{Z}]*"  # what Python strips
_VALUES_A_PATTERN = 500  # RE2 refuses a pattern that is too large
_MICROSECONDS = 1e6
_EPOCH_YEAR = 1970
_PERIODS = {"month": ("-", "(0[1-9]|1[0-2])", 12), "quarter": ("Q", "[1-4]", 4)}  # the mark, what follows, and a year's
_MEANINGS = {
    "text": "Text. Empty is missing.",
    "month": "Text such as 2024-12. Empty is missing.",
    "quarter": "Text such as 2024Q4. Empty is missing.",
    "number": "A number. NaN is missing.",
    "boolean": "1 for true and 0 for false. NaN is missing.",
    "date": "Seconds since the start of 1970. NaN is missing.",
    "time": "Seconds since midnight. NaN is missing.",
    "duration": "Seconds. NaN is missing.",
}


class Inputs:
    """Numbers of the columns in `narrow` come in with 32 bits."""

    def __init__(self, graph: Graph, columns: Mapping[str, ColumnReading], narrow: Collection[str]) -> None:
        self.graph = graph
        self._columns = {
            name: _Text(graph, name, column) if column.kind == "text" else _Amount(graph, name, column, name in narrow)
            for name, column in columns.items()
        }
        self._tests: dict[Condition, Tensor] = {}

    def filled(self, value: rulekit.Value) -> Tensor:
        """The same value for every row."""
        shape = self.graph.apply("Shape", next(iter(self._columns)))
        return self.graph.apply("Expand", self.graph.constant(value), shape)

    def covered(self, rule: rulekit.Rule) -> Tensor:
        for condition in rule.conditions:
            if condition not in self._tests:
                self._tests[condition] = self._test(condition)
        return self.graph.fold("And", [self._tests[each] for each in rule.conditions] or [self.filled(True)])

    def _test(self, condition: Condition) -> Tensor:
        graph, column = self.graph, self._columns[condition.column]
        if condition.op == "is missing":
            return column.missing()
        if isinstance(column, _Text):
            condition = portable(condition, column.reading)
        if isinstance(column, _Amount) and condition.op in _COMPARISONS:
            passed = graph.apply(_COMPARISONS[condition.op], column.cells, column.entry(condition.value))
        else:
            passed = graph.fold("Or", column.matches(condition.values) or [self.filled(False)])
        if condition.op in ("!=", "not in", "is present"):
            passed = graph.apply("Not", passed)
        if condition.accepts_missing:
            return graph.apply("Or", passed, column.missing())
        return graph.apply("And", passed, graph.apply("Not", column.missing()))


class _Text:
    def __init__(self, graph: Graph, name: str, reading: ColumnReading) -> None:
        self._graph, self.reading = graph, reading
        self._cells = graph.add_input(name, object, _MEANINGS["text"])
        known = set(map(str, reading.order or reading.values or ()))
        has_twins = len({value.casefold() for value in known}) < len(known)
        self._in_any_case = set() if has_twins else known  # as `predict` takes RED for red

    def missing(self) -> Tensor:
        return self._matching(map(_pattern, ["", *self.reading.missing]))

    def matches(self, values: Sequence[rulekit.Value]) -> list[Tensor]:
        """A cell is among the values if any of these holds."""
        patterns = [
            f"(?i:{_pattern(text)})" if text in self._in_any_case else _pattern(text) for text in map(str, values)
        ]
        starts = range(0, len(patterns), _VALUES_A_PATTERN)
        return [self._matching(patterns[start : start + _VALUES_A_PATTERN]) for start in starts]

    def _matching(self, patterns: Iterable[str]) -> Tensor:
        return self._graph.apply("RegexFullMatch", self._cells, pattern=f"{_PADDING}(?:{'|'.join(patterns)}){_PADDING}")


class _Amount:
    """`cells` are as a `Column` holds them, so the same floats are compared as in `predict`."""

    def __init__(self, graph: Graph, name: str, reading: ColumnReading, is_narrow: bool) -> None:
        kind, self._graph, self._reading = reading.kind, graph, reading
        self._column = Column(name, kind, np.empty(0))
        self._is_narrow = is_narrow and kind in ("number", "boolean")
        dtype = object if kind in _PERIODS else np.float32 if self._is_narrow else np.float64
        self.cells = graph.add_input(name, dtype, _MEANINGS[kind] + (" 12% is 12." if reading.percent else ""))
        if kind in _PERIODS:
            self.cells = _periods(graph, self.cells, *_PERIODS[kind])
        elif kind in ("date", "time", "duration"):
            self.cells = graph.apply("Round", graph.apply("Mul", self.cells, _MICROSECONDS))
        elif self._is_narrow:
            self.cells = graph.as_double(self.cells)

    def entry(self, value: rulekit.Value) -> float:
        entry = float(self._column.encode(value))
        return _among_float32(entry) if self._is_narrow and not self._reading.float32_as_stored else entry

    def missing(self) -> Tensor:
        is_number = self._reading.kind in ("number", "boolean")
        tests = [self._graph.apply("IsNaN", self.cells)]
        for spelling in self._reading.missing_numbers if is_number else self._reading.missing:
            with contextlib.suppress(rulekit.InputError):  # such as ?, which no date can be
                tests += self.matches([spelling])
        return self._graph.fold("Or", tests)

    def matches(self, values: Sequence[rulekit.Value]) -> list[Tensor]:
        return [self._graph.apply("Equal", self.cells, self.entry(value)) for value in values]


def _pattern(text: str) -> str:
    """For this very text, whichever way its accents are coded."""
    forms = dict.fromkeys(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    return "|".join("".join(char if char.isalnum() else rf"\x{{{ord(char):x}}}" for char in form) for form in forms)


def _periods(graph: Graph, cells: Tensor, mark: str, part: str, parts_a_year: int) -> Tensor:
    """Text as months or quarters since 1970. Any other text is missing."""
    is_valid = graph.apply("RegexFullMatch", cells, pattern=rf"\s*\d{{4}}{mark}{part}\s*")
    texts = graph.apply("Where", is_valid, cells, graph.constant(f"0{mark}0"))
    pairs = graph.apply("Reshape", graph.apply("StringSplit", texts, results=2, delimiter=mark), [-1, 2])
    years, parts = (graph.apply("Gather", graph.as_double(pairs), place, axis=1) for place in (0, 1))
    counts = graph.apply("Add", graph.apply("Mul", years, float(parts_a_year)), parts)
    return graph.apply("Where", is_valid, graph.apply("Sub", counts, _EPOCH_YEAR * parts_a_year + 1.0), math.nan)


def _among_float32(number: float) -> float:
    """What to compare cells of 32 bits with. `predict` takes each for the decimal that it prints as, so the nearest
    cell must stand to the result as its decimal does to `number`. All others are on the right side anyway."""
    with np.errstate(over="ignore"):
        nearest = np.array([number], np.float32)
    decimal = float(rulekit.Table(pd.DataFrame({"cell": nearest})).column("cell").data[0])
    if decimal == number:
        return float(nearest[0])
    return math.nextafter(float(nearest[0]), math.inf if decimal < number else -math.inf)
