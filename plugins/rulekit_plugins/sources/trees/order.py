"""Whether the table's columns are in the order of a model that has no names for them."""

import itertools

import numpy as np

from rulekit import InputError
from rulekit_plugins.sources.trees import splits
from rulekit_plugins.sources.trees.features.inputs import ASK_FOR_FEATURES, Inputs
from rulekit_plugins.sources.trees.models.member import Member
from rulekit_plugins.sources.trees.tree import Region

_TREES, _DEPTH = 20, 4  # the splits that had most rows tell most
_DEVIATIONS = 3.5  # by which a side must fall short, since hundreds are looked at
_LEAST_SHARE = 0.5  # of the rows that a side should have, since later rows may have drifted


def check(members: list[Member], inputs: Inputs) -> None:
    """The rows that reached a node in training all met its last condition. So about as many of the table's must."""
    table, are_rows = inputs.table, all(member.sizes_are_rows for member in members)
    for tree, sides in itertools.islice(splits.routed(members, inputs, _DEPTH), _TREES):
        for node in tree.forks(_DEPTH):
            for child, side in zip((tree.left[node], tree.right[node]), sides(tree.split(node)), strict=True):
                expected = len(table) * tree.size[child] / (tree.size[0] or 1)
                too_few = min(expected - _DEVIATIONS * expected**0.5, _LEAST_SHARE * expected if are_rows else 0)
                if too_few >= 0 and expected and any(side) and _rows_in(side, inputs) <= too_few:
                    raise InputError(
                        f"the model has no column names, and its splits do not fit the table's columns in this order: "
                        f"too few rows have {side[0][0]}. {ASK_FOR_FEATURES}"
                    )


def _rows_in(side: Region, inputs: Inputs) -> int:
    rows = 0
    for conditions in side:
        met = [inputs.table.column(condition.column).test(condition) for condition in conditions]
        rows += int(np.logical_and.reduce(met).sum())
    return rows
