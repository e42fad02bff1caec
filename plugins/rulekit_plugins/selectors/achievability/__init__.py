"""The selector `achievability`: action rules that people can follow, and that would help them.

`domain` is the user's account of what can change, and `levers` puts it in a table's units. `following` finds the rows
that can follow a rule. `relevance` is the paper's test of a rule, and `evidence` estimates its gain. `selecting` runs
them in turn. `saving` fills the records of `saved`, from which `planner` makes plans.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Self

import pydantic
from pydantic import Field

import rulekit
from rulekit import helpers
from rulekit.helpers import Purpose, Section, Share, Stage
from rulekit_plugins.selectors.achievability.domain import Change, Cost, Domain, Effect, Ordered
from rulekit_plugins.selectors.achievability.levers import checked_levers
from rulekit_plugins.selectors.achievability.planner import GainPlanner, action_plan
from rulekit_plugins.selectors.achievability.wording import action_sections

__all__ = ["Achievability", "Change", "Domain", "Effect", "Ordered", "action_plan"]


class Achievability(rulekit.Selector):
    """Keep the action rules that rows can really follow, and whose changes raise the chance of the outcome.

    Each gets its gain, with an interval. Saved as .json, they plan for new rows: see rulekit plan.
    """

    name: ClassVar[str] = "achievability"
    api_version: ClassVar[int] = 3
    honours_monotone: ClassVar[bool] = True
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    purpose: ClassVar[Purpose] = "actions"
    rewrites: ClassVar[bool] = True
    tests_itself: ClassVar[bool] = True
    gives_artifacts: ClassVar[tuple[str, ...]] = ("actions", "plan")
    result_title: ClassVar[str] = "Action rules"

    domain: Path | Domain = Field(description="The TOML file that says what can change. In Python, also a Domain.")
    positive: rulekit.Value = Field(description="The class that rows should move to.")
    min_achievability: Share = Field(0, description="The least share of all rows that are relevant to a rule.")
    max_cost: Cost = Field("difficult", description="The costliest change to allow: easy, normal or difficult.")
    max_p_value: Annotated[float, Field(gt=0, le=1)] = Field(
        0.01, description="How likely luck alone may be to yield an action. 1 turns the test off, as in the paper."
    )

    @pydantic.field_validator("domain", mode="before")
    @classmethod
    def _domain_from_entries(cls, domain: object) -> object:
        return Domain(**domain) if isinstance(domain, dict) else domain

    @classmethod
    def examples(cls, table: rulekit.Table, folder: Path) -> Iterable[Self]:
        return [cls(domain=Domain(columns=dict.fromkeys(table.features[:3], "actionable")), positive=table.classes[-1])]

    @classmethod
    def planner(cls, rules: rulekit.RuleSet) -> helpers.Planner:
        return GainPlanner(rules)

    def focus(self) -> Sequence[str]:
        return self._domain().changeable

    def check(self, table: rulekit.Table) -> None:
        positive, domain = table.class_index(self.positive), self._domain()
        try:
            checked_levers(domain, table, positive)
        except rulekit.InputError as error:
            raise rulekit.InputError(f"{self.domain if isinstance(self.domain, Path) else 'domain'}: {error}") from None

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.achievability.selecting import Selection, Settings

        positive = table.class_index(self.positive)
        settings = Settings(
            self.name, self._domain(), positive, self.min_achievability, self.max_cost, self.max_p_value
        )
        return Selection(settings, table, context).of(rules)

    def report_sections(self, run: rulekit.Run, stage: Stage) -> Iterable[Section]:
        return action_sections(run.rules, were_tested=self.max_p_value < 1)

    def _domain(self) -> Domain:
        return Domain.load(self.domain) if isinstance(self.domain, Path) else self.domain


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Achievability
