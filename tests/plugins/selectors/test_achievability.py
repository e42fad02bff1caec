"""The paper's action rules, against a row-by-row definition, scikit-learn and reference counts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB

import rulekit
from helpers import component, covered, random_frame, run, select, shared
from plain_actions import COSTS, PlainActions
from rulekit_plugins.selectors.achievability import Change, Domain, action_plan

CUTS = {"size": [3, 7], "ratio": [-0.5, 0.4], "flag": [0]}


def random_domain(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def effects():
        possible = {
            "ratio": pick({"add": 0.6}, {"add": -0.35}, {"mean": True}, {"set": 0.1}),
            "size": pick({"add": -3}, {"mean": True}),
            "shape": {"set": "round"},
        }
        return {name: effect for name, effect in possible.items() if rng.random() < 0.4}

    changes = [
        {"column": "colour", "from": ["blue"], "to": ["red", "green"], "when": "flag = 1"},
        {"column": "colour", "from": ["blue"], "to": ["red"], "when": "flag = 0 AND ratio > -1"},
        {"column": "colour", "from": ["green"]},
        {"column": "size", "when": pick("shape = round", "ratio <= 0.8")},
        {"column": "shape", "to": ["square"]},
    ]
    return {
        "columns": {
            "colour": pick("actionable", "partial", {"order": ["blue", "green", "red"]}),
            "size": pick("actionable", {"order": "increasing"}, {"order": "decreasing"}),
            "shape": pick("actionable", "partial"),
        },
        "change": [{**change, "cost": pick(*COSTS), "effects": effects()} for change in changes if rng.random() < 0.8],
        "conflicts": {"ratio": pick("sum", "max", "min"), "size": pick("sum", "max", "min")},
    }


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.slow
def test_the_plan_equals_the_row_by_row_definition(seed):
    rng, frame = np.random.default_rng(seed), random_frame(seed, 90, classes=2 + (seed % 4 == 0))
    domain, max_cost = random_domain(rng), "normal" if seed % 3 == 0 else "difficult"
    source = f"eclat classes=a min_support=0.03 negations=true thresholds={str(seed % 2 == 0).lower()}"
    mined = run(frame, "y", source, cuts=CUTS).rules
    mined = mined.take(rng.permutation(len(mined))[:40])
    result = select(
        frame,
        "y",
        mined,
        component("achievability", domain=domain, positive="a", max_cost=max_cost, max_p_value=1),
        cuts=CUTS,
    )
    plain, plan, kept = PlainActions(frame, domain, CUTS, max_cost), action_plan(result), list(result.rules)
    assert len(plan)
    for rule in mined:
        expected = sorted(plain.plan(rule))
        assert (rule in kept) == bool(expected), rule
        if expected:
            lines = plan[plan["rule"] == kept.index(rule) + 1].sort_values(["row", "column"])
            assert list(lines[["row", "column", "to", "cost"]].itertuples(index=False)) == [
                line[:4] for line in expected
            ], rule
            assert lines["probability"].tolist() == pytest.approx([line[4] for line in expected])
            assert result.rules.measures["relevant"][kept.index(rule)] == lines["row"].nunique()
    assert sum(result.stages[-1].facts["dropped"].values()) == len(mined) - len(kept)

    actions = (
        plan.assign(cost=plan["cost"].map(COSTS.index), doubt=-plan["probability"].round(12))
        .groupby(["row", "rule"])[["cost", "doubt"]]
        .max()
    )
    best = actions.reset_index().sort_values(["row", "cost", "doubt", "rule"]).drop_duplicates("row")
    assert (
        action_plan(result, best=True)[["row", "rule"]].drop_duplicates().to_numpy().tolist()
        == best[["row", "rule"]].to_numpy().tolist()
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_the_classifier_equals_categorical_nb(classes):
    frame, weights = random_frame(1, 400, classes), np.arange(400) % 3 + 1
    selector = component("achievability", domain={"columns": {"colour": "actionable"}}, positive="a", max_p_value=1)
    result = select(frame, "y", "IF colour = blue THEN y = a", selector, cuts=CUTS, weights=weights)
    cells = pd.DataFrame({name: pd.cut(frame[name], [-99, *cuts, 99]) for name, cuts in CUTS.items()}).assign(
        shape=frame["shape"]
    )
    codes = cells.apply(lambda column: pd.factorize(column, use_na_sentinel=False)[0])
    rows = covered(frame, result.rules[0].conditions)
    theirs = CategoricalNB(alpha=1, min_categories=codes.nunique().to_numpy()).fit(
        codes[rows], frame["y"][rows], weights[rows]
    )
    chances = pd.Series(theirs.predict_proba(codes)[:, 0])[~rows & (frame["y"] != "a")]
    assert action_plan(result).set_index("row")["probability"].to_dict() == pytest.approx(
        chances[chances > 0.5].to_dict()
    )


@pytest.mark.parametrize(
    ("changes", "relevant"),
    [([], [8793, 6459, 10807, 4839]), ([Change(column="education", when="age != older")], [4847, 6459, 6653, 2688])],
)
@pytest.mark.slow
def test_the_adult_reference(changes, relevant):
    order = pd.read_csv(shared("uci/adult.csv")).sort_values("education-num")["education"].unique().tolist()
    domain = Domain(
        columns={"workclass": "actionable", "occupation": "actionable", "education": {"order": order}}, changes=changes
    )
    rules = rulekit.parse_rules("""
        IF education = Bachelors THEN income = >50K
        IF occupation = Exec-managerial AND sex = Male THEN income = >50K
        IF education = Bachelors AND workclass = Federal-gov THEN income = >50K
        IF education = Masters AND marital-status = Married-civ-spouse THEN income = >50K
    """)
    kept = select(
        shared("adult-nominal.csv"),
        "income",
        rules,
        component("achievability", domain=domain, positive=">50K", max_p_value=1),
    ).rules
    counts = dict(zip(kept, kept.to_frame()[["covered", "correct", "relevant"]].to_numpy().tolist(), strict=True))
    assert [counts[rule] for rule in rules] == [
        [*each, count]
        for each, count in zip([(8025, 3313), (4338, 2487), (313, 151), (1527, 1168)], relevant, strict=True)
    ]


def test_reports_read_as_actions_and_the_plan_keeps_text_as_text(command, tmp_path):
    random_frame(0, 200).replace({"green": "=1+1"}).assign(code=[f"{i:03}" for i in range(200)]).to_csv(
        tmp_path / "d.csv", index=False
    )
    (tmp_path / "domain.toml").write_text('[columns]\ncolour = "actionable"')
    steps = [
        "--ignore",
        "code",
        "--source",
        "eclat max_length=2",
        "--select",
        "achievability domain=domain.toml positive=a max_p_value=1",
    ]
    printed = command(
        "run",
        "d.csv",
        "--target",
        "y",
        *steps,
        "--select",
        "filter top=30 by=achievability",
        "--report",
        "plan path=plan.csv id=code",
    ).stdout
    assert all(
        part in printed for part in ("Actions that lead to y = a", "Reach", "Cost", "were estimated, and not tested")
    )
    assert printed.count("not proof") == 1
    assert len(rulekit.parse_rules(printed)) > 3
    plan = pd.read_csv(tmp_path / "plan.csv", dtype=str)
    assert list(plan) == ["code", "rule", "column", "from", "to", "cost", "probability"]
    assert "'=1+1" in set(plan["from"]) and "=1+1" not in {*plan["from"], *plan["to"]}
    assert plan["code"].str.len().eq(3).all()


def test_the_report_says_which_test_removed_every_rule():
    selector = component("achievability", domain={"columns": {"colour": "actionable"}}, positive="a", max_cost="easy")
    result = select(
        random_frame(0), "y", "IF colour = red THEN y = a\nIF size > 3 THEN y = a\nIF colour = red THEN y = b", selector
    )
    assert (
        "1 predict another class; 1 test no column that can change; 1 need a change more expensive than max_cost"
        in result.report()
    )
    assert action_plan(result).empty


COLUMNS = '[columns]\ncolour = "actionable"\nshape = "actionable"\n'
CHANGE = '[[change]]\ncolumn = "colour"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[columns]\ncolor = "actionable"', r"\[columns\] color: .* Did you mean 'colour'"),
        ('[columns]\ncolour = "actionible"', "Did you mean 'actionable'"),
        ('[columns]\ncolour = { order = ["red", "blue"] }', "colour: the order lacks 'green'"),
        ('[columns]\ncolour = { order = "increasing" }', "text cannot be increasing"),
        ('[columns]\nsize = { order = "incresing" }', "Did you mean 'increasing'"),
        ('[columns]\ny = "actionable"', "is the target"),
        ('[columns]\ncolour = "stable"\nshape = "partial"', "nothing is actionable"),
        ('[colums]\ncolour = "actionable"', "Did you mean 'columns'"),
        (COLUMNS + CHANGE + 'to = "gren"', r"change 1 \(colour\): .* Did you mean 'green'"),
        (COLUMNS + CHANGE + 'cost = "hard"', "change 1 cost"),
        (COLUMNS + CHANGE + "price = -5", "change 1 price: .* greater than or equal to 0"),
        (COLUMNS + CHANGE + "efects = {}", "Did you mean 'effects'"),
        (COLUMNS + CHANGE + 'effects = { y = { set = "a" } }', "the effect on y: 'y' is the target"),
        (COLUMNS + CHANGE + "effects = { shape = { add = 1 } }", "the effect on shape: .* nominal"),
        (COLUMNS + CHANGE + "effects = { size = { add = 1, mean = true } }", "exactly one"),
        (COLUMNS + CHANGE + "when = \"__import__('os').getcwd()\"", "change 1 .* when: The table has no column"),
        (COLUMNS + CHANGE + 'when = "shape = rund"', "when: .* Did you mean 'round'"),
        (
            COLUMNS + CHANGE + 'when = "size > 2"\n' + CHANGE + 'when = "size < 9"',
            "change 1 .* and change 2 .* both allow",
        ),
        (COLUMNS + '[[change]]\ncolumn = "size"', r"change 1 \(size\): that column is stable"),
        (
            COLUMNS
            + "".join(
                f'[[change]]\ncolumn = "{n}"\neffects = {{ size = {{ add = 1 }} }}\n' for n in ("colour", "shape")
            ),
            "both affect 'size'",
        ),
        ("[columns", "not valid TOML"),
    ],
    ids=range(21),
)
def test_a_bad_domain_is_refused_before_mining(tmp_path, monkeypatch, text, message):
    monkeypatch.delattr("rulekit_plugins.sources.eclat.Eclat._class_rules")
    (tmp_path / "domain.toml").write_text(text)
    with pytest.raises(rulekit.InputError, match=f"domain.toml.*{message}"):
        run(random_frame(0), "y", "eclat", component("achievability", domain=tmp_path / "domain.toml", positive="a"))
