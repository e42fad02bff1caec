"""The check of stages that say how they go from a sample to the whole table."""

from typing import Any

import numpy as np

from rulekit.host.context import Context
from rulekit.host.kinds import Selector, Source
from rulekit.model.rulesets import RuleSet
from rulekit.table.sampling import Sampled
from rulekit.table.table import Table
from rulekit.testing import samples
from rulekit.testing.subject import Subject, Trial, fail


def looks_at_the_whole(component: Any) -> bool:
    kind: Any = component if isinstance(component, type) else type(component)
    if issubclass(kind, Selector):
        return kind.select_for_whole is not Selector.select_for_whole
    return kind.keeps_limits is not Source.keeps_limits or kind.generate_for_whole is not Source.generate_for_whole


def takes_only_sums_of_the_whole(subject: Subject) -> None:
    """The same result from one sample, whether the whole table is in memory or in an engine."""
    for trial in subject.trials():
        whole = samples.in_an_engine(is_weighted=trial.instance.takes_sample_weights())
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
