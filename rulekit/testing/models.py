"""The checks of a kind of model, and of whatever model a selector gives: it says the same by every route."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from rulekit.discovery.registry import current_registry
from rulekit.errors import InputError
from rulekit.host.chain import Chain
from rulekit.host.kinds import Selector
from rulekit.host.run import Run
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.rulefiles.loading import load_rules
from rulekit.table.table import Table
from rulekit.testing import samples
from rulekit.testing.checks import check
from rulekit.testing.subject import FixedRules, Subject, fail

_EXAMPLE_RULES = 8  # enough for several to fire on a row
_TOLERANCE = 1e-9  # far above what adding in another order changes, and far below any printed digit
_ONLY_OPERATIONS = "In a combiner or a readout, work only through the operations that it is given."


def _has_models(component: Any) -> bool:
    kind = component if isinstance(component, type) else type(component)
    if not issubclass(kind, Selector):
        return issubclass(kind, Model)
    if isinstance(component, Selector):
        return component.builds_model()
    return kind.gives_list or kind.gives_model or kind.builds_list is not Selector.builds_list


def _of_models(fix: str) -> Callable[[Callable[[Subject], None]], None]:
    return check(fix, "model", "selector", when=_has_models)


@_of_models("Give Model.__init__ a combiner and a readout, and override no method that predicts.")
def model_decides_as_it_says(subject: Subject) -> None:
    """A model whose answers come from its combiner and readout, which are all that a file or an export can hold."""
    for model, _ in _models(subject):
        try:
            model.check_faithful()
        except InputError as error:
            fail(str(error))


@_of_models("Let with_rules() and counted() keep all that the model decides by.")
def model_survives_recounting(subject: Subject) -> None:
    """The same predictions after the host has put its rules back and counted them, as it does in every run."""
    for model, table in _models(subject):
        rows, again = _new_rows(table), model.with_rules(model.as_set()).counted(table)
        _compare(_answers(model, rows)[["prediction"]], _answers(again, rows)[["prediction"]], "after recounting")


@_of_models("Announce the kind through rulekit_models, and let from_record() restore all that to_record() saves.")
def saved_file_predicts_the_same(subject: Subject) -> None:
    """The same kind of model, with the same answers, from its rules file."""
    _check_reading_back(subject, "model.json", "from its rules file")


@_of_models("Announce the kind through rulekit_models, and print every digit that it decides by.")
def text_predicts_the_same(subject: Subject) -> None:
    """The same kind of model, with the same answers, from its printed text."""
    _check_reading_back(subject, "model.txt", "from its text")


@_of_models(_ONLY_OPERATIONS)
def sql_predicts_the_same(subject: Subject) -> None:
    """The same answers from its SQL, run on SQLite."""
    reporter = current_registry().find("sql", "reporter").component
    for run, model, rows in _runs(subject):
        expected = _answers(model, rows)
        sql = run.report(reporter(dialect="sqlite", columns=list(expected) if model.main_columns else ()))
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            rows.to_sql("new_rows", database, index=False)
            found = database.execute(f"SELECT {sql}\nFROM new_rows ORDER BY rowid").fetchall()
        _compare(expected, pd.DataFrame(found, columns=expected.columns), "in SQL")


@_of_models(_ONLY_OPERATIONS)
def engine_predicts_the_same(subject: Subject) -> None:
    """The same answers for the rows of a lazy frame, run on DuckDB."""
    import duckdb

    for _, model, rows in _runs(subject):
        expected = _answers(model, rows)
        with duckdb.connect() as database:
            found = model.explain(database.from_df(rows), unfamiliar="allow").df()
        _compare(expected, found[expected.columns], "in an engine")


@_of_models(_ONLY_OPERATIONS)
def single_rows_predict_the_same(subject: Subject) -> None:
    """The same answers from `predict_one`, a row at a time."""
    for model, table in _models(subject):
        rows = _new_rows(table)
        expected = _answers(model, rows)
        found = pd.DataFrame([model.predict_one(row, unfamiliar="allow") for row in rows.to_dict("records")])
        _compare(expected, found[expected.columns], "in predict_one")


def _check_reading_back(subject: Subject, file_name: str, route: str) -> None:
    for run, model, rows in _runs(subject):
        path = subject.folder / file_name
        try:
            run.save(path)
            again = load_rules(path)
        except InputError as error:
            fail(f"It cannot be got back {route}: {error}")
        if not isinstance(again, Model) or again.name != model.name:
            fail(f"A {type(model).__name__} came back {route} as a {type(again).__name__}.")
        _compare(_answers(model, rows), _answers(again, rows), route)


def _models(subject: Subject) -> Iterator[tuple[Model, Table]]:
    """Models of the kind, or from the selector, with their tables. Some are made from no rules."""
    tables = [samples.with_missing_cells(), samples.with_awkward_names(), samples.with_three_classes()]
    cases = [(table, samples.rules_for(table)) for table in (*tables, samples.with_a_number())]
    made = _of_kind if issubclass(subject.kind, Model) else _of_selector
    has_any = False
    for table, rules in [*cases, (samples.plain(), RuleSet.from_rules([]))]:
        for made_on in made(subject, table, rules):
            has_any = True
            yield made_on
    if not has_any and issubclass(subject.kind, Model):
        fail("No selector of its distribution gave such a model. Define the class method examples(rules, table).")


def _of_selector(subject: Subject, table: Table, rules: RuleSet) -> list[tuple[Model, Table]]:
    if table.numbers is not None:
        is_suited = subject.kind.takes_numbers
    else:
        is_suited = len(table.classes) == 2 or subject.kind.takes_many_classes
    results = [(trial.result(), trial.table) for trial in subject.trials(table, rules)] if is_suited else []
    return [(result, rows) for result, rows in results if isinstance(result, Model)]


def _of_kind(subject: Subject, table: Table, rules: RuleSet) -> list[tuple[Model, Table]]:
    """Its own examples; or else the kit's, for a bundled kind; or else those from its distribution's selectors."""
    kind, entry, registry = subject.kind, subject.entry, current_registry()
    few = rules.take(np.arange(min(len(rules), _EXAMPLE_RULES)))
    if examples := list(kind.examples(few, table)):
        return [(model, table) for model in examples]
    if entry.is_bundled:
        lists = [few.as_list(table.majority, table.target)] if table.numbers is None else []
        models = [(model, table) for model in (*lists, *samples.models_of(few, table))]
    else:
        selectors = [each.component for each in registry.of_kind("selector") if each.provider == entry.provider]
        subjects = [Subject(selector, subject.folder) for selector in selectors if _has_models(selector)]
        models = [made_on for each in subjects for made_on in _of_selector(each, table, rules)]
    return [(model, rows) for model, rows in models if isinstance(model, kind)]


def _runs(subject: Subject) -> Iterator[tuple[Run, Model, pd.DataFrame]]:
    """Each model as the result of a run, with new rows for it."""
    for model, table in _models(subject):
        run = Chain([FixedRules(rules=model)], [], registry=current_registry()).run(table, quiet=True)
        assert isinstance(run.rules, Model)
        yield run, run.rules, _new_rows(table)


def _new_rows(table: Table) -> pd.DataFrame:
    """The table's own cells in new combinations."""
    rng, rows = np.random.default_rng(7), table.frame
    return pd.DataFrame({name: rows[name].to_numpy()[rng.permutation(len(rows))] for name in table.features})


def _answers(model: Model, rows: pd.DataFrame) -> pd.DataFrame:
    """By whole columns, as a `Table` always is: a small frame may go the way of `predict_one`."""
    (table,) = model.new_rows(rows, unfamiliar="allow")
    answers: pd.DataFrame = model.explain(table)
    return answers.drop(columns=["reason", "unfamiliar"])


def _compare(expected: pd.DataFrame, found: pd.DataFrame, route: str) -> None:
    if set(found.columns) != set(expected.columns):
        fail(f"It gives {', '.join(expected.columns)}, and {route} {', '.join(found.columns)}.")
    for name in expected.columns:
        wanted, given = expected[name].to_numpy(), found[name].to_numpy()
        if wanted.dtype.kind == "f":
            differs = ~np.isclose(given.astype(float), wanted, rtol=_TOLERANCE, atol=_TOLERANCE)
        else:
            differs = wanted.astype(object) != given.astype(object)
        if differs.any():
            first = int(differs.argmax())
            fail(
                f"{name!r} differs {route} on {differs.sum()} of {len(differs)} rows. "
                f"One has {given.tolist()[first]!r} in place of {wanted.tolist()[first]!r}."
            )
