"""What the rules file holds in order to plan for new rows. It has sums and conditions, and no row."""

from typing import Annotated, Self

import pydantic
from pydantic import Field

from rulekit import Condition, Value
from rulekit_plugins.selectors.achievability.domain import Cost, Domain, FileEntry

HIGHEST_CHANCE = 0.995
"""So that no action promises certainty."""

_Conditions = Annotated[tuple[Condition, ...], Field(alias="if")]


class SavedTree(FileEntry):
    """A row's place in `log_odds` has bit n set if it meets condition n."""

    conditions: _Conditions
    log_odds: tuple[float, ...]

    @pydantic.model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.log_odds) != 2 ** len(self.conditions):
            raise ValueError("a tree needs log odds for each way to meet its conditions")
        return self


class SavedChance(FileEntry):
    """The log odds of the outcome for a row as it is: `base`, plus those of each tree."""

    base: float
    trees: tuple[SavedTree, ...]


class SavedCase(FileEntry):
    """Rows that need just these `changes` and meet these conditions. Adding `shift` to their log odds gives `gain`."""

    changes: tuple[str, ...]
    conditions: _Conditions
    starts: tuple[Condition, ...]
    """The values that nominal columns were seen to move from."""
    shift: float
    reach: float
    before: float
    gain: float
    low: float
    high: float


class SavedAction(FileEntry):
    conditions: _Conditions
    cases: tuple[SavedCase, ...]


class SavedTargets(FileEntry):
    """The values that a column moves to, ascending, and for each the `mean` that it gives other columns."""

    values: tuple[Value, ...]
    means: dict[str, tuple[float | None, ...]]


class Content(FileEntry):
    domain: Domain
    max_cost: Cost
    targets: dict[str, SavedTargets]
    chance: SavedChance
    actions: tuple[SavedAction, ...]

    @pydantic.model_validator(mode="after")
    def _moves_only_levers(self) -> Self:
        if stable := self.targets.keys() - set(self.domain.changeable):
            raise ValueError(f"the domain does not let {min(stable)!r} change")
        return self

    @property
    def columns(self) -> list[str]:
        """Those that a plan reads."""
        tests = [action.conditions for action in self.actions]
        tests += [case.conditions + case.starts for action in self.actions for case in action.cases]
        tests += [tree.conditions for tree in self.chance.trees]
        return list(
            dict.fromkeys([*self.domain.reads(self.targets), *(each.column for some in tests for each in some)])
        )
