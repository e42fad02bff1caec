"""The scikit-learn classifier."""

import pickle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import rulekit
from helpers import random_frame, run
from rulekit import RuleListClassifier

FRAME = random_frame(0, 200)
X, Y = FRAME.drop(columns="y"), FRAME["y"]


@parametrize_with_checks([RuleListClassifier()])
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


def test_it_drops_no_column():
    frame = X.assign(user_id=np.arange(200), y=1)
    (rule,) = RuleListClassifier().fit(frame, np.arange(200) > 70).rules_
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
