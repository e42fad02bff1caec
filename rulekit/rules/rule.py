"""A single IF-THEN rule."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from rulekit.errors import InputError
from rulekit.rules.condition import Condition, canonical, format_conditions, is_range
from rulekit.values import Value


@dataclass(frozen=True, init=False)
class Rule:
    """IF all of `conditions` THEN all of `then`. Both sides are canonical, so equal rules compare equal."""

    conditions: tuple[Condition, ...]
    then: tuple[Condition, ...]

    def __init__(self, conditions: Iterable[Condition], then: Condition | Iterable[Condition]) -> None:
        object.__setattr__(self, "conditions", canonical(conditions))
        object.__setattr__(self, "then", canonical([then] if isinstance(then, Condition) else then))
        if not self.then:
            raise InputError("A rule needs a THEN.")

    def __str__(self) -> str:
        return f"IF {format_conditions(self.conditions)} THEN {format_conditions(self.then)}"

    def __repr__(self) -> str:
        return f"<Rule {self}>"

    @property
    def length(self) -> int:
        """The conditions of IF, a range counting as one."""
        return len(self.conditions) - sum(itertools.starmap(is_range, itertools.pairwise(self.conditions)))

    @property
    def label(self) -> Value:
        """The class that the rule predicts."""
        then = self.then[0]
        if len(self.then) > 1 or then.op != "==" or then.or_missing:
            raise InputError(f"This rule does not predict a class: {self}")
        return then.values[0]
