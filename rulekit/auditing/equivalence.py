"""Comparing two lists with no data."""

import collections
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from rulekit.auditing import proofs
from rulekit.auditing.batch import Rules, as_rules, files_among
from rulekit.auditing.comparison_document import edit_counts, edits_section
from rulekit.auditing.edits import edits
from rulekit.auditing.wording import MOST_LINES, cut_short, line_name, plain
from rulekit.document import Document, Grid, Section
from rulekit.errors import listed, plural
from rulekit.host.reporting import Result
from rulekit.model.new_rows import input_names
from rulekit.model.policy_description import NO_ACTION
from rulekit.proving import DEFAULT_SECONDS
from rulekit.proving.differences import MOST_WAYS, differences

_VERSION = 1  # of the record
_OF_A_WAY = ("old_rule", "old", "new_rule", "new")


@dataclass(frozen=True, eq=False, repr=False)
class Equivalence(Result):
    """Whether two lists always decide alike. docs/reviewing.md describes each field."""

    differences: list[dict[str, Any]]
    undecided: list[int | str]
    rules: pd.DataFrame
    inputs: tuple[Path, ...]
    notes: list[str]
    _scope: str

    @property
    def equivalent(self) -> bool | None:
        """None if that is undecided."""
        return False if self.differences else None if self.undecided else True

    def changes(self) -> Iterator[pd.DataFrame]:
        """The example rows, as `--out changes.csv` has them."""
        cells = pd.DataFrame([way["example"] for way in self.differences], dtype=object)
        ways = pd.DataFrame(self.differences, columns=list(_OF_A_WAY), dtype=object)
        yield pd.concat([cells.set_axis(input_names(cells.columns, _OF_A_WAY), axis=1), ways], axis=1)

    @functools.cached_property
    def document(self) -> Document:
        lead = [f"{self._verdict()} {self._scope}", edit_counts(self.rules)]
        sections = [edits_section(self.rules, is_whole=False)] if (self.rules["edit"] != "kept").any() else []
        sections += [self._ways()] if self.differences else []
        record = {"format": "rulekit-equivalence", "version": _VERSION, "equivalent": self.equivalent}
        record |= {name: vars(self)[name] for name in ("differences", "undecided", "rules", "notes")}
        return Document("Comparison of old and new rules, with no data", lead, sections, self.notes, plain(record))

    def _verdict(self) -> str:
        open_lines = f"the rows of {listed(map(line_name, self.undecided))} among the old rules"
        if not self.differences:
            return (
                f"It is undecided whether they always decide alike, on {open_lines}."
                if self.undecided
                else "They always decide alike."
            )
        moves = dict.fromkeys(
            f"from {way['old'] or NO_ACTION} to {way['new'] or NO_ACTION}" for way in self.differences
        )
        rest = f"Whether there are more is undecided, on {open_lines}." if self.undecided else ""
        return f"They differ in {plural(len(self.differences), 'way')}: rows can go {listed(moves)}. {rest}".rstrip()

    def _ways(self) -> Section:
        """Each pair of outcomes has its turn, so that none is cut off."""
        seen, turns = collections.Counter[object](), []
        for way in self.differences:
            seen[way["old"], way["new"]] += 1
            turns.append(seen[way["old"], way["new"]])
        places = sorted(sorted(range(len(turns)), key=turns.__getitem__)[: max(MOST_LINES, len(seen))])
        rows = [
            [str(way["old_rule"]), way["old"] or NO_ACTION, str(way["new_rule"]), way["new"] or NO_ACTION, way["where"]]
            for way in map(self.differences.__getitem__, places)
        ]
        grid = Grid(["Old rule", "Gives", "New rule", "Now gives", "Example"], rows)
        return Section(
            "How they differ", [grid, proofs.MADE_UP, *cut_short(len(rows), len(turns), "some of each kind")]
        )


def equivalence(old: Rules, new: Rules, time_limit: float | None, options: Mapping[str, Any]) -> Equivalence:
    proofs.refuse_options_of_rows(options)
    before, after = (proofs.with_orders(as_rules(each, None, options), options) for each in (old, new))
    seconds = DEFAULT_SECONDS if time_limit is None else time_limit
    found = differences(before, after, seconds)
    old_names, new_names = proofs.line_labels(before), proofs.line_labels(after)
    old_outcomes, new_outcomes = before.line_outcomes, after.line_outcomes
    ways = [
        {
            "old_rule": old_names[way.old],
            "old": old_outcomes[way.old],
            "new_rule": new_names[way.new],
            "new": new_outcomes[way.new],
            "example": way.example.row,
            "where": proofs.example_in_words(way.example),
        }
        for way in found.ways
    ]
    notes = list(proofs.time_note(bool(found.undecided), seconds))
    if found.is_cut_short:
        notes.append(f"After {MOST_WAYS:,} ways, further ones were sought only between outcomes that had none yet.")
    return Equivalence(
        differences=ways,
        undecided=[old_names[line] for line in found.undecided],
        rules=edits(before, after),
        inputs=files_among(old, new, before, after),
        notes=notes,
        _scope=proofs.scope_of_proofs(found.declared),
    )
