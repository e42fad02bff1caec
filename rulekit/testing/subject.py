"""A component under test, and how to run it."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NoReturn, TypeAlias

import numpy as np

from rulekit.discovery.hooks import KINDS, STEP_KINDS, kind_of
from rulekit.discovery.registry import Entry, Registry, current_registry
from rulekit.errors import InputError, listed
from rulekit.host.chain import Chain
from rulekit.host.component import Component
from rulekit.host.context import Context
from rulekit.host.kinds import Reporter, Source
from rulekit.host.reporting import as_chunks
from rulekit.host.run import Run
from rulekit.model.sets import RuleSet
from rulekit.table.table import Table
from rulekit.testing import samples

ComponentLike: TypeAlias = object
"""Whatever a hook announces, an instance of a step, or the name of an installed component."""


class ConformanceError(AssertionError):
    """A component failed a check."""


class UnmetError(Exception):
    """What a check found. The check adds what it expected and how to fix it."""


def fail(happened: str) -> NoReturn:
    raise UnmetError(happened)


def component_of(component: ComponentLike) -> Any:
    found = current_registry().find(component).component if isinstance(component, str) else component
    entry_for(found)
    return found


def entry_for(component: Any) -> Entry:
    """Of an instance of a step, that of its class."""
    announced = type(component) if isinstance(component, Component) else component
    if (kind := kind_of(announced)) is None:
        raise InputError(f"{component!r} is not a component. The kinds are {listed(KINDS)}.")
    return current_registry().announcing(announced, kind) or Entry(announced, kind)


class FixedRules(Source):
    name: ClassVar[str] = "sample"
    honours_weights: ClassVar[bool] = True
    honours_monotone: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = True
    rules: RuleSet

    def generate(self, table: Table, context: Context) -> RuleSet:
        return self.rules


@dataclass
class Trial:
    """One instance with its inputs. A reporter's input is `run`."""

    instance: Any
    table: Table
    rules: RuleSet
    run: Run | None = None

    def result(self) -> Any:
        """The rules that come out, or a reporter's chunks."""
        self.instance.check(self.table)
        if self.run is not None:
            return list(as_chunks(self.instance.report(self.run)))
        context = Context(quiet=True)
        is_source = self.instance.kind == "source"
        result = (
            self.instance.generate(self.table, context)
            if is_source
            else self.instance.select(self.rules, self.table, context)
        )
        self.context = context
        if not isinstance(result, RuleSet):
            fail(f"It returned {type(result).__name__}, not a rulekit.RuleSet.")
        return result

    def as_run(self) -> Run:
        """A source's or selector's work, in a chain."""
        steps = (
            ([self.instance], [])
            if self.instance.kind == "source"
            else ([FixedRules(rules=self.rules)], [self.instance])
        )
        return Chain(*steps, registry=current_registry()).run(self.table, quiet=True)


def _refuses_classes(stage: Any, table: Table) -> bool:
    """Whether it takes numbers, and refuses this table of classes."""
    if not stage.takes_numbers or table.target is None or table.numbers is not None:
        return False
    try:
        stage.check(table)
    except InputError:
        return True
    return False


def _first_few(rules: RuleSet) -> RuleSet:
    """Enough to make a model of."""
    return rules.take(list(range(min(len(rules), 4))))


def _needs_a_model(trial: Trial) -> bool:
    """Whether its selector keeps the model that it is given, and refuses these rules, which are a plain set."""
    if not getattr(trial.instance, "keeps_model", False):
        return False
    try:
        trial.result()
    except InputError:
        return True
    return False


class Subject:
    def __init__(self, component: Any, folder: Path) -> None:
        self.kind: type[Any] = component if inspect.isclass(component) else type(component)
        self.entry = entry_for(component)
        self.name: str = getattr(component, "name", self.kind.__name__)
        self._given, self.folder = component, folder

    def registry(self) -> Registry:
        """The one to work under, in which it can be looked up even if it is not installed."""
        return current_registry() if self.entry.kind in STEP_KINDS else current_registry().including(self._given)

    def instances(self, table: Table) -> list[Any]:
        if not inspect.isclass(self._given):
            return [self._given]
        try:
            examples = list(self.kind.examples(table, self.folder))
        except InputError as error:
            fail(f"It cannot be made: {error} A component with required options must override examples().")
        return examples or fail("examples() gave no instance.")

    def trials(self, table: Table | None = None, rules: RuleSet | None = None) -> Iterator[Trial]:
        table = samples.plain() if table is None else table
        rules = samples.rules_for(table) if rules is None else rules
        for instance in self.instances(table):
            if isinstance(instance, Reporter):
                yield from (Trial(instance, table, run.rules, run) for run in self._runs(instance, table, rules))
            elif _refuses_classes(instance, table):
                numbers = samples.as_a_number(table)
                yield Trial(instance, numbers, rules.with_thens(numbers.thens, np.ones(len(rules), int)).unique())
            elif _needs_a_model(Trial(instance, table, rules)):
                models = samples.models_of(_first_few(rules), table)
                yield from (Trial(instance, table, model.counted(table)) for model in models if model.ranks)
            else:
                yield Trial(instance, table, rules)

    def _runs(self, reporter: Reporter, table: Table, rules: RuleSet) -> Iterator[Run]:
        """A set and each kind of model; or, if it needs artifacts, the work of a selector that leaves them."""
        if reporter.needs_artifacts:
            givers = [
                e.component
                for e in current_registry().entries
                if set(reporter.needs_artifacts) <= set(e.component.gives_artifacts)
            ]
            if not givers:
                fail(f"No installed component leaves {', '.join(reporter.needs_artifacts)}, which it needs.")
            giver: Any = next(iter(givers[0].examples(table, self.folder)))
            yield Trial(giver, table, rules).as_run()
            return
        inputs = [] if reporter.needs_list else [rules]
        if table.target is not None:
            few = _first_few(rules)
            inputs += [few.as_list(table.majority, table.target)] if table.numbers is None else []
            models = samples.models_of(few, table)
            inputs += [model for model in models if not reporter.needs_list or model.is_list_of_classes]
        for each in inputs:
            run = Chain([FixedRules(rules=each)], registry=current_registry()).run(table, quiet=True)
            try:
                reporter.check_rules(run.rules)
            except InputError:
                continue
            yield run
