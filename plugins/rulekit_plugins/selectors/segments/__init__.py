"""The selector `segments`: the strongest groups of rows that do not repeat one another."""

from collections.abc import Iterable, Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

import rulekit
from rulekit.helpers import FarValues, Purpose, Section, Share, Stage
from rulekit_plugins.selectors.segments import candidates, figures
from rulekit_plugins.selectors.segments.choosing import Chooser
from rulekit_plugins.selectors.segments.contrast import Rows

_SIDES = {"high": [1], "low": [0], "both": [0, 1]}  # as positions in a number's `thens`
_FEWEST_ROWS = 10  # fewer could be one family


class Segments(rulekit.Selector):
    """The strongest groups that describe different rows, each readable alone and more than chance.

    It finds where a class is common, where a number is high or low or, without a target, which things go together.
    """

    name: ClassVar[str] = "segments"
    api_version: ClassVar[int] = 2
    purpose: ClassVar[Purpose | None] = "groups"
    result_title: ClassVar[str] = "Segments"
    restates_then: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = True
    takes_positive: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    honours_monotone: ClassVar[bool] = True

    max_rules: PositiveInt = Field(8, description="The most segments.")
    positive: rulekit.Value | None = Field(
        None, description="The class to find segments of. By default the rarer of two, or any of more."
    )
    direction: Literal["high", "low", "both"] = Field(
        "high", description="Whether to look for a high or a low mean of a number, or rate of one of two classes."
    )
    max_overlap: Share = Field(
        0.5, description="The most that two segments may overlap: the rows in both, over the rows in either."
    )
    min_new: Share = Field(0.25, description="The least share of a segment's rows that are in none above it.")
    max_p_value: Annotated[float, Field(gt=0, le=1)] = Field(
        0.05, description="The largest p-value, corrected for all rules that could have been tried."
    )
    min_rows: PositiveInt | None = Field(
        None,
        description="The fewest rows in a segment, whatever their weights. "
        "By default 10, though a group of far values may have fewer.",
    )
    min_coverage: Share = Field(0.0, description="The least share of all rows in a segment.")
    max_coverage: Share = Field(1.0, description="The largest share of all rows in a segment.")
    min_difference: NonNegativeFloat = Field(
        0.0, description="The least by which a segment's rate, from 0 to 1, or its mean differs from the overall one."
    )

    @property
    def limits(self) -> candidates.Limits:
        given = self.model_dump(include=set(candidates.Limits.__annotations__))
        return candidates.Limits(**given | {"min_rows": self.min_rows or _FEWEST_ROWS})

    def check(self, table: rulekit.Table) -> None:
        self.thens(table)
        if self.min_coverage > self.max_coverage:
            raise rulekit.InputError("min_coverage is above max_coverage, so no segment could meet both.")
        if table.numbers is None and self.min_difference >= 1:
            raise rulekit.InputError(
                f"min_difference is a difference of rates, so it must be below 1, not {self.min_difference:g}. "
                "Five percentage points are 0.05."
            )

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.segments.far import with_far_values

        if FarValues.are_in(table, rules):
            return with_far_values(self, rules, table, table, context)
        return self.choose(rules, table, context)

    def choose(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        """On the target's values as they are."""
        rows, limits = Rows.of(table), self.limits
        standing = candidates.standing_out(rules, rows, self.thens(table), limits, context)
        chooser = Chooser(standing, rows, limits)
        while len(chooser.chosen) < self.max_rules and chooser.add_next():
            context.progress("choosing", len(chooser.chosen), self.max_rules)
        if len(rules) and len(chooser.chosen) < self.max_rules:
            context.warn(chooser.why_no_more())
        chosen = standing.rules.take([choice.position for choice in chooser.chosen])
        return figures.with_figures(chosen, chooser.chosen, rows, context)

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.RuleSet:
        from rulekit_plugins.selectors.segments.far import with_far_values
        from rulekit_plugins.selectors.segments.recounting import within_limits

        if whole.has_far_values or FarValues.are_in(sample, rules):
            return with_far_values(self, rules, sample, whole, context)
        return within_limits(self.choose(rules, sample, context), whole, self.limits, context)

    def report_sections(self, run: rulekit.Run, stage: Stage) -> Iterable[Section]:
        return figures.sections(run)

    def thens(self, table: rulekit.Table) -> list[int] | None:
        """The positions in `table.thens` that a segment may have. None if rules keep their own."""
        if table.target is None:
            if self.positive is not None or self.direction != "high":
                raise rulekit.InputError("'positive' and 'direction' need a target. Name one with --target.")
            return None
        if len(table.thens) == 2:
            positive = table.positive_index(self.positive)
            return sorted(positive if side else 1 - positive for side in _SIDES[self.direction])
        if self.direction != "high":
            raise rulekit.InputError(
                f"'direction' needs a number or two classes, and {table.target!r} has {len(table.classes)} classes."
            )
        if self.positive is None and table.options.positive is None:
            return list(range(len(table.classes)))
        return [table.positive_index(self.positive)]


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Segments
