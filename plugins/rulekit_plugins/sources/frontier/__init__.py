"""The source `frontier`: the optimal frontier miner of Rudin and Ertekin."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

import rulekit
from rulekit.helpers import PYTHON_ONLY, Functions, Items, Miner, Share
from rulekit_plugins.sources.frontier import search
from rulekit_plugins.sources.frontier.band import Band


class Frontier(Miner):
    """The rules that get nearly the most rows right for the rows that they cover. No thresholds to tune."""

    name: ClassVar[str] = "frontier"
    api_version: ClassVar[int] = 2

    max_length: PositiveInt = Field(3, description="The most conditions in IF.")
    max_then_length: PositiveInt = Field(1, description="Without a target, the most conditions in THEN.")
    eta: Share = Field(0.95, description="How near the frontier a rule must be. 1 keeps only rules on it.")
    min_covered: NonNegativeFloat | None = Field(
        None,
        description="A rule of fewer rows is judged as if it had this many. By default a tenth of its class or table.",
    )
    min_then: NonNegativeFloat | None = Field(
        None, description="Without a target, the same floor for the rows of THEN."
    )
    negations: bool = Field(False, description="Also make conditions with !=, and with = 0 for 0/1 columns.")
    thresholds: bool = Field(False, description="Cut numbers with one-sided thresholds, not into bins.")
    engine: Literal["auto", "search", "mip"] = Field(
        "auto", description="auto is search, unless there are constraints."
    )
    constraints: Annotated[Functions, PYTHON_ONLY] = Field(
        (), description="Functions that take the MIP's variables and return cvxpy constraints."
    )

    def check(self, table: rulekit.Table) -> None:
        super().check(table)
        if self.engine == "search" and self.constraints:
            raise rulekit.InputError("constraints need the MIP, so leave out engine=search.")
        if table.target is not None and self.min_then is not None:
            raise rulekit.InputError("min_then applies only without a target.")
        if table.weights is not None and (table.weights % 1 != 0).any():
            raise rulekit.InputError("the frontier is defined on whole counts, so weights must be whole numbers.")

    def generate(self, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        items = Items.of(table, negations=self.negations, thresholds=self.thresholds, zeros=False)
        mine = search.mine
        context.facts["engine"] = "mip" if self.engine == "mip" or self.constraints else "search"
        if context.facts["engine"] == "mip":
            from rulekit_plugins.sources.frontier import mip

            mine = mip.mine
        found = []
        for label in [None] if table.target is None else np.flatnonzero(self.wanted_classes(table)).tolist():
            usual = table.total / 10 if label is None else np.ceil(table.class_totals[label] / 10)
            floors = (usual if floor is None else floor for floor in (self.min_covered, self.min_then))
            found.append(mine(self, items, label, Band(self.eta, *floors), context))
        return rulekit.RuleSet.pool(found or [rulekit.RuleSet.from_rules([])]).in_canonical_order()


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield Frontier
