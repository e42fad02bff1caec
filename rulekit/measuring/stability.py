"""The stability index: how differently two sets of rows spread over some bins, and a column's bins under a model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from rulekit.measuring.averages import ratio
from rulekit.model.blocks import Cases, cases_by_column
from rulekit.model.models import Model
from rulekit.rules.condition import Condition
from rulekit.values import Array

STABILITY = (
    "A stability index says how differently two sets of rows spread over the same bins. By custom, under 0.1 is stable "
    "and over 0.25 has moved. A column's bins are those that the rules make of it."
)
_IMAGINED_ROWS = 0.5  # in each bin, so that an empty one gives no infinity
_MOST_CONDITIONS = 200  # on one column. With more bins, an index tells of little but chance
_TRACE = 1e-9  # of all rows: what rounding leaves of none


def stability_index(before: Array, now: Array) -> Array:
    """The population stability index of two sets of counts, along their last axis."""
    is_used = before + now > 0
    old, new = (np.where(is_used, counts + _IMAGINED_ROWS, 0) for counts in (before, now))
    old, new = (counts / counts.sum(axis=-1, keepdims=True) for counts in (old, new))
    return np.asarray(((new - old) * np.log(np.where(is_used, ratio(new, old), 1))).sum(axis=-1))


@dataclass(frozen=True)
class ColumnBins:
    """A bin has the cells of one column that a model cannot tell apart, and missing cells have their own.

    Its rows follow from those that pass single conditions, which is all that a saved model or an engine has counted.
    """

    conditions: list[Condition]
    passes: Array  # [condition, bin]
    parting: list[Condition]
    """Those of the conditions that are needed only because the model's own sets of values overlap."""

    @staticmethod
    def of(model: Model) -> dict[str, "ColumnBins"]:
        found = {}
        for name, cases in cases_by_column(model).items():
            if len(cases.conditions) > _MOST_CONDITIONS:
                continue
            own = [Condition(name, "is missing"), *cases.conditions]
            patterns = np.array([cases.passing([each]) for each in own])
            _, firsts, bins = np.unique(patterns, axis=1, return_index=True, return_inverse=True)
            has_overlaps = np.linalg.matrix_rank(np.vstack([patterns, np.ones(len(bins))])) < len(firsts)
            parting = list(_sets_of_values(cases, bins, own)) if has_overlaps else []
            passes = np.vstack([patterns, *(cases.passing([each]) for each in parting)])[:, firsts]
            found[name] = ColumnBins([*own, *parting], passes, parting)
        return found

    def rows(self, passed: Mapping[Condition, float], total: float) -> Array:
        """Those of each bin, or NaN if the conditions that have been counted do not tell."""
        known = [place for place, each in enumerate(self.conditions) if each in passed]
        matrix = np.vstack([self.passes[known], np.ones(self.passes.shape[1])])
        shares = [*(passed[self.conditions[place]] / total for place in known), 1.0]
        found, _, rank, _ = np.linalg.lstsq(matrix, shares)
        return np.where(found > _TRACE, found * total, 0) if rank == len(found) else np.full(len(found), np.nan)


def _sets_of_values(cases: Cases, bins: Array, conditions: list[Condition]) -> Iterator[Condition]:
    """For each bin, the values in it that these conditions name."""
    named = {value for each in conditions if each.op in ("==", "!=", "in", "not in") for value in each.values}
    bin_of = {value: bins[cases.column.data == cases.column.encode(value)][0] for value in named}
    for own in sorted(set(bin_of.values())):
        yield Condition(cases.column.name, "in", [value for value in named if bin_of[value] == own])
