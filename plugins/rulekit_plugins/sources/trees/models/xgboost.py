"""XGBoost's model document, which is the same in a file and in memory.

On a sparse matrix, XGBoost takes every zero for missing. It keeps no record of that, so the splits have to show it.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulekit import Array, InputError
from rulekit_plugins.sources.trees.features import Blank, Feature
from rulekit_plugins.sources.trees.inputs import ModelInputs, frame_dtype
from rulekit_plugins.sources.trees.tree import Member, Split, Tree, float32_bounds


@dataclass(frozen=True)
class _Mangled:
    """Categories that are not all ASCII. XGBoost counts their letters as bytes, and so saves only their start."""

    start: bytes
    lengths: list[int]

    def could_be(self, categories: list[Any]) -> bool:
        texts = [str(category) for category in categories]
        fits = self.lengths in ([len(text) for text in texts], [len(text.encode()) for text in texts])
        return fits and "".join(texts).encode().startswith(self.start)


@dataclass(frozen=True)
class XGBoostModel:
    names: list[str] | None
    count: int
    was_fed_a_frame: bool
    categories: dict[int, list[Any] | _Mangled]
    """By position, those of each column that was a pandas category. XGBoost saves them since version 3.1."""
    trees: list[Tree]
    runs_past_best: bool


def parse(document: Any, stops_early: bool | None = None) -> XGBoostModel:
    """Raises ValueError, LookupError or TypeError if the document is damaged.

    After early stopping, XGBoost's scikit-learn models predict with the trees up to the best round, and a Booster with
    all of them. By default, `stops_early` follows which of the two saved the document.
    """
    learner = document["learner"]
    booster, attributes = learner["gradient_booster"], learner["attributes"]
    if booster["name"] == "gblinear":
        raise InputError("XGBoost's gblinear booster has no trees. To get rules, call rulekit.distil(model, frame).")
    model, settings = booster.get("gbtree", booster)["model"], learner["learner_model_param"]
    trees = [_tree(tree) for tree in model["trees"]]
    if len(trees) != int(model["gbtree_model_param"]["num_trees"]):
        raise ValueError("it has lost some of its trees")
    best = len(trees)
    if "best_iteration" in attributes:
        each_round = len(set(model["tree_info"])) * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        best = (int(attributes["best_iteration"]) + 1) * each_round
    if stops_early is None:
        stops_early = "scikit_learn" in attributes
    if stops_early:
        trees = trees[:best]
    names, count = [str(name) for name in learner.get("feature_names", [])], int(settings["num_feature"])
    if len(names) not in (0, count):
        raise ValueError("it has lost some of its columns")
    for tree in trees:
        tree.check(count)
    lists = enumerate(model.get("cats", {}).get("enc", []))
    categories = {position: _categories(entry) for position, entry in lists if len(entry["values"])}
    return XGBoostModel(
        names=names or None,
        count=count,
        was_fed_a_frame=bool(names and learner.get("feature_types")),
        categories=categories,
        trees=trees,
        runs_past_best=best < len(trees),
    )


def member(
    saved: XGBoostModel, earlier: list[Feature] | None, inputs: ModelInputs, missing: float = math.nan
) -> Member:
    """`missing` is the number that the model takes for a missing cell. No file holds it."""
    features = list(inputs.fed(earlier, saved.names, saved.count))
    if saved.runs_past_best:
        inputs.note(
            "This Booster stopped early, yet predicts with all its trees, so all are taken. "
            "For those up to its best round, give booster[: booster.best_iteration + 1]."
        )
    split_by_value = {int(tree.feature[node]) for tree in saved.trees for node in tree.codes}
    for position, feature in enumerate(features):
        is_raw = not feature.steps and saved.was_fed_a_frame
        if position in saved.categories or (position in split_by_value and is_raw):
            features[position] = feature.coded(_known(feature, saved.categories.get(position), inputs))
    if not math.isnan(missing):
        features = [feature.then(Blank(missing)) for feature in features]
    had_a_frame = saved.was_fed_a_frame or (earlier is not None and inputs.has_names)
    if inputs.sparse is None and not had_a_frame and all(feature.sparse_after is None for feature in features):
        _ask_unless_dense(Member(features, saved.trees), inputs)
    return Member([feature.with_zeros_missing() for feature in features], saved.trees, sizes_are_rows=False)


def _tree(tree: dict[str, Any]) -> Tree:
    """XGBoost sends the categories of a split to the right, so there the sides are swapped."""
    left, right = np.array(tree["left_children"], int), np.array(tree["right_children"], int)
    thresholds = np.array(tree["split_conditions"], np.float32)
    kinds = np.array(tree.get("split_type", np.zeros(len(left))), int)  # 0 is by size, and 1 by category
    if ((kinds > 1) & (left >= 0)).any():
        raise InputError("this XGBoost model has a kind of split that rulekit does not know.")
    by_value = (kinds == 1) & (left >= 0)
    spans = zip(*(tree.get(f"categories_{part}", []) for part in ("nodes", "segments", "sizes")), strict=True)
    codes = {int(node): frozenset(map(int, tree["categories"][start : start + size])) for node, start, size in spans}
    return Tree(
        left=np.where(by_value, right, left),
        right=np.where(by_value, left, right),
        feature=np.array(tree["split_indices"], int),
        bound=float32_bounds(np.nextafter(thresholds, np.float32(-np.inf)).astype(float)),  # it tests <
        missing_left=np.array(tree["default_left"], bool) ^ by_value,
        size=np.array(tree.get("sum_hessian", np.zeros(len(left))), float),
        codes={node: codes[node] for node in np.flatnonzero(by_value).tolist()},
        in_float32=True,
    )


def _categories(entry: dict[str, Any]) -> list[Any] | _Mangled:
    if "offsets" not in entry:
        return [int(value) for value in entry["values"]]
    letters, offsets = bytes(int(value) % 256 for value in entry["values"]), list(map(int, entry["offsets"]))
    if not letters.isascii():
        return _Mangled(letters, np.diff(offsets).tolist())
    return [letters[start:stop].decode() for start, stop in itertools.pairwise(offsets)]


def _known(feature: Feature, saved: list[Any] | _Mangled | None, inputs: ModelInputs) -> list[Any]:
    """A column's categories: the model's own if it kept them, and else those that the table declares."""
    if isinstance(saved, list):
        return saved
    column = inputs.column_of(feature)
    dtype = frame_dtype(inputs.table, column.name)
    declared = list(column.order or (dtype.categories if isinstance(dtype, pd.CategoricalDtype) else ()))
    held = list(column.levels)
    if saved is not None:
        fitting = [categories for categories in (declared, held) if saved.could_be(categories)]
    else:
        fitting = [declared] if declared else []
        if held == list(range(len(held))):  # the column holds the codes themselves
            fitting.append(held)
    if not fitting:
        raise InputError(
            f"XGBoost did not keep the categories of {column.name!r}. Give them in the order that it was fitted on: "
            "list them under 'order', or make that column the pandas category that it was."
        )
    return fitting[0]


def _ask_unless_dense(member: Member, inputs: ModelInputs) -> None:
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
