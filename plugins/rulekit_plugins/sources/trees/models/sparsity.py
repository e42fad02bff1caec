"""Whether XGBoost was fitted on a sparse matrix, where it takes every zero for missing. It keeps no record of that."""

import numpy as np

from rulekit import Array, InputError
from rulekit_plugins.sources.trees.features.inputs import Inputs
from rulekit_plugins.sources.trees.models.member import Member
from rulekit_plugins.sources.trees.tree import Split


def ask_unless_dense(member: Member, inputs: Inputs) -> None:
    """Raise, unless no row of the table depends on the answer, or the splits show that zeros were numbers.

    They show that if one cuts right beside the zeros, and none has learned where to send missing cells in a column
    that has only zeros to stand for them. XGBoost sends missing cells right, unless it met some that did better left.
    """
    with_zeros: dict[int, Array] = {}
    for position, feature in enumerate(member.features):
        column = inputs.column_of(feature)
        if feature.is_encoded:
            with_zeros[position] = np.array([0.0, 1.0])
        elif column.kind in ("number", "boolean") and 0 in (numbers := feature.numbers(column.distinct)):
            with_zeros[position] = numbers[~np.isnan(numbers)]
    splits = [tree.split(node) for tree in member.trees for node in tree.forks() if tree.feature[node] in with_zeros]
    doubtful = next((split for split in splits if split.sends_left(np.zeros(1))[0] != split.missing_left), None)
    if doubtful is None:
        return
    telling = [split for split in splits if not inputs.column_of(member.features[split.feature]).has_missing]
    met_missing = any(split.missing_left for split in telling if split.codes is None)
    if met_missing or not any(_is_beside_zero(split, with_zeros[split.feature]) for split in telling):
        raise InputError(
            f"{member.features[doubtful.feature].name!r} has zeros, which XGBoost takes for missing cells if it is "
            "given a sparse matrix. Set sparse=true if it was fitted on one, and sparse=false if not."
            + (" If its columns were in another order, list them under 'features'." if inputs.by_position else "")
        )


def _is_beside_zero(split: Split, numbers: Array) -> bool:
    """XGBoost cuts just below a value of training, and never below the least. So it cuts here only if it saw zeros."""
    if split.codes is not None or numbers.max() <= 0:
        return False
    value = np.float32(0 if numbers.min() < 0 else numbers[numbers > 0].min())
    return bool(float(np.nextafter(value, np.float32(-np.inf))) <= split.bound < float(value))
