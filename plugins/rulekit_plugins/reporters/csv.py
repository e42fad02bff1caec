"""The reporter `csv`."""

from collections.abc import Iterator
from typing import ClassVar

import pandas as pd

import rulekit


class Csv(rulekit.Reporter):
    """A line for each rule with its measures, for a spreadsheet. The run's notes are in the last column."""

    name: ClassVar[str] = "csv"
    api_version: ClassVar[int] = 2
    suffixes: ClassVar[tuple[str, ...]] = (".csv",)

    def report(self, run: rulekit.Run) -> Iterator[str]:
        rules = run.rules
        frame = rules.to_frame().astype(object)
        frame.insert(0, "rule", pd.Series(range(1, len(rules) + 1), dtype=object), allow_duplicates=True)
        if isinstance(rules, rulekit.RuleList) and rules.captured is not None:
            frame.loc[len(rules), ["rule", "then"]] = ["default", rules.else_line.removeprefix("ELSE ")]
            frame = frame.assign(
                **{f"captured_{label}": counts for label, counts in zip(rules.classes, rules.captured.T, strict=True)}
            )
        if notes := " ".join(filter(None, [run.proof, *run.notes])):
            frame = frame.reindex(range(max(len(frame), 1))).assign(notes=pd.Series([notes]))
        return rulekit.spreadsheet_csv([frame])


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Csv
