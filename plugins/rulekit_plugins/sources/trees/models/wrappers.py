"""Finding the trees inside pipelines, searches, calibrators and bags, nested in any order."""

import json
import math
from collections.abc import Iterator
from typing import Any

from sklearn import calibration, compose, ensemble, model_selection, pipeline
from sklearn.frozen import FrozenEstimator

from rulekit import InputError
from rulekit_plugins.sources.trees import pipelines
from rulekit_plugins.sources.trees.features import Feature
from rulekit_plugins.sources.trees.inputs import ModelInputs
from rulekit_plugins.sources.trees.models import lightgbm, scikit, xgboost
from rulekit_plugins.sources.trees.tree import Member

_BAGS = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
_THRESHOLDERS = (model_selection.FixedThresholdClassifier, model_selection.TunedThresholdClassifierCV)


def unwrapped(model: Any, features: list[Feature] | None, inputs: ModelInputs) -> Iterator[Member]:
    """`features` are what the steps so far have made, or None if the model gets the table's own columns."""
    if isinstance(model, pipeline.Pipeline):
        for _, step in model.steps[:-1]:
            features = pipelines.transformed(step, features, inputs)
        yield from unwrapped(model.steps[-1][1], features, inputs)
    elif isinstance(model, _BAGS):
        pipelines.require_fitted(model)
        features = pipelines.features_for(model, features, inputs)
        for estimator, positions in zip(model.estimators_, model.estimators_features_, strict=True):
            yield from unwrapped(estimator, [features[position] for position in positions], inputs)
    elif wrapped := _wrapped(model):
        if features is None and hasattr(model, "feature_names_in_") and not hasattr(wrapped[0], "feature_names_in_"):
            features = pipelines.features_for(model, features, inputs)  # the wrapper passed on a bare array
        for inner in wrapped:
            yield from unwrapped(inner, features, inputs)
    else:
        yield _member(model, features, inputs)


def _wrapped(model: Any) -> list[Any]:
    """The models to which this one hands its rows unchanged."""
    if isinstance(model, FrozenEstimator):
        return [model.estimator]
    if isinstance(model, _THRESHOLDERS):
        return [getattr(model, "estimator_", model.estimator)]
    if isinstance(model, calibration.CalibratedClassifierCV):
        pipelines.require_fitted(model)
        return [each.estimator for each in model.calibrated_classifiers_]
    if isinstance(model, compose.TransformedTargetRegressor):
        pipelines.require_fitted(model)
        return [model.regressor_]
    if hasattr(model, "best_estimator_"):  # the searches of other libraries have it too
        return [model.best_estimator_]
    if hasattr(model, "refit") and hasattr(model, "cv") and hasattr(model, "estimator"):
        pipelines.require_fitted(model)
        raise InputError(f"this {type(model).__name__} kept no model. Fit it with refit=True.")
    return []


def _member(model: Any, features: list[Feature] | None, inputs: ModelInputs) -> Member:
    """XGBoost and LightGBM are known by name, since neither need be installed."""
    lineage = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(model).__mro__}
    if "lightgbm.Booster" in lineage:
        return lightgbm.member(lightgbm.parse(model.model_to_string()), features, inputs)
    if "xgboost.Booster" in lineage:
        inputs.is_fed_as_it_is = False  # it is fed a DMatrix, which is told what is missing
        return xgboost.member(_saved(model, stops_early=False), features, inputs)
    if not isinstance(model, scikit.MODELS) and not lineage & {"lightgbm.LGBMModel", "xgboost.XGBModel"}:
        raise InputError(
            f"a {type(model).__name__} is not supported. Give a fitted tree, forest, bagging or gradient boosting "
            f"model of scikit-learn, XGBoost or LightGBM. {pipelines.USE_DISTIL}"
        )
    pipelines.require_fitted(model)
    if "lightgbm.LGBMModel" in lineage:
        return _member(model.booster_, features, inputs)
    if "xgboost.XGBModel" in lineage:
        missing = math.nan if model.missing is None else model.missing
        return xgboost.member(_saved(model.get_booster(), stops_early=True), features, inputs, missing)
    return scikit.member(model, pipelines.features_for(model, features, inputs))


def _saved(booster: Any, stops_early: bool) -> xgboost.XGBoostModel:
    try:
        text = booster.save_raw("json")
    except ValueError:
        raise InputError("this Booster is not fitted. Make it with xgboost.train, or load a model into it.") from None
    return xgboost.parse(json.loads(text), stops_early)
