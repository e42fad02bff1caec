"""`distil`, and the run that it gives."""

import dataclasses
import html
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rulekit.distilling import fidelity
from rulekit.distilling.fidelity import disagreements, section_of
from rulekit.distilling.lessons import Lessons
from rulekit.distilling.student import Student
from rulekit.distilling.teacher import Teacher
from rulekit.document import Section
from rulekit.errors import InputError, did_you_mean, listed
from rulekit.host.kinds import Selector, Source
from rulekit.host.run import Run
from rulekit.host.stage import Stage
from rulekit.measuring.estimates import NO_ESTIMATE
from rulekit.model.new_rows import Rows
from rulekit.reading.frames import Frame, as_pandas
from rulekit.reading.options import COLUMN_OPTIONS, DataOptions, spelled_as_in
from rulekit.rules.parser import parse_conditions
from rulekit.rules.words import free_name
from rulekit.values import Value, check_seed

_OPTIONS = (
    *COLUMN_OPTIONS,
    "numeric",
    "positive",
    "where",
    "missing",
    "decimal",
    "date_order",
    "percent",
    "unfamiliar",
)
_MOST_NAMED = 5  # columns in a note


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Distilled(Run):
    """A run whose `rules` imitate a model. `estimate` says how closely, on rows that they were not fitted to."""

    disagreements: pd.DataFrame
    """The segments in which the rules are furthest from the model, the widest gap first."""
    _section: Section

    def __str__(self) -> str:
        return str(self.report())

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    @property
    def fidelity(self) -> dict[str, float]:
        """The figures of `estimate`, by name."""
        return {} if self.estimate is None else {figure.name: figure.value for figure in self.estimate.figures}

    @cached_property
    def sections(self) -> list[tuple[Stage, Section]]:
        return [(self.stages[-1], self._section), *super().sections]

    def predict(self, rows: Rows, **options: Any) -> Any:
        return self.rules.predict(_named(rows), **options)

    def predict_one(self, row: Mapping[Any, Any], /, **options: Any) -> dict[str, Any]:
        return self.rules.predict_one(row, **options)

    def predict_proba(self, rows: Rows, **options: Any) -> Any:
        return self.rules.predict_proba(_named(rows), **options)

    def explain(self, rows: Rows, **options: Any) -> Any:
        return self.rules.explain(_named(rows), **options)


def distil(
    model: Any,
    frame: Frame,
    target: str | None = None,
    *,
    select: Iterable[Selector | str] | Selector | str | None = None,
    source: Iterable[Source | str] | Source | str | None = None,
    max_rules: int | None = None,
    features: Sequence[Hashable] | None = None,
    classes: Sequence[Value] | None = None,
    validate: bool = True,
    seed: int = 0,
    **options: Any,
) -> Distilled:
    """A scorecard or a list that imitates `model` on rows like those of `frame`, which needs no label.

    `model` has `predict_proba` or `predict`, or is a function of a frame. The rules test only columns that it reads.
    `target` is what they call the outcome, and a column of that name is left out. `select` and `source` are steps, as
    in a chain. For a model that names neither, `features` are its columns, in order, and `classes` its classes.
    `options` are the data options of how to learn.
    """
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise InputError(f"distil takes no option {unknown[0]!r}.{did_you_mean(unknown[0], _OPTIONS)}")
    check_seed(seed)
    frame = as_pandas(_named(frame))
    by_text = {str(name): name for name in frame.columns}
    if frame.empty or len(by_text) < frame.shape[1]:
        raise InputError("The frame has no rows." if frame.empty else "Two of the frame's columns have the same name.")
    settings = DataOptions.checked(target=target, **options).for_columns(by_text)
    if settings.target is None:
        settings = settings.model_copy(update={"target": free_name("outcome", set(by_text))})

    tested = [each.column for each in parse_conditions(settings.where)] if settings.where else []
    if any(spelled_as_in([str(settings.target)], name) == settings.target for name in tested):
        raise InputError(
            f"where: {settings.target!r} is what the model says. Choose rows by the columns that it reads."
        )

    teacher = Teacher(model, frame, by_text.get(str(settings.target)), features)
    answers = teacher.answers(classes, settings.numeric)
    unread = _unread(list(map(str, teacher.columns_read(np.random.default_rng(seed)))), list(by_text), settings)
    lessons = Lessons(frame.set_axis(list(by_text), axis=1), answers, unread, settings)
    student = Student(lessons, source, select, max_rules, seed)
    run = student.fit()

    notes, estimate = _notes(teacher.name, str(settings.target), student.learns_probabilities, unread), None
    try:
        estimate = fidelity.measure(run.rules, lessons, student, seed) if validate else None
    except InputError as error:
        notes.append(f"{NO_ESTIMATE}. {error}")
    found = disagreements(fidelity.side_by_side(run.rules, lessons, student), lessons, seed)
    # The table's notes come without its target, or a column that the model leans on would be taken for a leak.
    table = lessons.table
    inputs = table.with_options(target=None, ignore=(*table.options.ignore, table.target), monotone={})
    run = dataclasses.replace(run, estimate=estimate, unseen_notes=notes, _whole=inputs)
    fields = {field.name: getattr(run, field.name) for field in dataclasses.fields(run)}
    return Distilled(**fields, disagreements=found, _section=section_of(found, student.positive))


def _named(rows: Any) -> Any:
    """An array's columns are x0, x1 and so on, as the estimators call them."""
    return pd.DataFrame(rows).add_prefix("x") if isinstance(rows, np.ndarray) and rows.ndim == 2 else rows


def _unread(read: Sequence[str], names: Sequence[str], options: DataOptions) -> list[str]:
    """The columns to leave out, beside those that have another use."""
    if not read:
        raise InputError("The model gives all these rows the same answer, so there is nothing to imitate.")
    if options.target in read:
        raise InputError(f"The model reads {options.target!r}, which is named as the target. Fit it without its label.")
    return [name for name in names if name not in (*read, options.target, *options.roles)]


def _notes(model: str, target: str, learns_probabilities: bool, unread: Sequence[str]) -> list[str]:
    notes = [f"These rules imitate {model}, so {target!r} is what that model says, and not what happened."]
    if learns_probabilities:
        notes[0] += " In the training figures, a row counts towards each class by the model's probability of it."
    if unread:
        notes.append(f"The rules leave out what the model does not read: {listed(map(repr, unread), _MOST_NAMED)}.")
    return notes
