"""A model on the rows that it was developed on and on later ones, side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulekit import formats
from rulekit.document import Grid, Meaning, Paragraph, Part, Section
from rulekit.measuring.metrics import VALIDATORS_METRICS
from rulekit.measuring.question import Question
from rulekit.measuring.results import Figure, figures
from rulekit.measuring.stability import STABILITY, ColumnBins, stability_index
from rulekit.measuring.tallies import tally_model
from rulekit.measuring.training import band_count, bands_at, one_rule_each
from rulekit.model.models import Model
from rulekit.table.counting import Summand
from rulekit.table.table import Table
from rulekit.values import Array

_SIDES = ("development", "later")


@dataclass(frozen=True, eq=False)
class Periods:
    """`figures` has those of each side by name. `stability` has the index of the model's answers, and `columns` that
    of each column that it tests."""

    facts: pd.DataFrame
    """For each side: its `rows`, its `first` and `last` time, and its `outcome`, which is a rate or a mean."""
    figures: dict[str, dict[str, Figure]]
    stability: float
    columns: dict[str, float]
    outcome: str | None
    whose: str

    @staticmethod
    def of(model: Model, development: Table, later: Table, whose: str) -> "Periods":
        """Both are in memory, and name a `time`. `whose` says in a sentence which model this is."""
        tables = dict(zip(_SIDES, (development, later), strict=True))
        names = list(dict.fromkeys([*model.metrics, *(VALIDATORS_METRICS if model.ranks else ())]))
        questions = {side: Question.of(model, table) for side, table in tables.items()}
        found = {side: figures(tally_model(model, tables[side], each), each, names) for side, each in questions.items()}
        facts = pd.DataFrame({side: _facts(table, questions[side]) for side, table in tables.items()})
        columns = {
            str(name): float(stability_index(*(_in_bins(bins, table) for table in tables.values())))
            for name, bins in ColumnBins.of(model).items()
        }
        of_answers = float(stability_index(*(_in_bands(model, table) for table in tables.values())))
        outcome = None if model.positive is None else questions["later"].outcome
        return Periods(facts, found, of_answers, columns, outcome, whose)

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each metric, and a column for each side."""
        return pd.DataFrame(
            {side: {name: each.value for name, each in own.items()} for side, own in self.figures.items()}
        )

    def record(self) -> dict[str, Any]:
        table = pd.concat([self.facts, self.scores.astype(object)])
        sides = table.where(table.notna(), None).to_dict()
        return {**sides, "stability_index": self.stability, "stability_by_column": self.columns}  # type: ignore[dict-item]

    @property
    def section(self) -> Section:
        facts = self.facts.T
        rows = [
            ["Period", *(" to ".join(map(str, ends)) for ends in zip(facts["first"], facts["last"], strict=True))],
            ["Rows", *map(formats.count, facts["rows"])],
        ]
        if facts["outcome"].notna().all():
            label, form = (
                ("Mean", formats.amount) if self.outcome is None else (f"Rate of {self.outcome}", formats.percent)
            )
            rows.append([label, *map(form, facts["outcome"])])
        for name, later in self.figures["later"].items():
            sides = self.figures["development"][name], later
            cells = [formats.with_interval(each.value, each.low, each.high, each.format) for each in sides]
            rows.append([later.label[:1].upper() + later.label[1:], *cells])
        indices = [("The model's answers", self.stability), *sorted(self.columns.items(), key=lambda each: -each[1])]
        parts: list[Part] = [
            Grid(["", "Development", "Later"], rows),
            Grid(["", "Stability index"], [[name, formats.three_places(index)] for name, index in indices]),
            Paragraph(f"{self.whose} {STABILITY}"),
        ]
        terms = [Meaning(each.label, each.meaning) for each in self.figures["later"].values()]
        return Section("Development and later rows", parts, terms=terms)


def _facts(table: Table, question: Question) -> "pd.Series[Any]":
    """As objects, so that whole numbers stay whole."""
    times, outcome = table.column(str(table.options.time)), np.nan
    held = times.distinct[times.tally(None) > 0].tolist()
    if table.numbers is not None:
        outcome = float(np.average(table.numbers, weights=table.weights))
    elif question.positive is not None:
        outcome = float(table.tally(table.labels, len(question.classes))[question.positive] / table.total)
    first, last = (times.decode(held[end]) if held else None for end in (0, -1))
    return pd.Series({"rows": table.total, "first": first, "last": last, "outcome": outcome}, dtype=object)


def _in_bins(bins: ColumnBins, table: Table) -> Array:
    passed = table.coverage(one_rule_each(bins.conditions)).sums([Summand()]).by_rule[:, 0]
    rows = bins.rows(dict(zip(bins.conditions, passed.tolist(), strict=True)), table.total)
    return np.asarray(rows * (table.effective_rows / table.total))


def _in_bands(model: Model, table: Table) -> Array:
    edges = model.training.band_edges if model.training else ()
    return np.bincount(bands_at(model, model.levels(table), edges), table.evidence, band_count(model, edges))
