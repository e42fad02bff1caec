"""Whether XGBoost was fitted on a sparse matrix, where it takes every zero for missing. It keeps no record of that."""

import numpy as np

from rulekit import Array, InputError
from rulekit_plugins.sources.trees.features.inputs import Inputs
from rulekit_plugins.sources.trees.models.member import Member
from rulekit_plugins.sources.trees.tree import Split

# XGBoost sends missing cells right unless training shows that left is better, as it does at about half of the splits
# that meet some. So if at least this many splits could have met zeros and none sends missing cells left, it met none.
_ENOUGH_SPLITS = 8


def ask_unless_dense(member: Member, inputs: Inputs) -> None:
    """Raise, unless the splits show that zeros were numbers to the model, or no row of the table depends on that."""
    held: dict[int, Array] = {}
    for position, feature in enumerate(member.features):
        column = inputs.column_of(feature)
        if feature.is_encoded:
            held[position] = np.array([0.0, 1.0])
        elif column.kind in ("number", "boolean") and (0 in (numbers := feature.numbers(column.distinct))):
            held[position] = numbers[~np.isnan(numbers)]
    splits = [tree.split(node) for tree in member.trees for node in tree.forks() if tree.feature[node] in held]
    doubtful = [split for split in splits if split.sends_left(np.zeros(1))[0] != split.missing_left]
    if not doubtful:
        return
    if not any(_parts_only_missing(split, held[split.feature]) for split in set(splits)):
        if any(_parts_only_zeros(split, held[split.feature]) for split in set(doubtful)):
            return
        if len(doubtful) >= _ENOUGH_SPLITS and not any(split.missing_left for split in splits if split.codes is None):
            return
    raise InputError(
        f"{member.features[doubtful[0].feature].name!r} has zeros, which XGBoost takes for missing cells if it is "
        "given a sparse matrix. Set sparse=true if it was fitted on one, and sparse=false if not."
    )


def _parts_only_missing(split: Split, numbers: Array) -> bool:
    """Such a split is all that can be made of a 0/1 column whose zeros are missing."""
    return bool(np.isin(numbers, (0, 1)).all() and (split.sends_left(numbers) != split.missing_left).all())


def _parts_only_zeros(split: Split, numbers: Array) -> bool:
    """XGBoost cuts just below a value of training, and has no reason to cut below the least of them."""
    if split.codes is not None or numbers.min() < 0 or numbers.max() == 0 or split.missing_left:
        return False
    least = np.float32(numbers[numbers > 0].min())
    return bool(np.nextafter(least, np.float32(0)) <= split.bound < least)
