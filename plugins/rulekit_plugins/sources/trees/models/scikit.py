"""The trees of scikit-learn's own models."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn import ensemble, tree, utils

from rulekit import Array, InputError
from rulekit_plugins.sources.trees import pipelines
from rulekit_plugins.sources.trees.features import Feature, as_objects
from rulekit_plugins.sources.trees.tree import Member, Tree, codes_in, float32_bounds

_HISTOGRAM_MODELS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
MODELS = (
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.GradientBoostingClassifier,
    ensemble.GradientBoostingRegressor,
    *_HISTOGRAM_MODELS,
)
_BY_SIZE, _BY_BITSET, _BY_HASH = 0, 1, 2  # a node's `split_kind`
_PROBES, _PROBED_TREES = 100, 10  # enough to meet a kind of split that is common, in a few milliseconds


def member(model: Any, features: list[Feature]) -> Member:
    if isinstance(model, _HISTOGRAM_MODELS):
        trees = [_histogram_tree(predictor) for each_round in model._predictors for predictor in each_round]
    else:
        trees = [tree_of(each) for each in np.asarray(getattr(model, "estimators_", [model]), object).ravel()]
    _check_leaves(model, trees)
    return Member(_as_split(model, features), trees)


def tree_of(estimator: Any) -> Tree:
    nodes = estimator.tree_
    kinds = getattr(nodes, "split_kind", np.zeros(0))  # since scikit-learn 1.10
    return Tree(
        left=nodes.children_left,
        right=nodes.children_right,
        feature=nodes.feature,
        bound=float32_bounds(nodes.threshold),
        missing_left=nodes.missing_go_to_left,
        size=nodes.n_node_samples,
        codes={node: _left_codes(estimator, node) for node in np.flatnonzero(kinds > _BY_SIZE).tolist()},
        in_float32=True,
    )


def _left_codes(estimator: Any, node: int) -> frozenset[int]:
    nodes = estimator.tree_
    kind, words = nodes.split_kind[node], nodes._left_cat_bitset[node]
    if kind == _BY_BITSET:
        return codes_in(words)
    if kind != _BY_HASH:
        raise _not_understood(estimator)
    # An extra tree keeps only a seed, and goes by one bit of the hash lowbias32.
    mixed = np.arange(nodes._n_categories[nodes.feature[node]], dtype=np.uint32) ^ words[0]
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ (mixed >> np.uint32(shift))) * np.uint32(factor)
    return frozenset(np.flatnonzero(mixed & 1).tolist())


def _encoder_of(model: Any) -> Any:
    """That by which a model with `categorical_features` makes codes of them. It has no public way to it."""
    if getattr(model, "is_categorical_", None) is None:
        return None
    return model._preprocessor.named_transformers_["encoder" if isinstance(model, _HISTOGRAM_MODELS) else "categorical"]


def _as_split(model: Any, features: list[Feature]) -> list[Feature]:
    """The features that the trees get. A histogram model also moves its categorical ones to the front."""
    if (encoder := _encoder_of(model)) is None:
        return features
    positions = np.flatnonzero(model.is_categorical_).tolist()
    coded = dict(zip(positions, pipelines.encoded(encoder, [features[each] for each in positions]), strict=True))
    if isinstance(model, _HISTOGRAM_MODELS):
        return [*coded.values(), *(feature for position, feature in enumerate(features) if position not in coded)]
    return [coded.get(position, feature) for position, feature in enumerate(features)]


def _check_leaves(model: Any, trees: list[Tree]) -> None:
    """Refuse a model that sends rows elsewhere than its trees do as they are read here, as a newer kind might."""
    count = model.n_features_in_
    features = _as_split(model, [Feature(str(position), None, np.dtype(float)) for position in range(count)])
    probes = _probes(model, features, trees[:_PROBED_TREES])
    numbers = np.column_stack([feature.numbers(probes[feature.name].to_numpy()) for feature in features])
    names = getattr(model, "feature_names_in_", None)
    rows = probes.to_numpy() if names is None else probes.set_axis(names, axis=1)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # gradient boosting warns that its own trees have no column names
            agrees = _agrees(model, rows, [each.leaves(numbers) for each in trees[:_PROBED_TREES]])
    except (TypeError, ValueError) as error:
        raise _not_understood(model) from error
    if not agrees:
        raise _not_understood(model)


def _probes(model: Any, features: list[Feature], trees: list[Tree]) -> pd.DataFrame:
    """Rows in the model's order of columns, of its own categories, of numbers on each side of its splits, and gaps."""
    bounds: list[set[float]] = [{0.0} for _ in features]
    for each in trees:
        for split in map(each.split, each.forks(deepest=8)):  # deeper ones would add time, and no other kind of cell
            bounds[split.feature].add(split.bound)
    gaps = [np.nan] if utils.get_tags(model).input_tags.allow_nan else []
    rng, columns = np.random.default_rng(0), {}
    for feature, own in zip(features, bounds, strict=True):
        finite = np.array(sorted(filter(np.isfinite, own)))
        cells = np.array([*finite, *np.nextafter(finite, np.inf), *gaps])
        columns[feature.name] = as_objects(feature.steps[0].known) if feature.is_encoded else cells
    return pd.DataFrame(
        {str(position): rng.choice(columns[str(position)], _PROBES) for position in range(len(features))}, dtype=object
    )


def _agrees(model: Any, rows: Any, leaves: list[Array]) -> bool:
    """Whether these are the rows' leaves in the model's first trees."""
    if not isinstance(model, _HISTOGRAM_MODELS):
        return np.array_equal(model.apply(rows).reshape(_PROBES, -1)[:, : len(leaves)].T, leaves)
    # It has no `apply`. But after one round, its answers rise with the values of its first tree's leaves.
    stages = getattr(model, "staged_decision_function", model.staged_predict)
    answers = next(stages(rows)).reshape(_PROBES, -1)[:, 0]
    values = model._predictors[0][0].nodes["value"][leaves[0]]
    order = np.argsort(values)
    rises, gains = np.diff(answers[order]), np.diff(values[order])
    return bool(np.where(gains > 0, rises >= 0, rises == 0).all())


def _not_understood(model: Any) -> InputError:
    return InputError(
        f"this {type(model).__name__} of scikit-learn {sklearn.__version__} splits rows in a way that rulekit does not "
        f"know, so its rules would be wrong. {pipelines.USE_DISTIL}"
    )


def _histogram_tree(predictor: Any) -> Tree:
    nodes = predictor.nodes
    is_fork = nodes["is_leaf"] == 0
    return Tree(
        left=np.where(is_fork, nodes["left"].astype(int), -1),
        right=nodes["right"].astype(int),
        feature=nodes["feature_idx"],
        bound=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        size=nodes["count"],
        codes={
            node: codes_in(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(is_fork & (nodes["is_categorical"] == 1)).tolist()
        },
    )
