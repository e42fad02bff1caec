"""What `tune` may and may not touch, what it says, and how it does on rows that it has not seen."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rulekit
from helpers import ROOT, component, run, select, shared
from lakes import parts
from rulekit import InputError
from rulekit_plugins.selectors.tune import search
from tiers import first_quick
from written import frame, random_policy, save

POLICY, LOANS = ROOT / "examples/old_policy.csv", ROOT / "examples/data/loans.csv"
NO_RULES = rulekit.RuleSet.from_rules([])


def rows_of(count=2000, seed=0, risk=lambda rows: np.where(rows["x"] > 70, 0.8, 0.05)):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({name: rng.uniform(0, 100, count).round(2) for name in "xzw"}).assign(
        t=rng.choice([*"abcd"], count)
    )
    return rows.assign(y=np.where(rng.random(count) < risk(rows), "yes", "no"))


def tuned(rows, policy, pool=NO_RULES, options=None, **settings):
    policy = rulekit.parse_rules(f"POLICY action\n{policy}") if isinstance(policy, str) else policy
    tune = component("tune", **{"policy": policy, "flag": "NO", "positive": "yes", "max_edits": 2} | settings)
    return select(rows, "y", pool, tune, **options or {})


def edits(result):
    return [(each["rule"], each["text"]) for each in result.stages[-1].facts["edits"]]


@pytest.mark.slow
def test_from_a_sheet_back_to_the_sheet(command, tmp_path):
    step = f"tune policy={POLICY} flag=DECLINE max_edits=3 locked=K04"
    printed = command(
        "run", LOANS, "--target", "repaid", "--select", step, "--report", "policy path=new.csv", "--out", "m.json"
    ).stdout
    record = json.loads((tmp_path / "m.json").read_text())
    changes = record["estimate"]["changes"]
    old, new = (set(path.read_text().splitlines()) for path in (POLICY, tmp_path / "new.csv"))
    assert 1 <= len({line.split(",")[0] for line in old ^ new}) <= 3
    assert not any(line.startswith(("K01", "K04", "K05")) for line in old ^ new)
    today = rulekit.audit(POLICY, LOANS, "repaid", flag="DECLINE").scores["value"]
    assert changes["recall"]["old"] == pytest.approx(today["recall"])
    assert changes["recall"]["low"] > 0.05
    for words in (
        "Without the edits, on the same rows",
        "The 3 edits",
        "Unseen, after",
        "What each further edit would buy",
    ):
        assert words in printed
    assert (
        str(POLICY)
        in command(
            "run", LOANS, "--target", "repaid", "--select", step, "--report", f"policy path={POLICY}", code=1
        ).stderr
    )


def test_a_threshold_moves_to_a_round_number_and_keeps_its_operator():
    result = tuned(rows_of(), "A: IF x >= 87.31 THEN NO\nB: IF z < 30 THEN NO\nELSE OK", max_rate=0.31)
    assert edits(result) == [("B", "drop the rule IF z < 30"), ("A", "change x >= 87.31 to x >= 70")]
    assert result.stages[-1].is_proved


def test_a_mined_rule_is_rounded_and_a_written_one_is_not():
    mined, written = (rulekit.parse_rules(f"{name}IF x > 70.137 THEN y = yes") for name in ("", "C7: "))
    options = {"max_rate": 0.35, "max_edits": 1, "locked": "A"}
    assert edits(tuned(rows_of(), "A: IF z < 1 THEN NO\nELSE OK", mined, **options)) == [
        ("NEW1", "add the rule IF x > 70 THEN NO")
    ]
    assert edits(tuned(rows_of(), "A: IF z < 1 THEN NO\nELSE OK", written, **options)) == [
        ("C7", "add the rule IF x > 70.137 THEN NO")
    ]


@pytest.mark.parametrize("suffix", ["csv", "dmn"])
def test_a_decision_table_gets_only_edits_that_it_has_a_place_for(suffix, tmp_path):
    rows = rows_of(risk=lambda rows: np.where((rows["x"] > 60) & (rows["w"] > 30), 0.8, 0.05))
    (tmp_path / "t.csv").write_text("id,x,z,decision\nA,-,< 25,NO\nZ,-,-,OK\n")
    if suffix == "dmn":
        (tmp_path / "t.csv").write_text("id,if,decision\nA,z < 25 AND x > -1,NO\nZ,ELSE,OK\n")
        run(rows, None, f"file path={tmp_path / 't.csv'}").save(tmp_path / "t.dmn")
    result = tuned(rows, tmp_path / f"t.{suffix}", rulekit.parse_rules("IF x > 78 AND w > 30 THEN y = yes"))
    result.save(tmp_path / f"new.{suffix}", "policy")
    assert rulekit.compare(result.rules, tmp_path / f"new.{suffix}").equivalent
    assert result.stages[-1].facts["figures"][1]["recall"] > 0.45
    assert "no input for w and t" in " ".join(result.notes)


def test_years_get_the_digits_that_they_need():
    rows = rows_of().assign(x=lambda rows: (1990 + rows["x"] // 5).astype(int))
    assert edits(tuned(rows, "A: IF x > 2007 THEN NO\nELSE OK", max_rate=0.32, max_edits=1)) == [
        ("A", "change x > 2007 to x > 2003")
    ]


@pytest.mark.parametrize(
    ("override", "may_widen"), [("t = a", False), ("x < 60 AND t = a", False), ("t = a AND z > 90", True)]
)
def test_no_row_is_taken_from_an_override_below(override, may_widen):
    policy = rulekit.parse_rules(f"POLICY action\nA: IF x > 90 AND z < 80 THEN NO\nB: IF {override} THEN OK\nELSE OK")
    result = tuned(rows_of(), policy, max_rate=0.5, edit_price=1)
    assert ("A", "change x > 90 to x > 70") in edits(result) or any(
        "x > 90" in text for _, text in edits(result)
    ) == may_widen
    relabelled = [rulekit.Policy(each, ["NO", "KEPT"], "OK") for each in (policy, result.rules)]
    assert all(way["old"] != "KEPT" for way in rulekit.compare(*relabelled).differences)


@pytest.mark.parametrize("seed", first_quick(range(20), 2))
def test_any_policy_keeps_its_overrides_its_locked_rules_and_its_volume(seed, tmp_path):
    lines = [
        (name, test, "DECLINE" if name in ("R2", "R3", "R6") else action) for name, test, action in random_policy(seed)
    ]
    path, rows = save(tmp_path / "policy.csv", lines), frame(1500)
    tune = component("tune", policy=path, flag="DECLINE", positive="yes", locked="R3", edit_price=0.5, effort=0.05)
    result = run(rows, "bad", "eclat max_length=1", tune)
    result.save(tmp_path / "new.csv", "policy")
    for some in (rows, frame(3000, seed=1)):
        old, new = (rulekit.load_rules(each).explain(some) for each in (path, tmp_path / "new.csv"))
        is_protected = old["rule"].isin(
            [name for name, test, action in lines if test != "ELSE" and (action != "DECLINE" or name == "R3")]
        )
        assert new["rule"][is_protected].equals(old["rule"][is_protected])
        assert some is not rows or (new["prediction"] == "DECLINE").sum() <= (old["prediction"] == "DECLINE").sum()
    assert len(edits(result)) <= 5


def test_monotone_holds():
    rows = rows_of(risk=lambda rows: np.where((rows["x"] < 30) & (rows["z"] > 50), 0.9, 0.1))
    policy, pool = "A: IF z > 50 THEN NO\nELSE OK", rulekit.parse_rules("IF x < 30 THEN y = yes")
    assert "x <" in str(edits(tuned(rows, policy, pool, max_rate=0.2, edit_price=1)))
    options = {"monotone": {"x": "up"}, "positive": "yes"}
    source = component("file", rules="IF x > 90 THEN y = yes")
    tune = component(
        "tune", policy=rulekit.parse_rules(f"POLICY action\n{policy}"), flag="NO", max_rate=0.2, edit_price=1
    )
    result = run(rows, "y", [source], tune, **options)
    assert result.rules.keeps_directions(result.table).all()
    with pytest.raises(InputError, match="goes against 'monotone': A"):
        run(rows, "y", [source], tune, monotone={"z": "down"}, positive="yes")


@pytest.mark.parametrize("seed", first_quick(range(20), 1))
def test_a_policy_that_is_right_is_left_alone(seed):
    rates = [(0.7, 0.08), (0.3, 0.15)][seed % 2]
    rows = rows_of(
        1000, seed, lambda rows: np.where((rows["x"] > 80) | ((rows["t"] == "a") & (rows["z"] > 60)), *rates)
    )
    policy = rulekit.parse_rules("POLICY action\nIF x > 80 THEN NO\nIF t = a AND z > 60 THEN NO\nELSE OK")
    result = run(rows, "y", None, component("tune", policy=policy, flag="NO", effort=0.2))
    assert not edits(result)
    assert "the policy stays as it is" in result.report()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"flag": "NOO"}, "no action 'NOO'. Did you mean 'NO'"),
        ({"locked": "AA"}, "locked: there is no rule 'AA'. Did you mean 'A'"),
        ({"max_rate": 0.01, "locked": "A"}, r"no policy within 2 edits can meet max_rate=0.01. .* is max_rate=0.1\d"),
        ({"max_loss": 0.1}, "max_loss is for goal=fewer"),
        ({"goal": "fewer", "max_rate": 0.1}, "max_rate has no effect with goal=fewer"),
        ({"max_edits": 51}, "up to 50"),
        ({"value": "t"}, "must hold numbers"),
        ({"policy": rulekit.parse_rules("SCORE y\nBASE 0\nIF x > 1 THEN +2")}, "add up points"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(InputError, match=message):
        tuned(rows_of(), **{"policy": "A: IF x > 88 THEN NO\nB: IF z < 30 THEN NO\nELSE OK"} | settings)


@pytest.mark.parametrize(
    "text", ["IF z < 30 THEN y = yes\nELSE y = no", "FLAG y = yes AGAINST no\nIF z < 30 THEN y = yes"]
)
def test_a_list_of_classes_or_alerts_is_a_policy_too(text):
    rows = rows_of()
    result = tuned(rows, rulekit.parse_rules(text), rulekit.parse_rules("IF x > 75 THEN y = yes"), flag=None)
    assert (result.rules.predict(rows[rows["y"] == "yes"]) == "yes").mean() > 0.7


def test_held_out_rows_show_before_and_after():
    result = tuned(
        rows_of(), "A: IF z < 30 THEN NO\nELSE OK", rulekit.parse_rules("IF x > 75 THEN y = yes"), {"holdout": 0.3}
    )
    change = result.estimate.changes["recall"]
    assert change.old < 0.4 < 0.7 < change.new == result.estimate.figures[1].value


@pytest.mark.parametrize("goal", ["catch", "fewer"])
@pytest.mark.parametrize("place", ["memory", "sample", "parts"])
@pytest.mark.slow
def test_on_a_large_table_the_limits_and_figures_are_of_all_rows(place, goal, tmp_path):

    rows = rows_of(60_000)
    data = parts(pa.table(rows), tmp_path / "parts") if place == "parts" else rows
    policy = rulekit.parse_rules(
        "POLICY action\nA: IF z < 20 THEN NO\nB: IF x > 90 THEN NO\nC: IF x > 95 THEN NO\nELSE OK"
    )
    result = tuned(data, policy, options={} if place == "memory" else {"sample": 3000}, goal=goal)
    old, new = (each.predict(rows) == "NO" for each in (policy, result.rules))
    after = result.stages[-1].facts["figures"][1]
    assert new.sum() <= old.sum()
    assert (after["rate"], after["recall"]) == pytest.approx((new.mean(), new[rows["y"] == "yes"].mean()))
    assert after["recall"] > 0.75 if goal == "catch" else result.rules.ids == ["A", "B"]


def test_a_stop_hands_over_the_best_so_far(monkeypatch):
    def interrupted(self, *arguments, **options):
        raise KeyboardInterrupt

    policy = "A: IF x > 88 THEN NO\nB: IF z < 30 THEN NO\nELSE OK"
    result = tuned(rows_of(), policy, time_limit=1e-9)
    assert not result.stages[-1].is_proved
    assert "time limit stopped the search" in " ".join(result.notes)
    monkeypatch.setattr(search.Search, "improve", interrupted)
    with pytest.raises(rulekit.Interrupted) as stop:
        tuned(rows_of(), policy, max_edits=4, edit_price=5)
    assert stop.value.run.stages[-1].facts["figures"][1]["recall"] > 0.8


@pytest.mark.slow
def test_the_five_generated_policies_on_unseen_rows():
    recalls, volumes = {5: [], 10: []}, []
    for name in ("adult", "caravan", "credit-scoring", "mammography", "phone-churn"):
        rows, path = pd.read_csv(shared(f"suite/risk/{name}.csv")), shared(f"policies/{name}.csv")
        target, test, policy = rows.columns[-1], rows.iloc[1::2], rulekit.load_rules(path)
        for count, found in recalls.items():
            result = run(rows.iloc[::2], target, None, f"tune policy={path} flag=DECLINE max_edits={count}")
            old, new = (each.predict(test, unfamiliar="allow") == "DECLINE" for each in (policy, result.rules))
            found.append(new[test[target] == result.rules.positive].mean())
            volumes.append(new.sum() / old.sum())
            for condition in set(result.rules.conditions_used()) - set(policy.conditions_used()):
                assert (
                    condition.op[0] not in "<>" or len(Decimal(str(condition.value)).normalize().as_tuple().digits) <= 3
                )
    assert np.mean(recalls[5]) >= 0.535
    assert np.mean(recalls[10]) >= 0.58
    assert np.mean(volumes) <= 1.05
