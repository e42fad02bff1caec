"""What every library's model is read into."""

from dataclasses import dataclass

from rulekit_plugins.sources.trees.features.feature import Feature
from rulekit_plugins.sources.trees.tree import Tree


@dataclass(frozen=True)
class Member:
    """Trees that share their features. A bagged or calibrated model has several members."""

    features: list[Feature]
    trees: list[Tree]
    sizes_are_rows: bool = True
    """False if a node's `size` weighs each row by how unsure the model was of it."""
