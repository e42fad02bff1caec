"""A column as an input of the graph. Text is matched, and all else is compared as floats."""

import contextlib
import math
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

import rulekit
from rulekit.helpers import Column, ColumnReading, Like
from rulekit_plugins.reporters.onnx.graph import Graph, Tensor

_PADDING = r"[\t-\r\x1c-\x20\x85\p{Z}]*"  # what Python strips
_WILDCARDS = {"%": ".*", "_": "."}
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


class Text:
    def __init__(self, graph: Graph, name: str, reading: ColumnReading) -> None:
        self._graph, self.reading = graph, reading
        self._cells = graph.add_input(name, object, _MEANINGS["text"])
        known = set(map(str, reading.order or reading.values or ()))
        has_twins = len({value.casefold() for value in known}) < len(known)
        self._in_any_case = set() if has_twins or reading.exact else known  # as `predict` takes RED for red

    def missing(self) -> Tensor:
        return self._matching(map(_pattern, ["", *self.reading.missing]))

    def matches(self, values: Sequence[rulekit.Value]) -> list[Tensor]:
        """A cell is among the values if any of these holds."""
        patterns = [
            f"(?i:{_pattern(text)})" if text in self._in_any_case else _pattern(text) for text in map(str, values)
        ]
        starts = range(0, len(patterns), _VALUES_A_PATTERN)
        return [self._matching(patterns[start : start + _VALUES_A_PATTERN]) for start in starts]

    def fits(self, like: Like) -> Tensor:
        """The graph cannot trim or respell a cell, so it takes only the patterns for which it need not."""
        pieces = like.pieces
        fixed = [piece for piece in pieces if piece != "%"]
        if any(piece == "_" or piece[-1].isspace() for piece in fixed[:1] + fixed[-1:]):
            raise rulekit.InputError("ONNX cannot tell a cell's padding from a _ or a space at the end of a pattern.")
        if self._in_any_case and not like.ignores_case:
            raise rulekit.InputError("ONNX cannot take RED for a known red before it matches a pattern. Use ILIKE.")
        pattern = "".join(_WILDCARDS.get(piece) or f"(?:{_pattern(piece[-1])})" for piece in pieces)
        fits = self._matching([f"(?{'i' * like.ignores_case}s:{pattern})"])
        passed = self._graph.apply("Not", fits) if like.is_negated else fits
        return self._graph.apply("And", passed, self._graph.apply("Not", self.missing()))

    def _matching(self, patterns: Iterable[str]) -> Tensor:
        return self._graph.apply("RegexFullMatch", self._cells, pattern=f"{_PADDING}(?:{'|'.join(patterns)}){_PADDING}")


class Amount:
    """`cells` are as a `Column` holds them, so the same floats are compared as in `predict`."""

    def __init__(self, graph: Graph, name: str, reading: ColumnReading, cells: Tensor, is_narrow: bool = False) -> None:
        self._graph, self.reading, self.cells = graph, reading, cells
        self._column = Column(name, reading.kind, np.empty(0))
        self.is_inexact = is_narrow and reading.kind == "number" and not reading.float32_as_stored
        """Whether `cells` are 32-bit floats that stand for the decimals that they print as."""

    @classmethod
    def of_input(cls, graph: Graph, name: str, reading: ColumnReading, is_narrow: bool) -> "Amount":
        kind = reading.kind
        is_narrow = is_narrow and kind in ("number", "boolean")
        dtype = object if kind in _PERIODS else np.float32 if is_narrow else np.float64
        cells = graph.add_input(name, dtype, _MEANINGS[kind] + (" 12% is 12." if reading.percent else ""))
        if kind in _PERIODS:
            cells = _periods(graph, cells, *_PERIODS[kind])
        elif kind in ("date", "time", "duration"):
            cells = graph.apply("Round", graph.apply("Mul", cells, _MICROSECONDS))
        elif is_narrow:
            cells = graph.as_double(cells)
        return cls(graph, name, reading, cells, is_narrow)

    def entry(self, value: rulekit.Value) -> float:
        entry = float(self._column.encode(value))
        return _among_float32(entry) if self.is_inexact else entry

    def missing(self) -> Tensor:
        is_number = self.reading.kind in ("number", "boolean")
        tests = [self._graph.apply("IsNaN", self.cells)]
        for spelling in self.reading.missing_numbers if is_number else self.reading.missing:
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
