"""The selector `alerts`: a few stand-alone rules, any of which flags a row."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat

import rulekit
from rulekit.flagging import FlaggingOptions
from rulekit.helpers import PYTHON_ONLY, Functions, Purpose, Section, Stage
from rulekit.optimising import BudgetedOptimiser
from rulekit_plugins.selectors.alerts.objective import MOST_RULES, Objective
from rulekit_plugins.selectors.alerts.sections import sections


class Alerts(FlaggingOptions, BudgetedOptimiser):
    """Choose a few rules that flag one class: for the best F1, or to catch the most within a budget.

    A row is flagged if any rule covers it. Prices are in positive rows, and are taken off those that are caught.
    """

    name: ClassVar[str] = "alerts"
    api_version: ClassVar[int] = 3
    result_noun: ClassVar[str] = "set"
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    honours_monotone: ClassVar[bool] = True
    gives_model: ClassVar[bool] = True
    restates_then: ClassVar[bool] = True
    takes_positive: ClassVar[bool] = True
    purpose: ClassVar[Purpose] = "flagging"

    beta: Annotated[float, Field(ge=0.001, le=1000)] | None = Field(
        None, description="With no limit, F-beta is maximised: recall counts this many times as much. 1 by default."
    )
    max_rules: Annotated[int, Field(ge=0, le=MOST_RULES)] | None = Field(
        8, description=f"The most rules, pinned ones included: up to {MOST_RULES}."
    )
    pinned: Path | rulekit.RuleSet | None = Field(None, description="A file of rules that stay in the set, on top.")
    rule_price: NonNegativeFloat | None = Field(
        None, description="The positive rows that a rule must catch to pay. By default, about what luck could catch."
    )
    condition_price: NonNegativeFloat | None = Field(
        None, description="The same for each condition. By default it follows rule_price."
    )
    constraints: Annotated[Functions, PYTHON_ONLY] = Field(
        (), description="Functions that take the MIP's variables and return cvxpy constraints."
    )
    engine: Literal["auto", "search", "mip"] = Field(
        "auto", description="auto is search, unless there are constraints."
    )
    shortlist: Annotated[int, Field(ge=1, le=300)] = Field(40, description="The most rules that the MIP is given.")

    @pydantic.model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.beta is not None and self.limits:
            raise ValueError(f"beta has no effect with {' and '.join(self.limits)}: within a limit, only recall counts")
        if self.engine == "search" and self.constraints:
            raise ValueError("constraints need the MIP, so leave out engine=search")
        if not self.uses_mip and self.shortlist != type(self).model_fields["shortlist"].default:
            raise ValueError("shortlist has no effect without engine=mip or constraints")
        return self

    @property
    def uses_mip(self) -> bool:
        return self.engine == "mip" or bool(self.constraints)

    @classmethod
    def examples(cls, table: rulekit.Table, folder: Path) -> Iterable[Self]:
        positive = table.classes[-1]
        return [cls(positive=positive), cls(positive=positive, max_rate=0.6)]

    def check(self, table: rulekit.Table) -> None:
        Objective(self, table)

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.AlertSet:
        from rulekit_plugins.selectors.alerts.solving import solve

        return solve(self, rules, table, context)

    @classmethod
    def rehearse(cls, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> None:
        cls(max_rate=0.4).select(rules, table, context)

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.alerts.solving import for_whole

        return for_whole(self, rules, sample, whole, context)

    def report_sections(self, run: rulekit.Run, stage: Stage) -> Iterator[Section]:
        if stage is run.stages[-1]:  # else the set has been changed since
            yield from sections(self, stage.facts, run.sample is not None)


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Alerts
