"""The alert set: rules with no order, any of which flags a row."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from rulekit import formats
from rulekit.deciding import AnyRule, Lookup
from rulekit.deciding.arrays import first_two
from rulekit.errors import InputError, plural
from rulekit.model import outcomes, statements
from rulekit.model.description import Description, LineBars, LineColumn, LineCounts
from rulekit.model.models import Model
from rulekit.model.records import (
    Counted,
    Record,
    SavedCounts,
    SavedValue,
    checked_counts,
    validated,
)
from rulekit.model.sets import RuleSet
from rulekit.rules.condition import Condition
from rulekit.rules.scripts import Script, Statement, format_rivals
from rulekit.table.table import Table
from rulekit.values import Array, Value, plain_value, value_order


class AlertSetRecord(Counted):
    """A row is positive if any rule covers it."""

    classes: list[SavedValue] | None = None
    positive: SavedValue = Field(description="The class of a flagged row.")
    flagged: SavedCounts | None = Field(None, description="The training rows that were flagged, by class.")


class AlertSet(Model):
    """Rules that flag a row if any of them covers it.

    A flagged row is `positive`, and any other is `default`. Only the IFs of `rules` are used.
    `captured` has the training rows that were flagged and then those that were not, by class, or is None.
    """

    name = "alert-set"
    title = "Alert rules"
    record_schema = AlertSetRecord

    def __init__(self, rules: RuleSet, positive: Value, default: Value, target: str) -> None:
        positive, self.default = plain_value(positive), plain_value(default)
        if positive == self.default:
            raise InputError(f"Flagged rows and the others cannot both be {self.default!r}.")
        self.labels = positive, self.default
        readout = Lookup(self.labels, sorted(self.labels, key=value_order), positive=positive)
        self._assemble(self._with_thens(rules, [Condition(target, "==", positive)], 0), target, AnyRule(), readout)

    @property
    def metrics(self) -> tuple[str, ...]:
        return "precision", "recall", "flagged"

    def with_rules(self, rules: RuleSet) -> Self:
        return type(self)(rules, *self.labels, str(self.target))

    def counted(self, table: Table) -> Self:
        table = table.read_as(self.remembered)
        positive, default = (table.classes[table.class_index(label)] for label in self.labels)
        result = type(self)(self._counted_set(self.as_set(), table), positive, default, str(table.target))
        captured = table.coverage(result).captured()
        sides = np.vstack([captured[:-1].sum(axis=0), captured[-1]])
        return result._taking(table.classes, *outcomes.training_counts(sides, table))

    def _taking(self, classes: Sequence[Value], captured: Array | None, row_weight: float) -> Self:
        """Take on training counts, and the probabilities that follow from them."""
        self.captured, self.row_weight = captured, row_weight
        self.readout = outcomes.smoothed_lookup(self.labels, classes, captured, row_weight, self.positive)
        return self

    @property
    def probabilities(self) -> Array:
        """For a flagged row, and then for any other, the probability of each class."""
        return self.probabilities_at(np.arange(2))

    def to_record(self) -> Record:
        record: Record = {"classes": self.classes, "positive": self.positive, "default": self.default}
        if self.captured is not None:
            flagged, others = self.captured.tolist()
            record |= {"flagged": flagged, "default_captured": others, "row_weight": self.row_weight}
        return record

    @classmethod
    def from_record(cls, rules: RuleSet, record: Record) -> Self:
        saved = validated(AlertSetRecord, record)
        model = cls(rules, saved.positive, saved.default, saved.target)
        classes = outcomes.checked_classes(saved.classes, model.labels)
        counts = {f'"{name}"': record.get(name) for name in ("flagged", "default_captured")}
        return model._taking(classes, checked_counts(counts, len(classes)), saved.row_weight)

    @property
    def opening_lines(self) -> list[str]:
        return [f"FLAG {format_rivals(str(self.target), *self.labels)}"]

    @property
    def outcome_texts(self) -> list[str]:
        return self._stated_texts()[:-1]

    def _footing(self) -> list[str]:
        evidence = statements.evidence_lines(self.labels, self.classes, self.captured, self.row_weight)
        if self.captured is None:
            return evidence
        flagged, others = (statements.format_rows(side, self.classes) for side in self.captured)
        return [f"ROWS {flagged} FLAGGED, {others} NOT FLAGGED", *evidence]

    @classmethod
    def recognises(cls, script: Script) -> bool:
        return script.opens_with("FLAG")

    @classmethod
    def from_text(cls, script: Script) -> Self:
        target, labels = script.opening("FLAG", lambda line: (line.name(), line.rivals()))
        wanted = Condition(target, "==", labels[0])

        def read_then(line: Statement) -> None:
            if line.conditions() != [wanted]:
                raise InputError(f"each of these rules must end in THEN {wanted}.")

        evidence, rows = statements.Evidence(script), script.statement("ROWS", _read_sides)
        rules = RuleSet.from_rules(script.rules(target, read_then).rules)
        script.finish()
        return cls(rules, *labels, target)._taking(*evidence.settled(labels, rows or [None, None]))

    def describe(self, counts: LineCounts, usual: Description) -> Description:
        """What the rules flag together, and what each adds."""
        table, positive = counts.table, self.classes.index(self.labels[0])
        outcome, sought = table.thens[positive], table.class_totals[positive]
        first, second = first_two(table.coverage(self))
        is_flagged, is_sought = first < len(self), table.labels == positive
        only_rule = np.where(is_flagged & (second == len(self)), first, -1)
        caught, caught_alone = counts.by_class[:, positive], table.tally(np.where(is_sought, only_rule, -1), len(self))
        profile = pd.DataFrame(
            {
                "flagged": counts.rows,
                "caught": caught,
                "precision": counts.values,
                "recall": caught / sought,
                "flagged_alone": table.tally(only_rule, len(self)),
                "caught_alone": caught_alone,
            }
        )
        remarks = [
            f"flags {plural(rows, 'row')}, {plural(right, 'right', 'right')} ({formats.percent(precision)}); "
            f"only it catches {formats.count(alone)}"
            if rows
            else "flags no row"
            for rows, right, precision, alone in zip(counts.rows, caught, counts.values, caught_alone, strict=True)
        ]
        false_alarms, hits = table.tally(np.where(is_flagged, is_sought, -1), 2)
        overall = (
            f"Together they flag {formats.count(false_alarms + hits)} of the {plural(table.total, 'training row')}, "
            f"and catch {formats.count(hits)} of the {formats.count(sought)} with {outcome}."
        )
        rows, _, rate = usual.columns
        recalls, alone = list(map(formats.percent, profile["recall"])), list(map(formats.count, caught_alone))
        return dataclasses.replace(
            usual,
            subject=plural(len(self), "alert rule"),
            aim=("flag", f"the rows that may have {outcome}"),
            overall=overall if is_flagged.any() else "No training row is flagged.",
            findings=[],
            remarks=remarks,
            legend=f"A rule flags every training row that it fits, and is right for those with {outcome}. "
            "'Only it catches' counts the right ones that no other rule flags.",
            columns=[
                rows._replace(label="Rows it flags"),
                rate._replace(label="Precision"),
                LineColumn("Recall", recalls, f"The share of all training rows with {outcome} that it catches."),
                LineColumn("Only it catches", alone, "The rows that would be missed without it."),
            ],
            bars=LineBars(
                "the training rows that each rule flags",
                ["caught by it alone", "caught by others too", "false alarms"],
                np.column_stack([caught_alone, caught - caught_alone, counts.rows - caught]).clip(min=0),
                against=2,
            ),
            profile=profile,
        )


def _read_sides(line: Statement) -> list[dict[Value, float]]:
    flagged = statements.read_rows(line)
    line.need(r"flagged\s*,", "FLAGGED and a comma")
    others = statements.read_rows(line)
    line.need(r"not\s+flagged\b", "NOT FLAGGED")
    return [flagged, others]
