"""The reporter `plan`."""

from collections.abc import Iterator
from typing import ClassVar

import pandas as pd
from pydantic import Field

import rulekit
from rulekit.helpers import spreadsheet_csv


class Plan(rulekit.Reporter):
    """The action plan as CSV for a spreadsheet: a line for each row, rule and change.

    It lists the run's own rows that lack the outcome. For any other rows, save the actions and use rulekit plan.
    """

    name: ClassVar[str] = "plan"
    api_version: ClassVar[int] = 3
    needs_target: ClassVar[bool] = True
    needs_artifacts: ClassVar[tuple[str, ...]] = ("plan",)

    id: str | None = Field(None, description="The column that identifies rows. By default they are numbered from 1.")
    best: bool = Field(False, description="Keep only each row's best action: the cheapest, then the most probable.")

    def check(self, table: rulekit.Table) -> None:
        if not table.is_in_memory or table.options.sample not in (None, "all"):
            raise rulekit.InputError(
                "it would list only the rows of the sample. Save the actions, and use rulekit plan."
            )
        if self.id is not None:
            table.column(self.id)

    def report(self, run: rulekit.Run) -> Iterator[str]:
        pieces: Iterator[pd.DataFrame] = run.artifacts["plan"].pieces(run.rules, self.id, self.best)
        if any(stage.facts.get("complete") is False for stage in run.stages):
            pieces = (piece.assign(note="the pool of rules is incomplete") for piece in pieces)
        return spreadsheet_csv(pieces)


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Plan
