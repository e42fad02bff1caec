"""Auditing rules on new rows."""

import functools
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulekit.auditing.audit_document import audit_document
from rulekit.auditing.audit_figures import AuditFigures, audit_figures
from rulekit.auditing.batch import Batch, Piece
from rulekit.auditing.counts import count_piece
from rulekit.auditing.finding import Finding, Rules, as_rules, files_among
from rulekit.auditing.groups import Period
from rulekit.auditing.outcome import is_about_a_number
from rulekit.auditing.sides import baseline_of
from rulekit.auditing.wording import Setting, label_notes, step_notes
from rulekit.document import Document
from rulekit.model.new_rows import Rows
from rulekit.model.rulesets import RuleSet
from rulekit.rules.condition import Condition


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Finding, AuditFigures):
    """How some rules do on new rows, beside how they did in training. docs/auditing.md describes each table."""

    notes: list[str]
    _audited: RuleSet
    _setting: Setting

    @functools.cached_property
    def document(self) -> Document:
        return audit_document(self, self._audited, self._setting, self.notes)


def audit(
    rules: Rules,
    data: Rows,
    target: str | None = None,
    *,
    by: str | None = None,
    period: Period | None = None,
    **options: Any,
) -> Audit:
    """Check rules, or a file of them, on rows or baskets. A file is read in pieces, and an engine counts its own rows.

    `by` names a column to split the rows by, and dates are split by `period`. `options` are the data options of how
    to read, and `weight`, `count` and `positive`. The target, weight and count are by default those of training.
    """
    loaded = as_rules(rules)
    batch = Batch([loaded], data, by, period, {"target": target, **options})
    counts = functools.reduce(operator.add, (count_piece(loaded, piece) for piece in pieces_to_count(batch)))
    figures = audit_figures(loaded, counts, batch.outcome, batch.groups, batch.positive)
    notes = [
        *batch.notes,
        *label_notes([loaded], batch, figures.rows, figures.labelled_rows, figures.classes["rows"].to_numpy()),
        *_unlabelled_drift(batch, figures),
        *step_notes([loaded]),
        *_what_the_file_lacks(loaded, figures),
    ]
    inputs = files_among(rules, *batch.places)
    return Audit(**vars(figures), inputs=inputs, notes=notes, _audited=loaded, _setting=Setting.of(batch))


def has_training_figures(rules: RuleSet) -> bool:
    return baseline_of(rules, 1) is not None


def _unlabelled_drift(batch: Batch, figures: AuditFigures) -> Iterator[str]:
    """Rows with no outcome may always have been unlike the others, as refused applicants are. Or they are the newest,
    and have really changed. The counts cannot tell which."""
    if figures.drifted and 0 < figures.labelled_rows < figures.rows * (1 - 1e-12) and "target" in batch.columns:
        labelled = Condition(batch.columns["target"], "is present")
        yield f"Every training row had an outcome. To compare only such rows with them, add {labelled} to 'where'."


def _what_the_file_lacks(rules: RuleSet, figures: AuditFigures) -> Iterator[str]:
    if rules.training is None and not np.isnan(figures.training_rows):
        means = " Nor do they hold each line's training mean." if is_about_a_number(rules) and rules.ordered else ""
        yield (
            "These rules hold no training figures of their columns, so a changed column shows only through unfamiliar "
            f"cells and the rules that test it.{means} A new run on the training rows saves them."
        )


def pieces_to_count(batch: Batch) -> Iterator[Piece]:
    """Groups of rows if an engine holds them, and otherwise the rows."""
    if not batch.can_be_summed:
        return iter(batch)
    from rulekit.auditing.engine import summed_pieces  # which loads Narwhals

    return summed_pieces(batch)
