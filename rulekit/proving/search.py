"""A quick search for a part of a box that lies outside some others, by splitting it along their edges.

Each narrowing remembers its *cause*: a bitset of the boxes and the guesses that led to it. At a dead end, the search
goes straight back to the last guess among the causes, and takes the other half there.
"""

import functools
import operator
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rulekit.proving.boxes import Box, Index, Space, Undecided
from rulekit.proving.formulas import Formulas
from rulekit.proving.variables import MISSING, Row, Variable, bits_of, lowest
from rulekit.rules.derived import Derived

# Boxes that tile a region take about two steps each. A search that needs far more is better left to the solver.
_STEPS, _STEPS_A_BOX = 200, 4


class Witness(NamedTuple):
    """A row in `box` that answers a question. `cells` are those that are fixed, as where formulas rest on them."""

    box: Box
    cells: Row


class _Guess(NamedTuple):
    """The state before it, and the slots that it left out."""

    part: dict[Variable, int]
    causes: dict[Variable, int]
    others: int
    variable: Variable
    rest: int


class Search:
    """One search, in `box` and outside `others`."""

    def __init__(self, space: Space, index: Index, formulas: Formulas, box: Box, others: int) -> None:
        self._space, self._index, self._formulas = space, index, formulas
        self._part, self._causes, self._others = dict(box), dict[Variable, int](), others
        self._guesses: list[_Guess] = []
        self._variables = [each for each, testing in index.testing.items() if testing & others]
        self._derived = [each for each in dict.fromkeys([*self._variables, *box]) if isinstance(each.name, Derived)]

    def result(self, deadline: float) -> Witness | int:
        """A row or, failing one, some of the others that are enough to cover the box. It may raise `Undecided`."""
        for _ in range(_STEPS + _STEPS_A_BOX * self._others.bit_count()):
            found = self._narrow()
            if isinstance(found, dict) and found:
                self._guess(found)
                continue
            if isinstance(found, dict):
                formulas = self._space.formulas_in(self._part)
                if (cells := self._formulas.cells(formulas, deadline) if formulas else {}) is not None:
                    return Witness(self._part, cells)
                found = self._cause_of(formulas)
            if not self._go_back(found):
                return found
            if time.monotonic() > deadline:
                break
        raise Undecided

    def _narrow(self) -> dict[Variable, int] | int:
        """Take away what must go. It gives the boxes that still cut each variable, or else the cause of a dead end."""
        index = self._index
        while True:
            implied = dict(self._implied())
            if empty := [each for each, mask in implied.items() if not mask]:
                return self._cause_of(empty[:1])
            self._others = others = index.touching(implied, self._others)
            cutting, once, twice, known = {}, 0, 0, self._part | implied
            for variable in self._variables if others else ():
                if boxes := others & index.refusing[variable].of(known.get(variable, variable.everything)):
                    cutting[variable] = boxes
                    twice |= once & boxes
                    once |= boxes
            if containing := others & ~once:
                return self._cause_of_box(lowest(containing))
            if once == twice:
                return cutting
            for variable, boxes in cutting.items():  # a box that cuts just one variable can be avoided only there
                mask, cause = known.get(variable, variable.everything), 0
                for position in bits_of(boxes & ~twice):
                    if taken := mask & index.boxes[position][variable]:
                        mask, cause = mask ^ taken, cause | self._cause_of_box(position)
                if not mask:
                    return cause
                if cause:
                    self._keep(variable, mask, cause)

    def _implied(self) -> Iterator[tuple[Variable, int]]:
        """The masks of derived columns, as far as their own columns narrow them."""
        part = self._part
        for variable in self._derived:
            masks = tuple([part.get(each, each.everything) for each in self._space.behind(variable)])
            yield variable, part.get(variable, variable.everything) & self._formulas.possible(variable, masks)

    def _guess(self, cutting: dict[Variable, int]) -> None:
        """Missing cells are the quickest way past rules, so all that fail some box are tried together, the best first.

        Failing any, go beyond an edge of the first box, in the variable that the most boxes cut.
        """
        index, part = self._index, self._part
        may_blank = [
            each for each in cutting if part.get(each, each.everything) & MISSING and each not in self._derived
        ]
        failed = {each: (cutting[each] & ~index.accepting[each].of(MISSING)).bit_count() for each in may_blank}
        if blanks := sorted(filter(failed.get, failed), key=failed.__getitem__, reverse=True):
            for variable in blanks:
                self._try(variable, MISSING)
            return
        first = lowest(functools.reduce(operator.or_, cutting.values()))
        cut = (each for each in index.boxes[first] if cutting.get(each, 0) >> first & 1)
        variable = max(cut, key=lambda each: cutting[each].bit_count())
        self._try(variable, ~index.boxes[first][variable])

    def _try(self, variable: Variable, wanted: int) -> None:
        mask = self._part.get(variable, variable.everything)
        self._guesses.append(_Guess(dict(self._part), dict(self._causes), self._others, variable, mask & ~wanted))
        self._keep(variable, mask & wanted, self._latest_guess)

    def _go_back(self, cause: int) -> bool:
        """False if no guess is to blame."""
        while self._guesses:
            own, guess = self._latest_guess, self._guesses.pop()
            if cause & own:
                self._part, self._causes, self._others = guess[:3]
                self._keep(guess.variable, guess.rest, cause ^ own)
                return True
        return False

    @property
    def _latest_guess(self) -> int:
        """Its bit, which comes after those of the boxes."""
        return 1 << len(self._index.boxes) + len(self._guesses)

    def _keep(self, variable: Variable, mask: int, cause: int) -> None:
        self._part[variable], self._causes[variable] = mask, self._causes.get(variable, 0) | cause
        self._others &= self._index.accepting[variable].of(mask)

    def _cause_of_box(self, position: int) -> int:
        return 1 << position | self._cause_of(self._index.boxes[position])

    def _cause_of(self, variables: Iterable[Variable]) -> int:
        cause = 0
        for variable in variables:
            for each in (variable, *self._space.behind(variable)):
                cause |= self._causes.get(each, 0)
        return cause
