"""Imported rule sets predict what wittgenstein predicts."""

import numpy as np
import pandas as pd
import pytest

import rulekit
from awkward_models import through_file
from helpers import component, run

pytestmark = pytest.mark.filterwarnings("ignore:::wittgenstein")
HOMES = ["own", "rent, flat", "a=b", "it's new", 'say "V"', "back\\", "20-30"]
SMALL = pd.DataFrame({"x": range(9), "home": ["a b", "ab", "c"] * 3, "y": list("nnnnnnyyy")})


@pytest.fixture
def wittgenstein():
    return pytest.importorskip("wittgenstein", reason="needs wittgenstein, of the extra 'test'")


def frame(seed, count=200):
    """Tenths often lie on the edge of a bin."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "debt, net": rng.normal(size=count).round(1),
            "narrow": rng.random(count).round(1).astype(np.float32),
            "home type": rng.choice(HOMES, count).astype(object),
            "kids": rng.integers(0, 3, count),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 3, count), "D"),
        }
    )
    is_bad = (rows["debt, net"].abs() > 1) | (rows["narrow"].between(0.25, 0.45) & (rows["kids"] == 1))
    is_bad |= rows["home type"].isin(HOMES[1 + seed % 2 :: 2]) & (rows["day"] == "2024-01-02")
    return rows.mask(rng.random(rows.shape) < 0.03).assign(y=np.where(is_bad, "bad", "good"))


@pytest.mark.parametrize(("learner", "seed"), [("RIPPER", 0), ("IREP", 1), ("IREP", 2)])
def test_the_model_and_its_text_predict_as_wittgenstein_does(wittgenstein, capsys, learner, seed):
    rows, new = frame(seed), frame(seed + 10, 500)
    model = getattr(wittgenstein, learner)(random_state=seed)
    model.fit(rows, class_feat="y", pos_class="bad")
    model.out_model()
    expected = np.where(model.predict(new), "bad", "good").tolist()
    assert len(model.ruleset_) > 2
    for form in (model, model.ruleset_, str(model.ruleset_), repr(model.ruleset_), capsys.readouterr().out):
        assert through_file(rows, form).rules.predict(new).tolist() == expected


def test_every_test_that_it_could_make_covers_the_same_rows(wittgenstein):
    from wittgenstein.base import Cond, Rule, Ruleset
    from wittgenstein.discretize import BinTransformer

    rows = frame(0)
    binned = BinTransformer().fit_transform(rows)
    tests = [Cond(name, value) for name in rows.columns[:-1] for value in binned[name].unique()]
    rules = Ruleset([Rule([test]) for test in tests])
    expected = np.array([rows.index.isin(test.covers(binned).index) for test in tests])
    for form in (rules, str(rules)):
        result = run(rows, "y", component("file", rules=form, positive="bad"))
        assert (result.table.coverage(result.rules).matrix() == expected).all()


def test_a_model_that_was_fitted_on_an_array(wittgenstein):
    rows = frame(0)[["debt, net", "kids", "y"]]
    model = wittgenstein.IREP(random_state=0)
    model.fit(rows.drop(columns="y").to_numpy(), rows["y"].tolist(), pos_class="good")
    flagged = through_file(rows, model).rules.predict(rows) == "good"
    assert flagged.any() and flagged.tolist() == model.predict(rows.drop(columns="y").to_numpy())
    with pytest.raises(rulekit.InputError, match="'positive' names another class"):
        run(rows, "y", component("file", rules=model, positive="bad"))


def test_an_unfitted_model_is_refused(wittgenstein):
    with pytest.raises(rulekit.InputError, match="RIPPER has no rule set"):
        through_file(SMALL, wittgenstein.RIPPER())


def test_text_predicts_the_class_that_it_favours_unless_one_is_named(command, tmp_path):
    assert "taken to predict 'y'" in through_file(SMALL, "[[x=>5.0]]").notes[-1]
    SMALL.to_csv("rows.csv", index=False)
    (tmp_path / "rules.txt").write_text("RIPPER, March\n[[x=>5.0] V\n[home=c ^ x=<2.0]]\n")
    printed = command("run", "rows.csv", "--target", "y", "--source", "file path=rules.txt positive=n").stdout
    assert rulekit.parse_rules(printed).positive == "n"


@pytest.mark.parametrize(("text", "label"), [("[]", "n"), ("<Ruleset []>", "n"), ("[[True]]", "y")])
def test_rule_sets_that_cover_no_row_or_all(text, label):
    assert set(run(SMALL, "y", component("file", rules=text, positive="y")).rules.predict(SMALL)) == {label}


def test_with_three_classes_the_rules_are_a_plain_set():
    rules = through_file(SMALL.assign(y=list("aaabbbccc")), "[[x=2.0-5.0]]").rules
    assert rules.decides is None and str(rules[0]) == "IF 2 < x <= 5 THEN y = b"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[x=>5.0] V [home=c]", "cut short"),
        ("[[x=>5.0] V [home=c", "cut short"),
        ("[[x=>5.0] [home=c]]", "rule 1: 'x' holds numbers"),
        ("[[home=c] V [hom=c]]", "rule 2: .*Did you mean 'home'"),
        ("[[home]]", "'home' is not a test"),
        ("[[home=ab]]", "could be 'a b' or 'ab'"),
        ("[[True]]", "do not say which class"),
    ],
)
def test_what_is_damaged_or_doubtful_is_refused_by_name(text, message):
    with pytest.raises(rulekit.InputError, match=message):
        through_file(SMALL, text)


def test_positive_is_refused_for_rules_that_name_their_class():
    with pytest.raises(rulekit.InputError, match="only for wittgenstein"):
        run(SMALL, "y", component("file", rules="IF x > 5 THEN y = y", positive="y"))
