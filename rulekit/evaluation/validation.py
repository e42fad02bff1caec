"""Cross-validation of a whole chain, and scoring of a saved list, each beside three baselines."""

import os
from collections.abc import Sequence
from typing import Any

import joblib
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from rulekit.defaults import LIST_SELECTOR
from rulekit.errors import InputError, did_you_mean, plural
from rulekit.evaluation.folds import Fold, make_folds, with_repeats_written_out
from rulekit.evaluation.result import RULE_LIST, Evaluation, Trial
from rulekit.host.chain import Chain
from rulekit.logs import progress_log
from rulekit.model.rulesets import RuleList, RuleSet
from rulekit.rulefiles.loading import load_rules
from rulekit.table.encoding import encode_table
from rulekit.table.loading import Data, as_table
from rulekit.table.table import Table
from rulekit.values import Array, value_text

_BASELINE_FOLDS = 5


def evaluate(
    data: Data,
    target: str | None = None,
    chain: Chain | None = None,
    *,
    folds: int = 5,
    group: str | None = None,
    time: str | None = None,
    sweep: bool | Sequence[float] = False,
    seed: int = 0,
    jobs: int | None = None,
    **options: Any,
) -> Evaluation:
    """Cross-validate a chain that ends in a list. Cuts and mining are redone inside each fold.

    No rule may use the `group` or `time` column. `sweep` is a list of rule penalties to try as well, or True
    to have some chosen. Folds run through joblib, so `jobs` or `joblib.parallel_config` spreads them out.
    """
    chain, whole = chain or Chain(), as_table(data, target, **options)
    chain = Chain(chain.sources, chain.selectors, registry=chain.registry)
    if chain.selectors and not chain.selectors[-1].builds_list():
        raise InputError(f"Only a chain that ends in a rule list can be evaluated. End it with {LIST_SELECTOR!r}.")
    table = chain.prepared(whole.without([name for name in (group, time) if name is not None]))
    chain.check(table)
    table = with_repeats_written_out(table)
    splits, method = make_folds(table, folds, group, time, seed)
    penalties = _penalties(table) if sweep is True else list(sweep or ())
    variants = [chain, *(chain.with_options(rule_penalty=penalty) for penalty in penalties)]
    tasks = (joblib.delayed(_run_fold)(variants, table, fold, number, seed) for number, fold in enumerate(splits, 1))
    results = []
    progress_log.info("Evaluating %d folds", len(splits))
    for result in joblib.Parallel(jobs, return_as="generator")(tasks):
        results.append(result)
        progress_log.info("%d of %d folds done", len(results), len(splits))
    lists, baselines, warnings = zip(*results, strict=True)
    models = {RULE_LIST: [each[0] for each in lists], **_by_model(baselines)}
    swept = {penalty: [each[place] for each in lists] for place, penalty in enumerate(penalties, 1)}
    notes = [*table.notes, *dict.fromkeys(note for each in warnings for note in each)]
    if np.bincount(table.labels).min() < folds:
        notes.append("Some class has fewer rows than there are folds, so its scores say little.")
    return Evaluation.of(
        f"{table.target}, on {plural(table.total, 'row')} in {method}", table.classes, models, swept, notes
    )


def score(
    model: RuleSet | str | os.PathLike[str], data: Data, target: str | None = None, *, seed: int = 0, **options: Any
) -> Evaluation:
    """Score a list, or a saved one, on new labelled rows. The tree and forest are cross-validated on those rows."""
    rules = model if isinstance(model, RuleSet) else load_rules(model)
    if not isinstance(rules, RuleList):
        rules.refuse_to_predict()
    saved = rules.reading.options
    if not isinstance(data, Table):
        options = {"missing": saved.missing, "unfamiliar": saved.unfamiliar, "saved": rules.tested, **options}
    whole = as_table(data, target or rules.target, **options)
    table = whole.without([name for name in (*saved.ignore, saved.weight, saved.count) if name in whole.inputs])
    if not len(table):
        raise InputError("The table has no rows.")
    classes = {value_text(label): label for label in (*table.classes, *rules.classes)}
    if len(classes) == len(table.classes) + len(rules.classes):
        raise InputError(
            f"The list knows no class of these rows, such as {table.classes[0]!r}."
            f"{did_you_mean(table.classes[0], rules.classes)}"
        )
    places = np.array([list(classes).index(value_text(label)) for label in rules.classes])
    everyone = np.arange(len(table))
    trial = _list_trial(rules, table, everyone, places[rules.label_ids[rules.decide(table)]], len(classes))
    usual = table.class_totals.argmax() if rules.captured is None else places[rules.captured.sum(axis=0).argmax()]
    models = {
        RULE_LIST: [trial],
        "majority class": [Trial(_confusion(table, everyone, np.full(len(table), usual), len(classes)))],
    }
    notes = [*whole.reading_notes]
    if table.features and np.bincount(table.labels).max() >= _BASELINE_FOLDS:
        splits = make_folds(table, _BASELINE_FOLDS, None, None, seed)[0]
        fitted = _by_model([_baselines(table, fold, len(rules), seed) for fold in splits])
        models |= {name: fitted[name] for name in ("tree", "forest")}
        notes.append(
            f"The tree and the forest never saw the list's training rows. "
            f"They are cross-validated on these, in {len(splits)} folds."
        )
    return Evaluation.of(
        f"{table.target}, by a saved list on {plural(table.total, 'row')}", list(classes.values()), models, {}, notes
    )


def _penalties(table: Table) -> list[float]:
    """From free rules up to rules so dear that one at most can pay."""
    dearest = (table.total - table.class_totals.max()) / 3
    return [0.0, *sorted({float(f"{penalty:.2g}") for penalty in np.geomspace(dearest / 200, dearest, 7)})]


def _run_fold(
    variants: list[Chain], table: Table, fold: Fold, number: int, seed: int
) -> tuple[list[Trial], dict[str, Trial], list[str]]:
    train, test = table.take(fold[0]), table.take(fold[1])
    trials, warnings = [], []
    for chain in variants:
        try:
            run = chain.run(train, seed=seed, quiet=True)
        except InputError as error:
            raise InputError(f"In fold {number}: {error}") from None
        if not isinstance(run.rules, RuleList):
            run.rules.refuse_to_predict()
        predicted = np.array([table.class_index(label) for label in run.rules.labels])[test.coverage(run.rules).first()]
        trials.append(_list_trial(run.rules, table, fold[1], predicted, len(table.classes)))
        warnings += [f"{stage.use}: {warning}" for stage in run.stages for warning in stage.warnings]
    return trials, _baselines(table, fold, int(trials[0].rules), seed), warnings


def _list_trial(rules: RuleList, table: Table, rows: Array, predicted: Array, classes: int) -> Trial:
    return Trial(_confusion(table, rows, predicted, classes), len(rules), rules.lengths.sum())


def _baselines(table: Table, fold: Fold, rules: int, seed: int) -> dict[str, Trial]:
    """The majority class, a tree with a leaf for each rule and the default, and a default random forest."""
    (train, test), matrix, classes = fold, encode_table(table)[0], len(table.classes)
    weights = None if table.relative_weights is None else table.relative_weights[train]
    usual = np.full(len(test), np.bincount(table.labels[train], weights).argmax())
    trials = {"majority class": Trial(_confusion(table, test, usual, classes))}
    tree = DecisionTreeClassifier(max_leaf_nodes=max(rules + 1, 2), random_state=seed)
    for name, model in (("tree", tree), ("forest", RandomForestClassifier(random_state=seed))):
        model.fit(matrix[train], table.labels[train], sample_weight=weights)
        leaves = sum(each.get_n_leaves() for each in getattr(model, "estimators_", [model]))
        trials[name] = Trial(_confusion(table, test, model.predict(matrix[test]), classes), leaves)
    return trials


def _by_model(folds: Sequence[dict[str, Trial]]) -> dict[str, list[Trial]]:
    return {name: [fold[name] for fold in folds] for name in folds[0]}


def _confusion(table: Table, rows: Array, predicted: Array, classes: int) -> Array:
    weights = None if table.weights is None else table.weights[rows]
    cells = table.labels[rows].astype(np.int64) * classes + predicted
    return table.as_counts(np.bincount(cells, weights, classes**2)).reshape(classes, classes)
