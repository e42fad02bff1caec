"""The selector `tune`: the few edits by which a policy catches the most.

`columns` codes the rows at round thresholds, and `problem` says what may be edited. `moves` weighs every single edit of
one policy, `search` goes through sequences of them, and `prices` keeps out luck. `solving` runs these, and `recount`
checks the result with the one evaluator.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat

import rulekit
from rulekit import InputError
from rulekit.flagging import FlaggingOptions, Stakes
from rulekit.helpers import Many, Purpose, Section, Share, Stage, flagging_policy, rules_for
from rulekit.optimising import BudgetedOptimiser
from rulekit_plugins.selectors.tune.sections import sections

DEFAULT_EDITS = 5
MOST_EDITS = 50  # beyond which it is a rewrite, and `alerts` does that better


class Tune(FlaggingOptions, BudgetedOptimiser):
    """Improve a policy with a few edits: by default, to catch the most while it flags no more rows than today.

    An edit drops a rule, moves a threshold, adds or drops a condition, changes a set of values, or adds one of the
    candidates. Rules that do not flag are never edited, and no row is taken from them.
    """

    name: ClassVar[str] = "tune"
    api_version: ClassVar[int] = 3
    result_noun: ClassVar[str] = "policy"
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    honours_monotone: ClassVar[bool] = True
    gives_list: ClassVar[bool] = True
    rounds_thresholds: ClassVar[bool] = True
    restates_then: ClassVar[bool] = True
    takes_positive: ClassVar[bool] = True
    purpose: ClassVar[Purpose] = "flagging"

    policy: Path | rulekit.RuleSet = Field(description="The policy to improve: a sheet, SQL, DMN or any saved list.")
    flag: Many[rulekit.Value] | None = Field(
        None,
        description="The actions that count as catching the positive class. A new rule gets the first. By default, "
        "those whose rows have more than their share of it.",
    )
    max_edits: Annotated[int, Field(ge=0)] | None = Field(
        None, description=f"The most edits: {DEFAULT_EDITS} by default, and up to {MOST_EDITS}. For fewer, any number."
    )
    locked: Many[str] = Field((), description="The ids of rules that are never edited, and from which no row is taken.")
    goal: Literal["catch", "fewer"] = Field(
        "catch",
        description="catch finds the most positives within the limits. fewer only drops rules, as many as it can.",
    )
    max_loss: Share | None = Field(
        None, description="For fewer, the share of the positives that it catches today which may be lost. 0 by default."
    )
    edit_price: NonNegativeFloat | None = Field(
        None, description="The positive rows that an edit must gain to pay. By default, about what luck could gain."
    )

    @pydantic.model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.goal == "fewer" and (unused := [*self.limits, *["edit_price"] * (self.edit_price is not None)]):
            raise ValueError(f"{unused[0]} has no effect with goal=fewer, which goes by max_loss alone")
        if self.goal == "catch" and self.max_loss is not None:
            raise ValueError("max_loss is for goal=fewer")
        if self.goal == "catch" and (self.max_edits or 0) > MOST_EDITS:
            raise ValueError(f"max_edits may be up to {MOST_EDITS}. For a rewrite, try the selector alerts")
        return self

    @property
    def edits(self) -> int:
        """The most, for the goal catch."""
        return DEFAULT_EDITS if self.max_edits is None else self.max_edits

    @classmethod
    def examples(cls, table: rulekit.Table, folder: Path) -> Iterable[Self]:
        tests = [rulekit.Condition(name, "is present") for name in table.features[:2]]
        rules = rulekit.RuleSet.from_rules(rulekit.Rule([each], tests[0]) for each in tests)
        path = Path(tempfile.mkdtemp(dir=folder), "policy.txt")  # each table has a file of its own
        path.write_text(str(rulekit.Policy(rules, ["STOP"] * len(rules), "GO")), encoding="utf-8")
        given = {"policy": path, "flag": "STOP", "positive": table.classes[-1]}
        return [cls(**given, max_edits=2, max_rate=1.0), cls(**given, goal="fewer")]

    def check(self, table: rulekit.Table) -> None:
        Stakes(self, table)
        self.incumbent(table)

    def incumbent(self, table: rulekit.Table, warn: Callable[[str], None] = lambda _: None) -> rulekit.Policy:
        """The policy as it stands, counted on the table."""
        table = table.with_options(positive=table.classes[table.positive_index(self.positive)])
        policy = flagging_policy(rules_for(self.policy, table, {}), table, self.flag, warn)
        if not (keeps := policy.keeps_directions(table)).all():
            raise InputError(f"this rule goes against 'monotone': {policy.rule_lines[int(keeps.argmin())]}")
        if not policy.flag:
            raise InputError("no action has more than its share of the positive class. Name those that flag as 'flag'.")
        try:
            policy.positions_of(self.locked)
        except InputError as error:
            raise InputError(f"locked: {error}") from None
        return policy

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.Policy:
        return self.select_for_whole(rules, table, table, context)

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.Policy:
        from rulekit_plugins.selectors.tune.solving import solve

        return solve(self, rules, sample, whole, context)

    @classmethod
    def rehearse(cls, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> None:
        policy = rulekit.Policy(rules.take([0]), ["STOP"], "GO")
        cls(policy=policy, flag=("STOP",), max_edits=1).select(rules, table, context)

    def report_sections(self, run: rulekit.Run, stage: Stage) -> Iterator[Section]:
        yield from sections(self, stage.facts, run)


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Tune
