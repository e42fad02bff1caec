"""A quick search for a part of a box that lies outside some others, by splitting it along their edges."""

import time
from collections.abc import Callable

from rulekit.proving.boxes import Box, Index
from rulekit.proving.variables import MISSING, Variable, bits_of, lowest
from rulekit.rules.derived import Derived

# Boxes that tile a region take about two splits each. A search that needs far more is better left to the solver.
_SPLITS, _SPLITS_A_BOX = 200, 4


class Undecided(Exception):
    """A question was settled neither way within its time."""


class Search:
    """One search. A part that `may_hold_a_row` turns down is passed over, which leaves the search open."""

    def __init__(self, index: Index, deadline: float, may_hold_a_row: Callable[[Box], bool] = lambda _: True) -> None:
        self._index, self._deadline, self._may_hold_a_row = index, deadline, may_hold_a_row
        self.is_open = False
        """Whether finding nothing proves nothing."""
        self.used = 0
        """Otherwise, these of the boxes are enough to cover it."""

    def part_outside(self, box: Box, others: int) -> Box | None:
        variables = [each for each, testing in self._index.testing.items() if testing & others]
        waiting, splits = [(dict(box), others)], _SPLITS + _SPLITS_A_BOX * others.bit_count()
        while waiting:
            part, others = waiting.pop()
            cutting = self._narrow(part, others, variables)
            if cutting is None:
                continue
            if not self._may_hold_a_row(part):
                self.is_open = True
                continue
            if not cutting:
                return part
            if (splits := splits - 1) < 0 or time.monotonic() > self._deadline:
                self.is_open = True
                break
            waiting += self._halves(part, cutting)
        return None

    def _narrow(self, part: dict[Variable, int], others: int, variables: list[Variable]) -> dict[Variable, int] | None:
        """Take from `part` what is of no use. None if that is all, and else the boxes that still cut each variable."""
        index = self._index
        while others:
            cutting, once, twice = {}, 0, 0
            for variable in variables:
                if boxes := others & index.refusing[variable].of(part.get(variable, variable.everything)):
                    cutting[variable] = boxes
                    twice |= once & boxes
                    once |= boxes
            if containing := others & ~once:
                self.used |= containing & -containing
                return None
            narrowed = self._blanked(part, cutting) or self._trimmed(part, cutting, once & ~twice)
            if not narrowed:
                return cutting
            if not all(narrowed.values()):
                return None
            part |= narrowed
            others = index.touching(narrowed, others)
        return {}

    def _blanked(self, part: Box, cutting: Box) -> Box:
        """Where a missing cell fails every box that cuts its column, no other cell could do better."""
        return {
            variable: MISSING
            for variable, boxes in cutting.items()
            if part.get(variable, variable.everything) & MISSING
            and not isinstance(variable.name, Derived)
            and not boxes & self._index.accepting[variable].of(MISSING)
        }

    def _trimmed(self, part: Box, cutting: Box, cut_only_one: int) -> Box:
        """A box that cuts just one variable can be avoided only there."""
        masks = {}
        for variable, boxes in cutting.items():
            if boxes & cut_only_one:
                mask = part.get(variable, variable.everything)
                for position in bits_of(boxes & cut_only_one):
                    if taken := mask & self._index.boxes[position][variable]:
                        mask ^= taken
                        self.used |= 1 << position
                masks[variable] = mask
        return masks

    def _halves(self, part: Box, cutting: Box) -> list[tuple[dict[Variable, int], int]]:
        """Along an edge of the first box, in the variable that most cut. The half outside it is tried first."""
        others = 0
        for boxes in cutting.values():
            others |= boxes
        first = lowest(others)
        edges = self._index.boxes[first]
        variable = max(
            (each for each in edges if cutting.get(each, 0) >> first & 1), key=lambda v: cutting[v].bit_count()
        )
        mask = part.get(variable, variable.everything)
        halves = [{variable: mask & edges[variable]}, {variable: mask & ~edges[variable]}]
        return [({**part, **half}, self._index.touching(half, others)) for half in halves]
