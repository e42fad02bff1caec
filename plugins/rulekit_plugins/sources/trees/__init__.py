"""The source `trees`: the nodes of a tree, a forest or a boosted model, as rules.

`models` reads each library's trees into the one form of `tree`. `inputs` and `pipelines` trace their `features` back
to the table's columns, and `splits` turns each split into conditions on those. With no model, `forest` fits one.
"""

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt, field_validator

import rulekit
from rulekit import Condition, InputError
from rulekit.helpers import Length, Many, Summand, pad_ids
from rulekit_plugins.sources.trees import forest, models, splits
from rulekit_plugins.sources.trees.inputs import ASK_FOR_FEATURES, ModelInputs
from rulekit_plugins.sources.trees.splits import RoutedTree
from rulekit_plugins.sources.trees.tree import Conjunction, Member, Region

_CHECKED_TREES, _CHECKED_DEPTH = 20, 4  # the splits that had most rows tell most
_DEVIATIONS = 3.5  # by which a side must fall short, since hundreds are looked at
_LEAST_SHARE = 0.5  # of the rows that a side should have, since later rows may have drifted


class Trees(rulekit.Source):
    """A rule for each node of a tree model. Without a model, it fits a random forest.

    A rule's class is the majority of the rows that it covers. For a number, THEN is the side on which their mean lies.
    """

    name: ClassVar[str] = "trees"
    api_version: ClassVar[int] = 3
    honours_monotone: ClassVar[bool] = True
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = True

    model: Path | Any = Field(
        None,
        description=(
            "A file that XGBoost or LightGBM saved. In Python, also a fitted model of theirs, or a tree, forest, "
            "bagging or boosting model of scikit-learn; alone or in a pipeline, search or calibrator."
        ),
    )
    features: Many[str] | None = Field(
        None, description="The table's columns in the order that the model was fitted on, if it has no names for them."
    )
    sparse: bool | None = Field(
        None, description="Whether the model is given a sparse matrix, whose zeros XGBoost takes for missing cells."
    )
    max_depth: Length = Field(4, description="How deep to take nodes, and to grow the forest; or none.")
    leaves: bool = Field(False, description="Take only the leaves. A given model's are taken at any depth.")
    trees: PositiveInt = Field(100, description="How many trees to fit, when no model is given.")
    max_candidates: PositiveInt = Field(2_000_000, description="Refuse to go on past this many rules.")

    @field_validator("model", mode="before")
    @classmethod
    def _text_names_a_file(cls, model: Any) -> Any:
        return Path(model) if isinstance(model, str | os.PathLike) else model

    def check(self, table: rulekit.Table) -> None:
        if self.model is None:
            if self.features is not None or self.sparse is not None:
                raise rulekit.InputError("'features' and 'sparse' describe a model, so give one under 'model'.")
            return
        if "trees" in self.model_fields_set:
            raise rulekit.InputError("'trees' sizes a forest to be fitted, so it cannot go with a model.")
        if self.leaves and "max_depth" in self.model_fields_set and self.max_depth is not None:
            raise rulekit.InputError("'leaves' takes a model's leaves at any depth, so leave out max_depth.")
        inputs = ModelInputs(table, self.features, self.sparse)
        members = models.members_of(self.model, inputs)
        if inputs.by_position:
            _check_column_order(members, inputs)

    def generate(self, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        deepest = math.inf if self.leaves or self.max_depth is None else self.max_depth
        if self.model is None:
            context.progress(f"fitting {self.trees} trees")
            paths = self._paths(forest.fit(table, self.trees, self.max_depth, context), deepest, context)
        else:
            inputs = ModelInputs(table, self.features, self.sparse)
            paths = self._paths(splits.routed(models.members_of(self.model, inputs), inputs, deepest), deepest, context)
            for note in inputs.notes:
                context.warn(note)
        ids: dict[Condition, int] = {}
        if_ids = pad_ids([[ids.setdefault(condition, len(ids)) for condition in path] for path in paths])
        vocabulary = [*ids, *table.thens]
        thens = _fitting_thens(table, rulekit.RuleSet(vocabulary, if_ids, np.full((len(paths), 1), len(ids))))
        rules = rulekit.RuleSet(vocabulary, if_ids, len(ids) + thens[:, None])
        kept = table.keeps_directions(rules)
        if not kept.all():
            context.warn(f"{(~kept).sum():,} of the {len(rules):,} rules go against 'monotone', and are left out.")
        return rules.take(kept)

    def _paths(self, trees: Iterable[RoutedTree], deepest: float, context: rulekit.Context) -> list[Conjunction]:
        paths: dict[Conjunction, None] = {}
        divided = 0
        for count, (tree, sides) in enumerate(trees, 1):
            for region in tree.nodes(sides, deepest, self.leaves):
                paths |= dict.fromkeys(region)
                divided += len(region) > 1
                if len(paths) > self.max_candidates:
                    raise rulekit.InputError(
                        f"there are more than max_candidates={self.max_candidates:,} rules. Lower max_depth."
                    )
            context.facts["trees"] = count
            context.progress(f"{len(paths):,} rules from {count} trees")
        if divided:
            context.warn(
                "The model takes a value such as 0 or -999 for missing, and sends it away from its neighbours. So "
                f"{divided:,} of its nodes need more than one rule. A node's rules share no row, and together cover it."
            )
        return list(paths)


def _fitting_thens(table: rulekit.Table, rules: rulekit.RuleSet) -> rulekit.Array:
    """For each rule, the position in `table.thens` of what its rows say."""
    if table.numbers is not None:
        above = Summand(times=table.tamed_numbers - table.thens[1].value)
        return np.asarray(table.coverage(rules).sums([above]).by_rule[:, 0] > 0, int)
    counts = table.coverage(rules).class_counts()
    return np.where(counts.any(axis=1), counts.argmax(axis=1), table.class_totals.argmax())


def _check_column_order(members: list[Member], inputs: ModelInputs) -> None:
    """Refuse a table whose columns are not in the order of a model that has no names for them.

    The rows that reached a node in training all met its last condition. So about as many of the table's must.
    """
    table, are_rows = inputs.table, all(member.sizes_are_rows for member in members)
    for tree, sides in itertools.islice(splits.routed(members, inputs, _CHECKED_DEPTH), _CHECKED_TREES):
        for node in tree.forks(_CHECKED_DEPTH):
            for child, side in zip((tree.left[node], tree.right[node]), sides(tree.split(node)), strict=True):
                expected = len(table) * tree.size[child] / (tree.size[0] or 1)
                too_few = min(expected - _DEVIATIONS * expected**0.5, _LEAST_SHARE * expected if are_rows else 0)
                if too_few >= 0 and expected and any(side) and _rows_in(side, inputs) <= too_few:
                    raise InputError(
                        f"the model has no column names, and its splits do not fit the table's columns in this order: "
                        f"too few rows have {side[0][0]}. {ASK_FOR_FEATURES}"
                    )


def _rows_in(side: Region, inputs: ModelInputs) -> int:
    rows = 0
    for conditions in side:
        met = [inputs.table.column(condition.column).test(condition) for condition in conditions]
        rows += int(np.logical_and.reduce(met).sum())
    return rows


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield Trees
