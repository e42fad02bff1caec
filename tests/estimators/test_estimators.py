"""The scikit-learn estimators."""

import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import rulekit
from helpers import covered, random_frame, run
from rulekit import RuleListClassifier, RuleListRegressor, ScorecardClassifier, ScorecardRegressor

FRAME = random_frame(0, 200)
X, Y = FRAME.drop(columns="y"), FRAME["y"]
RARE = (X["size"] > 8) & (X["colour"] != "blue")
AMOUNT = (X["size"] > 5) * 10 - (X["colour"] == "red") * 30  # four values, which a run would take for classes


@parametrize_with_checks([RuleListClassifier(), ScorecardClassifier(), ScorecardRegressor(), RuleListRegressor()])
@pytest.mark.slow
def test_check_estimator(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


def test_it_is_the_chain_on_raw_columns():
    weights = np.arange(200) % 3
    model = pickle.loads(pickle.dumps(RuleListClassifier().fit(X, Y, sample_weight=weights)))
    expected = run(FRAME, "y", counts=weights).rules
    assert list(model.rules_) == list(expected)
    assert (model.predict(X[X.columns[::-1]]) == expected.predict(X)).all()
    assert model.predict_proba(X) == pytest.approx(expected.predict_proba(X))


def test_it_uses_an_identifier_only_if_told_to_keep_it(caplog):
    frame, y = X.assign(user_id=np.arange(200), y=1), np.arange(200) > 70
    assert not RuleListClassifier().fit(frame, y).rules_.uses(["user_id"]).any()
    assert [record.getMessage()[:19] for record in caplog.records] == ["Left out 'user_id',"]
    (rule,) = RuleListClassifier(data_options={"keep": "user_id"}).fit(frame, y).rules_
    assert rule.conditions[0].column == "user_id"


def test_pipelines_and_grid_searches():
    chain = rulekit.Chain("frontier", ["rrs percentile=10", "orl"])
    pipeline = make_pipeline(FunctionTransformer(), RuleListClassifier(chain))
    search = GridSearchCV(pipeline, {"rulelistclassifier__max_rules": [0, 3]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"rulelistclassifier__max_rules": 3}
    with pytest.raises(rulekit.InputError, match="plain set"):
        RuleListClassifier(rulekit.Chain("frontier")).fit(X, Y)


def test_it_displays_as_a_table_with_names_as_text():
    model = RuleListClassifier()
    assert "RuleListClassifier" in model._repr_mimebundle_()["text/html"]
    page = model.fit(X.add_prefix("<script>"), Y)._repr_mimebundle_()["text/html"]
    assert "<table" in page and "&lt;script&gt;" in page and "<script>" not in page


def test_the_list_classifier_follows_the_default_chain_and_takes_any_model_of_classes():
    assert type(RuleListClassifier(max_rules=3).fit(X, RARE).rules_) is rulekit.RiskList
    assert type(RuleListClassifier(effort=0.1).fit(X, RARE).rules_) is rulekit.RuleList
    model = RuleListClassifier(rulekit.Chain(selectors="alerts"), max_rules=2).fit(X, RARE)
    assert isinstance(model.rules_, rulekit.AlertSet) and model.score(X, RARE) > 0.95
    assert ((model.explain(X)["rules"] != "") == model.predict(X)).all()


def test_one_row_as_a_mapping():
    row = X.iloc[0].to_dict()
    with pytest.raises(NotFittedError):
        RuleListClassifier().predict_one(row)
    model = RuleListClassifier(max_rules=2, effort=0.01).fit(X, Y)
    assert model.predict_one(row) == model.explain(X).iloc[0].to_dict()
    assert pickle.loads(pickle.dumps(model)).predict_one(row) == model.predict_one(row)
    with pytest.raises(rulekit.InputError, match="use predict_one"):
        model.predict(row)


def test_any_number_of_numeric_labels_are_classes():
    labels = np.arange(200) % 25
    model = RuleListClassifier(max_rules=1, effort=0.01, data_options={"nominal": "size"}).fit(X, labels)
    assert model.rules_.classes == tuple(range(25)) and model.predict_proba(X).shape == (200, 25)
    assert "size" in model.rules_.reading.options.nominal


@pytest.mark.parametrize("positive", ["a", "b"])
def test_the_scorecards_points_and_log_odds(positive):
    labels = np.where(np.random.default_rng(0).random(200) < np.where(X["size"] > 5, 0.8, 0.25), "b", "a")
    model = ScorecardClassifier(positive=positive, base_score=600, points_to_double=20).fit(X, labels)
    card = model.rules_
    by_hand = card.base + sum(
        points * covered(X, rule.conditions) for rule, points in zip(card, card.points, strict=True)
    )
    assert len(card) and (model.points(X) == by_hand).all()
    assert expit(model.decision_function(X)) == pytest.approx(model.predict_proba(X)[:, 1])
    assert 2 ** ((by_hand - 600) / 20) == pytest.approx(
        np.exp(model.decision_function(X) * (1 if positive == "b" else -1))
    )
    weighted = ScorecardClassifier(positive=positive, class_weight={"b": 5}).fit(X, labels)
    assert ((weighted.decision_function(X) > 0) == (weighted.predict(X) == "b")).all()
    assert (weighted.predict(X) == "b").sum() > (model.predict(X) == "b").sum()


@pytest.mark.parametrize(
    ("kind", "step"), [(ScorecardRegressor, "scorecard"), (RuleListRegressor, "risk falling=false")]
)
def test_a_regressor_is_its_selector_on_a_number(kind, step):
    search = GridSearchCV(kind(), {"max_rules": [1, 4]}, cv=2).fit(X, AMOUNT)
    expected = run(X.assign(y=AMOUNT), "y", selectors=f"{step} max_rules=4", numeric=True).rules
    assert repr(search.best_estimator_.rules_) == repr(expected) and search.best_score_ > 0.9
    assert (search.best_estimator_.explain(X)["prediction"] == search.predict(X)).all()


def test_a_list_of_means_falls_only_if_asked():
    chains = [None, rulekit.Chain(selectors="risk"), rulekit.Chain(selectors="risk falling=true")]
    models = [*map(RuleListRegressor, chains), RuleListRegressor(falling=True)]
    assert [model.fit(X, AMOUNT).stages_[-1].options["falling"] for model in models] == [False, False, True, True]


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (ScorecardClassifier(rulekit.Chain(selectors="bands")), np.arange(200) % 3, "bands takes two classes"),
        (ScorecardClassifier(rulekit.Chain(selectors="risk")), Y, "with 'scorecard', or use RuleListClassifier"),
        (ScorecardRegressor(), Y, "needs numbers in y"),
        (ScorecardRegressor(), np.full(200, np.inf), "infinite"),
        (RuleListRegressor(), np.ones(200), "nothing to predict"),
        (RuleListRegressor(rulekit.Chain(selectors="orl")), AMOUNT, "needs classes"),
    ],
)
def test_refusals(model, y, message):
    with pytest.raises(rulekit.InputError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("kind", "y"),
    [(RuleListClassifier, Y), (ScorecardClassifier, Y), (ScorecardRegressor, AMOUNT), (RuleListRegressor, AMOUNT)],
)
def test_a_time_limit_reaches_the_selector(kind, y):
    assert kind(time_limit=30, effort=0.01).fit(X, y).stages_[-1].options["time_limit"] == 30


def test_a_group_is_no_feature_and_gets_no_note(caplog):
    rows = X.assign(customer=np.arange(len(X)) // 4)
    model = RuleListClassifier(effort=0.01, data_options={"group": "customer"}).fit(rows, Y)
    assert "customer" not in model.rules_.tested and "Left out" not in caplog.text
