"""Comparing two sets of rules on the same rows."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import pandas as pd

from rulekit.auditing.audits import pieces_to_count
from rulekit.auditing.batch import Batch, Piece, Rules, as_rules, files_among
from rulekit.auditing.changes import Changes, ComparisonCounts, changed_rows, count_changes
from rulekit.auditing.comparison_document import comparison_document
from rulekit.auditing.comparison_figures import ComparisonFigures, class_rows, comparison_figures
from rulekit.auditing.equivalence import Equivalence, equivalence
from rulekit.auditing.groups import Period
from rulekit.auditing.target import target_of
from rulekit.auditing.wording import Setting, label_notes, step_notes, unfamiliar_notes
from rulekit.document import Document
from rulekit.errors import InputError
from rulekit.host.reporting import Result
from rulekit.model.judging import judged_on
from rulekit.model.models import Model
from rulekit.model.new_rows import Rows, input_names
from rulekit.model.sets import RuleSet
from rulekit.values import value_text


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result, ComparisonFigures):
    """What changes when new rules replace old ones. docs/auditing.md describes each table."""

    inputs: tuple[Path, ...]
    notes: list[str]
    _compared: list[RuleSet]
    _setting: Setting
    _again: Callable[[], "Comparing"]

    @functools.cached_property
    def document(self) -> Document:
        old, new = self._compared
        return comparison_document(self, old, new, self._setting, self.notes)

    def changes(self) -> Iterator[pd.DataFrame]:
        """Stream the rows whose answer changes, as `--out changes.csv` has them. It reads the data again."""
        return self._again().changes()


@overload
def compare(old: Rules, new: Rules, *, time_limit: float | None = None, **options: Any) -> Equivalence: ...


@overload
def compare(
    old: Rules,
    new: Rules,
    data: Rows,
    target: str | None = None,
    *,
    by: str | None = None,
    period: Period | None = None,
    **options: Any,
) -> Comparison: ...


def compare(
    old: Rules, new: Rules, data: Rows | None = None, target: str | None = None, **options: Any
) -> Comparison | Equivalence:
    """Compare two models, or two plain sets, on a frame, a file or baskets. The other arguments are as in `audit`.

    With no data, prove that two lists always decide alike, or find a row for each way in which they differ.
    `time_limit` is the seconds that this may take.
    """
    if data is None:
        return equivalence(old, new, options.pop("time_limit", None), {"target": target, **options})
    return Comparing(old, new, data, target, **options).result()


class Comparing:
    """One pass over the rows. Take `changes` first if they are wanted, and then `result`."""

    def __init__(self, old: Rules, new: Rules, data: Rows, target: str | None = None, **options: Any) -> None:
        if options.pop("time_limit", None) is not None:
            raise InputError("'time_limit' is for the proof that is made with no data. Leave out one or the other.")
        given = [as_rules(each, data, options) for each in (old, new)]
        self._rules, self._notes = judged_on(given, data, target, options.pop("flag", None), options)
        before, after = self._rules
        _check_comparable(before, after, has_target=bool(target))
        self._again = functools.partial(Comparing, before, after, data, target, **options)
        by, period = options.pop("by", None), options.pop("period", None)
        self._batch = Batch(self._rules, data, by, period, {"target": target, **options})
        self.inputs = files_among(old, new, *given, *self._batch.places)
        self._counts: ComparisonCounts | None = None
        self._pieces: Iterator[tuple[Piece, Changes]] | None = None

    def changes(self) -> Iterator[pd.DataFrame]:
        """The input's columns and then ours. There is at least one frame, and only a sole one is empty."""
        old, new = self._rules
        lines, has_any = pd.DataFrame(), False
        self._pieces = self._counted(self._batch)  # the rows themselves, even from an engine
        for piece, changes in self._pieces:
            added = changed_rows(old, new, piece, changes, self._batch.outcome.classes[: self._batch.outcome.known])
            cells = self._batch.cells(piece).iloc[added.index.to_numpy()]
            names = input_names(cells.columns, added.columns)
            lines = pd.concat([cells.set_axis(names, axis=1), added.set_axis(cells.index)], axis=1)
            if len(lines):
                has_any = True
                yield lines
        if not has_any:
            yield lines

    def result(self) -> Comparison:
        for _ in self._pieces or self._counted(pieces_to_count(self._batch)):
            pass
        batch, counts = self._batch, self._counts
        assert counts is not None  # a batch with no rows is refused
        figures = comparison_figures(self._rules, counts, batch.outcome, batch.groups, batch.positive)
        notes = [
            *batch.notes,
            *self._notes,
            *label_notes(self._rules, batch, figures.rows, figures.labelled_rows, class_rows(counts, batch.outcome)),
            *unfamiliar_notes(self._rules, counts.unfamiliar, figures.rows),
            *step_notes(self._rules),
        ]
        return Comparison(
            **vars(figures),
            inputs=self.inputs,
            notes=notes,
            _compared=self._rules,
            _setting=Setting.of(batch),
            _again=self._again,
        )

    def _counted(self, pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Changes]]:
        old, new = self._rules
        for piece in pieces:
            counts, changes = count_changes(old, new, piece, self._batch.outcome.classes)
            self._counts = counts if self._counts is None else self._counts + counts
            yield piece, changes


def _check_comparable(old: RuleSet, new: RuleSet, has_target: bool) -> None:
    if isinstance(old, Model) != isinstance(new, Model):
        plain = "new" if isinstance(old, Model) else "old"
        raise InputError(
            f"The {plain} rules are a plain set, which predicts nothing, and the others are a model. Compare two "
            "models, or two plain sets. A last line of ELSE makes a list of typed rules."
        )
    if not isinstance(old, Model) or not isinstance(new, Model):
        return
    if bool(old.classes) != bool(new.classes):
        raise InputError("One model predicts classes and the other a number, so they cannot be compared.")
    targets = {target.casefold() for rules in (old, new) if (target := target_of(rules))}
    if len(targets) > 1 and not has_target:
        raise InputError(
            f"The old model predicts {old.target!r}, and the new one {new.target!r}. If those are one thing, name "
            "its column as 'target'."
        )
    if old.gives_actions and new.gives_actions:
        return
    if len(old.classes) > 1 < len(new.classes) and {*map(value_text, old.classes)}.isdisjoint(
        map(value_text, new.classes)
    ):
        raise InputError(
            f"The models share no class: the old one has {old.classes[0]!r}, and the new one {new.classes[0]!r}."
        )
