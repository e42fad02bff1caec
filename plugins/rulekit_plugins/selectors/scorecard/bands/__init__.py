"""The selector `bands`: a scorecard with a block of bands for each column.

`slots` cuts each column finely. `curves` fits a smooth curve to each, all together. `merging` joins neighbouring slots
into the few bands that follow a curve best, and `solving` fits their points.
"""

from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field, FiniteFloat, PositiveInt

import rulekit
from rulekit.helpers import Many, Purpose
from rulekit_plugins.selectors.scorecard.options import BaseScore, CardSelector, PointsToDouble, Price


class BandsSelector(CardSelector):
    """Make a scorecard with a block for each column, of bands that do not overlap and have round edges.

    The candidates say which columns it may use, and near which thresholds.
    """

    name: ClassVar[str] = "bands"
    purpose: ClassVar[Purpose] = "bands"
    takes_many_classes: ClassVar[bool] = False
    rounds_thresholds: ClassVar[bool] = True

    base_score: BaseScore = 500
    points_to_double: PointsToDouble = 20
    max_rules: Annotated[int, Field(ge=0, le=200)] = Field(80, description="The most bands, in all blocks together.")
    max_blocks: PositiveInt | None = Field(None, description="The most columns. By default, as many as pay their way.")
    cuts: dict[str, Many[FiniteFloat | str]] = Field(
        {}, description="Your own edges, such as {age=[30,44]}, as in the data option. Such a block is always kept."
    )
    rule_price: Price | None = Field(
        None, description="What each further band must gain, in nats. By default it follows the data."
    )
    shrinkage: Annotated[float, Field(ge=0.001, le=1e6)] = Field(
        1, description="A multiple of the default pull of points towards their neighbours and towards 0."
    )

    def check(self, table: rulekit.Table) -> None:
        super().check(table)
        table = self.with_cuts(table)
        for name in self.cuts:
            table.cuts(table.fitted(rulekit.Condition(name, "is present")).column)

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.Scorecard:
        return self.select_for_whole(rules, table, table, context)

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.Scorecard:
        from rulekit_plugins.selectors.scorecard.bands.solving import solve

        return solve(self, rules, self.with_cuts(sample), whole, context)

    def with_cuts(self, table: rulekit.Table) -> rulekit.Table:
        return table.with_options(cuts={**table.options.cuts, **self.cuts}) if self.cuts else table


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield BandsSelector
