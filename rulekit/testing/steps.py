"""The checks of sources, selectors and reporters."""

import contextlib
import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rulekit.discovery.hooks import STEP_KINDS
from rulekit.errors import InputError
from rulekit.host.context import Context
from rulekit.host.kinds import Selector, Source
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.rules.condition import implies
from rulekit.rules.rule import Rule
from rulekit.table.measures import MEASURES
from rulekit.table.sampling import Sampled
from rulekit.table.table import Table
from rulekit.testing import samples, watching
from rulekit.testing.checks import check
from rulekit.testing.subject import Subject, Trial, fail


def _has(trait: str) -> Callable[[Any], bool]:
    return lambda component: bool(getattr(component, trait, False))


def _content(result: Any) -> Any:
    """What must be equal in two results."""
    if not isinstance(result, RuleSet):
        return result
    rounded = {
        name: np.round(values, 9) if values.dtype.kind in "iuf" else values for name, values in result.measures.items()
    }
    measures = {
        name: [str(value + 0.0 if isinstance(value, int | float) else value) for value in values.tolist()]
        for name, values in rounded.items()
    }
    return list(result), measures, repr(result) if isinstance(result, Model) else None


def _completes(subject: Subject, table: Table, rules: RuleSet | None = None) -> None:
    for trial in subject.trials(table, rules):
        result = trial.result()
        if isinstance(result, RuleSet):
            result.counted(trial.table)


def _varied_trials(subject: Subject) -> list[Trial]:
    tables = [samples.plain(), samples.with_missing_cells()]
    if getattr(subject.kind, "takes_many_classes", True):
        tables.append(samples.with_three_classes())
    if getattr(subject.kind, "takes_numbers", False):
        tables.append(samples.with_a_number())
    return [trial for table in tables for trial in subject.trials(table)]


@check('Declare it as: option: int = pydantic.Field(3, description="What it does.")', *STEP_KINDS)
def options_are_documented(subject: Subject) -> None:
    """A description of every option."""
    if bare := [name for name, field in subject.kind.model_fields.items() if not field.description]:
        fail(f"There is none for {', '.join(bare)}.")


@check(
    "Use types that JSON can hold and validators that leave valid values alone, "
    "or mark the option Annotated[..., rulekit.helpers.PYTHON_ONLY].",
    *STEP_KINDS,
)
def options_survive_a_round_trip(subject: Subject) -> None:
    """The same options after being saved and read back, but for those marked Python-only."""
    for instance in subject.instances(samples.plain()):
        saved, lost = instance.saved_options()
        if unmarked := [name for name in lost if not instance.is_python_only(name)]:
            fail(f"{', '.join(unmarked)} cannot be saved.")
        again = subject.kind(**saved, **{name: getattr(instance, name) for name in lost})
        for name in saved:
            if getattr(again, name) != getattr(instance, name):
                fail(f"{name} was {getattr(instance, name)!r} and came back as {getattr(again, name)!r}.")


@check("Draw random numbers from context.rng only, and leave out clocks and other state.", *STEP_KINDS)
def same_seed_same_result(subject: Subject) -> None:
    """The same result from two runs with the same seed."""
    for trial in subject.trials():
        if _content(trial.result()) != _content(trial.result()):
            fail("The two results differ.")


@check("Work on copies. take() and with_columns() return new rule sets.", *STEP_KINDS)
def leaves_inputs_unchanged(subject: Subject) -> None:
    """The table and the given rules as they were."""

    def state(trial: Trial) -> dict[str, Any]:
        table, rules = trial.table, trial.rules
        columns = [table.column(name).data.tobytes() for name in (*table.features, str(table.target))]
        return {"table": (table.frame.to_csv(), columns), "rules": (_content(rules), rules.if_ids.tobytes())}

    for trial in subject.trials(samples.with_missing_cells()):
        before = state(trial)
        trial.result()
        if changed := [part for part, value in state(trial).items() if value != before[part]]:
            fail(f"It changed the {' and the '.join(changed)}.")


@check("Use context.progress() or context.warn(). A reporter returns its content.", *STEP_KINDS)
def prints_nothing(subject: Subject) -> None:
    """Nothing on standard output, which carries results."""
    for trial in subject.trials():
        with watching.standard_output() as printed:
            trial.result()
        if printed.getvalue():
            fail(f"It printed {printed.getvalue()[:60]!r}.")


@check("Handle an empty RuleSet, and return one when there is nothing to give.", *STEP_KINDS)
def copes_with_no_rules(subject: Subject) -> None:
    """A result, perhaps empty, when there are no rules to take or to find."""
    table = samples.with_nothing_to_find() if subject.kind.kind == "source" else samples.plain()
    _completes(subject, table, RuleSet.from_rules([]))


@check("Use table.coverage() and table.column(), which know about missing cells.", *STEP_KINDS)
def copes_with_missing_cells(subject: Subject) -> None:
    """A result on a table with missing cells."""
    _completes(subject, samples.with_missing_cells())


@check(
    "Go through table.classes and do not assume two, or set takes_many_classes to False.",
    *STEP_KINDS,
    when=lambda component: getattr(component, "takes_many_classes", True),
)
def copes_with_three_classes(subject: Subject) -> None:
    """A result on a table with three classes."""
    _completes(subject, samples.with_three_classes())


@check("Treat names and values as data: never evaluate, split or format them into code.", *STEP_KINDS)
def copes_with_awkward_names(subject: Subject) -> None:
    """A result with columns named like a=b, class, 1st, x and y, and größe."""
    _completes(subject, samples.with_awkward_names())


@check("Go by column.is_ordered, column.missing and column.decode(), and do not assume numbers.", *STEP_KINDS)
def copes_with_ordered_text(subject: Subject) -> None:
    """A result on a table whose ordered columns hold text and durations."""
    _completes(subject, samples.with_orders())


@check("Use table.numbers in place of table.classes, or remove takes_numbers.", *STEP_KINDS, when=_has("takes_numbers"))
def copes_with_a_numeric_target(subject: Subject) -> None:
    """A result when the target is a number, since it says that it takes one."""
    _completes(subject, samples.with_a_number())


@check(
    "Draw run.overview, which every kind of model has. To refuse a number, raise InputError in check().",
    "reporter",
    when=lambda component: not component.needs_artifacts,
)
def shows_or_refuses_a_number(subject: Subject) -> None:
    """Content, or an InputError, when the target is a number."""
    for trial in subject.trials(samples.with_a_number()):
        with contextlib.suppress(InputError):
            trial.result()


@check(
    "Set needs_target: ClassVar[bool] = True, or handle table.target being None.",
    *STEP_KINDS,
    when=lambda component: not component.needs_target,
)
def copes_with_no_target(subject: Subject) -> None:
    """A result on a table with no target, since it does not say that it needs one."""
    _completes(subject, samples.without_target())


@check("Build conditions on table.features only, with values of the column's kind.", "source")
def rules_fit_the_table(subject: Subject) -> None:
    """Rules on the table's columns, with the target never in IF."""
    for trial in _varied_trials(subject):
        try:
            trial.table.bind(trial.result())
        except InputError as error:
            fail(str(error))


@check("Make them with RuleSet.from_rules(), which merges the conditions on each column.", "source", "selector")
def rules_are_canonical(subject: Subject) -> None:
    """Each rule with its conditions merged, so that x < 5 AND x < 10 is x < 5."""
    for trial in _varied_trials(subject):
        rules = trial.result()
        for rule, ids in zip(rules, rules.if_ids, strict=True):
            stored = tuple(rules.vocabulary[index] for index in ids if index >= 0)
            if stored != rule.conditions:
                fail(f"It stored {' AND '.join(map(str, stored))}.")


@check("Return rules.take(...). To drop or loosen conditions, set rewrites: ClassVar[bool] = True.", "selector")
def invents_no_rule(subject: Subject) -> None:
    """Only the rules that it was given or, if it rewrites, more general forms of them. A trait allows new THENs."""
    for trial in _varied_trials(subject):
        if trial.instance.purpose == "bands" or trial.instance.incumbent(trial.table) is not None:
            continue  # it writes its own rules
        given, result = set(trial.rules), set(trial.result())
        if trial.instance.restates_then or isinstance(trial.rules, Model):  # whose THENs follow its outcomes
            given = {Rule(old.conditions, then) for old in given for then in {rule.then for rule in result}}
        for rule in result - given:
            generalises = any(
                old.then == rule.then and all(implies(old.conditions, each) for each in rule.conditions)
                for old in given
            )
            if not (generalises and trial.instance.rewrites):
                fail(f"It {'altered a rule to' if generalises else 'invented'} {rule}.")


@check("Add columns with with_columns(), before or after take().", "source", "selector")
def columns_fit_the_rules(subject: Subject) -> None:
    """One value for each rule in every added column."""
    for trial in subject.trials():
        rules = trial.result()
        for name, values in rules.measures.items():
            if np.shape(values) != (len(rules),):
                fail(f"{name} has shape {np.shape(values)}, for {len(rules)} rules.")


@check("Call context.describe_column(name, label, meaning).", "source", "selector")
def columns_are_described(subject: Subject) -> None:
    """A label and a sentence of meaning for every added column that is not one of the usual measures."""
    for trial in subject.trials():
        added = [name for name in trial.result().measures if name not in trial.rules.measures and name not in MEASURES]
        if bare := [name for name in sorted(added) if not all(trial.context.meanings.get(name, [""]))]:
            fail(f"There is none for {', '.join(bare)}.")


@check(
    "Yield Section objects. Later stages may drop any rule or column, so look before you use one.",
    "source",
    "selector",
)
def sections_can_be_drawn(subject: Subject) -> None:
    """Sections of plain parts, the same each time, whatever later stages have left of its rules."""
    for trial in _varied_trials(subject):
        run = trial.as_run()
        bare = RuleSet.from_rules(run.rules).counted(run.table)
        for rules in (run.rules, run.rules.take([]), bare):
            first, second = (dataclasses.replace(run, rules=rules).sections for _ in range(2))
            if first != second:
                fail("Two calls gave different sections.")


@check(
    "Return rules.take(table.keeps_directions(rules)), or remove honours_monotone.",
    "source",
    "selector",
    when=_has("honours_monotone"),
)
def honours_monotone(subject: Subject) -> None:
    """Only rules that keep to the table's directions, if it is given only such."""
    for trial in subject.trials(samples.with_directions()):
        if isinstance(trial.rules, Model) and not trial.rules.keeps_directions(trial.table).all():
            continue
        rules = trial.result()
        if not (kept := rules.keeps_directions(trial.table)).all():
            fail(f"It gave {rules[int(kept.argmin())]}.")


@check(
    "Count with table.coverage(), or remove honours_weights so that the host refuses weights.",
    "source",
    "selector",
    when=_has("honours_weights"),
)
def honours_weights(subject: Subject) -> None:
    """The same result from a count of 2 as from a repeated row."""
    weighted, repeated = samples.weighted_and_repeated()
    for trial in subject.trials(weighted):
        same = repeated if trial.table is weighted else samples.as_a_number(repeated)
        if _content(trial.result()) != _content(Trial(trial.instance, same, trial.rules).result()):
            fail("The two results differ.")


@check(
    "Make gives_list, gives_model and gives_artifacts say what it does, and keep facts to plain values.",
    "source",
    "selector",
)
def traits_match_behaviour(subject: Subject) -> None:
    """A list or a model exactly when it says so, the artifacts that it promises, and facts that JSON can hold."""
    for trial in subject.trials():
        result = trial.result()
        is_list, is_model = result.ordered, isinstance(result, Model)
        builds = trial.instance.kind == "selector" and not isinstance(trial.rules, Model)  # or else it keeps that model
        if builds and is_list != trial.instance.builds_list():
            given = "list" if is_list else "model that is no list" if is_model else "plain set"
            fail(f"It gave a {given}, and gives_list is {not is_list}.")
        if builds and is_model != trial.instance.builds_model():
            fail(f"It gave a {'model' if is_model else 'plain set'}, and gives_model is {not is_model}.")
        if absent := set(trial.instance.gives_artifacts) - trial.context.artifacts.keys():
            fail(f"It left no {', '.join(absent)}.")
        json.dumps(trial.context.facts, default=lambda value: value.tolist(), allow_nan=False)


@check("Return or yield str; for bytes, set content_type: ClassVar[type] = bytes.", "reporter")
def content_has_the_declared_type(subject: Subject) -> None:
    """Content, whole or in chunks, of its content_type."""
    for trial in subject.trials():
        for chunk in trial.result():
            if not isinstance(chunk, trial.instance.content_type):
                fail(f"It gave {type(chunk).__name__}, not {trial.instance.content_type.__name__}.")


@check("Return the content. The host writes it, atomically.", "reporter")
def writes_no_files(subject: Subject) -> None:
    """No file left behind."""
    for trial in subject.trials():
        with watching.files_left() as files:
            trial.instance = trial.instance.model_copy(update={"path": Path("report")})
            trial.result()
        if files:
            fail(f"It wrote {files[0]}.")


def _looks_at_the_whole(component: Any) -> bool:
    kind: Any = component if isinstance(component, type) else type(component)
    if issubclass(kind, Selector):
        return kind.select_for_whole is not Selector.select_for_whole
    return kind.keeps_limits is not Source.keeps_limits or kind.generate_for_whole is not Source.generate_for_whole


@check(
    "Take sums from whole.coverage(), and rows from whole.grouped(). Its own rows are only those of the sample.",
    "source",
    "selector",
    when=_looks_at_the_whole,
)
def takes_only_sums_of_the_whole(subject: Subject) -> None:
    """The same result from one sample, whether the whole table is in memory or in an engine."""
    for trial in subject.trials():
        whole = samples.in_an_engine(trial.table, is_weighted=trial.instance.takes_sample_weights())
        assert isinstance(whole, Sampled)
        sample = whole.sample().table
        expected, found = (_for_whole(trial, sample, each) for each in (trial.table, whole))
        if list(found) != list(expected):
            fail("The rules differ.")
        for name, values in expected.measures.items():
            if values.dtype.kind in "iuf" and not np.allclose(found.measures[name], values, equal_nan=True):
                fail(f"The column {name} differs.")


def _for_whole(trial: Trial, sample: Table, whole: Table) -> RuleSet:
    stage, context = trial.instance, Context(quiet=True)
    if isinstance(stage, Source):
        return stage.generate_for_whole(sample, whole, context)
    result: RuleSet = stage.select_for_whole(trial.rules, sample, whole, context)
    return result
