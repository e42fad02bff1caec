"""The selector `rrs`: the Rule-Relevance Score."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

import rulekit
from rulekit.helpers import Section, Stage
from rulekit_plugins.selectors.rrs.section import SCORE, TERM_MEANINGS, relevance_section

Term = Literal["coverage", "sparsity", "association", "perfect_coverage", "perfect_association"]
TERMS: tuple[Term, ...] = get_args(Term)
_FiveWeights = Annotated[tuple[NonNegativeFloat, ...], Field(min_length=5, max_length=5)]


class Rrs(rulekit.Selector):
    """Score rules by how much, how widely and how rarely covered their rows are, and keep the best."""

    name: ClassVar[str] = "rrs"
    api_version: ClassVar[int] = 2
    honours_monotone: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True

    weights: dict[Term, NonNegativeFloat] | _FiveWeights = Field(
        {}, description="The weight of each term, such as {sparsity=0}, or a list of all five. Each is 1 by default."
    )
    percentile: float = Field(50, ge=0, le=100, description="Keep the rules that score at least this percentile.")
    min_score: float | None = Field(None, description="Also keep only the rules that score at least this.")
    max_rules: NonNegativeInt | None = Field(None, description="Also keep only this many.")
    as_list: bool = Field(False, description="Give a list, best score first, with the majority class as its default.")

    @classmethod
    def examples(cls, table: rulekit.Table, folder: Path) -> Iterable[Self]:
        return [cls(), cls(as_list=table.target is not None)]

    def builds_list(self) -> bool:
        return self.as_list

    def check(self, table: rulekit.Table) -> None:
        if self.as_list and table.target is None:
            raise rulekit.InputError("as_list needs a target.")

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.rrs.terms import compute_terms

        terms = dict(zip(TERMS, compute_terms(rules, table, context), strict=True))
        weights = list(self._weight_of_each_term().values())
        scores = (np.array(weights) @ np.array(list(terms.values()))).round(12)  # so that equal scores tie
        bar = np.percentile(scores, self.percentile) if len(scores) else 0.0
        context.facts["threshold"] = bar = bar if self.min_score is None else max(bar, self.min_score)
        best_first = np.argsort(-scores, kind="stable")
        kept = rules.with_columns(rrs=scores, **terms).take(best_first[scores[best_first] >= bar][: self.max_rules])
        for name, meaning in {"rrs": SCORE, **TERM_MEANINGS}.items():
            context.describe_column(name, *meaning)
        return kept.as_list(table.majority, table.target) if self.as_list else kept

    def report_sections(self, run: rulekit.Run, stage: Stage) -> Iterable[Section]:
        return relevance_section(run.rules, self._weight_of_each_term())

    def _weight_of_each_term(self) -> dict[str, float]:
        weights = [self.weights.get(term, 1) for term in TERMS] if isinstance(self.weights, dict) else self.weights
        return dict(zip(TERMS, weights, strict=True))


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Rrs
