"""A row's adverse reasons: the blocks in which it falls furthest short of the best that a real value earns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulekit.deciding import Addends, Combiner, Operations
from rulekit.deciding.operations import Column
from rulekit.errors import InputError, listed
from rulekit.model.blocks import Block
from rulekit.model.reason_wording import Wording
from rulekit.reading.options import spelled_as_in
from rulekit.rules.condition import Condition
from rulekit.values import Array, Value, value_text

MOST_REASONS = 20
_SIDES = ("low", "high")  # of a number, in the order of a model's `pushes`
_DIGITS = 12  # of the sum of all points, so that shortfalls are whole numbers that any database adds exactly


class Shortfall(NamedTuple):
    """That of one reason, in whole units. A row that has the best, or does better, has none above 0."""

    addends: Addends
    amounts: list[int]
    """All the values above 0 that it can have."""


class Reason(NamedTuple):
    wording: Wording
    blocks: list[Block]
    """Blocks that share a code are one reason, and their shortfalls add up."""

    def shortfall(self, harms: Array) -> Shortfall:
        """`harms` has, for each of the card's rules, how far it moves a row the adverse way."""
        own, base, amounts = np.zeros_like(harms), 0, {0}
        for block in self.blocks:
            of_rules = own[block.positions] = harms[block.positions]
            least = int((block.real_patterns @ of_rules).min())
            base -= least
            amounts = {each + more - least for each in amounts for more in set((block.patterns @ of_rules).tolist())}
        return Shortfall(Addends(base, tuple(own.tolist())), sorted(each for each in amounts if each > 0))


@dataclass(frozen=True, eq=False)
class Reasons:
    """What `Model.with_reasons` has set up."""

    count: int
    reasons: Sequence[Reason]
    harms: Sequence[Array]
    """In whole units: one array, or else one for each class, of which a row takes that of its predicted class."""
    unit: float
    """For a card of one score: the points that make a unit of harm. It is negative where low scores are adverse."""
    explanation: str

    @property
    def has_codes(self) -> bool:
        return any(reason.wording.code is not None for reason in self.reasons)

    def columns(self, operations: Operations[Column], predicted: Column | None) -> dict[str, Column]:
        """`predicted` has the position of each row's class, if there are `harms` for each."""
        options = [self._for_one_outcome(operations, harms) for harms in self.harms]
        if predicted is None:
            return options[0]
        return {name: operations.chosen([each[name] for each in options], predicted) for name in options[0]}

    def _for_one_outcome(self, operations: Operations[Column], harms: Array) -> dict[str, Column]:
        shortfalls = {reason.wording: reason.shortfall(harms) for reason in self.reasons}
        possible = {wording: each for wording, each in shortfalls.items() if each.amounts}
        addends = [each.addends for each in possible.values()] or [Addends(0, (0,) * len(harms))]
        amounts = [each.amounts for each in possible.values()] or [[]]
        texts: dict[str, list[str | None]] = {"reason": [wording.text for wording in possible] or [None]}
        if self.has_codes:
            texts["reason_code"] = [wording.code for wording in possible] or [None]
        places = operations.leading(operations.totals(addends), amounts, self.count)
        return {
            f"{name}_{rank}": operations.lookup([*own, None], place)
            for name, own in texts.items()
            for rank, place in enumerate(places, 1)
        }


def reasons_for(
    count: int,
    wordings: Mapping[Block, Wording],
    pushes: Array,
    combine: Combiner,
    target: str,
    classes: Sequence[Value],
    adverse: Value | None,
) -> Reasons:
    """`pushes` are those of the model. With many classes and none that is adverse, each row's own class is."""
    grouped: dict[Wording, list[Block]] = {}
    for block, wording in wordings.items():
        grouped.setdefault(wording, []).append(block)
    decimals = Addends(0.0, tuple(pushes.ravel().astype(float).tolist())).decimals
    if pushes.dtype.kind == "f" and pushes.any():
        decimals = min(decimals, _DIGITS - math.ceil(math.log10(np.abs(pushes).sum())))
    units, points = np.round(pushes * 10.0**decimals).astype(np.int64), np.asarray(combine.points)
    if points.ndim == 2:  # what counts is a class's lead over the others
        units = units * len(classes) - units.sum(axis=1, keepdims=True)
    if adverse is None and classes:
        harms, towards = list(units.T), "its predicted class"
    else:
        place = _place_of("low" if adverse is None else adverse, classes or _SIDES)
        harms = [units[:, place]]
        towards = str(Condition(target, "==", classes[place])) if classes else f"a {_SIDES[place]} {target}"
    sign = -1 if points.ndim == 1 and harms[0] @ np.sign(points) < 0 else 1
    explanation = f"A row's reasons are the blocks that move it furthest towards {towards}."
    return Reasons(count, [Reason(*each) for each in grouped.items()], harms, sign * 10.0**-decimals, explanation)


def _place_of(adverse: Value, outcomes: Sequence[Value]) -> int:
    texts = [value_text(each) for each in outcomes]
    if (text := spelled_as_in(texts, value_text(adverse))) not in texts:
        raise InputError(f"adverse must be one of {listed(texts)}, not {text!r}.")
    return texts.index(text)
