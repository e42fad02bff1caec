"""A component under test, and how to run it."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NoReturn, TypeAlias

from rulekit.errors import InputError
from rulekit.host.chain import Chain
from rulekit.host.component import Component
from rulekit.host.context import Context
from rulekit.host.desk import as_chunks
from rulekit.host.kinds import Reporter, Source
from rulekit.host.registry import Registry
from rulekit.host.run import Run
from rulekit.model.rulesets import RuleList, RuleSet
from rulekit.table.table import Table
from rulekit.testing import samples

ComponentLike: TypeAlias = Component | type[Component] | str


class ConformanceError(AssertionError):
    """A component failed a check."""


class UnmetError(Exception):
    """What a check found. The check adds what it expected and how to fix it."""


def fail(happened: str) -> NoReturn:
    raise UnmetError(happened)


def component_of(component: ComponentLike) -> Any:
    found = Registry.discover().find(component).component if isinstance(component, str) else component
    if not hasattr(found, "kind") or not issubclass(found if inspect.isclass(found) else type(found), Component):
        raise InputError(f"{component!r} is not a source, selector or reporter.")
    return found


class _Fixed(Source):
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
            ([self.instance], []) if self.instance.kind == "source" else ([_Fixed(rules=self.rules)], [self.instance])
        )
        return Chain(*steps, registry=Registry()).run(self.table, quiet=True)


class Subject:
    def __init__(self, component: Any, folder: Path) -> None:
        self.kind: type[Any] = component if inspect.isclass(component) else type(component)
        self._given, self.folder = component, folder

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
            else:
                yield Trial(instance, table, rules)

    @cached_property
    def _registry(self) -> Registry:
        return Registry.discover()

    def _runs(self, reporter: Reporter, table: Table, rules: RuleSet) -> Iterator[Run]:
        """A set and each kind of model; or, if it needs artifacts, the work of a selector that leaves them."""
        if reporter.needs_artifacts:
            givers = [
                e.component
                for e in self._registry.entries
                if set(reporter.needs_artifacts) <= set(e.component.gives_artifacts)
            ]
            if not givers:
                fail(f"No installed component leaves {', '.join(reporter.needs_artifacts)}, which it needs.")
            giver: Any = next(iter(givers[0].examples(table, self.folder)))
            yield Trial(giver, table, rules).as_run()
            return
        inputs = [] if reporter.needs_list else [rules]
        if table.target is not None:
            few = rules.take(list(range(min(len(rules), 4))))
            inputs += [few.as_list(table.majority, table.target)] if table.numbers is None else []
            if reporter.api_version >= 2:  # earlier ones were promised lists of classes only
                inputs += [
                    m for m in samples.models_of(few, table) if isinstance(m, RuleList) or not reporter.needs_list
                ]
        for each in inputs:
            yield Chain([_Fixed(rules=each)], registry=Registry()).run(table, quiet=True)
