"""Sources, then selectors in order, then reporters, on one table."""

import json
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rulekit.data.table import Table
from rulekit.errors import InputError
from rulekit.host import output, steps
from rulekit.host.components import Component, Reporter, Selector, Source
from rulekit.host.context import Context, note_log, progress_log
from rulekit.host.guard import guarded, misbehaved
from rulekit.host.registry import DISTRIBUTION, Registry
from rulekit.host.run import Interrupted, Run, Stage, check_needs
from rulekit.reading import read_table
from rulekit.rules.ruleset import RuleSet

DEFAULT_SOURCE = f"{DISTRIBUTION}/boost"
DEFAULT_SELECTOR = f"{DISTRIBUTION}/orl"

Data: TypeAlias = pd.DataFrame | Table | str | os.PathLike[str]


class Chain:
    """Each step is a component, or text as on the command line.

    With no sources, the default source feeds the selectors. With no selectors either, it feeds `orl`.
    """

    def __init__(
        self,
        sources: Iterable[Source | str] | Source | str | None = None,
        selectors: Iterable[Selector | str] | Selector | str | None = None,
        reporters: Iterable[Reporter | str] | Reporter | str | None = None,
        *,
        registry: Registry | None = None,
    ) -> None:
        self.registry = registry or Registry.discover()
        self.sources: tuple[Source, ...] = self._components(sources, "source")
        self.selectors: tuple[Selector, ...] = self._components(selectors, "selector")
        self.reporters: tuple[Reporter, ...] = self._components(reporters, "reporter")
        if not self.sources:
            self.sources = self._components(DEFAULT_SOURCE, "source")
            self.selectors = self.selectors or self._components(DEFAULT_SELECTOR, "selector")

    def __repr__(self) -> str:
        groups = (self.sources, self.selectors, self.reporters)
        return f"Chain({', '.join(str([step.name for step in group]) for group in groups)})"

    def with_options(self, **options: Any) -> "Chain":
        """A copy in which the last selector has these options."""
        if options and not self.selectors:
            raise InputError(f"This chain has no selector to take {', '.join(options)}. End it with 'orl'.")
        changed = [
            type(last)(**{**{name: getattr(last, name) for name in last.model_fields_set}, **options})
            for last in self.selectors[-1:]
        ]
        return Chain(self.sources, [*self.selectors[:-1], *changed], self.reporters, registry=self.registry)

    def run(
        self,
        data: Data,
        target: str | None = None,
        *,
        seed: int = 0,
        quiet: bool = False,
        write: bool = True,
        **options: Any,
    ) -> Run:
        """Run on a DataFrame, a file or a `Table`, and write the reports. `options` are those of `Table`.

        Progress and notes go to the `rulekit` logger, unless `quiet` is set. Without `write`, the
        reports are left for `run.write(chain.reporters)`.
        """
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"The seed must be a whole number of 0 or more, not {seed!r}.")
        table = as_table(data, target, **options)
        self.check(table)
        for note in [] if quiet else table.notes:
            note_log.warning("%s", note)
        run = _Execution(self.registry, table, int(seed), quiet, self._inputs(table)).run(self.sources, self.selectors)
        if write:
            run.write(self.reporters)
        return run

    def check(self, table: Table) -> None:
        """Raise for whatever can be seen to be wrong before any work."""
        table.check()
        stages: tuple[Source | Selector, ...] = (*self.sources, *self.selectors)
        for component in (*stages, *self.reporters):
            if component.needs_target and table.target is None:
                raise InputError(
                    f"{component.name} needs a target: name the column to predict with --target. "
                    "For association rules, which have none, use --source eclat."
                )
        for stage in stages:
            if table.weights is not None and not stage.honours_weights:
                raise InputError(f"{stage.name} cannot honour row weights. Remove the weights, or that stage.")
        may_be_list = self.selectors[-1].builds_list() if self.selectors else len(self.sources) == 1
        artifacts = [name for stage in stages for name in stage.gives_artifacts]
        for reporter in self.reporters:
            check_needs(reporter, may_be_list, artifacts, self.registry)
        output.check_outputs([reporter.path for reporter in self.reporters if reporter.path], self._inputs(table))
        for component in (*stages, *self.reporters):
            with guarded(self.registry.entry_of(component)):
                component.check(table)

    def _inputs(self, table: Table) -> tuple[Path, ...]:
        components = (*self.sources, *self.selectors, *self.reporters)
        paths = [table.path, *(path for component in components for path in component.input_paths().values())]
        return tuple(filter(None, paths))

    def _components(self, given: Any, kind: str) -> tuple[Any, ...]:
        listed = [given] if isinstance(given, str | Component) else given or ()
        return tuple(steps.resolve(self.registry, kind, step) for step in listed)


def as_table(data: Data, target: str | None = None, **options: Any) -> Table:
    if isinstance(data, Table):
        if options or target not in (None, data.target):
            raise InputError("A Table already has its target and options. Give them when you make it.")
        return data
    if isinstance(data, str | os.PathLike):
        progress_log.info("Reading %s", data)
        return read_table(data, target, **options)
    return Table(data, target, **options)


class _Execution:
    """The state of one run, while its stages work."""

    def __init__(self, registry: Registry, table: Table, seed: int, quiet: bool, inputs: tuple[Path, ...]) -> None:
        self.registry, self.table, self.seed, self.quiet, self.inputs = registry, table, seed, quiet, inputs
        self.stages: list[Stage] = []
        self.artifacts: dict[str, Any] = {}

    def run(self, sources: Sequence[Source], selectors: Sequence[Selector]) -> Run:
        candidates = None
        try:
            parts = [self._stage(source, None) for source in sources]
            rules = candidates = parts[0] if len(parts) == 1 else RuleSet.pool(parts)
            for selector in selectors:
                rules = self._stage(selector, rules.as_set())
        except Interrupted as stop:
            stop.run = self._finish(stop.rules, stop.rules if candidates is None else candidates)
            raise
        return self._finish(rules, candidates)

    def _finish(self, rules: RuleSet, candidates: RuleSet) -> Run:
        with guarded(self._last):
            counted = rules.counted(self.table)
        stages = tuple(self.stages)
        return Run(counted, stages, self.table, candidates, self.seed, self.artifacts, self.registry, self.inputs)

    def _stage(self, component: Any, given: RuleSet | None) -> RuleSet:
        entry = self._last = self.registry.entry_of(component)
        rng = np.random.default_rng([self.seed, len(self.stages)])
        context = Context(component.name, rng, self.artifacts, self.quiet)
        context.progress("working")
        started = time.perf_counter()

        def record(result: RuleSet) -> None:
            try:
                facts = json.loads(json.dumps(context.facts, default=lambda value: value.tolist(), allow_nan=False))
            except (AttributeError, TypeError, ValueError):
                raise misbehaved(entry, "left facts that JSON cannot hold.") from None
            options, python_only = component.saved_options()
            stage = Stage(
                use=component.name,
                kind=component.kind,
                provider=entry.provider,
                version=entry.version,
                options=options,
                python_only=python_only,
                rules_in=0 if given is None else len(given),
                rules_out=len(result),
                seconds=round(time.perf_counter() - started, 4),
                facts=facts,
                warnings=context.warnings,
            )
            self.stages.append(stage)

        try:
            with guarded(entry):
                result = (
                    component.generate(self.table, context)
                    if given is None
                    else component.select(given, self.table, context)
                )
        except Interrupted as stop:
            record(stop.rules)
            raise
        if not isinstance(result, RuleSet):
            raise misbehaved(entry, f"returned {type(result).__name__}, not a rulekit.RuleSet.")
        record(result)
        return result
