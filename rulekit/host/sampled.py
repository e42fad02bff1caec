"""A run whose stages search on a sample, and whose result is counted on all rows."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from rulekit.discovery.guard import guarded
from rulekit.discovery.registry import Registry
from rulekit.errors import InputError, WholeTableError, plural
from rulekit.host.context import Context
from rulekit.host.execution import Execution
from rulekit.host.kinds import Selector, Source
from rulekit.host.run import Run
from rulekit.host.stage import Stage, labelled
from rulekit.model.rulesets import Model, RuleSet
from rulekit.table.sampling import Sample
from rulekit.table.table import Table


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
