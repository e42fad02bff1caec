"""Made-up rows, which show at once that most boxes with a derived column hold a row.

Their cells are the rules' own values and those beside them, and the one evaluator works out their formulas. So they
also meet the corners where floats differ from exact arithmetic, as in 0.1 + 0.2.
"""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from rulekit.proving.boxes import Box, Space, Unions
from rulekit.proving.variables import Variable, as_bits, lowest
from rulekit.reading.times import DAY
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import Call, Comparison, Constant, Expression, Like
from rulekit.table.column import Column
from rulekit.values import Value

_ROWS = 1 << 14
_USUAL_NUMBERS = (0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 100_000, -1)
_USUAL_DAYS = (0, 1, 7, 31, 92, 366, -1, -7, -31, -92, -366)
_MOST_MISSING = 0.8  # of a row's cells. The first quarter of the rows have none, since the first that fits is shown
_OWN_SHARE = 0.7  # of a column's cells, which stand for its slots. The others are there for its formulas


class Samples:
    def __init__(self, space: Space, formulas: Sequence[Derived]) -> None:
        self._space, self._rng = space, np.random.default_rng(0)
        self._missing_shares = np.linspace(-_MOST_MISSING / 3, _MOST_MISSING, _ROWS)
        extras: dict[Variable, dict[Value, None]] = {}
        for name in formulas:
            together = space.behind(space.variable(name))
            for variable in together:
                extras.setdefault(variable, {}).update(dict.fromkeys(_cells_for(variable, name, together)))
        self._stored = {variable.name: self._drawn(variable, list(cells)) for variable, cells in extras.items()}
        self._column = space.columns(self._stored, _ROWS)
        self._rows_in = functools.cache(self._rows_by_slot)

    def fit(self, box: Box) -> bool:
        return bool(self._fitting(box))

    def cells(self, box: Box) -> dict[Variable, Value | None]:
        """Of a row that fits it, those that its derived columns are made from."""
        row, cells = lowest(self._fitting(box)), {}
        for variable in (each for derived in box for each in self._space.behind(derived)):
            column = self._stored[variable.name]
            entry = column.data[row]
            cells[variable] = None if column.missing[row] else column.decode(entry)
        return cells

    def _fitting(self, box: Box) -> int:
        rows = (1 << _ROWS) - 1
        for derived in box:
            if behind := self._space.behind(derived):
                for variable in (derived, *behind):
                    rows &= self._rows_in(variable).of(box.get(variable, variable.everything))
        return rows

    def _rows_by_slot(self, variable: Variable) -> Unions:
        slots = variable.slots_of(self._column(variable.name).data)
        return Unions([as_bits(slots == slot) for slot in range(variable.size)])

    def _drawn(self, variable: Variable, extras: Sequence[Value]) -> Column:
        cells, rng = [*map(variable.cell, range(variable.size)), *extras], self._rng
        picks = rng.integers(1, variable.size, _ROWS)
        if extras:
            picks = np.where(rng.random(_ROWS) < _OWN_SHARE, picks, rng.integers(variable.size, len(cells), _ROWS))
        picks[rng.random(_ROWS) < self._missing_shares] = 0
        column = variable.column_of(cells)
        return dataclasses.replace(column, data=column.data[picks])


def _cells_for(variable: Variable, name: Derived, together: Sequence[Variable]) -> Iterator[Value]:
    """Cells that may tell in a formula: those of its other columns, and usual ones."""
    alike = [each for each in together if each.kind == variable.kind]
    for other in (each for each in alike if each is not variable):
        yield from (cell for cell in map(other.cell, range(other.size)) if cell is not None)
    if variable.kind == "number":
        yield from _USUAL_NUMBERS
    elif variable.kind == "date":
        middle = variable.stretches[len(variable.stretches) // 2].entry
        yield from (variable.value(middle + days * DAY) for days in _USUAL_DAYS)
    elif variable.kind == "text" and isinstance(name.formula, Expression):
        yield from (text for text in _texts_in(name.formula) if text and text == text.strip())


def _texts_in(formula: Expression) -> Iterator[str]:
    match formula:
        case Like():
            for filler in ("", "x"):
                yield "".join({"%": filler, "_": "x"}.get(piece, piece[-1]) for piece in formula.pieces)
        case Constant(str() as text):
            yield from (text, text[:-1], f"{text}x")
        case Comparison(_, left, right):
            yield from (*_texts_in(left), *_texts_in(right))
        case Call(_, arguments):
            yield from (text for each in arguments for text in _texts_in(each))
