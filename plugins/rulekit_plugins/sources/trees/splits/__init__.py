"""A model's splits as conditions on the table's own columns, which route rows exactly as the model does."""

from collections.abc import Iterator

from rulekit import InputError
from rulekit_plugins.sources.trees.features.feature import Feature
from rulekit_plugins.sources.trees.features.inputs import Inputs
from rulekit_plugins.sources.trees.models.member import Member
from rulekit_plugins.sources.trees.splits.by_size import BySize
from rulekit_plugins.sources.trees.splits.by_value import ByValue
from rulekit_plugins.sources.trees.splits.router import RoutedTree, Router, Sides
from rulekit_plugins.sources.trees.tree import Split


def routed(members: list[Member], inputs: Inputs, deepest: float) -> Iterator[RoutedTree]:
    """Each tree, ready for its splits down to that depth."""
    bounds: dict[Feature, set[float]] = {}
    for member in members:
        for tree in member.trees:
            for node in tree.forks(deepest):
                bounds.setdefault(member.features[tree.feature[node]], set()).add(tree.split(node).bound)
    routers = {feature: _router(feature, inputs, used) for feature, used in bounds.items()}
    for member in members:

        def sides(split: Split, features: list[Feature] = member.features) -> Sides:
            return routers[features[split.feature]].sides(split)

        for tree in member.trees:
            yield tree, sides


def _router(feature: Feature, inputs: Inputs, bounds: set[float]) -> Router:
    if feature.is_encoded:
        return ByValue(feature, inputs)
    column = inputs.column_of(feature)
    if column.kind not in ("number", "boolean") and len(column.distinct):
        raise InputError(
            f"the model splits {column.name!r} as a number, and the table holds {column.kind} there. "
            + inputs.advice("If it was encoded for the model, give the pipeline that does so.")
        )
    return BySize(feature, inputs, bounds)
