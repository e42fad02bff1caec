"""Generated customers, and where a fitted model itself sends each of them."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import calibration, compose, ensemble, pipeline
from sklearn.frozen import FrozenEstimator

import rulekit
from helpers import component, run

NUMBERS, TEXTS = ["income", "age", "ratio", "calls"], ["contract", "town", "branch"]
TOWNS = ["Aix", "New York", "Oslo", "Pisa", "Riga", "Ulm", "York"]


def customers(seed=0, missing=0.1, rows=300):
    """The columns, and labels that depend on each and on its gaps. `branch` holds codes, and two towns are rare."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": rng.integers(10, 40, rows) * 2000.0,
            "age": rng.integers(180, 230, rows) / 10,
            "ratio": rng.normal(size=rows),
            "calls": rng.poisson(1.5, rows).astype(float),
            "contract": pd.Series(rng.choice(["monthly", "one year", "two year"], rows), dtype=object),
            "town": pd.Series(rng.choice(TOWNS, rows, p=[0.3, 0.2, 0.2, 0.12, 0.12, 0.03, 0.03]), dtype=object),
            "branch": rng.choice([10, 20, 30], rows),
            "owner": rng.random(rows) < 0.5,
        }
    )
    gaps = pd.DataFrame(rng.random(frame.shape) < missing, columns=frame.columns).assign(branch=False, owner=False)
    signs = [frame.income <= 45000, frame.age > 20.3, frame.ratio > 0, frame.calls.isin([0, 3]), frame.owner]
    signs += [frame.contract == "monthly", frame.town.isin(TOWNS[1::2]), frame.branch == 20, gaps.income, gaps.town]
    score = np.sum(signs, axis=0) + rng.normal(size=rows) / 2
    for name in gaps.columns[gaps.any()]:
        frame[name] = frame[name].mask(gaps[name])
    return frame, (score > np.median(score)).astype(int)


def awkward(frame, unseen=True, nudged=True, seed=1):
    """These rows, and as many again on the splits: halfway between two values, and then a hair to either side."""
    rng = np.random.default_rng(seed)
    more = frame.copy()
    for name in frame.columns.intersection(NUMBERS):
        values = np.unique(frame[name].dropna().astype(float))
        spots = np.concatenate([values, ((values[1:] + values[:-1]) / 2).round(9 if name == "ratio" else 2)])
        cells = rng.choice(spots, len(frame))
        if nudged:
            cells = cells * (
                1 + rng.choice([0, 2e-16, 1e-12, 1e-8, 6e-8, 2e-7], len(frame)) * rng.choice([-1, 1], len(frame))
            )
        more[name] = pd.Series(cells).where(frame[name].notna()).astype(frame[name].dtype)
    for name, value in {"contract": "weekly", "town": "Lima", "branch": 25}.items() if unseen else ():
        if name in more:
            more.loc[rng.random(len(more)) < 0.15, name] = value
    return pd.concat([frame, more], ignore_index=True)


def library(name):
    return pytest.importorskip(name, reason=f"needs the extra {name!r}")


def xgb(kind="XGBClassifier", **options):
    return getattr(library("xgboost"), kind)(**{"n_estimators": 3, "n_jobs": 1, **options})


def lgb(kind="LGBMClassifier", **options):
    small = {"min_child_samples": 4, "min_data_per_group": 4, "cat_smooth": 1, "min_data_in_bin": 1}
    return getattr(library("lightgbm"), kind)(**{"n_estimators": 3, "n_jobs": 1, "verbose": -1, **small, **options})


def leaves_of(model, rows):
    """For each tree, each row's leaf, by the libraries' own transforms and predictions."""
    if isinstance(model, pipeline.Pipeline):
        for _, step in model.steps[:-1]:
            rows = rows if step in (None, "passthrough") else step.transform(rows)
        return leaves_of(model[-1], rows)
    if isinstance(model, FrozenEstimator):
        return leaves_of(model.estimator, rows)
    if isinstance(model, calibration.CalibratedClassifierCV):
        return [each for fold in model.calibrated_classifiers_ for each in leaves_of(fold.estimator, rows)]
    if isinstance(model, ensemble.BaggingClassifier | ensemble.BaggingRegressor):
        cells = rows.to_numpy() if isinstance(rows, pd.DataFrame) else rows
        members = zip(model.estimators_, model.estimators_features_, strict=True)
        return [each for member, columns in members for each in leaves_of(member, cells[:, columns])]
    if isinstance(model, compose.TransformedTargetRegressor):
        return leaves_of(
            model.regressor_, np.asarray(rows) if not hasattr(model.regressor_, "feature_names_in_") else rows
        )
    if hasattr(model, "best_estimator_") or hasattr(model, "best_threshold_"):
        return leaves_of(getattr(model, "best_estimator_", None) or model.estimator_, rows)
    if hasattr(model, "_predictors"):
        return [_histogram_leaves(model, predictor, rows) for each in model._predictors for predictor in each]
    if getattr(model, "enable_categorical", False) and library("xgboost").__version__.startswith("2."):
        matrix = library("xgboost").DMatrix(rows, missing=model.missing, enable_categorical=True)
        model, rows = model.get_booster(), matrix  # since its `apply` overlooks categories
    leaves = model.apply(rows) if hasattr(model, "apply") else model.predict(rows, pred_leaf=True)
    return list(leaves.reshape(len(leaves), -1).T)


def _histogram_leaves(model, predictor, rows):
    """It has no `apply`. So a copy predicts with one tree, whose leaves hold their own numbers."""
    alone, predictor = copy.copy(model), copy.deepcopy(predictor)
    predictor.nodes["value"] = np.arange(len(predictor.nodes))
    alone._predictors = [[predictor]]
    return alone._raw_predict(rows)[:, 0]


def leaf_run(model, table, target=None, data_options=None, **options):
    target = np.arange(len(table)) % 2 + 1 if target is None else target
    source = component("trees", model=model, leaves=True, **options)
    return run(table.assign(y=target), "y", source, **(data_options or {}))


def covers(rules, rows):
    """The different sets of rows that the rules cover, read as new rows are."""
    (table,) = rules.new_rows(rows, unfamiliar="allow")
    return {mask.tobytes() for mask in table.coverage(rules).matrix() if 0 < mask.sum() < len(mask)}


def leaf_masks(model, fed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [leaves == leaf for leaves in leaves_of(model, fed) for leaf in set(leaves) if len(set(leaves)) > 1]


def assert_leaves(rules, rows, model, fed=None):
    """One rule for each leaf, which covers just its rows. `fed` are the same rows as the model takes them."""
    expected = {mask.tobytes() for mask in leaf_masks(model, rows if fed is None else fed)}
    assert len(expected) > 1
    assert covers(rules, rows) == expected


def assert_leaves_in_parts(result, model, fed):
    """Each rule lies within a leaf, and each leaf is covered by the rules within it."""
    leaves = np.array(leaf_masks(model, fed))
    masks = result.table.coverage(result.rules).matrix()
    within = masks.astype(int) @ ~leaves.T == 0
    assert within.any(axis=1).all()
    assert np.array_equal(within.T.astype(int) @ masks > 0, leaves)


def conditions_of(result):
    return {str(condition) for condition in result.rules.conditions_used()}


def refused(message):
    return pytest.raises(rulekit.InputError, match=message)
