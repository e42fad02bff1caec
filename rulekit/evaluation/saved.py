"""Scoring a saved model on new labelled rows, beside the baselines."""

import os
from typing import Any

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.evaluation.baselines import Learners, constant_trial
from rulekit.evaluation.folds import make_folds, most_folds, with_repeats_written_out
from rulekit.evaluation.question import ClassWeight, Question
from rulekit.evaluation.result import Evaluation
from rulekit.evaluation.trials import Trial, model_trial
from rulekit.model.alerts import AlertSet
from rulekit.model.rulesets import Model, RuleList, RuleSet
from rulekit.reading.options import DataOptions
from rulekit.rulefiles.loading import load_rules
from rulekit.table.loading import Data, as_table
from rulekit.table.sampling import sample_of
from rulekit.table.table import Table
from rulekit.values import Array, Value, value_text

_BASELINE_FOLDS = 5


def score(
    model: RuleSet | str | os.PathLike[str],
    data: Data,
    target: str | None = None,
    *,
    class_weight: ClassWeight = None,
    baselines: bool = True,
    seed: int = 0,
    **options: Any,
) -> Evaluation:
    """Score a model, or a saved one, on new labelled rows. `class_weight` prices its errors.

    The tree, the forest and gradient boosting are cross-validated on those rows, unless `baselines` is off.
    """
    rules = model if isinstance(model, RuleSet) else load_rules(model)
    if not isinstance(rules, Model):
        rules.refuse_to_predict()
    table = _table(rules, data, target, seed, options)
    sample = sample_of(table, seed, is_weighted=True)
    table = table if sample is None else sample.table
    classes = _classes(rules, table)
    question = Question.about(table, classes, _positive(rules, table), class_weight)
    answers = pd.concat([rules.answers(piece) for piece in rules.new_rows(table)])
    trial = model_trial(rules, answers, table, question)
    constant = constant_trial(table, table, question, _training_totals(rules, question))
    rivals, notes = {name: [each] for name, each in constant.items()}, [*table.reading_notes]
    notes += [] if sample is None else [sample.as_estimate]
    if baselines and (learned := _cross_validated(Learners.beside(rules, trial, question, seed), table)):
        rivals |= learned
        notes.append(
            "The tree, the forest and gradient boosting never saw the model's training rows. "
            f"They are cross-validated on these, in {_BASELINE_FOLDS} folds."
        )
    method = f"{table.target}, by the saved {rules.title.lower()} on {plural(table.total, 'row')}"
    return Evaluation.of(method, rules, [trial], rivals, question, table, notes)


def _table(model: Model, data: Data, target: str | None, seed: int, options: dict[str, Any]) -> Table:
    """The rows, with the target read as it was in training. Columns that training set aside are no baseline's."""
    saved = model.reading.options
    target = target or model.target or (data.target if isinstance(data, Table) else None)
    if target is None:
        raise InputError("These rules name no target. Name the column that holds the actual outcomes with --target.")
    cuts = saved.cuts.get(str(model.target))
    if isinstance(data, Table):
        whole = as_table(data, target, **options).with_options(numeric=not model.classes)
        if cuts is not None and target not in whole.options.cuts:
            raise InputError(f"This model's classes are bands of {target!r}. Give the Table the cuts {list(cuts)}.")
    else:
        whole = as_table(data, target, seed=seed, **_reading_options(model, target, options))
    table = whole.without([name for name in (*saved.ignore, saved.weight, saved.count) if name in whole.inputs])
    if not len(table):
        raise InputError("The table has no rows.")
    return table


def _reading_options(model: Model, target: str, options: dict[str, Any]) -> dict[str, Any]:
    saved, trained_on = model.reading.options, str(model.target)
    given = DataOptions.checked(**{name: options[name] for name in ("cuts", "bins", "nominal") if name in options})
    readings = model.tested
    if not model.classes and trained_on in model.reading.columns:
        readings[target] = model.reading.columns[trained_on]
    missing = [*saved.missing_in(None), *(f"{target}={gap}" for gap in saved.missing_in(trained_on))]
    usual = {"missing": missing, "unfamiliar": saved.unfamiliar, "saved": readings, "numeric": not model.classes}
    options = usual | {"where": saved.where} | options
    if trained_on in saved.cuts and target not in given.bins:
        options["cuts"] = {target: saved.cuts[trained_on], **given.cuts}
    if trained_on in saved.nominal:
        options["nominal"] = (*given.nominal, target)
    return options


def _classes(model: Model, table: Table) -> tuple[Value, ...]:
    """Those of the rows, and then any other that the model knows."""
    if not model.classes:
        if table.numbers is None:
            raise InputError(f"This model predicts a number, and {table.target!r} holds classes.")
        return ()
    classes = {value_text(label): label for label in (*table.classes, *model.classes)}
    if len(classes) == len(table.classes) + len(model.classes):
        raise InputError(
            f"The model knows no class of these rows, such as {table.classes[0]!r}."
            f"{did_you_mean(table.classes[0], model.classes)}"
        )
    return tuple(classes.values())


def _positive(model: Model, table: Table) -> Value | None:
    """The class that is named now or was in training, or else the rarer of two."""
    for label in (table.options.positive, model.positive, model.reading.options.positive):
        if label is not None:
            return label
    if len(model.classes) == 2 and isinstance(model, RuleList) and model.captured is not None:
        first, second = model.captured.sum(axis=0)
        return model.classes[int(second <= first)]
    return table.classes[table.positive_index()] if model.classes and len(table.classes) == 2 else None


def _training_totals(model: Model, question: Question) -> Array | None:
    if not isinstance(model, RuleList | AlertSet) or model.captured is None:
        return None
    return np.bincount(question.places(model.classes), model.captured.sum(axis=0), len(question.classes))


def _cross_validated(learners: Learners, table: Table) -> dict[str, list[Trial]]:
    """Nothing, if the rows are too few or too alike to learn from."""
    table = with_repeats_written_out(table.with_options(monotone={}))
    if not table.features or most_folds(table) < _BASELINE_FOLDS:
        return {}
    folds = make_folds(table, _BASELINE_FOLDS, None, None, learners.seed)[0]
    results = [learners.trials(table, fold, table.take(fold[0]), table.take(fold[1])) for fold in folds]
    return {name: [result[name] for result in results] for name in results[0]}
