"""The selector `segments`: the strongest groups of rows that do not repeat one another.

`contrast` measures how a rule's rows differ from the others. `candidates` keeps the rules that stand out alone,
`choosing` takes one after another, and `figures` describes them.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

import rulekit
from rulekit.helpers import FarValues, Purpose, Section, Share, Stage, least_count, plural
from rulekit_plugins.selectors.segments import candidates, figures
from rulekit_plugins.selectors.segments.candidates import SegmentLimits, Standing, have_the_size
from rulekit_plugins.selectors.segments.choosing import SegmentChooser
from rulekit_plugins.selectors.segments.contrast import Population, sides_of

_SIDES = {"high": [1], "low": [0], "both": [0, 1]}  # as positions in a number's `thens`
_FEWEST_ROWS = 10  # fewer could be one family


class Segments(rulekit.Selector):
    """The strongest groups that describe different rows, each readable alone and more than chance.

    It finds where a class is common, where a number is high or low or, without a target, which things go together.
    """

    name: ClassVar[str] = "segments"
    api_version: ClassVar[int] = 3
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
    def limits(self) -> candidates.SegmentLimits:
        given = self.model_dump(include=set(candidates.SegmentLimits.__annotations__))
        return candidates.SegmentLimits(**given | {"min_rows": self.min_rows or _FEWEST_ROWS})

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

        if FarValues.are_in(table, rules):
            return _with_far_values(self, rules, table, table, context)
        return self.choose(rules, table, context)

    def choose(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        """On the target's values as they are."""
        rows, limits = Population.of(table), self.limits
        standing = candidates.standing_out(rules, rows, self.thens(table), limits, context)
        chooser = SegmentChooser(standing, rows, limits)
        while len(chooser.chosen) < self.max_rules and chooser.add_next():
            context.progress("choosing", len(chooser.chosen), self.max_rules)
        if len(rules) and len(chooser.chosen) < self.max_rules:
            context.warn(chooser.why_no_more())
        chosen = standing.rules.take([choice.position for choice in chooser.chosen])
        return figures.with_figures(chosen, chooser.chosen, rows, context)

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.RuleSet:

        if whole.has_far_values or FarValues.are_in(sample, rules):
            return _with_far_values(self, rules, sample, whole, context)
        return _within_limits(self.choose(rules, sample, context), whole, self.limits, context)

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


def _with_far_values(
    options: Segments, pool: rulekit.RuleSet, table: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
) -> rulekit.RuleSet:
    """For a number with far values: the groups of those, and then the segments of the usual rows.

    Segments are chosen on `table`, which is `whole` or a sample of it.
    """
    far = FarValues(table, pool)
    far.ask_about_code()
    limits, rows = options.limits._replace(min_rows=options.min_rows or 1), Population.of(table)
    groups = far.groups.with_columns(p_corrected=far.p_values)
    differences = rows.contrast(groups).difference
    is_wanted = np.isin((far.sides > 0).astype(int), options.thens(table) or []) & have_the_size(groups, rows, limits)
    is_wanted &= (far.p_values <= limits.max_p_value) & (differences >= limits.min_difference)
    kept = _distinct(table.coverage(groups).matrix(), is_wanted, table, limits)[: options.max_rules]
    groups = groups.take(sorted(kept, key=lambda place: -differences[place]))

    is_left = far.is_usual & ~far.in_groups
    parts = [groups]
    if len(groups) < options.max_rules and is_left.any():
        others = options.model_copy(update={"max_rules": options.max_rules - len(groups)})
        with far.choosing_others(context) as inner:
            chosen = others.choose(far.without_groups(pool), table.take(is_left), inner)
        parts.append(chosen.with_thens(table.thens, sides_of(chosen) > 0).with_columns(**chosen.measures))
    for note in far.notes(whole):
        context.warn(note)
    return _within_limits(rulekit.RuleSet.pool(parts), whole, limits, context, any_difference=True)


def _distinct(
    covered: rulekit.Array, is_wanted: rulekit.Array, table: rulekit.Table, limits: SegmentLimits
) -> list[int]:
    """A part of a group is listed above it, so it is kept only if the group is then still a segment of its own."""
    weights = np.ones(len(table)) if table.weights is None else table.weights
    kept: list[int] = []
    for place in np.flatnonzero(is_wanted).tolist():
        shares = (covered[kept] & covered[place]) @ weights / ((covered[kept] | covered[place]) @ weights)
        if (shares <= min(limits.max_overlap, 1 - limits.min_new)).all():
            kept.append(place)
    return kept


def _within_limits(
    chosen: rulekit.RuleSet,
    whole: rulekit.Table,
    limits: SegmentLimits,
    context: rulekit.Context,
    any_difference: bool = False,
) -> rulekit.RuleSet:
    """Of segments that were chosen on some rows, those that keep to the limits on all, with their figures there.

    The p-values stay those of the rows on which the rules were tried. With `any_difference`, no segment is dropped for
    its difference, which far values elsewhere may have turned round.
    """
    rules = rulekit.RuleSet(chosen.vocabulary, chosen.if_ids, chosen.then_ids)
    rows = Population.of(whole.grouped(rules))
    differences = rows.contrast(rules).difference
    differs = (differences > 0) & (differences >= least_count(limits.min_difference, 1))
    chooser = SegmentChooser(
        Standing(rules, differences, chosen.measures["p_corrected"], np.zeros(len(rules)), ""), rows, limits
    )
    for position in np.flatnonzero((differs | any_difference) & have_the_size(rules, rows, limits)).tolist():
        chooser.add_if_distinct(position)
    if dropped := len(rules) - len(chooser.chosen):
        context.warn(
            f"Left out {plural(dropped, 'segment')} that kept to the limits on the rows searched, and not on all rows."
        )
    return figures.with_figures(
        rules.take([choice.position for choice in chooser.chosen]), chooser.chosen, rows, context
    )


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Segments
