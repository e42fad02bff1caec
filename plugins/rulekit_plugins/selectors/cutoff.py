"""The selector `cutoff`: where a model that ranks draws its line, and a band of rows to refer."""

from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
import pydantic
from pydantic import Field

import rulekit
from rulekit.deciding import REFER
from rulekit.formats import percent
from rulekit.helpers import ClassWeight, Share, without_noise


class Cutoff(rulekit.Selector):
    """Set the cutoff of a scorecard or a risk list by a volume or by profit, and refer the rows just below it.

    It gives back the model that it is given, with the same scores and probabilities.
    """

    name: ClassVar[str] = "cutoff"
    api_version: ClassVar[int] = 3
    needs_target: ClassVar[bool] = True
    takes_many_classes: ClassVar[bool] = False
    honours_weights: ClassVar[bool] = True
    honours_monotone: ClassVar[bool] = True
    keeps_model: ClassVar[bool] = True

    volume: Share | None = Field(None, description="The largest share of the rows to predict as the positive class.")
    at: float | None = Field(None, description="The cutoff itself: a score or, for a risk list, a rate such as 0.2.")
    class_weight: ClassWeight = Field(
        {},
        description="What a wrong decision costs for a row of each class. Alone, it sets the most profitable cutoff.",
    )
    refer: Share | None = Field(None, description="The largest share of the rows to refer, from the cutoff down.")

    @pydantic.model_validator(mode="after")
    def _one_cutoff(self) -> Self:
        if self.volume is not None and self.at is not None:
            raise ValueError("give volume or at, not both")
        return self

    def check(self, table: rulekit.Table) -> None:
        table.class_costs(self.class_weight)
        if self.volume is None and self.at is None and self.refer is None and not self.class_weight:
            raise rulekit.InputError("give volume, at, class_weight or refer, as in volume=0.1.")
        if self.refer is not None and REFER in (str(label).casefold() for label in table.classes):
            raise rulekit.InputError(f"a referred row could not be told from the class {REFER!r}. Rename that class.")

    @classmethod
    def examples(cls, table: rulekit.Table, folder: object) -> Iterator[Self]:
        yield from (cls(volume=0.3, refer=0.2), cls(class_weight="balanced"))

    def select(self, rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        if not isinstance(rules, rulekit.Model) or not rules.ranks:
            raise rulekit.InputError(
                "these rules do not rank rows by the chance of one of two classes, so they have no cutoff. "
                "Put it after scorecard, bands or risk."
            )
        if self.at is not None and rules.level_count is not None and not 0 <= self.at <= 1:
            raise rulekit.InputError(f"these rules have no score, so at is a rate from 0 to 1, and not {self.at:g}.")
        model = rules.counted(table)
        assert model.positive is not None
        rows = table.grouped(model)
        levels, positive = model.levels(rows), rows.class_index(model.positive)
        negated, places = np.unique(-model.ranks_at(levels), return_inverse=True)
        ranks = np.append(1 - negated[0], -negated)  # from the highest, after one that flags no row
        by_class = rows.tally(2 * places + (rows.labels == positive), 2 * len(negated)).reshape(-1, 2)
        others, positives = np.vstack([[0, 0], by_class.cumsum(axis=0)]).T / rows.total
        volumes = without_noise(others + positives)

        def within(volume: float) -> int:
            return int(np.count_nonzero(volumes <= without_noise(np.array(volume)))) - 1

        if self.at is not None:
            cutoff = self.at
        elif self.volume is not None:
            cutoff = ranks[within(self.volume)]
        elif self.class_weight:
            costs = rows.class_costs(self.class_weight) / rows.class_costs(self.class_weight).max()
            cutoff = ranks[int((costs[positive] * positives - costs[1 - positive] * others).round(12).argmax())]
        else:
            is_flagged = model.predictions_at(levels) == model.classes.index(model.positive)
            cutoff = ranks[int(places[is_flagged].max(initial=-1)) + 1]
        last = int(np.count_nonzero(ranks[1:] >= cutoff))
        lowest = last if self.refer is None else within(volumes[last] + self.refer)
        context.facts |= {"volume": round(float(volumes[last]), 4)}
        if not last and self.volume is None:
            context.warn("No row is flagged, since none reaches the cutoff.")
        elif not last:
            context.warn(f"No row is flagged: the highest ranks alone hold {percent(volumes[1])} of the rows.")
        if self.refer is not None:
            context.facts["referred"] = round(float(volumes[lowest] - volumes[last]), 4)
            if lowest == last:
                context.warn(f"No row is referred, since no band below the cutoff holds at most {percent(self.refer)}.")
        elif getattr(model.readout, "refer", None) is not None:
            context.warn("These rules referred some rows, and with the new cutoff they do not. To go on, give refer.")
        return model.with_cutoff(float(cutoff), None if lowest == last else float(ranks[lowest]))

    def select_for_whole(
        self, rules: rulekit.RuleSet, sample: rulekit.Table, whole: rulekit.Table, context: rulekit.Context
    ) -> rulekit.RuleSet:
        return self.select(rules, whole, context)


@rulekit.hookimpl
def rulekit_selectors() -> Iterator[type[rulekit.Selector]]:
    yield Cutoff
