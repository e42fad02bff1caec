"""Made-up rows, which show at once that most boxes with a derived column hold a row.

Their cells are the rules' own values and those beside them, and the one evaluator works out their formulas. So they
also meet the corners where floats differ from exact arithmetic, as in 0.1 + 0.2.
"""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from rulekit.proving.boxes import Box, Space, Unions
from rulekit.proving.variables import Row, Variable, as_bits, lowest
from rulekit.reading.times import DAY
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import Call, Comparison, Constant, Expression, Like
from rulekit.values import Array, Value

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
        self._cells = {each: [*map(each.cell, range(each.size)), *more] for each, more in extras.items()}
        self._picks = {each: self._drawn(each.size, len(cells)) for each, cells in self._cells.items()}
        stored = {each.name: each.column_of(cells) for each, cells in self._cells.items()}
        for variable, picks in self._picks.items():
            stored[variable.name] = dataclasses.replace(stored[variable.name], data=stored[variable.name].data[picks])
        self._column = space.columns(stored, _ROWS)
        self._rows_in = functools.cache(self._rows_by_slot)

    def cells(self, box: Box) -> Row | None:
        """The stored ones of the first row in a box that `formulas_in` gave, if there is such a row."""
        rows = (1 << _ROWS) - 1
        for variable, mask in box.items():
            rows &= self._rows_in(variable).of(mask)
        if not rows:
            return None
        row = lowest(rows)
        return {each: self._cells[each][self._picks[each][row]] for each in box if each in self._cells}

    def _rows_by_slot(self, variable: Variable) -> Unions:
        slots = variable.slots_of(self._column(variable.name).data)
        return Unions([as_bits(slots == slot) for slot in range(variable.size)])

    def _drawn(self, slots: int, cells: int) -> Array:
        """For each row, a position among a column's cells. The first is missing, and its slots come next."""
        rng = self._rng
        picks = rng.integers(1, slots, _ROWS)
        if cells > slots:
            picks = np.where(rng.random(_ROWS) < _OWN_SHARE, picks, rng.integers(slots, cells, _ROWS))
        return np.where(rng.random(_ROWS) < self._missing_shares, 0, picks)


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
