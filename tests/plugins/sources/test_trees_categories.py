"""scikit-learn's trees with categories of their own, and models that split in a way that is not known."""

import json

import numpy as np
import pytest
from sklearn import compose, ensemble, impute, pipeline, preprocessing, tree

from tiers import first_quick
from tree_models import NUMBERS, TEXTS, assert_leaves, awkward, customers, leaf_run, lgb, refused, xgb

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMALL = {"max_depth": 4, "random_state": 0}
FORESTS = [
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
]
TREES = [tree.DecisionTreeClassifier, tree.DecisionTreeRegressor, tree.ExtraTreeClassifier, tree.ExtraTreeRegressor]


def made(kind, categorical):
    return kind(**SMALL, **({"n_estimators": 3} if kind in FORESTS else {}), categorical_features=categorical)


def assert_exact(model, frame, fed=lambda rows: rows, **options):
    """On rows with gaps, unseen categories and numbers on the splits."""
    rows = awkward(frame)
    result = leaf_run(model, rows, **options)
    assert {condition.column for condition in result.rules.conditions_used()} & set(TEXTS)
    assert_leaves(result.rules, rows, model, fed(rows))


@pytest.mark.newest
@pytest.mark.parametrize("missing", first_quick([0.1, 0], 1))
@pytest.mark.parametrize("kind", [*TREES, *FORESTS])
def test_trees_and_forests(kind, missing):
    frame, labels = customers(missing=missing)
    assert_exact(made(kind, TEXTS).fit(frame, labels), frame)


@pytest.mark.newest
@pytest.mark.parametrize("kind", [tree.DecisionTreeClassifier, ensemble.ExtraTreesClassifier])
def test_categories_from_the_type_or_the_place_of_a_column(kind):
    frame, labels = customers()
    typed = made(kind, "from_dtype").fit(frame.astype(dict.fromkeys(TEXTS, "category")), labels)
    assert_exact(typed, frame)
    by_place = made(kind, frame.columns.isin(TEXTS)).fit(frame.to_numpy(), labels)
    assert_exact(by_place, frame, lambda rows: rows.to_numpy(), features=list(frame))


@pytest.mark.newest
@pytest.mark.parametrize("kind", [tree.DecisionTreeClassifier, tree.ExtraTreeClassifier])
def test_bagging(kind):
    frame, labels = customers()
    frame = frame[[*TEXTS, *NUMBERS]]
    assert_exact(ensemble.BaggingClassifier(made(kind, [0, 1, 2]), 3, random_state=0).fit(frame, labels), frame)


@pytest.mark.newest
@pytest.mark.parametrize("kind", [ensemble.RandomForestClassifier, tree.ExtraTreeRegressor])
@pytest.mark.parametrize(
    "before",
    [
        "passthrough",
        impute.SimpleImputer(strategy="most_frequent"),
        preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    ],
)
def test_in_pipelines(kind, before):
    frame, labels = customers()
    steps = compose.make_column_transformer((preprocessing.StandardScaler(), NUMBERS), (before, TEXTS))
    assert_exact(pipeline.make_pipeline(steps, made(kind, [4, 5, 6])).fit(frame, labels), frame)


@pytest.mark.newest
def test_an_extra_tree_of_hundreds_of_categories():
    frame, labels = customers(rows=900)
    frame = frame[["ratio"]].assign(town=[f"town {number % 300}" for number in range(900)])
    assert_exact(made(tree.ExtraTreeClassifier, ["town"]).fit(frame, labels), frame)


class Mirrored(tree.DecisionTreeClassifier):
    """Stands for a release whose trees get other numbers than the model is given."""

    def apply(self, rows):
        return super().apply(-rows)


class Scaled(ensemble.HistGradientBoostingClassifier):
    def _preprocess_X(self, rows, *, reset):
        return super()._preprocess_X(rows * 10, reset=reset)


@pytest.mark.parametrize("model", [Mirrored(**SMALL), Scaled(max_iter=2)])
def test_a_model_that_sends_rows_elsewhere_is_refused(model):
    frame, labels = customers()
    with refused(f"this {type(model).__name__} of scikit-learn .* splits rows in a way that rulekit does not know"):
        leaf_run(model.fit(frame[NUMBERS], labels), frame[NUMBERS])


def test_a_saved_model_with_an_unknown_kind_of_split_is_refused(tmp_path):
    frame, labels = customers()
    document = json.loads(xgb().fit(frame[NUMBERS], labels).get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"]["trees"][0]["split_type"][0] = 2
    text = lgb().fit(frame[NUMBERS], labels).booster_.model_to_string()
    assert "decision_type=10 " in text
    for content in (json.dumps(document), text.replace("decision_type=10 ", "decision_type=26 ")):
        (tmp_path / "model").write_text(content)
        with refused("has a kind of split that rulekit does not know"):
            leaf_run(tmp_path / "model", frame[NUMBERS])


@pytest.mark.parametrize("model", [lambda: tree.DecisionTreeClassifier(**SMALL), xgb, lgb])
def test_the_table_may_have_columns_that_a_named_model_never_saw(model):
    frame, labels = customers()
    model = model().fit(frame[NUMBERS], labels)
    table = frame[frame.columns[::-1]].assign(noise=np.arange(len(frame)) % 7)
    assert_leaves(leaf_run(model, table).rules, table, model, frame[NUMBERS])
