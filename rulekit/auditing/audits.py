"""Auditing rules on new rows."""

import functools
import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rulekit.auditing.audit_document import audit_document
from rulekit.auditing.audit_figures import AuditFigures, audit_figures
from rulekit.auditing.batch import Batch, Piece, Rules, as_rules, files_among
from rulekit.auditing.chance import Limits
from rulekit.auditing.counts import count_piece
from rulekit.auditing.groups import Period
from rulekit.auditing.movements import ColumnWatch
from rulekit.auditing.sides import baseline_of
from rulekit.auditing.target import is_about_a_number
from rulekit.auditing.wording import Setting, label_notes, step_notes
from rulekit.document import Document
from rulekit.host.reporting import Result
from rulekit.model.judging import judged_on
from rulekit.model.new_rows import Rows
from rulekit.model.sets import RuleSet
from rulekit.rules.condition import Condition
from rulekit.values import Value


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result, AuditFigures):
    """How some rules do on new rows, beside how they did in training. docs/auditing.md describes each table."""

    inputs: tuple[Path, ...]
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
    limits: Mapping[str, float] | None = None,
    flag: Iterable[Value] | None = None,
    **options: Any,
) -> Audit:
    """Check rules, or a file of them, on rows or baskets. A file is read in pieces, and an engine counts its own rows.

    `by` names a column to split the rows by, and dates are split by `period`. `limits` changes how large a change
    must be to count as drift. `options` are the data options of how to read, and `weight`, `count`, `positive`, `group`
    and `time`. The target, weight, count and group are by default those of training.

    For a policy, `flag` lists the actions that count as catching the positive class.
    """
    checked = Limits.checked(limits)
    (loaded,), flag_notes = judged_on([as_rules(rules, data, options)], data, target, flag, options)
    batch = Batch([loaded], data, by, period, {"target": target, **options})
    watch = ColumnWatch(batch)
    pieces = pieces_to_count(batch, None if batch.groups is None or batch.are_baskets else watch)
    counts = functools.reduce(operator.add, (count_piece(loaded, piece, batch.outcome.classes) for piece in pieces))
    figures = audit_figures(batch, counts, watch, checked)
    notes = [
        *batch.notes,
        *flag_notes,
        *label_notes([loaded], batch, figures.rows, figures.labelled_rows, figures.classes["rows"].to_numpy()),
        *_unlabelled_drift(batch, figures),
        *step_notes([loaded]),
        *_what_the_file_lacks(loaded, figures),
    ]
    inputs = files_among(rules, loaded, *batch.places)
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


def pieces_to_count(batch: Batch, watch: ColumnWatch | None = None) -> Iterator[Piece]:
    """Groups of rows if an engine holds them, and otherwise the rows. `watch` gets the sums of their columns."""
    if batch.can_be_summed:
        from rulekit.auditing.engine import summed_pieces  # which loads Narwhals

        yield from summed_pieces(batch, watch)
        return
    for piece in batch:
        if watch is not None:
            watch.add(piece)
        yield piece
