"""Histogram boosting, XGBoost and LightGBM: their categories, their files, and models with no column names."""

import gzip
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble

import rulekit
from helpers import component, run
from tree_models import (
    NUMBERS,
    TEXTS,
    assert_leaves,
    assert_leaves_in_parts,
    awkward,
    conditions_of,
    customers,
    leaf_run,
    lgb,
    library,
    refused,
    xgb,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def with_categories(frame):
    return frame.astype(dict.fromkeys(TEXTS, "category"))


def like(training, table):
    """The table with the categories of training, in which an unseen value is missing."""
    known = {name: training[name].dtype for name in training.select_dtypes("category")}
    return table.assign(**{name: table[name].where(table[name].isin(known[name].categories)) for name in known}).astype(
        known
    )


def keeps_categories():
    return tuple(map(int, library("xgboost").__version__.split(".")[:2])) >= (3, 1)


BY_CATEGORY = {
    "histograms": lambda: ensemble.HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=4),
    "histogram regressor": lambda: ensemble.HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=4),
    "lightgbm": lgb,
    "lightgbm sets": lambda: lgb("LGBMRegressor", max_cat_to_onehot=1, use_missing=False),
    "xgboost": lambda: xgb(enable_categorical=True, max_cat_to_onehot=9),
    "xgboost sets": lambda: xgb("XGBRegressor", enable_categorical=True, max_cat_to_onehot=1, booster="dart"),
}


@pytest.mark.parametrize("name", BY_CATEGORY)
def test_categories(name):
    frame, labels = customers()
    training, table = with_categories(frame), awkward(frame)
    model = BY_CATEGORY[name]().fit(training, labels + (frame["calls"] > 2))
    fed = like(training, table)
    if name.startswith("xgboost") and not keeps_categories():
        with refused("did not keep the categories of 'contract'"):
            leaf_run(model, table)
        table = fed
    rules = leaf_run(model, table).rules
    assert rules.uses(["town"]).any()
    assert_leaves(rules, table, model, fed)


@pytest.mark.parametrize("trained_as", [int, " {}".format, "{:03}".format])
def test_lightgbm_names_its_own_categories_whatever_the_tables_types(trained_as):
    frame, _ = customers(missing=0)
    training = pd.DataFrame({"calls": frame["calls"] % 3, "k": frame["branch"].map(trained_as).astype("category")})
    model = lgb(n_estimators=1, num_leaves=2).fit(training, frame["branch"] == 20)
    for spell in (int, float, " {} ".format, "{:04}".format):
        assert conditions_of(leaf_run(model, training.assign(k=frame["branch"].map(spell)))) == {"k = 20", "k != 20"}


def test_lightgbm_with_ordered_constant_and_numbered_categories():
    frame, labels = customers()
    frame = frame.assign(branch=frame["branch"] // 10, same="one", calls=frame["calls"].clip(upper=2))
    order = pd.CategoricalDtype(["two year", "monthly", "one year"], ordered=True)
    training = with_categories(frame).astype({"contract": order, "same": "category"})
    model = lgb().fit(training, labels, categorical_feature=["calls", "town", "branch"])
    table = awkward(frame)
    assert_leaves(leaf_run(model, table).rules, table, model, like(training, table))


def test_categories_that_the_table_cannot_tell_apart():
    training = pd.DataFrame({"k": pd.Categorical(["a", "a ", "b"] * 30)})
    with refused("tells 'a' from 'a '"):
        leaf_run(lgb().fit(training, training["k"] == "a"), training)


def test_xgboost_with_categories_that_it_saves_in_part_or_not_at_all():
    frame = pd.DataFrame({"town": ["Köln", "Łódź", "Ulm", "Åre"] * 20})
    training = frame.astype(pd.CategoricalDtype(["Åre", "Ulm", "Köln", "Łódź"]))
    model = xgb(enable_categorical=True).fit(training, frame["town"] == "Łódź")
    with refused("did not keep the categories of 'town'"):
        leaf_run(model, frame)
    assert_leaves(leaf_run(model, training).rules, frame, model, training)
    ordered = leaf_run(model, frame, data_options={"order": {"town": list(training["town"].cat.categories)}})
    assert_leaves(ordered.rules, frame, model, training)


@pytest.mark.parametrize(
    ("model", "marker"), [(lambda: xgb(missing=-999), -999), (lambda: lgb(zero_as_missing=True), 0)]
)
def test_a_number_that_the_model_takes_for_missing(model, marker):
    frame, labels = customers()
    frame = frame[NUMBERS].fillna({"income": marker, "calls": marker})
    model = model().fit(frame, labels)
    assert_leaves_in_parts(leaf_run(model, awkward(frame)), model, awkward(frame))
    assert_leaves(leaf_run(model, frame, data_options={"missing": [str(marker)]}).rules, frame, model)


@pytest.mark.parametrize(
    "options", [{}, {"num_parallel_tree": 2, "subsample": 0.7}, {"multi_strategy": "multi_output_tree"}]
)
def test_xgboost_stopped_early_gives_the_trees_that_it_predicts_with(tmp_path, options):
    frame, labels = customers()
    frame, labels = frame[NUMBERS], labels + (frame["calls"] > 2)
    model = xgb(n_estimators=30, max_depth=2, early_stopping_rounds=4, **options)
    model.fit(frame, labels, eval_set=[(frame, (labels + 1) % 3)], verbose=False)
    booster = model.get_booster()
    assert booster.num_boosted_rounds() > model.best_iteration + 1
    model.save_model(tmp_path / "model.ubj")
    each_round = 1 if "multi_strategy" in options else 3 * options.get("num_parallel_tree", 1)
    for given, rounds in ((model, 1), (tmp_path / "model.ubj", 1), (booster, booster.num_boosted_rounds())):
        assert leaf_run(given, frame).stages[0].facts["trees"] == rounds * each_round
    assert "predicts with all its trees" in leaf_run(booster, frame).stages[0].warnings[0]
    if "multi_strategy" not in options:
        assert_leaves(leaf_run(model, frame).rules, frame, model)


def test_lightgbm_rounds_an_array_of_whole_numbers():
    cells = 2**30 + np.arange(400)[:, None] * 9
    model = lgb().fit(cells, cells[:, 0] % 700 > 350)
    frame = pd.DataFrame(cells, columns=["seconds"])
    assert_leaves(leaf_run(model, frame).rules, frame, model, cells)


def test_lightgbm_stopped_early():
    frame, labels = customers()
    lightgbm, frame = library("lightgbm"), frame[NUMBERS]
    data, stop = lightgbm.Dataset(frame, labels), [lightgbm.early_stopping(3, verbose=False)]
    unseen = [data.create_valid(frame, 1 - labels)]
    booster = lightgbm.train(
        {"verbose": -1, "num_threads": 1}, data, 9, unseen, callbacks=stop, keep_training_booster=True
    )
    assert booster.num_trees() == 4
    assert_leaves(leaf_run(booster, frame).rules, frame, booster)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("names", [["calls", "age"], ["owner", "monthly"], ["calls", "owner", "monthly", "ratio"]])
def test_xgboost_fitted_on_a_sparse_matrix_asks_and_on_an_array_does_not(seed, names):
    frame, labels = customers(seed, missing=0)
    frame = frame.assign(monthly=frame["contract"] == "monthly")[names].astype(float)
    matrix = sparse.csr_matrix(frame.to_numpy())
    model = xgb().fit(matrix, labels)
    with refused("has zeros.*sparse=true"):
        leaf_run(model, frame)
    assert_leaves_in_parts(leaf_run(model, frame, sparse=True), model, matrix)
    model.fit(frame.to_numpy(), labels)
    assert_leaves(leaf_run(model, frame).rules, frame, model, frame.to_numpy())


@pytest.mark.parametrize("model", [lambda: ensemble.RandomForestClassifier(3, max_depth=4, random_state=0), xgb, lgb])
def test_a_model_with_no_names_asks_where_its_splits_do_not_fit(model):
    frame, labels = customers(missing=0)
    frame = frame[NUMBERS]
    model = model().fit(frame.to_numpy(), labels)
    later = customers(1, missing=0)[0][NUMBERS]
    assert "taken in the table's order" in leaf_run(model, later).stages[0].warnings[0]
    for order in (["age", "income", "ratio", "calls"], ["income", "age", "calls", "ratio"]):
        with refused("order.*'features'|'features'.*order"):
            leaf_run(model, later[order])
        result = leaf_run(model, later[order].assign(more=1), features=NUMBERS)
        assert_leaves(result.rules, later, model, later.to_numpy())
        assert not result.stages[0].warnings
    with refused("fitted on 4 columns, and 'features' lists 2"):
        leaf_run(model, frame, features=["age", "income"])
    with refused("'features' lists 'agee'.*Did you mean 'age'"):
        leaf_run(model, frame, features=["income", "agee", "ratio", "calls"])


@pytest.fixture(params=["xgboost.json", "xgboost.ubj", "lightgbm.txt"])
def saved(request, tmp_path):
    """A Booster, its file, the table, and the same rows as the Booster takes them."""
    frame, labels = customers()
    path = tmp_path / request.param
    if path.stem == "lightgbm":
        fed = with_categories(frame)
        booster = lgb(n_estimators=2).fit(fed, labels).booster_
    else:
        frame = frame if keeps_categories() else frame[NUMBERS]
        training = with_categories(frame) if keeps_categories() else frame
        fed = library("xgboost").DMatrix(training, labels, enable_categorical=True)
        booster = library("xgboost").train({"nthread": 1, "max_depth": 4}, fed, 2)
    booster.save_model(path)
    return booster, path, frame, fed


def test_boosters_and_their_files(saved, tmp_path):
    booster, path, frame, fed = saved
    assert_leaves(leaf_run(booster, frame).rules, frame, booster, fed)
    frame.assign(y=np.arange(len(frame)) % 2).to_csv(tmp_path / "rows.csv", index=False)
    renamed = path.rename(tmp_path / "no suffix")
    result = run(tmp_path / "rows.csv", "y", f'trees model="{renamed}" leaves=true')
    assert_leaves(result.rules, tmp_path / "rows.csv", booster, fed)
    assert result.stages[0].options["model"] == str(renamed)
    assert leaf_run(booster, frame).stages[0].python_only == ["model"]


def test_on_the_command_line(command, tmp_path):
    frame, labels = customers()
    lgb().fit(with_categories(frame), labels).booster_.save_model(tmp_path / "model.txt")
    text = (tmp_path / "model.txt").read_text().replace("\n", "\r\n")
    (tmp_path / "model.txt.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    frame.assign(y=labels).to_csv(tmp_path / "rows.csv", index=False)
    done = command("run", "rows.csv", "--target", "y", "--source", "trees model=model.txt.gz max_depth=2")
    assert "IF town in {Aix, Oslo, Riga, York} THEN y = 0" in done.stdout


def test_a_damaged_file_is_refused_by_name_and_never_crashes(saved):
    _, path, frame, _ = saved
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    table = rulekit.Table(frame.assign(y=np.arange(len(frame)) % 2), "y")
    source = component("trees", model=path)
    for length in [0, 1, *rng.integers(2, len(whole) - 2, 25), len(whole) - 3]:
        path.write_bytes(whole[:length])
        with refused(path.name):
            source.check(table)
    refusals = 0
    for position in rng.integers(0, len(whole), 25):
        path.write_bytes(whole[:position] + whole[position + 9 :])
        try:
            source.generate(table, rulekit.Context(quiet=True))
        except rulekit.InputError:
            refusals += 1
    assert refusals


def test_a_tree_that_loops_is_refused(tmp_path):
    frame, labels = customers()
    document = json.loads(xgb().fit(frame[NUMBERS], labels).get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"][1] = 0
    (tmp_path / "model.json").write_text(json.dumps(document))
    with refused("model.json is damaged: the nodes of a tree do not join up"):
        leaf_run(tmp_path / "model.json", frame[NUMBERS])


class Touches:
    """Unpickling it would make a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_files_that_are_not_models(tmp_path):
    frame, _ = customers()
    pickled = pickle.dumps(Touches(tmp_path / "touched"))
    for name, content, message in (
        ("model.json", pickled, "model.json is a pickle"),
        ("old.pkl", pickle.dumps(Touches(tmp_path / "touched"), 0), "old.pkl is a pickle"),
        ("model.joblib.gz", gzip.compress(pickled), "is a pickle"),
        ("dump.txt", b"booster[0]:\n0:leaf=0.1\n", "not a model that XGBoost or LightGBM saved.*save_model"),
        ("dump.json", b'{"name": "tree", "tree_info": []}', "not a model that"),
        ("old.model", b"binf\x00\x00\x00\xbf", "not a model that"),
    ):
        (tmp_path / name).write_bytes(content)
        with refused(message):
            leaf_run(tmp_path / name, frame)
    assert not (tmp_path / "touched").exists()
    for path in (tmp_path / "absent.json", tmp_path):
        with refused("cannot read"):
            leaf_run(path, frame)


def test_boosters_with_no_trees():
    frame, labels = customers(missing=0)
    for model, message in (
        (xgb(), "this XGBClassifier is not fitted"),
        (lgb(), "this LGBMClassifier is not fitted"),
        (library("xgboost").Booster(), "this Booster is not fitted"),
        (ensemble.HistGradientBoostingRegressor(), "is not fitted"),
        (xgb(booster="gblinear").fit(frame[NUMBERS], labels), "gblinear booster has no trees"),
    ):
        with refused(message):
            leaf_run(model, frame[NUMBERS])
    assert not len(leaf_run(lgb(min_child_samples=999).fit(frame[NUMBERS], labels), frame[NUMBERS]).rules)
