from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pydantic

import rulekit
from rulekit.deciding import Sum, Vote
from rulekit.formats import round_to_digits
from rulekit.helpers import unpack_bits


class WeightedVote(rulekit.Model):
    """Each rule that fits a row votes for its class, and the class with the most weight wins."""

    name = "weighted-vote"


class Cmar(rulekit.Selector):
    """CMAR (Li, Han and Pei): prune by database coverage, and let the rules vote by their weighted chi-squared.

    It differs from the paper in these ways:

    - The rules come from the chain's sources, and not from its own FP-growth.
    - A rule gives way only to a more general one that was kept, and never to one that was itself pruned.
    - There is no threshold on the difference in confidence, so every kept rule that fits a row votes.
    - Weights are rounded to three digits, so that the printed model is the model.
    - The commonest class wins a tie that it is part of, and so the rows that no rule fits.
    - It also gives probabilities, which are shares of the vote and are not calibrated.
    """

    name: ClassVar[str] = "cmar"
    api_version: ClassVar[int] = 3
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    gives_model: ClassVar[bool] = True

    coverage: int = pydantic.Field(4, ge=1, description="How many kept rules must fit a row before it is set aside.")
    min_chi_squared: float = pydantic.Field(
        3.84, gt=0, description="The least chi-squared of a rule with its class. The default is the test at 5%."
    )

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        counts = table.coverage(rules).counts()
        ranked = rules.take(np.lexsort([rules.lengths, -counts.correct, -counts.measure("confidence")]))
        correlated = ranked.take(chi_squared(ranked, table)[0] >= self.min_chi_squared)
        kept = correlated.take(self._covering(correlated, table))
        found, most = chi_squared(kept, table)
        weights = [round_to_digits(weight, 3) for weight in found**2 / most]
        votes = np.zeros((len(kept), len(table.classes)))
        votes[np.arange(len(kept)), table.class_indices(kept)] = weights
        return WeightedVote(kept, str(table.target), Sum(votes), Vote(table.classes, default=table.majority))

    def _covering(self, ranked: rulekit.RuleSet, table: rulekit.Table) -> list[int]:
        """The positions of the rules that are right on some row which too few of those before them fit."""
        labels, votes = table.class_indices(ranked), np.zeros(len(table), int)
        kept: dict[int, set[rulekit.Condition]] = {}
        for position, bits in enumerate(table.coverage(ranked).bits()):
            rows = unpack_bits(bits, len(table)) & (votes < self.coverage)
            if (table.labels[rows] == labels[position]).any():
                conditions = set(ranked[position].conditions)
                if not any(general <= conditions for general in kept.values()):
                    kept[position] = conditions
                    votes += rows
        return list(kept)


def chi_squared(rules: rulekit.RuleSet, table: rulekit.Table) -> tuple[rulekit.Array, rulekit.Array]:
    """For each rule, that of its IF with its class, or 0 if it speaks against it; and the most that it could be."""
    counts = table.coverage(rules).counts()
    fits, right = counts.covered / table.total, counts.correct / table.total
    of_class = table.class_totals[table.class_indices(rules)] / table.total
    spread = fits * (1 - fits) * of_class * (1 - of_class)
    scale = table.effective_rows / np.where(spread > 0, spread, np.inf)
    by_chance = fits * of_class
    return scale * (right - by_chance).clip(min=0) ** 2, scale * (np.minimum(fits, of_class) - by_chance) ** 2


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Cmar


@rulekit.hookimpl
def rulekit_models() -> Iterator[type[rulekit.Model]]:
    yield WeightedVote
