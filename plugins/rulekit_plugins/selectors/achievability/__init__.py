"""The selector `achievability`: action rules that people can follow (AARUDIA)."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import pydantic
from pydantic import Field

import rulekit
from rulekit_plugins.selectors.achievability.domain import COSTS, Change, Cost, Domain, Effect, Ordered
from rulekit_plugins.selectors.achievability.levers import Lever, make_levers
from rulekit_plugins.selectors.achievability.plan import ActionPlan, action_plan
from rulekit_plugins.selectors.achievability.wording import MEANINGS, actions_section, in_words

__all__ = ["Achievability", "Change", "Domain", "Effect", "Ordered", "action_plan"]

_REASONS = {
    "other_class": "predict another class",
    "no_action": "test no column that can change",
    "nobody_to_change": "have no row that fits their stable conditions and needs a change",
    "change_not_allowed": "need a change that the domain does not allow",
    "too_costly": "need a change dearer than max_cost",
    "undone_by_effects": "no longer fit after the side effects",
    "classifier_doubts": "leave no row more likely positive than not",
    "below_min_achievability": "fall short of min_achievability",
}


class Achievability(rulekit.Selector):
    """Keep the action rules that rows can really follow, and that would probably help them.

    Rules come out with the most followable first, and the reporter plan lists what each row should change.
    """

    name: ClassVar[str] = "achievability"
    api_version: ClassVar[int] = 2
    honours_monotone: ClassVar[bool] = True
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    gives_artifacts: ClassVar[tuple[str, ...]] = ("actions", "plan")
    result_title: ClassVar[str] = "Action rules"

    domain: Path | Domain = Field(description="The TOML file that says what can change. In Python, also a Domain.")
    positive: rulekit.Value = Field(description="The class that rows should move to.")
    min_achievability: rulekit.Share = Field(
        0, description="The least share of all rows that can follow a rule. At 0, one row is enough."
    )
    max_cost: Cost = Field("difficult", description="The dearest change to allow: easy, normal or difficult.")

    @pydantic.field_validator("domain", mode="before")
    @classmethod
    def _domain_from_entries(cls, domain: object) -> object:
        return Domain(**domain) if isinstance(domain, dict) else domain

    @classmethod
    def examples(cls, table: rulekit.Table, folder: Path) -> Iterable[Self]:
        return [cls(domain=Domain(columns=dict.fromkeys(table.features[:3], "actionable")), positive=table.classes[-1])]

    def check(self, table: rulekit.Table) -> None:
        self._levers(table)

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.achievability.relevance import Judge

        positive, (domain, levers) = table.class_index(self.positive), self._levers(table)
        for_positive, has_action = table.class_indices(rules) == positive, rules.uses(levers)
        dropped = Counter(other_class=int((~for_positive).sum()), no_action=int((for_positive & ~has_action).sum()))
        candidates = rules.take(for_positive & has_action)
        judge = Judge(table, positive, levers, domain.conflicts, COSTS.index(self.max_cost))
        by_cost = np.zeros((len(candidates), len(COSTS)))
        for done, (position, verdict) in enumerate(judge.verdicts(candidates)):
            context.progress("judging rules", done, len(candidates))
            by_cost[position] = verdict.by_cost
            dropped.update([verdict.failed] if verdict.failed else [])
        relevant = table.as_counts(by_cost.sum(axis=1))
        kept = np.flatnonzero((relevant > 0) & (relevant >= rulekit.least_count(self.min_achievability, table.total)))
        dropped["below_min_achievability"] = int(np.count_nonzero(relevant)) - len(kept)
        confidence = table.coverage(candidates.take(kept)).counts().measure("confidence")
        kept = kept[np.lexsort([-confidence, -relevant[kept]])]
        result = candidates.with_columns(relevant=relevant, achievability=relevant / table.total).take(kept)
        result = result.with_columns(**in_words(result, by_cost[kept], levers))
        for name, meaning in MEANINGS.items():
            context.describe_column(name, *meaning)

        context.facts["dropped"] = {reason: dropped[reason] for reason in _REASONS}
        context.artifacts |= {"actions": _by_text(result), "plan": ActionPlan(judge)}
        if len(result):
            context.warn("These are associations in the data, not proof that a change causes the outcome.")
        elif len(rules):
            reasons = "; ".join(f"{dropped[reason]:,} {words}" for reason, words in _REASONS.items() if dropped[reason])
            context.warn(f"No rule survives: {reasons}.")
        return result

    def report_sections(self, run: rulekit.Run, stage: rulekit.Stage) -> Iterable[rulekit.Section]:
        return actions_section(run.rules)

    def _levers(self, table: rulekit.Table) -> tuple[Domain, dict[str, Lever]]:
        positive = table.class_index(self.positive)
        domain = Domain.load(self.domain) if isinstance(self.domain, Path) else self.domain
        try:
            return domain, make_levers(domain, table, positive)
        except rulekit.InputError as error:
            raise rulekit.InputError(f"{self.domain if isinstance(self.domain, Path) else 'domain'}: {error}") from None


def _by_text(rules: rulekit.RuleSet) -> pd.DataFrame:
    """The artifact `actions`."""
    frame = rules.to_frame()
    texts = [f"IF {left} THEN {right}" for left, right in zip(frame["if"], frame["then"], strict=True)]
    actions = frame[["who", "change", "cost", "relevant", "achievability"]].set_axis(texts)
    return actions[~actions.index.duplicated()]


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Achievability
