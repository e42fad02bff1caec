"""The trees of scikit-learn's own models."""

from typing import Any

import numpy as np
from sklearn import ensemble, tree

from rulekit_plugins.sources.trees.features import pipelines
from rulekit_plugins.sources.trees.features.feature import Feature
from rulekit_plugins.sources.trees.models.member import Member
from rulekit_plugins.sources.trees.tree import Tree, codes_in, float32_bounds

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


def member(model: Any, features: list[Feature]) -> Member:
    if isinstance(model, _HISTOGRAM_MODELS):
        return _histogram_member(model, features)
    estimators = getattr(model, "estimators_", [model])
    return Member(features, [tree_of(each) for each in np.asarray(estimators, object).ravel()])


def tree_of(estimator: Any) -> Tree:
    nodes = estimator.tree_
    return Tree(
        left=nodes.children_left,
        right=nodes.children_right,
        feature=nodes.feature,
        bound=float32_bounds(nodes.threshold),
        missing_left=nodes.missing_go_to_left,
        size=nodes.n_node_samples,
        in_float32=True,
    )


def _histogram_member(model: Any, features: list[Feature]) -> Member:
    """It has no public way to its trees. It encodes its categorical columns itself, and moves them to the front."""
    if model.is_categorical_ is not None:
        categorical = [features[position] for position in np.flatnonzero(model.is_categorical_)]
        others = [features[position] for position in np.flatnonzero(~model.is_categorical_)]
        features = [*pipelines.encoded(model._preprocessor.named_transformers_["encoder"], categorical), *others]
    return Member(
        features, [_histogram_tree(predictor) for each_round in model._predictors for predictor in each_round]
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
