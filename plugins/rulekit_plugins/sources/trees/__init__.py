"""The source `trees`: the nodes of a tree, a forest or a boosted model, as rules."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

import rulekit
from rulekit import Condition
from rulekit_plugins.sources.trees import forest, models
from rulekit_plugins.sources.trees.splits import Tree


class Trees(rulekit.Source):
    """A rule for each node of a tree model. Without a model, it fits a random forest.

    A rule's class is the majority of the rows that it covers. For a number, THEN is the side on which their mean lies.
    """

    name: ClassVar[str] = "trees"
    api_version: ClassVar[int] = 2
    honours_monotone: ClassVar[bool] = True
    needs_target: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = True

    model: Annotated[Any, rulekit.PYTHON_ONLY] = Field(
        None,
        description=(
            "A fitted classifier or regressor: scikit-learn's tree, forest, extra trees or gradient boosting; "
            "XGBoost; LightGBM."
        ),
    )
    max_depth: rulekit.Length = Field(4, description="How deep to take nodes, and to grow the forest; or none.")
    leaves: bool = Field(False, description="Take only the leaves. A given model's are taken at any depth.")
    trees: PositiveInt = Field(100, description="How many trees to fit, when no model is given.")
    max_candidates: PositiveInt = Field(2_000_000, description="Refuse to go on past this many rules.")

    def check(self, table: rulekit.Table) -> None:
        if self.model is None:
            return
        if "trees" in self.model_fields_set:
            raise rulekit.InputError("'trees' sizes a forest to be fitted, so it cannot go with a model.")
        if self.leaves and "max_depth" in self.model_fields_set and self.max_depth is not None:
            raise rulekit.InputError("'leaves' takes a model's leaves at any depth, so leave out max_depth.")
        models.trees_of(self.model, table)

    def generate(self, table: rulekit.Table, context: rulekit.Context) -> rulekit.RuleSet:
        if self.model is None:
            context.progress(f"fitting {self.trees} trees")
            trees = forest.fit(table, self.trees, self.max_depth, context)
        else:
            trees = models.trees_of(self.model, table)
        paths: dict[tuple[Condition, ...], None] = {}
        for count, tree in enumerate(trees, 1):
            paths |= dict.fromkeys(self._paths(tree))
            context.facts["trees"] = count
            context.progress(f"{len(paths):,} rules from {count} trees")
            if len(paths) > self.max_candidates:
                raise rulekit.InputError(
                    f"there are more than max_candidates={self.max_candidates:,} rules. Lower max_depth."
                )
        ids: dict[Condition, int] = {}
        if_ids = rulekit.pad_ids([[ids.setdefault(condition, len(ids)) for condition in path] for path in paths])
        vocabulary = [*ids, *table.thens]
        thens = _fitting_thens(table, rulekit.RuleSet(vocabulary, if_ids, np.full((len(paths), 1), len(ids))))
        rules = rulekit.RuleSet(vocabulary, if_ids, len(ids) + thens[:, None])
        kept = table.keeps_directions(rules)
        if not kept.all():
            context.warn(f"{(~kept).sum():,} of the {len(rules):,} rules go against 'monotone', and are left out.")
        return rules.take(kept)

    def _paths(self, tree: Tree) -> Iterator[tuple[Condition, ...]]:
        deepest = math.inf if self.leaves or self.max_depth is None else self.max_depth
        waiting: list[tuple[Any, tuple[Condition, ...], int]] = [(tree.root, (), 0)]
        while waiting:
            node, path, depth = waiting.pop()
            branches = tree.branches(node) if depth < deepest else []
            if path and not (self.leaves and branches):
                yield path
            waiting += [(child, rulekit.canonical([*path, test]), depth + 1) for child, test in reversed(branches)]


def _fitting_thens(table: rulekit.Table, rules: rulekit.RuleSet) -> rulekit.Array:
    """For each rule, the position in `table.thens` of what its rows say."""
    if table.numbers is not None:
        above = rulekit.Summand(times=table.tamed_numbers - table.thens[1].value)
        return np.asarray(table.coverage(rules).sums([above]).by_rule[:, 0] > 0, int)
    counts = table.coverage(rules).class_counts()
    return np.where(counts.any(axis=1), counts.argmax(axis=1), table.class_totals.argmax())


@rulekit.hookimpl
def rulekit_sources() -> Iterator[type[rulekit.Source]]:
    yield Trees
