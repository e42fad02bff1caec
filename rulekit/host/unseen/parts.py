"""What an estimate is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rulekit.values import Value, value_text


@dataclass(frozen=True)
class EstimatedFigure:
    """A figure on unseen rows, with its 95% interval from `low` to `high`. Each number has a printed form."""

    name: str
    """For programs: `accuracy`, `auc`, `r2` and so on."""
    label: str
    meaning: str
    """A plain sentence."""
    value: float
    low: float
    high: float
    baseline: float | None
    """What a guess with no rules would get, if there is such a figure."""
    value_text: str
    low_text: str
    high_text: str
    baseline_text: str
    guess: str
    """That guess, as a phrase such as "always predicting yes". Empty with no baseline."""


@dataclass(frozen=True)
class Estimate:
    """How well the result does on rows that it has not seen."""

    method: str
    """A phrase, such as "3-fold cross-validation"."""
    how: str
    """The same, in a sentence or two."""
    rows: float
    """The unseen rows, by weight."""
    figures: Sequence[EstimatedFigure]
    """The leading one first."""
    found: Mapping[Value, float]
    """For each class that has unseen rows, the share of them that a model predicts as that class."""
    sentences: Sequence[str]
    """All of this, ready to print."""

    def record(self) -> dict[str, Any]:
        """As the rules file holds it."""
        kept = ("name", "meaning", "value", "low", "high", "baseline")
        return {
            "method": self.method,
            "rows": self.rows,
            "figures": [{name: getattr(figure, name) for name in kept} for figure in self.figures],
            "found": {value_text(label): share for label, share in self.found.items()},
        }
