"""What one source or selector did, and what its facts prove."""

import math
from dataclasses import dataclass, field
from typing import Any

from rulekit.errors import plural
from rulekit.host.sections import Meaning

PROOF_FACTS = ("status", "objective", "lower_bound")
"""Any stage that minimises something may leave these, and reports then say what it proved."""


@dataclass(frozen=True)
class Stage:
    """`python_only` names options in use that `options` cannot hold. `meanings` are of the columns that it added."""

    use: str
    kind: str
    provider: str
    version: str | None
    options: dict[str, Any]
    python_only: list[str]
    rules_in: int
    rules_out: int
    seconds: float
    facts: dict[str, Any]
    warnings: list[str]
    meanings: dict[str, Meaning] = field(default_factory=dict)

    @property
    def is_proved(self) -> bool:
        return self.facts.get("status") == "optimal"

    @property
    def proof(self) -> str | None:
        """In plain words, whether the result is proved optimal. None if the stage made no such claim."""
        if not self.facts.keys() >= set(PROOF_FACTS):
            return None
        objective, bound = self.facts["objective"], self.facts["lower_bound"]
        among = f"among these {plural(self.rules_in, 'candidate')}"
        if self.is_proved:
            return f"Proved optimal {among}, with objective {objective:,.7g}."
        # The gap is rounded up and the bound down, so that neither flatters the result.
        gap = min(math.ceil(1000 * (objective - bound) / (objective or 1)), 1000) / 1000
        return (
            f"Not proved optimal {among}: the objective is {objective:,.7g} and the lower bound is "
            f"{math.floor(100 * bound) / 100:,.7g}, so the gap is at most {gap:.1%}."
        )

    @property
    def other_facts(self) -> dict[str, Any]:
        """The facts that `proof` does not tell."""
        return {name: value for name, value in self.facts.items() if self.proof is None or name not in PROOF_FACTS}
