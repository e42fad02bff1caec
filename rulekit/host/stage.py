"""What one source or selector did, and what its facts prove."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from rulekit.document import Meaning
from rulekit.errors import plural

PROOF_FACTS = ("status", "objective", "lower_bound")
"""Any stage that minimises something may leave these, and reports then say what it proved."""
_OBJECTIVE = "The objective is the search's own score of fit and size: lower is better, and it is no error rate."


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
    on_sample: bool = False
    """Whether its facts and columns are those of a sample of the table."""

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
            return f"Proved optimal {among}, with objective {objective:,.7g}. {_OBJECTIVE}"
        least = math.floor(100 * bound) / 100  # rounded down, so that it does not flatter the result
        return (
            f"Not proved optimal {among}: the search stopped before it could rule out a better choice. This one has "
            f"objective {objective:,.7g}, and none can be below {least:,.7g}. {_OBJECTIVE}"
        )

    @property
    def other_facts(self) -> dict[str, Any]:
        """The facts that `proof` does not tell."""
        return {name: value for name, value in self.facts.items() if self.proof is None or name not in PROOF_FACTS}

    def for_the_whole(self, on_sample: bool) -> "Stage":
        """As it stands for the table that it saw a sample of, about which it has proved nothing."""
        facts = {name: value for name, value in self.facts.items() if name != "lower_bound"}
        facts |= {"status": "feasible"} if self.is_proved else {}
        meanings = {name: each._replace(label=labelled(each.label, on_sample)) for name, each in self.meanings.items()}
        return replace(self, facts=facts, meanings=meanings, on_sample=on_sample)


def labelled(name: str, on_sample: bool) -> str:
    """The name of a stage, or of a column or section of its own, as reports give it."""
    return f"{name}, in the sample" if on_sample else name
