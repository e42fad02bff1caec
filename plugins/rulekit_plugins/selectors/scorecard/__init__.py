"""The selector `scorecard`: a few rules whose points add up."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, ClassVar, TypeAlias

from pydantic import Field

import rulekit
from rulekit import helpers
from rulekit.helpers import (
    ClassWeight,
    FarValues,
    Paragraph,
    Purpose,
    Section,
    Stage,
    format_cell,
    format_conditions,
    plural,
)
from rulekit.optimising import BudgetedOptimiser, amended

_Positive: TypeAlias = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Price: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_ONLY_FOR_CLASSES = {"base_score", "base_odds", "points_to_double", "class_weight"}


class ScorecardSelector(BudgetedOptimiser):
    """Choose a few rules and give each points, which add up to a score for one of two classes, or to a number.

    It minimises log loss, or squared error, plus a price for each rule and condition. Prices are in nats.
    """

    name: ClassVar[str] = "scorecard"
    api_version: ClassVar[int] = 3
    result_noun: ClassVar[str] = "card"
    needs_target: ClassVar[bool] = True
    gives_model: ClassVar[bool] = True
    purpose: ClassVar[Purpose] = "sum"
    restates_then: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = True
    takes_positive: ClassVar[bool] = True
    takes_many_classes: ClassVar[bool] = False
    honours_weights: ClassVar[bool] = True
    honours_monotone: ClassVar[bool] = True

    max_rules: Annotated[int, Field(ge=0, le=60)] = Field(12, description="The most rules, pinned ones included.")
    positive: rulekit.Value | None = Field(
        None, description="The class that a high score stands for. By default, the rarer."
    )
    pinned: Path | rulekit.RuleSet | None = Field(
        None, description="A file of rules that are always on the card. Their points are fitted with the others."
    )
    base_score: Annotated[float, Field(ge=-1e9, le=1e9)] = Field(
        50, description="The score at which the odds of positive are base_odds to 1."
    )
    base_odds: _Positive = Field(1, description="The odds of positive at base_score, such as 0.05 for 1 to 20.")
    points_to_double: Annotated[float, Field(ge=1, le=1e6)] = Field(
        5, description="The points that double the odds. With more, less is lost to rounding."
    )
    class_weight: ClassWeight = Field(
        {},
        description="The cost of an error on a row of each class, such as {yes=5}, or balanced. It moves the cutoff.",
    )
    rule_price: _Price | None = Field(
        None, description="What a rule of one condition must gain. By default it follows what chance could gain."
    )
    condition_price: _Price | None = Field(
        None, description="What each further condition must gain. By default it follows what chance could gain."
    )
    shrinkage: Annotated[float, Field(ge=0.001, le=1e6)] | None = Field(
        None, description="How hard points are pulled towards 0. By default, harder where there are many weak effects."
    )

    def check(self, table: rulekit.Table) -> None:
        if table.numbers is None:
            self.scale(table)
        else:
            table.positive_index(self.positive)  # refuses any
            if given := list(self.model_dump(include=_ONLY_FOR_CLASSES, exclude_defaults=True)):
                raise rulekit.InputError(
                    f"{given[0]} is for two classes, and {table.target!r} is a number, whose points are in its own "
                    "unit. Leave the option out, or give the target 'cuts'."
                )
        self.pinned_rules(table)

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.Scorecard:
        from rulekit_plugins.selectors.scorecard.far_values import with_far_values
        from rulekit_plugins.selectors.scorecard.solving import solve, with_floor

        if FarValues.are_in(table, rules):
            return with_far_values(self, rules, table, table, context)
        return amended(lambda: solve(self, rules, table, context), lambda card: with_floor(card, table, context))

    @classmethod
    def rehearse(cls, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> None:
        cls().select(rules, table, context)

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.scorecard.far_values import with_far_values
        from rulekit_plugins.selectors.scorecard.solving import for_whole, with_floor

        if whole.has_far_values or FarValues.are_in(sample, rules):
            return with_far_values(self, rules, sample, whole, context)
        return amended(
            lambda: for_whole(self, rules, sample, whole, context), lambda card: with_floor(card, whole, context)
        )

    def report_sections(self, run: rulekit.Run, stage: Stage) -> Iterator[Section]:
        if stage.is_proved and stage.rules_out:
            cost = format_cell(stage.facts["rounding_cost"])
            text = f"It is of the choice of rules, with points before rounding. Rounding adds {cost} to the objective."
            if "floor" in stage.facts:
                text += " It is also before the floor, which can only lessen the errors on these rows."
            yield Section("What the proof covers", [Paragraph(text)], technical="floor" not in stage.facts)

    def scale(self, table: rulekit.Table) -> tuple[rulekit.Odds, int]:
        """For classes: how scores become probabilities, and the least score that predicts the positive class."""
        positive = table.positive_index(self.positive)
        odds = rulekit.Odds(
            table.classes, table.classes[positive], self.base_score, self.base_odds, self.points_to_double
        )
        costs = table.class_costs(self.class_weight).tolist()
        ratio = costs[positive] / costs[1 - positive]
        if not 0 < ratio < math.inf:
            raise rulekit.InputError("class_weight: one weight is too many times the other.")
        return odds, odds.cutoff(ratio)

    def pinned_rules(self, table: rulekit.Table) -> rulekit.RuleSet:
        pinned = helpers.pinned_rules(self.pinned, table).distinct_ifs()
        if len(pinned) > self.max_rules:
            raise rulekit.InputError(
                f"pinned has {plural(len(pinned), 'rule')}, and max_rules is {self.max_rules}. Raise max_rules."
            )
        if not (is_open := table.ways_open_to(pinned).any(axis=1)).all():
            conditions = format_conditions(pinned[int(is_open.argmin())].conditions)
            raise rulekit.InputError(f"pinned: points of either sign would go against monotone for IF {conditions}.")
        return pinned


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield ScorecardSelector
