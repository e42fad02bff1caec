"""Whether the derived columns of a box can be as it says, given its other cells."""

import functools
from collections.abc import Sequence

from rulekit.proving.boxes import Box, Space, Undecided, meet
from rulekit.proving.ranges import possible_slots
from rulekit.proving.samples import Samples
from rulekit.proving.variables import Row, Variable
from rulekit.rules.derived import Derived

_REMEMBERED = 100_000  # answers of each kind


class Formulas:
    """Ranges rule out most boxes that hold no row, and samples find one in most that do. The solver has the rest."""

    def __init__(self, space: Space, names: Sequence[Derived]) -> None:
        self._space, self._names = space, names
        self._solved: dict[frozenset[tuple[Variable, int]], Row | None] = {}
        self.possible = functools.lru_cache(_REMEMBERED)(self._possible)

    def cells(self, box: Box, deadline: float) -> Row | None:
        """The stored ones of a row in a box that `formulas_in` gave, or None if it holds none."""
        if (cells := self._samples.cells(box)) is not None:
            return cells
        if (key := frozenset(box.items())) not in self._solved:
            self._solved[key] = self.solved(box, [], deadline)
        return self._solved[key]

    def solved(self, box: Box, others: Sequence[Box], deadline: float) -> Row | None:
        """A row in the box and in none of the others, which the evaluator bears out."""
        from rulekit.proving.solver import rows_outside  # which loads Z3

        variables, is_possible = {variable: None for each in (box, *others) for variable in each}, False
        for cells in rows_outside(self._space, box, others, deadline):
            column = self._space.columns({each.name: each.column_of([cell]) for each, cell in cells.items()}, 1)
            point = {each: 1 << int(each.slots_of(column(each.name).data)[0]) & each.everything for each in variables}
            if (
                all(point.values())
                and meet(box, point) is not None
                and all(meet(each, point) is None for each in others)
            ):
                return cells
            is_possible = True
        if is_possible:  # in exact arithmetic, and perhaps in floats too
            raise Undecided
        return None

    def _possible(self, variable: Variable, masks: tuple[int, ...]) -> int:
        """The slots of a derived column, given a mask for each column behind it."""
        return possible_slots(self._space, variable, dict(zip(self._space.behind(variable), masks, strict=True)))

    @functools.cached_property
    def _samples(self) -> Samples:
        return Samples(self._space, self._names)
