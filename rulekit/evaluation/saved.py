"""Scoring a saved model on new labelled rows, beside the baselines."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.evaluation.baselines import (
    TREE,
    Learners,
    constant,
    fewer_folds_note,
    folds_to_learn_in,
    with_repeats_written_out,
)
from rulekit.evaluation.figures import ScoredFit, tally_of
from rulekit.evaluation.result import Evaluation
from rulekit.host.output import places_of
from rulekit.measuring import Outcomes, Splitter
from rulekit.measuring.question import ClassWeight, Question, with_further
from rulekit.model.judging import judged_on
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.reading.options import DataOptions, spelled_as_in
from rulekit.rulefiles.loading import rules_for
from rulekit.table.loading import Data, as_table, column_names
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
    flag: Iterable[Value] | None = None,
    **options: Any,
) -> Evaluation:
    """Score a model, or a saved one, on new labelled rows. `class_weight` prices its errors.

    The tree, the forest and gradient boosting are cross-validated on those rows, unless `baselines` is off.
    For a policy, `flag` lists the actions that count as catching the positive class.
    """
    (rules,), flag_notes = judged_on([rules_for(model, data, options)], data, target, flag, options)
    if not isinstance(rules, Model):
        rules.refuse_to_predict()
    if options.get("time"):
        raise InputError(
            "'time' is for folds, and a saved model is scored on all rows. Choose later ones with 'where'."
        )
    options, inherited = _with_saved_columns(rules, data, options)
    table, notes = _with_saved_group(rules, _table(rules, data, target, seed, options))
    sample = sample_of(table, seed, is_weighted=True)
    table = table if sample is None else sample.table
    question = Question.about(table, _classes(rules, table), _positive(rules, table), class_weight)
    outcomes = Outcomes.of(table)
    levels = np.concatenate([rules.levels(piece) for piece in rules.new_rows(table)])
    tested = ScoredFit.of(rules, levels, outcomes, question)
    guess = constant(table, outcomes, question, _training_totals(rules, question), _training_mean(rules))
    rivals, notes = (
        {name: [each] for name, each in guess.items()},
        [*table.reading_notes, *inherited, *flag_notes, *notes],
    )
    notes += [] if sample is None else [sample.as_estimate]
    if baselines and (learned := _cross_validated(Learners.matching(rules, tested, question, seed), table)):
        rivals |= learned
        notes.append(
            "The tree, the forest and gradient boosting never saw the model's training rows. "
            f"They are cross-validated on these, in {_BASELINE_FOLDS} folds."
        )
        if len(learned[TREE]) < _BASELINE_FOLDS:
            notes.append(fewer_folds_note(len(learned[TREE]), _BASELINE_FOLDS, tally_of(learned[TREE]).rows))
    return Evaluation.of(
        f"{table.target}, by the saved {rules.title.lower()} on {plural(table.total, 'row')}",
        rules,
        [tested],
        rivals,
        question,
        table,
        notes,
        is_saved=True,
        interval_meaning="Each interval allows for the luck of these rows"
        + (f", and counts each {table.group} once." if table.group else "."),
        inputs=(*places_of(data), *([] if isinstance(model, RuleSet) else [Path(model)])),
    )


def _with_saved_columns(model: Model, data: Data, options: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The rows are weighted and laid out as in training, if they have the columns. An empty name means none."""
    saved, notes = model.reading.options, list[str]()
    is_given = {"weight": options.get("weights") is not None, "count": options.get("counts") is not None}
    unnamed = {name for name in is_given if not is_given[name] and options.get(name) is None}
    usual = saved.model_dump(include=unnamed, exclude_none=True)
    is_open = saved.item and not options.get("item") and options.get("format") != "basket"
    layout = saved.model_dump(include={"basket", "item"}, exclude_none=True) if is_open else {}
    options = {name: value for name, value in options.items() if name not in is_given or value}
    if isinstance(data, Table) or not (usual or layout):
        return options, notes
    given = {name: value for name, value in options.items() if name in DataOptions.model_fields}
    names = column_names(data, DataOptions.checked(**given))
    if all(spelled_as_in(names, column) in names for column in layout.values()):
        options |= layout
    for name, column in usual.items():
        if spelled_as_in(names, column) in names:
            options[name] = column
            notes.append(f"As in training, {column!r} is each row's {name}.")
        else:
            notes.append(f"The {name} in training was {column!r}. These rows are scored without it.")
    return options, notes


def _with_saved_group(model: Model, table: Table) -> tuple[Table, list[str]]:
    """The rows form the groups that training's did, unless they are given others."""
    saved = model.reading.options.group
    if saved is None or table.options.group is not None:
        return table, []
    if saved and spelled_as_in(table.names, saved) not in table.names:
        return table, [f"These rows lack {saved!r}, the group in training, so the intervals cannot allow for it."]
    return table.with_options(group=saved), []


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
    table = whole.without([name for name in (*saved.ignore, *saved.roles) if name in whole.inputs])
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
    classes = with_further(table.classes, model.classes)
    if len(classes) == len(table.classes) + len(model.classes):
        raise InputError(
            f"The model knows no class of these rows, such as {table.classes[0]!r}."
            f"{did_you_mean(table.classes[0], model.classes)}"
        )
    return classes


def _positive(model: Model, table: Table) -> Value | None:
    """The class that is named now or was in training, or else the rarer of two."""
    for label in (table.options.positive, model.positive, model.reading.options.positive):
        if label is not None:
            return label
    if len(model.classes) == 2 and model.captured is not None:
        first, second = model.captured.sum(axis=0)
        return model.classes[int(second <= first)]
    return table.classes[table.positive_index()] if model.classes and len(table.classes) == 2 else None


def _training_totals(model: Model, question: Question) -> Array | None:
    if not model.classes:
        return None
    if model.captured is not None and model.captured.ndim == 2:
        totals = model.captured.sum(axis=0)
    elif model.training is not None and model.training.class_rows:
        totals = np.array([model.training.class_rows.get(value_text(label), 0) for label in model.classes])
    else:
        return None
    return np.bincount(question.places(model.classes), totals, len(question.classes))


def _training_mean(model: Model) -> float | None:
    return model.training.means[-1] if model.training is not None and model.training.means else None


def _cross_validated(learners: Learners, table: Table) -> dict[str, list[ScoredFit]]:
    """Nothing, if the rows are too few or too alike to learn from."""
    table = table.without(filter(None, [table.options.time])).with_options(monotone={}, time=None)
    splitter = Splitter(with_repeats_written_out(table), learners.seed)
    if not table.features or splitter.units_by_class.max() < _BASELINE_FOLDS:
        return {}
    folds = splitter.folds(_BASELINE_FOLDS)[: folds_to_learn_in(splitter, _BASELINE_FOLDS, learners.question)]
    results = [
        learners.tested(fold, fold.training.table(), splitter.outcomes(fold.test, number))
        for number, fold in enumerate(folds)
    ]
    return {name: [result[name] for result in results] for name in results[0]}
