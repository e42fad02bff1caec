"""Whether each leaf's rule covers the rows that a model sends there, and how often a model with no names asks."""

import copy
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from common import arguments, timed
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import BaggingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, QuantileTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import rulekit
from rulekit_plugins.sources.trees import Trees

ROWS, TREES, DEPTH = 2000, 5, 5
SIZE = {"n_estimators": TREES, "max_depth": DEPTH, "random_state": 0}


def with_steps(numbers, texts, model):
    selected = (numbers, make_column_selector(dtype_include="number"))
    return make_pipeline(make_column_transformer(selected, remainder=texts, sparse_threshold=0), model)


def models():
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=10)
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    scaled = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    bag = BaggingRegressor(DecisionTreeRegressor(max_depth=DEPTH), TREES, max_features=0.7, random_state=0)
    return {
        "forest in a pipeline": with_steps(scaled, one_hot, RandomForestRegressor(**SIZE)),
        "bagging in a pipeline": with_steps(QuantileTransformer(n_quantiles=50), ordinal, bag),
        "XGBoost in a pipeline": with_steps(scaled, one_hot, XGBRegressor(**SIZE)),
        "histogram boosting": HistGradientBoostingRegressor(max_iter=TREES),
        "XGBoost": XGBRegressor(enable_categorical=True, **SIZE),
        "LightGBM": LGBMRegressor(verbose=-1, **SIZE),
    }


def made_awkward(rows, rng):
    """A third of the numbers lie halfway between two values, a twentieth of the texts are new, and as many blank."""
    rows = rows.copy()
    for name in rows:
        if rows[name].dtype == float:
            values = np.unique(rows[name].dropna())
            halves = (values[1:] + values[:-1]) / 2 if len(values) > 1 else [0.0]
            rows[name] = rows[name].mask(rng.random(len(rows)) < 1 / 3, rng.choice(halves, len(rows)))
        else:
            rows[name] = rows[name].mask(rng.random(len(rows)) < 0.05, "never seen")
        rows[name] = rows[name].mask(rng.random(len(rows)) < 0.05)
    return rows


def leaves(model, rows):
    """By tree and row, the leaf that the model itself finds."""
    if isinstance(model, Pipeline):
        return leaves(model[-1], model[:-1].transform(rows))
    if isinstance(model, BaggingRegressor):
        members = zip(model.estimators_, model.estimators_features_, strict=True)
        return [tree.apply(rows[:, columns]) for tree, columns in members]
    if isinstance(model, HistGradientBoostingRegressor):  # it has no `apply`, so each leaf predicts its own number
        model = copy.deepcopy(model)
        for (tree,) in model._predictors:
            tree.nodes["value"] = np.arange(len(tree.nodes))
        return np.diff(
            [np.full(len(rows), model._baseline_prediction.item()), *model.staged_predict(rows)], axis=0
        ).round()
    return (model.apply(rows) if hasattr(model, "apply") else model.predict(rows, pred_leaf=True)).T


def leaf_run(model, rows, **options):
    table = rows.assign(target=np.arange(len(rows)) % 2)
    return rulekit.Chain([Trees(model=model, leaves=True, **options)]).run(table, "target", quiet=True)


def asks(model, rows):
    try:
        leaf_run(model, rows)
    except rulekit.InputError:
        return True
    return False


def compare_leaves(training, outcomes, table, counts):
    types = {name: training[name].astype("category").dtype for name in training if training[name].dtype != float}
    known = table.assign(**{name: table[name].where(table[name].isin(types[name].categories)) for name in types})
    for name, model in models().items():
        is_pipeline = isinstance(model, Pipeline)
        model.fit(training if is_pipeline else training.astype(types), outcomes)
        found = leaves(model, table if is_pipeline else known.astype(types))
        expected = {(each == leaf).tobytes() for each in found for leaf in set(each) if len(set(each)) > 1}
        result, seconds = timed(lambda model=model: leaf_run(model, table))
        covered = {mask.tobytes() for mask in result.table.coverage(result.rules).matrix() if 0 < mask.mean() < 1}
        counts.setdefault(name, Counter()).update(
            leaves=len(expected), exact=len(expected & covered), other_rules=len(covered - expected), seconds=seconds
        )


def try_without_names(training, outcomes, later, rng, counts):
    """The models are fitted on arrays of the columns of numbers, and the table has other rows."""
    training, later = (rows.select_dtypes(float).fillna(0) for rows in (training, later))
    if training.shape[1] < 2:
        return
    forest = RandomForestRegressor(**SIZE).fit(training.to_numpy(), outcomes)
    shuffled = later[np.roll(later.columns, rng.integers(1, later.shape[1]))]
    counts.update(tables=1, asks_in_order=asks(forest, later), asks_out_of_order=asks(forest, shuffled))
    counts.update(asks_on_dense=asks(XGBRegressor(**SIZE).fit(training.to_numpy(), outcomes), later))
    matrix = sparse.csr_matrix(later.to_numpy())
    model = XGBRegressor(**SIZE).fit(sparse.csr_matrix(training.to_numpy()), outcomes)
    if not np.array_equal(model.apply(matrix), model.apply(later.to_numpy())):
        counts.update(sparse_matters=1, asks_on_sparse=asks(model, later))


def main():
    options = arguments(__doc__, seed={"type": int, "default": 0})
    warnings.simplefilter("ignore")
    rng, by_model, unnamed = np.random.default_rng(options.seed), {}, Counter()
    for path in sorted((options.data / "suite").glob("*/*.csv")):
        frame = pd.read_csv(path).sample(frac=1, random_state=options.seed)[: 2 * ROWS].reset_index(drop=True)
        target = frame.pop(frame.columns[-1])
        frame.columns = frame.columns.str.replace(r"\W", "_", regex=True)  # the boosters refuse some signs in names
        outcomes = (target if target.dtype.kind in "if" else target.factorize()[0])[: len(frame) // 2]
        frame = frame.astype({name: float if frame[name].dtype.kind in "ifb" else object for name in frame})
        training, later = frame[: len(outcomes)], frame[len(outcomes) :]
        filled = training.columns[training.notna().any()]
        compare_leaves(training[filled], outcomes, made_awkward(frame[filled], rng), by_model)
        try_without_names(training, outcomes, later, rng, unnamed)
    print(pd.DataFrame(by_model).T.round(1))
    print("Models with no column names:", dict(unnamed))


if __name__ == "__main__":
    main()
