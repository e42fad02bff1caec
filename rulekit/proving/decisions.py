"""What can be proved of the rules of one model or set: which do nothing, and which could be wider."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.proving.boxes import Box, meet, meetings
from rulekit.proving.prover import DEFAULT_SECONDS, Prover
from rulekit.proving.variables import bits_of
from rulekit.rules.condition import Condition


class Idleness(NamedTuple):
    """Why deleting a rule would change no answer."""

    kind: str
    """`impossible`, `shadowed` or `redundant`."""
    by: Sequence[int] = ()
    """The positions of the rules responsible. That after the last rule's is the default."""
    clash: Sequence[Condition] = ()
    """Of an impossible rule, conditions that no row meets together, of which none can be spared."""


class Decisions:
    """Each method that proves may raise `Undecided`, so call them through `prover.in_turns`."""

    def __init__(self, rules: RuleSet, time_limit: float = DEFAULT_SECONDS, trusts_promises: bool = True) -> None:
        self.prover = prover = Prover(rules, time_limit=time_limit, trusts_promises=trusts_promises)
        self.rules, self.outcomes, self._hit = rules, rules.line_outcomes, rules.promises.hit
        self.kept = prover.index.all
        self._default = prover.bits(len(rules))
        self._alike: dict[str | None, int] = collections.defaultdict(int)
        for line, outcome in enumerate(self.outcomes[: len(rules) + rules.ordered]):
            self._alike[outcome] |= prover.bits(line)
        self._points = rules.combine.points if isinstance(rules, Model) else None

    def idleness(self, position: int) -> Idleness | None:
        """None if deleting that rule alone would change some row's answer."""
        prover, region = self.prover, self.prover.region(position)
        if prover.least_cover(region, 0) is not None:
            return Idleness("impossible", clash=self._clash(self.rules[position].conditions))
        if self._points is not None:
            return None if self._points[position].any() else Idleness("redundant")
        if not self.rules.ordered:
            by = prover.least_cover(region, self.alike(position) ^ prover.bits(position))
            return None if by is None else Idleness("redundant", by)
        if (by := prover.least_cover(region, self.kept & prover.bits(0, position))) is not None:
            return Idleness("shadowed", by)
        if prover.first_witness(self._changes(region, position, 0)) is not None:
            return None
        return Idleness("redundant", self._heirs(region, position))

    def may_cover(self, position: int, conditions: Iterable[Condition], replacing: Iterable[int] = ()) -> bool:
        """Whether no answer would change if that rule also fitted the rows which meet these conditions.

        They may name only values that the rules do. In a table that allows no clash, a new clash is a change, but
        for one with the rules that it is `replacing`.
        """
        prover, region, own = self.prover, self.prover.region_of(conditions), self.prover.bits(position)
        if not self.rules.ordered:
            others = own if self._points is not None else self.alike(position)
            return prover.first_witness((box, others) for box in region) is None
        clashing = self.clashing(position) & ~prover.bits_of_all(replacing)
        if prover.first_witness((box, own) for box, _ in self.meeting(region, clashing)) is not None:
            return False
        return prover.first_witness(self._changes(region, position, own)) is None

    def drop(self, position: int) -> None:
        """Later questions are about the rules without this one."""
        self.kept &= ~self.prover.bits(position)

    def alike(self, position: int) -> int:
        """The lines with the same outcome, as bits."""
        return self._alike[self.outcomes[position]] & self.kept

    def clashing(self, position: int) -> int:
        """The rules that the table promises will share no row with this one, as bits."""
        if self._hit not in ("unique", "any"):
            return 0
        allowed = self.alike(position) if self._hit == "any" else self.prover.bits(position)
        return self.kept & ~allowed & ~self._default

    def meeting(self, region: Sequence[Box], among: int) -> Iterator[tuple[Box, int]]:
        """Each part that the region shares with one of these boxes, and the position of that."""
        index = self.prover.index
        for box in region:
            for at in bits_of(index.touching(box, among)):
                yield meet(box, index.boxes[at]) or {}, at

    def _below(self, box: Box, position: int) -> int:
        """The boxes after a rule that some row of this box might reach."""
        index = self.prover.index
        return up_to_first(index.containing(box, reach := index.touching(box, self._after(position))), reach)

    def _after(self, position: int) -> int:
        return self.kept & ~self.prover.bits(0, position + 1)

    def _changes(self, region: Sequence[Box], position: int, own: int) -> Iterator[tuple[Box, int]]:
        """Questions whose rows pass the rules above this one and `own`, and get another outcome below."""
        above, alike = self.kept & self.prover.bits(0, position) | own, self.alike(position) & self._after(position)
        index = self.prover.index
        for box in region:
            if index.containing(box, index.touching(box, above)):
                continue
            others = self._below(box, position) & ~alike
            last = 1 << others.bit_length() >> 1  # often the default, to which it is easiest to find a way
            yield from ((part, above | alike & last - 1) for part, _ in self.meeting([box], last))
            if others != last and self.prover.first_witness([(box, above)]) is not None:
                yield from ((part, above | alike & (1 << at) - 1) for part, at in self.meeting([box], others ^ last))

    def _heirs(self, region: Sequence[Box], position: int) -> list[int]:
        """The lines that would get some row of a rule's, if it went."""
        prover, reach = self.prover, 0
        for box in region:
            reach |= self._below(box, position) & self.alike(position)

        def gets_a_row(line: int) -> bool:
            earlier = self.kept & prover.bits(0, line) & ~prover.bits(position)
            return prover.first_witness((box, earlier) for box in meetings(region, prover.boxes[line])) is not None

        return list(filter(gets_a_row, prover.lines_in(reach)))

    def _clash(self, conditions: Sequence[Condition]) -> list[Condition]:
        needed = list(conditions)
        for condition in conditions:
            rest = [each for each in needed if each is not condition]
            if self.prover.least_cover(self.prover.region_of(rest), 0) is not None:
                needed = rest
        return needed


def up_to_first(containing: int, among: int) -> int:
    """Those of some boxes up to the first that contains a region, since no row of that gets any further."""
    return among & (containing ^ containing - 1) if containing else among
