"""LightGBM's model text, which is the same in a file and in memory."""

import dataclasses
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulekit import Array, InputError
from rulekit_plugins.sources.trees.features import Blank, Feature
from rulekit_plugins.sources.trees.inputs import ModelInputs, as_number, meaning
from rulekit_plugins.sources.trees.tree import Member, Tree, codes_in, float32_bounds

# A split's `decision_type` has a bit for each of these two, and above them two bits for what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_IS_MISSING, _ZERO_IS_MISSING, _NAN_IS_MISSING = 0, 1, 2
_INFINITY = 1e300  # as LightGBM writes it


@dataclass(frozen=True)
class LightGbmModel:
    names: list[str]
    ranges: list[str]
    """For each column, `[low:high]`; or its codes, as in `-1:0:2:1`; or `none` if no tree can use it."""
    categories: list[list[Any]]
    """Those of each column that was a pandas category, in order. Which columns those were is not saved."""
    trees: list[Tree]
    zero_is_missing: set[int]


def parse(text: str) -> LightGbmModel:
    """Raises ValueError or LookupError if the text is damaged."""
    lines = [line.rstrip(" ") for line in re.split(r"\r\n?|\n", text.strip())]
    body, ending, trailer = "\n".join(lines).partition("end of trees\n")
    categories = re.search(r"^pandas_categorical:(.*)", trailer, re.MULTILINE)
    if not ending or not (categories or lines[-1] == "end of parameters"):
        raise ValueError("it is cut short")
    texts = re.split(r"^(?=Tree=\d+$)", body, flags=re.MULTILINE)
    header, *blocks = map(_fields, texts)
    sizes = [str(len(text)) for text in texts[1:]]
    names, ranges = header["feature_names"], header["feature_infos"]
    stated = sizes if "is_linear=1" in lines else header.get("tree_sizes", sizes)  # a linear tree's lines end in spaces
    if len(names) != len(ranges) or sizes != stated:
        raise ValueError("its columns or trees are not of the sizes that it states")
    trees = [_tree(block) for block in blocks if block["num_leaves"] != ["1"]]
    for tree in trees:
        tree.check(len(names))
    zero_is_missing = {
        int(feature)
        for block in blocks
        for feature, kind in zip(block["split_feature"], block["decision_type"], strict=True)
        if int(kind) >> 2 == _ZERO_IS_MISSING and not int(kind) & _CATEGORICAL
    }
    lists = json.loads(categories[1]) if categories else None
    return LightGbmModel(names, ranges, [list(each) for each in lists or []], trees, zero_is_missing)


def member(saved: LightGbmModel, features: list[Feature] | None, inputs: ModelInputs) -> Member:
    is_named = saved.names != [f"Column_{position}" for position in range(len(saved.names))]
    names = saved.names if is_named else None
    features = list(inputs.fed(features, names, len(saved.names), spell=lambda name: name.replace(" ", "_")))
    for position, categories in _owners(saved, features, inputs).items():
        features[position] = features[position].coded(categories)
    for position in saved.zero_is_missing:
        features[position] = features[position].then(Blank(0))
    if is_named or any(feature.dtype.kind == "f" for feature in features):
        return Member(features, saved.trees)
    # It turns an array of whole numbers into 32-bit floats, and anything else into what holds it without loss.
    narrow = [dataclasses.replace(tree, bound=float32_bounds(tree.bound), in_float32=True) for tree in saved.trees]
    return Member(features, narrow)


def _fields(block: str) -> dict[str, list[str]]:
    pairs = (line.partition("=") for line in block.split("\n"))
    return {key: value.split(" ") if value else [] for key, _, value in pairs}


def _tree(block: dict[str, list[str]]) -> Tree:
    """LightGBM numbers its splits from 0 up, and its leaves from -1 down. Here the leaves follow the splits."""
    kinds, thresholds = np.array(block["decision_type"], int), np.array(block["threshold"], float)
    forks, leaves = len(kinds), int(block["num_leaves"][0])
    if leaves != forks + 1:
        raise ValueError("the lists of a tree differ in length")

    if (kinds >> 2 > _NAN_IS_MISSING).any():
        raise InputError("this LightGBM model has a kind of split that rulekit does not know.")

    def with_leaves(entries: Array) -> Array:
        return np.concatenate([entries, np.full(leaves, -1)])

    def children(key: str) -> Array:
        numbers = np.array(block[key], int)
        return with_leaves(np.where(numbers < 0, forks - numbers - 1, numbers))

    is_categorical = (kinds & _CATEGORICAL) > 0
    starts, words = np.array(block.get("cat_boundaries", [0]), int), np.array(block.get("cat_threshold", []), np.uint32)
    if starts[-1] != len(words):
        raise ValueError("the lists of a tree differ in length")
    missing_left = np.where(kinds >> 2 == _NOTHING_IS_MISSING, thresholds >= 0, kinds & _DEFAULT_LEFT)  # NaN is then 0
    return Tree(
        left=children("left_child"),
        right=children("right_child"),
        feature=with_leaves(np.array(block["split_feature"], int)),
        bound=with_leaves(np.where(thresholds >= _INFINITY, np.inf, thresholds)),
        missing_left=with_leaves(np.where(is_categorical, False, missing_left)),
        size=np.array(block["internal_count"] + block["leaf_count"], float),
        codes={
            node: codes_in(words[starts[int(thresholds[node])] : starts[int(thresholds[node]) + 1]])
            for node in np.flatnonzero(is_categorical).tolist()
        },
    )


def _owners(saved: LightGbmModel, features: list[Feature], inputs: ModelInputs) -> dict[int, list[Any]]:
    """By position, the features that the lists of categories belong to: the best match that keeps their order."""
    # After each feature, best[n] is the best way to place the first n lists: its score, and their positions.
    best: dict[int, tuple[float, list[int]]] = {0: (0, [])}
    for position, (feature, extent) in enumerate(zip(features, saved.ranges, strict=True)):
        for placed, (score, positions) in list(best.items()):
            if placed < len(saved.categories) and _could_be_codes(extent, len(saved.categories[placed])):
                score += _likeness(feature, extent, saved.categories[placed], inputs)
                if placed + 1 not in best or score > best[placed + 1][0]:
                    best[placed + 1] = score, [*positions, position]
    if len(saved.categories) not in best:
        raise InputError("the model's lists of categories fit none of its columns, so it is damaged.")
    return dict(zip(best[len(saved.categories)][1], saved.categories, strict=True))


def _could_be_codes(extent: str, count: int) -> bool:
    numbers = [as_number(text) for text in extent.strip("[]").split(":")]
    return extent == "none" or all(number.is_integer() and -1 <= number < count for number in numbers)


def _likeness(feature: Feature, extent: str, categories: Sequence[Any], inputs: ModelInputs) -> float:
    """The share of values that a column and a list have in common, and more if the column is one of categories."""
    column = inputs.column_of(feature)
    if feature.steps:  # a pipeline's steps give no pandas categories
        return 0
    known, held = set(map(meaning, categories)), set(map(meaning, column.levels))
    shared = len(known & held) / max(len(known | held), 1)
    is_split_by_value = extent != "none" and not extent.startswith("[")
    return shared * (2 if is_split_by_value else 1) + (column.kind == "text" or column.nominal)
