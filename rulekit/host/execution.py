"""One run of a chain's sources and selectors: on all rows, or on a sample with the result then counted on all."""

import dataclasses
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rulekit.discovery.guard import guarded, misbehaved
from rulekit.discovery.registry import Registry
from rulekit.errors import InputError, WholeTableError, plural
from rulekit.host.context import Context
from rulekit.host.kinds import Selector, Source
from rulekit.host.reporting import Reporters
from rulekit.host.run import Interrupted, Run
from rulekit.host.stage import Stage, labelled
from rulekit.host.written import WrittenRules
from rulekit.logs import note_log
from rulekit.measuring.training import with_training
from rulekit.model.models import Model
from rulekit.model.sets import RuleSet
from rulekit.table.sampling import Sample
from rulekit.table.table import Table


class Execution:
    """The state of one run, while its stages work."""

    def __init__(self, registry: Registry, table: Table, seed: int, quiet: bool, inputs: tuple[Path, ...]) -> None:
        self._registry, self._table, self._seed, self._quiet, self._inputs = registry, table, seed, quiet, inputs
        self._stages: list[Stage] = []
        self._components: list[Source | Selector] = []
        self._artifacts: dict[str, Any] = {}
        self._wishes: dict[str, Any] = {}
        """What the last selector that has a purpose wants of the sources, as arguments of `Context`."""
        self._advice: str | None = None
        self._written = WrittenRules([], table)
        self._has_given_rules = False

    def run(self, sources: Sequence[Source], selectors: Sequence[Selector], advice: str | None) -> Run:
        candidates, self._advice = None, advice
        for selector in selectors:
            if selector.purpose:
                options = selector.common_options()
                self._wishes = {"purpose": selector.purpose, "positive": options.positive, "value": options.value}
                self._wishes["may_be_rough"] = selector.rounds_thresholds
                with guarded(self._registry.entry_of(selector)):
                    self._wishes["focus"] = selector.focus()
        try:
            parts = [self._stage(source, None) for source in sources]
            rules = candidates = parts[0] if len(parts) == 1 else RuleSet.pool(parts)
            written = [part for source, part in zip(sources, parts, strict=True) if source.gives_written_rules]
            if any(selector.restates_then for selector in selectors):
                self._written = WrittenRules(written, self._table)
            results = list(parts)
            for selector in selectors:
                rules = self._stage(selector, rules if selector.keeps_model else rules.as_set())
                results.append(rules)
        except Interrupted as stop:
            stop.run = self._finish(stop.rules, stop.rules if candidates is None else candidates)
            raise
        if not isinstance(rules, Model):
            self._note_a_lost_model(results, is_pooled=len(sources) > 1)
        return self._finish(rules, candidates)

    def _note_a_lost_model(self, results: Sequence[RuleSet], is_pooled: bool) -> None:
        """`results` has what each stage gave."""
        models = [(place, each) for place, each in enumerate(results) if isinstance(each, Model)]
        if not models:
            return
        place, model = models[-1]
        stage = self._stages[place]
        if is_pooled and stage.kind == "source":
            cause, remedy = "is pooled with other rules", "make this the only stage"
        else:
            cause, remedy = f"goes on to {self._stages[place + 1].use}", f"end the chain with {stage.use}"
        message = (
            f"Its model {cause}, which leaves a plain set that cannot predict. To keep the {model.title.lower()}, "
            f"{remedy}."
        )
        stage.warnings.append(message)
        if not self._quiet:
            note_log.warning("%s: %s", stage.use, message)

    def _finish(self, rules: RuleSet, candidates: RuleSet) -> Run:
        with guarded(self._registry.entry_of(self._components[-1])):
            counted = with_training(rules.counted(self._table), self._table)
        return Run(
            rules=counted,
            stages=tuple(self._stages),
            components=tuple(self._components),
            table=self._table,
            seed=self._seed,
            artifacts=self._artifacts,
            inputs=self._inputs,
            advice=self._advice,
            _pool=candidates,
            _reporting=Reporters(self._registry),
        )

    def _stage(self, component: Source | Selector, given: RuleSet | None) -> RuleSet:
        entry = self._registry.entry_of(component)
        rng = np.random.default_rng([self._seed, len(self._stages)])
        context = Context(self._name_of(component), rng, self._artifacts, self._quiet, **self._wishes)
        context.progress("working")
        started = time.perf_counter()
        try:
            with guarded(entry):
                if isinstance(component, Selector) and given is not None:
                    given, result = self._written.select(
                        component, given, context, lambda pool: self._work(component, pool, context)
                    )
                else:
                    result = self._work(component, given, context)
        except Interrupted as stop:
            stop.rules = self._apart_from_codes(component, stop.rules)
            self._record(component, context, given, stop.rules, started)
            raise
        if not isinstance(result, RuleSet):
            raise misbehaved(entry, f"returned {type(result).__name__}, not a rulekit.RuleSet.")
        if isinstance(result, Model):
            with guarded(entry):
                result.check_faithful()
        result = self._apart_from_codes(component, result)
        self._record(component, context, given, result, started)
        return result if given is None else result.with_actions(result.actions or given.actions).with_identity_of(given)

    def _apart_from_codes(self, component: Source | Selector, rules: RuleSet) -> RuleSet:
        """No stage need know of special codes. Rules that were made beforehand change only for declared ones."""
        if isinstance(component, Source):
            is_given = component.gives_written_rules or component.is_given_rules()
            self._has_given_rules |= is_given
        elif component.rewrites and not isinstance(rules, Model):
            is_given = self._has_given_rules
        else:
            return rules
        changed = self._table.apart_from_codes(rules, declared_only=is_given)
        if changed is None:
            return rules
        return rules.with_rules(changed) if isinstance(rules, Model) else changed.unique()

    def _name_of(self, component: Source | Selector) -> str:
        """In progress and notes."""
        return component.name

    def _work(self, component: Source | Selector, given: RuleSet | None, context: Context) -> RuleSet:
        if isinstance(component, Source):
            return component.generate(self._table, context)
        assert given is not None
        return component.select(given, self._table, context)

    def _record(
        self, component: Source | Selector, context: Context, given: RuleSet | None, result: RuleSet, started: float
    ) -> None:
        entry = self._registry.entry_of(component)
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
            meanings=context.meanings,
        )
        self._stages.append(stage)
        self._components.append(component)


class SampledExecution(Execution):
    """Counting a source's whole pool is expensive, so by default its limits are checked only on the rules left.

    If a model's rule then breaks one, the chain runs again on a pool that has been counted.
    """

    def __init__(
        self, registry: Registry, table: Table, sample: Sample, seed: int, quiet: bool, inputs: tuple[Path, ...]
    ) -> None:
        super().__init__(registry, table, seed, quiet, inputs)
        self._sample, self._counts_pools = sample, False

    def run(self, sources: Sequence[Source], selectors: Sequence[Selector], advice: str | None) -> Run:
        are_associations = self._table.baskets is not None and self._table.target is None
        self._counts_pools |= not selectors or len(sources) > 1 or are_associations
        run = super().run(sources, selectors, advice)
        if self._counts_pools or any(each.restates_then or each.rewrites for each in selectors):
            return run
        with guarded(self._registry.entry_of(sources[0])):
            holding = sources[0].keeps_limits(run.rules.as_set(), run.table)
        if holding.all():
            return run
        if not isinstance(run.rules, Model):
            return self._finish(run.rules.take(holding), run.candidates)
        again = SampledExecution(self._registry, self._table, self._sample, self._seed, self._quiet, self._inputs)
        again._counts_pools = True
        return again.run(sources, selectors, advice)

    def _work(self, component: Source | Selector, given: RuleSet | None, context: Context) -> RuleSet:
        sample, whole = self._sample.table, self._table
        try:
            if isinstance(component, Selector):
                assert given is not None
                return component.select_for_whole(given, sample, whole, context)
            if self._counts_pools:
                return component.generate_for_whole(sample, whole, context)
            return component.generate(sample, context)
        except WholeTableError:
            raise
        except InputError as error:
            error.args = (f"{error} The search saw a sample of {plural(len(sample), 'row')}: see 'sample'.",)
            raise

    def _finish(self, rules: RuleSet, candidates: RuleSet) -> Run:
        self._table = self._table.read_as(rules.remembered)
        if isinstance(rules, Model):
            self._table.grouped(rules)  # first, since a model's pass serves all counts, and not the other way round
        run = super()._finish(rules.beyond(self._sample.table), candidates)
        of_sample = dataclasses.replace(run, table=self._sample.table)
        stages = map(Stage.for_the_whole, run.stages, map(self._sees_only_the_sample, self._components))
        return dataclasses.replace(run, stages=tuple(stages), sample=self._sample, _of_sample=of_sample)

    def _name_of(self, component: Source | Selector) -> str:
        return labelled(component.name, self._sees_only_the_sample(component))

    def _sees_only_the_sample(self, component: Source | Selector) -> bool:
        if isinstance(component, Selector):
            return type(component).select_for_whole is Selector.select_for_whole
        return not self._counts_pools or type(component).generate_for_whole is Source.generate_for_whole
