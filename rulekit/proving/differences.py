"""Whether two lists always decide alike and, if not, a row for each way in which they differ."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulekit.errors import InputError
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.proving.boxes import meetings
from rulekit.proving.decisions import up_to_first
from rulekit.proving.prover import Example, Prover

MOST_WAYS = 1000
"""Past so many, a further way is sought only for a pair of outcomes that has none yet."""


class Way(NamedTuple):
    """Some row is decided by these two lines, which give it different outcomes. Each is a position in its own list."""

    old: int
    new: int
    example: Example


class Differences(NamedTuple):
    ways: list[Way]
    undecided: list[int]
    """The old lines whose rows may differ in some further way."""
    is_cut_short: bool
    declared: list[str]
    """The conditions that every row was taken to meet."""


def differences(old: RuleSet, new: RuleSet, time_limit: float) -> Differences:
    _check_comparable(old, new)
    pair = _Pair(old, new, time_limit)
    settled = pair.prover.in_turns(range(len(old) + 1), pair.look_at)
    undecided, ways = set(range(len(old) + 1)) - settled.keys(), []
    found = sorted(pair.ways.values(), key=lambda way: way[:2])
    firsts = [
        np.vstack([covers, np.ones(len(found), bool)]).argmax(axis=0)
        for covers in pair.prover.coverage([way.example for way in found])
    ]
    for way, *deciders in zip(found, *firsts, strict=True):
        if deciders == [way.old, way.new]:
            ways.append(way)
        else:
            undecided.add(way.old)
    return Differences(ways, sorted(undecided), pair.is_cut_short, list(map(str, pair.prover.declared)))


class _Pair:
    """The prover numbers the new lines on from the old ones."""

    def __init__(self, old: RuleSet, new: RuleSet, time_limit: float) -> None:
        self.prover = prover = Prover(old, new, time_limit=time_limit)
        self.ways: dict[tuple[int, int], Way] = {}
        self.is_cut_short = False
        self._start, self._outcomes = len(old) + 1, [*old.line_outcomes, *new.line_outcomes]
        self._seen: set[tuple[str | None, str | None]] = set()
        self._alike: dict[str | None, int] = collections.defaultdict(int)
        twins: dict[object, int] = collections.defaultdict(int)
        for line in range(self._start, len(self._outcomes)):
            self._alike[self._outcomes[line]] |= prover.bits(line)
            twins[prover.ifs[line]] |= prover.bits(line)
        self._open = [prover.bits(self._start, len(self._outcomes))]
        """For each old line, the new ones that could fit its rows. One with the IF of an earlier old line cannot."""
        for conditions in prover.ifs[: len(old)]:
            self._open.append(self._open[-1] & ~twins.get(conditions, 0))

    def look_at(self, line: int) -> None:
        prover, region = self.prover, self.prover.region(line)
        for other in self._rivals(line):
            outcomes = self._outcomes[line], self._outcomes[other]
            if (line, other) in self.ways:
                continue
            if len(self.ways) >= MOST_WAYS and outcomes in self._seen:
                self.is_cut_short = True
                continue
            earlier = prover.bits(0, line) | prover.bits(self._start, other) & self._open[line]
            example = prover.first_example((box, earlier) for box in meetings(region, prover.boxes[other]))
            if example is not None:
                self.ways[line, other] = Way(line, other - self._start, example)
                self._seen.add(outcomes)

    def _rivals(self, line: int) -> Iterator[int]:
        index, reach = self.prover.index, 0
        for box in self.prover.region(line):
            touching = index.touching(box, self._open[line])
            reach |= up_to_first(index.containing(box, touching), touching)
        yield from self.prover.lines_in(reach & ~self._alike[self._outcomes[line]])


def _check_comparable(old: RuleSet, new: RuleSet) -> None:
    for side, rules in (("old", old), ("new", new)):
        if not isinstance(rules, Model) or not rules.combine.has_default:
            how = "add up points" if isinstance(rules, Model) else "are a plain set"
            raise InputError(
                f"Without data, lists, policies and alerts can be compared, and the {side} rules {how}. "
                "Name a file of rows to compare them on."
            )
    for name in old.tested.keys() & new.tested.keys():
        one, other = old.tested[name], new.tested[name]
        if set(one.missing) != set(other.missing):
            raise InputError(
                f"The two take different cells of {name!r} for missing, so they can be compared only on rows. Name a "
                "file of them."
            )
