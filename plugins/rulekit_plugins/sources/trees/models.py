"""The trees inside users' fitted models."""

import functools
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import rulekit
from rulekit import Condition, InputError
from rulekit_plugins.sources.trees import splits
from rulekit_plugins.sources.trees.splits import Pair, Tree

_XGBOOST = ("xgboost", "XGBClassifier"), ("xgboost", "XGBRegressor")
_LIGHTGBM = ("lightgbm", "LGBMClassifier"), ("lightgbm", "LGBMRegressor")


def trees_of(model: Any, table: rulekit.Table) -> Iterator[Tree]:
    """Refuses at once a model that is unsupported, unfitted or made for other columns."""
    from sklearn import ensemble, exceptions, tree, utils

    lineage = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(model).__mro__}
    scikit = (
        tree.DecisionTreeClassifier,
        ensemble.RandomForestClassifier,
        ensemble.ExtraTreesClassifier,
        ensemble.GradientBoostingClassifier,
        tree.DecisionTreeRegressor,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesRegressor,
        ensemble.GradientBoostingRegressor,
    )
    if not isinstance(model, scikit) and not lineage & {*_XGBOOST, *_LIGHTGBM}:
        known = [*(kind.__name__ for kind in scikit), *(name for _, name in (*_XGBOOST, *_LIGHTGBM))]
        raise InputError(
            f"a {type(model).__name__} is not supported. Give a fitted {', '.join(known[:-1])} or {known[-1]}."
        )
    try:
        utils.validation.check_is_fitted(model)
    except exceptions.NotFittedError:
        raise InputError(f"this {type(model).__name__} is not fitted. Call its fit first.") from None
    if lineage.intersection(_LIGHTGBM):
        given = model.booster_.feature_name()
        spelled = {name.replace(" ", "_"): name for name in table.names}  # as LightGBM spells them
        named = given != [f"Column_{index}" for index in range(len(given))]
        return _lightgbm(
            model, table, _columns([spelled.get(name, name) for name in given] if named else None, len(given), table)
        )
    names = _columns(getattr(model, "feature_names_in_", None), model.n_features_in_, table)
    return _scikit(model, table, names) if isinstance(model, scikit) else _xgboost(model, table, names)


def _columns(names: Sequence[str] | None, count: int, table: rulekit.Table) -> list[str]:
    if names is None:
        for candidates in (table.inputs, table.features):
            if len(candidates) == count:
                return list(candidates)
        raise InputError(
            f"the model was fitted on {count} columns, and the table has {len(table.inputs)} beside the target."
        )
    for name in (name for name in names if name not in table.inputs):
        raise InputError(
            f"the model was fitted on {name!r}, which is not among the table's inputs."
            f"{rulekit.did_you_mean(name, table.inputs)}"
        )
    for name in (name for name in table.features if name not in names):
        raise InputError(f"the table has {name!r}, which the model was not fitted on. List it under 'ignore'.")
    return list(map(str, names))


def _scikit(model: Any, table: rulekit.Table, names: list[str]) -> Iterator[Tree]:
    @functools.cache
    def split(feature: int, threshold: float, missing_left: bool) -> Pair:
        column = splits.numeric(table, names[feature])
        return splits.with_missing(column, splits.at_most_float32(column, threshold), missing_left)

    estimators = getattr(model, "estimators_", [model])
    for estimator in estimators.ravel() if isinstance(estimators, np.ndarray) else estimators:
        yield splits.scikit_tree(estimator, split)


def _xgboost(model: Any, table: rulekit.Table, names: list[str]) -> Iterator[Tree]:
    if model.missing is not None and not math.isnan(model.missing):
        raise InputError(f"XGBoost's missing={model.missing} is not supported. Fit it with NaN for missing cells.")
    booster = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]
    if booster["name"] == "gblinear":
        raise InputError("XGBoost's gblinear booster has no trees.")

    def branches(tree: dict[str, Any], node: int) -> list[tuple[Any, Condition]]:
        children = tree["left_children"][node], tree["right_children"][node]
        if children[0] < 0:
            return []
        name = names[tree["split_indices"][node]]
        if tree["split_type"][node]:
            raise InputError(f"XGBoost's categorical split on {name!r} is not supported. One-hot encode that column.")
        column = splits.numeric(table, name)
        just_below = np.nextafter(np.float32(tree["split_conditions"][node]), np.float32(-np.inf))  # it tests <
        pair = splits.with_missing(
            column, splits.at_most_float32(column, float(just_below)), bool(tree["default_left"][node])
        )
        return list(zip(children, pair, strict=True))

    for tree in booster.get("gbtree", booster)["model"]["trees"]:
        yield Tree(0, functools.partial(branches, tree))


def _lightgbm(model: Any, table: rulekit.Table, names: list[str]) -> Iterator[Tree]:
    dump = model.booster_.dump_model()
    categorical = [name for name in names if table.frame[name].dtype == "category" or table.column(name).kind == "text"]
    categories = dict(zip(categorical, dump.get("pandas_categorical") or [], strict=False))

    def branches(node: dict[str, Any]) -> list[tuple[Any, Condition]]:
        if "split_feature" not in node:
            return []
        name, threshold = names[node["split_feature"]], node["threshold"]
        if node["missing_type"] == "Zero":
            raise InputError("LightGBM's zero_as_missing is not supported.")
        if node["decision_type"] == "==":
            codes = [int(code) for code in str(threshold).split("||")]
            values = [categories[name][code] for code in codes] if name in categories else codes
            pair, missing_left = (Condition(name, "in", values), Condition(name, "not in", values)), False
        elif name in categories:
            raise InputError(f"LightGBM's split of the ordered category {name!r} is not supported. Give it as numbers.")
        else:
            column, short = splits.numeric(table, name), float(f"{threshold:.12g}") * (abs(threshold) > 1e-30)
            pair = splits.present_or_not(column) if threshold >= 1e300 else splits.at_most(column, threshold, short)
            missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0  # else read as 0
        children = node["left_child"], node["right_child"]
        return list(zip(children, splits.with_missing(table.column(name), pair, missing_left), strict=True))

    for tree in dump["tree_info"]:
        yield Tree(tree["tree_structure"], branches)
