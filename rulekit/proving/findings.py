"""All that is wrong with some rules on every row that could exist."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rulekit.proving.decisions import Decisions
from rulekit.proving.prover import Example
from rulekit.rules.condition import Condition

IDLE_KINDS = ("impossible", "shadowed", "redundant")
MOST_OVERLAPS = 20  # that are named for one rule. A table that is no unique one at all has millions


@dataclass(frozen=True)
class Finding:
    """Rules are known by their positions, and the default by that after the last. docs/reviewing.md has the kinds."""

    kind: str
    rule: int | None = None
    by: Sequence[int] = ()
    conditions: Sequence[Condition] = ()
    example: Example | None = None
    question: str | None = None
    """Of one that is undecided: `idle`, or the kind that could be neither found nor ruled out."""
    suggestion: str | None = None
    """For a value that the rows lack, the most alike that they have."""


class _Question(NamedTuple):
    kind: str
    rule: int | None = None
    condition: Condition | None = None


def findings_of(decisions: Decisions) -> list[Finding]:
    """In the order of the rules, and then any gap."""
    prover, idle = decisions.prover, set[int]()

    def answer(question: _Question) -> list[Finding]:
        kind, position, condition = question
        if position is None:
            return _gap(decisions)
        if kind == "overlap":
            return list(itertools.islice(_overlaps(decisions, position), MOST_OVERLAPS))
        if condition is None:
            if (why := decisions.idleness(position)) is None:
                return []
            idle.add(position)
            return [Finding(why.kind, position, why.by, why.clash)]
        others = [each for each in prover.ifs[position] if each is not condition]
        is_needless = position not in idle and decisions.may_cover(position, others)  # an idle rule is to go whole
        return [Finding(kind, position, conditions=[condition])] if is_needless else []

    questions = list(_questions(decisions))
    answers, found = prover.in_turns(questions, answer), []
    for kind, position, condition in questions:
        if kind != "needless" or position not in idle:
            open_one = Finding("undecided", position, conditions=[condition] if condition else [], question=kind)
            found += answers.get(_Question(kind, position, condition), [open_one])
    return _with_examples_checked(decisions, found)


def _questions(decisions: Decisions) -> Iterator[_Question]:
    for position, conditions in enumerate(decisions.prover.ifs[:-1]):
        yield _Question("idle", position)
        yield from (_Question("needless", position, each) for each in conditions)
        if decisions.clashing(position):
            yield _Question("overlap", position)
    if decisions.rules.ordered and decisions.outcomes[-1] is None:
        yield _Question("gap")


def _overlaps(decisions: Decisions, position: int) -> Iterator[Finding]:
    """With each earlier rule."""
    prover = decisions.prover
    earlier = decisions.clashing(position) & prover.bits(0, position)
    reach = sum({1 << at for _, at in decisions.meeting(prover.region(position), earlier)})
    for other in prover.lines_in(reach):
        if (example := prover.first_example((box, 0) for box in prover.region(position, other))) is not None:
            yield Finding("overlap", position, [other], example=example)


def _gap(decisions: Decisions) -> list[Finding]:
    prover = decisions.prover
    example = prover.first_example((box, prover.bits(0, len(decisions.rules))) for box in prover.everywhere)
    return [] if example is None else [Finding("gap", example=example)]


def _with_examples_checked(decisions: Decisions, found: list[Finding]) -> list[Finding]:
    shown = {place: each.example for place, each in enumerate(found) if each.example is not None}
    (covers,) = decisions.prover.coverage(list(shown.values()))
    for place, fits in zip(shown, covers.T, strict=True):
        each = found[place]
        if fits.any() if each.rule is None else not fits[[each.rule, *each.by]].all():
            found[place] = Finding("undecided", each.rule, question=each.kind)
    return found
