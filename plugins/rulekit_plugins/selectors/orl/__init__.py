"""The selector `orl`: optimized rule lists."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt

import rulekit
from rulekit.helpers import PYTHON_ONLY, ClassWeight, Functions, Grid, Meaning, Purpose, Section, Share, Stage, plural
from rulekit.optimising import BudgetedOptimiser
from rulekit_plugins.selectors.orl.objective import Objective

_ROUNDING = 1e-9
_HOW = "Each rule and condition is priced in wrong rows, so it is kept only if it saves more errors than it costs."


class Orl(BudgetedOptimiser):
    """Choose and order a few rules so that errors plus penalties are least, and try to prove it.

    The objective is weighted errors + rule_penalty * rules + condition_penalty * conditions. Penalties are in rows.
    """

    name: ClassVar[str] = "orl"
    api_version: ClassVar[int] = 3
    result_noun: ClassVar[str] = "list"
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    honours_monotone: ClassVar[bool] = True
    gives_list: ClassVar[bool] = True
    purpose: ClassVar[Purpose] = "list"
    when_never_predicted: ClassVar[str] = "If that matters, raise the class_weight in orl."

    rule_penalty: NonNegativeFloat | None = Field(
        None, description="The cost of a rule. By default it follows the rarer classes, and what chance could gain."
    )
    condition_penalty: NonNegativeFloat | None = Field(
        None, description="The cost of a condition. By default it follows the rarer classes."
    )
    class_weight: ClassWeight = Field(
        {}, description="The cost of an error on a row of each class, such as {yes=5}, or balanced."
    )
    column_penalty: dict[str, NonNegativeFloat] = Field(
        {}, description="Paid once if any rule uses the column, such as {income=10}."
    )
    length_penalty: dict[NonNegativeInt, NonNegativeFloat] | None = Field(
        None,
        description="Paid if the list has more than so many rules, such as {3=10}. Steps add up. "
        "Unless rule_penalty or max_rules is set, passing 12 costs as much as two more rules.",
    )
    max_rules: NonNegativeInt | None = Field(None, description="The most rules, not counting the default.")
    min_captured: NonNegativeFloat = Field(
        0,
        description="The fewest training rows, by weight, that a rule may decide. Pinned rules and the default are "
        "exempt.",
    )
    pinned: Path | rulekit.RuleSet | None = Field(None, description="A file of rules that stay on top, in order.")
    positive: rulekit.Value | None = Field(None, description="The class that the two limits below are about.")
    max_false_positive_rate: Share | None = Field(
        None, description="The largest share of other training rows to call positive."
    )
    min_recall: Share | None = Field(None, description="The least share of positive training rows to find.")
    constraints: Annotated[Functions, PYTHON_ONLY] = Field(
        (), description="Functions that take the MIP's variables and return cvxpy constraints."
    )
    engine: Literal["auto", "search", "mip"] = Field(
        "auto", description="auto is search, unless an option needs the MIP."
    )
    formulation: Literal["compact", "paper"] | None = Field(
        None, description="The MIP to solve: compact by default, or paper."
    )
    shortlist: Annotated[int, Field(ge=1, le=300)] = Field(40, description="The most rules that the MIP is given.")
    memory: pydantic.PositiveInt = Field(512, description="The megabytes that branch and bound may use.")

    @pydantic.model_validator(mode="after")
    def _options_agree(self) -> Self:
        limited = self.max_false_positive_rate is not None or self.min_recall is not None
        if limited and self.positive is None:
            raise ValueError("max_false_positive_rate and min_recall need positive, the class that they are about")
        if self.positive is not None and not limited:
            raise ValueError("positive has no effect without max_false_positive_rate or min_recall")
        if self.engine == "search" and (self.constraints or self.formulation):
            raise ValueError("constraints and formulation need the MIP, so leave out engine=search")
        return self

    @property
    def uses_mip(self) -> bool:
        return self.engine == "mip" or bool(self.constraints or self.formulation)

    def check(self, table: rulekit.Table) -> None:
        Objective(self, table, rulekit.RuleSet.from_rules([]))

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleList:
        from rulekit_plugins.selectors.orl.solving import solve

        table.class_indices(rules)  # refuses rules that predict anything else
        rules = _keeping_directions(rules, table, context)
        return solve(self, rules, table, context)

    @classmethod
    def rehearse(cls, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> None:
        from rulekit_plugins.selectors.orl.search import rehearse_proof

        rehearse_proof(cls(), rules, table, context)

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.orl.solving import for_whole

        return for_whole(self, rules, sample, whole, context)

    def report_sections(self, run: rulekit.Run, stage: Stage) -> Iterator[Section]:
        if stage is run.stages[-1] and run.rules.ordered:  # else the list has been taken apart since
            yield _objective_section(run.rules, stage.facts)


def _keeping_directions(rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
    keeps = table.keeps_directions(rules)
    if keeps.all():
        return rules
    passed_over = context.facts["against_monotone"] = int((~keeps).sum())
    context.warn(
        f"Passed over {passed_over:,} of {plural(len(rules), 'candidate')} for going against monotone. "
        "The list and its bound are among the others."
    )
    return rules.take(keeps)


def _objective_section(rules: rulekit.RuleSet, facts: dict[str, float]) -> Section:
    """The objective of the list that `orl` gave, term by term."""
    count, conditions = len(rules), int(rules.lengths.sum())
    terms: list[tuple[str, float]] = [
        ("Errors on the training rows", facts["errors"]),
        (f"{plural(count, 'rule')} at {facts['rule_penalty']:g} each", count * facts["rule_penalty"]),
        (
            f"{plural(conditions, 'condition')} at {facts['condition_penalty']:g} each",
            conditions * facts["condition_penalty"],
        ),
    ]
    others = facts["objective"] - sum(cost for _, cost in terms)
    if others > _ROUNDING * facts["objective"]:
        terms.append(("Penalties on length and columns", others))
    terms.append(("Objective", facts["objective"]))
    grid = Grid(["Term", "In rows"], terms)
    return Section("What the list costs", [grid], terms=[Meaning("In rows", _HOW)], technical=True)


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Orl
