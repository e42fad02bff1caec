"""The selector `risk`: a list whose lines each give a rate or a mean."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import Field, NonNegativeInt

import rulekit
from rulekit.helpers import ClassWeight, FarValues, Purpose
from rulekit.optimising import BudgetedOptimiser

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Risk(BudgetedOptimiser):
    """Rank rows with a short list whose lines each give a rate, or a mean, falling from top to bottom.

    The objective is log loss, or squared error over twice the target's variance, plus the prices of rules and
    conditions. Both are summed over rows, and are in nats.
    """

    name: ClassVar[str] = "risk"
    api_version: ClassVar[int] = 3
    result_noun: ClassVar[str] = "list"
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    honours_monotone: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = True
    takes_positive: ClassVar[bool] = True
    gives_list: ClassVar[bool] = True
    restates_then: ClassVar[bool] = True
    purpose: ClassVar[Purpose] = "ranking"
    when_never_predicted: ClassVar[str] = (
        "The rates still rank the rows. To predict it on the top lines, set class_weight in risk."
    )

    falling: bool = Field(
        True,
        description="No line's rate or mean is above the one before it, groups of far values aside. "
        "More than two classes need false.",
    )
    positive: rulekit.Value | None = Field(
        None, description="The class whose rate the lines give. By default, the rarer of two."
    )
    max_rules: NonNegativeInt | None = Field(
        None,
        description="The most rules, with the pinned ones and without the default. "
        "By default 8 for two classes, and 12 for a number or more classes.",
    )
    pinned: Path | rulekit.RuleSet | None = Field(
        None, description="A file of rules that stay on top, in order. Only their IFs are used."
    )
    min_captured: _Amount | None = Field(
        None,
        description="The fewest training rows, by weight, that a rule may decide. Pinned rules and the default are "
        "exempt. Unless it is set, every line needs a handful.",
    )
    class_weight: ClassWeight = Field(
        {},
        description="The cost of an error on a row of each class, such as {yes=5}, or balanced. "
        "It changes the class that a line predicts, and never its rate.",
    )
    rule_price: _Amount | None = Field(
        None, description="The loss that a rule must save, in nats. By default it follows what chance could save."
    )
    condition_price: _Amount | None = Field(None, description="The same for each of its conditions.")

    @classmethod
    def examples(cls, table: rulekit.Table, folder: Path) -> Iterator[Self]:
        if table.numbers is not None or len(table.classes) == 2:
            yield cls()
        yield cls(falling=False)

    def check(self, table: rulekit.Table) -> None:
        from rulekit_plugins.selectors.risk.objective import Objective

        # Far values must not decide whether pinned rules fall, so that waits until those are set aside.
        Objective(self.model_copy(update={"falling": False}) if table.has_far_values else self, table)

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.risk.far_values import with_far_values
        from rulekit_plugins.selectors.risk.solving import solve

        if FarValues.are_in(table, rules):
            return with_far_values(self, rules, table, table, context)
        return solve(self, rules, table, context)

    @classmethod
    def rehearse(cls, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> None:
        cls().select(rules, table, context)

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.risk.far_values import with_far_values
        from rulekit_plugins.selectors.risk.solving import for_whole

        if whole.has_far_values or FarValues.are_in(sample, rules):
            return with_far_values(self, rules, sample, whole, context)
        return for_whole(self, rules, sample, whole, context)


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Risk
