"""Ids and attributes stay with their rules, and a policy is judged by what it flags."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import rulekit
import written
from helpers import ROOT, component, run
from rulekit import InputError

LOANS, POLICY = pd.read_csv(ROOT / "examples/data/loans.csv"), ROOT / "examples/lending_policy.csv"
SET = """W1: IF late_payments >= 3 THEN repaid = no
W2: IF age < 30 AND home = rent AND region != east THEN repaid = no
"W 3": IF debt_ratio > 0.45 AND (income < 45000 OR late_payments > 5) THEN repaid = no
W4: IF home = own AND debt_ratio <= 0.3 THEN repaid = yes
ABOUT W1 WITH owner = Credit, confidence = high
ABOUT "W 3" WITH owner = "=1+1"
"""


def judged(target="repaid", **options):
    return run(LOANS, target, [component("file", path=POLICY, **options)])


@pytest.mark.parametrize(
    "selector", ["filter", "non-redundant", "shorten", "rrs", "orl", "risk", "scorecard", "alerts", "segments"]
)
def test_identity_goes_through_every_stage_and_file(tmp_path, selector):
    result = run(LOANS, "repaid", [component("file", rules=SET)], [selector])
    rules, given = result.rules, rulekit.parse_rules(SET)
    assert len(rules) and all(rules.ids)
    for place, rule in enumerate(rules):
        original = given.ids.index(rules.ids[place])
        assert rules.about(place) == given.about(original)
        assert set(rule.conditions) <= set(given[original].conditions)
    for suffix in ("json", "txt"):
        result.save(tmp_path / f"rules.{suffix}")
        again = rulekit.load_rules(tmp_path / f"rules.{suffix}")
        assert list(map(again.about, range(len(again)))) == list(map(rules.about, range(len(rules))))
    assert pd.read_csv(io.StringIO(result.report("csv")))["id"].dropna().tolist() == rules.ids
    if rules.decides:
        named = set(" ".join(rules.explain(LOANS).filter(["rule", "rules"]).iloc[:, 0]).replace("W 3", "W_3").split())
        assert named - {"default"} == {own.replace(" ", "_") for own in rules.ids}


def test_a_written_rule_keeps_its_id_among_mined_ones():
    pool = run(LOANS, "repaid", ["eclat max_length=1", component("file", rules="K1: IF home = own THEN repaid = yes")])
    place = pool.rules.ids.index("K1")
    assert str(pool.rules[place]) == "IF home = own THEN repaid = yes"
    assert sum(map(bool, pool.rules.ids)) == 1 and len(set(pool.rules.rule_names)) == len(pool.rules)


def test_duplicates_with_ids_are_kept_and_an_id_may_not_repeat():
    twice = "a: IF age > 30 THEN repaid = no\nb: IF age > 30 THEN repaid = no\n"
    for text in (twice, twice + "ELSE repaid = yes"):
        assert run(LOANS, "repaid", [component("file", rules=text)]).rules.ids == ["a", "b"]
    with pytest.raises(InputError, match="several rules have the id a"):
        rulekit.parse_rules(twice.replace("b:", "a:"))
    with pytest.raises(InputError, match="ABOUT names 'c', which is no rule"):
        rulekit.parse_rules(twice + "ABOUT c WITH owner = x")


@pytest.mark.parametrize("flag", [["DECLINE"], ["decline", "REFER"]])
def test_figures_lead_with_volume_and_positives_caught(flag):
    result = judged(flag=flag)
    flagged = np.isin(result.rules.predict(LOANS), [each.upper() for each in flag])
    bad = (LOANS["repaid"] == "no").to_numpy()
    expected = {"flagged": flagged.mean(), "recall": flagged[bad].mean(), "precision": bad[flagged].mean()}
    assert list(result.overview.metrics) == list(expected)
    assert {name: each.value for name, each in result.overview.metrics.items()} == pytest.approx(expected)
    assert "accuracy" not in result.report("text")
    for rules, options in ((POLICY, {"flag": flag}), (result.rules, {})):
        scores = rulekit.audit(rules, LOANS, "repaid", **options).scores["value"]
        assert scores[list(expected)].to_dict() == pytest.approx(expected)


def test_without_flag_the_riskier_actions_flag_and_a_note_says_so():
    result = judged()
    assert set(result.rules.flag) == {"DECLINE", "REFER"}
    assert any("DECLINE and REFER. Set 'flag'" in note for note in result.notes)
    assert any("DECLINE and REFER. Set 'flag'" in note for note in rulekit.audit(POLICY, LOANS, "repaid").notes)


@pytest.mark.parametrize(
    ("target", "options", "named"),
    [
        ("repaid", {"flag": "DECLNE"}, "Did you mean 'DECLINE'"),
        (None, {"flag": "DECLINE"}, "name a target"),
        ("repaid", {"dialect": "mysql"}, "SQL"),
    ],
)
def test_options_that_do_not_fit_are_refused(target, options, named):
    with pytest.raises(InputError, match=named):
        judged(target, **options)
    with pytest.raises(InputError, match="no policy"):
        run(LOANS, "repaid", [component("file", rules=SET, flag="no")])


def test_actions_that_are_classes_are_judged_as_classes():
    result = run(LOANS, "repaid", [component("file", rules="if,action\nlate_payments > 2,No\nELSE,yes\n")])
    right = (np.where(LOANS["late_payments"] > 2, "no", "yes") == LOANS["repaid"]).mean()
    assert result.overview.metrics["accuracy"].value == pytest.approx(right)


def test_with_no_target_it_counts_rows_and_an_audit_sees_them_move(tmp_path):
    result = judged(None)
    assert result.overview.profile["rows"].sum() == len(LOANS) and not result.overview.metrics
    result.save(tmp_path / "policy.json")
    assert not rulekit.audit(tmp_path / "policy.json", LOANS).drifted
    later = LOANS.assign(late_payments=LOANS["late_payments"] + 2)
    for target in (None, "repaid"):
        audit = rulekit.audit(tmp_path / "policy.json", later, target)
        assert "L02" in {change.rule for change in audit.drift} and "L02" in str(audit)
        assert audit.rules.loc["L02", "rows"] == (later["late_payments"] >= 3).sum()
        assert json.loads(audit.report("json"))["rules"][1]["attributes"]["Owner"] == "Credit"
        assert audit.rules["attributes"]["default"]["id"] == "L99"


@pytest.mark.parametrize("options", [{}, {"target": "repaid", "flag": ["DECLINE", "REFER"]}])
def test_compare_pairs_by_id_and_sees_a_change_between_two_flags(tmp_path, options):
    lines = POLICY.read_text().splitlines()
    lines[5] = "L04,40,Young renter,Credit,purpose = 'car' AND age < 25,DECLINE"
    lines[7] = lines[7].replace("L06", "L07")
    (tmp_path / "new.csv").write_text("\n".join(lines))
    comparison = rulekit.compare(POLICY, tmp_path / "new.csv", LOANS, **options)
    edits = comparison.rules[comparison.rules["edit"] != "kept"]
    assert edits[["edit", "old_rule", "new_rule"]].to_numpy().tolist() == [
        ["changed", "L04", "L04"],
        ["added", None, "L07"],
        ["dropped", "L06", None],
    ]
    old, new = (rulekit.load_rules(path).predict(LOANS) for path in (POLICY, tmp_path / "new.csv"))
    assert comparison.changed_rows == (old != new).sum()
    moves = comparison.moves.set_index(["old", "new"])["rows"]
    assert moves["REFER", "DECLINE"] == ((old == "REFER") & (new == "DECLINE")).sum() > 0
    assert pd.concat(comparison.changes())["new_prediction"].tolist() == new[old != new].tolist()
    assert "1 added, 1 dropped, 1 changed" in str(comparison)


def test_a_policy_is_compared_with_a_learned_model_by_what_it_flags():
    model = run(LOANS, "repaid", None, ["alerts"]).rules
    comparison = rulekit.compare(POLICY, model, LOANS, flag="DECLINE")
    flagged = rulekit.load_rules(POLICY).predict(LOANS) == "DECLINE"
    assert comparison.changed_rows == (flagged != (model.predict(LOANS) == "no")).sum()


def test_a_policy_can_be_edited_in_python_and_pickled():
    policy = rulekit.load_rules(POLICY)
    fewer = pickle.loads(pickle.dumps(policy.with_rules(policy[1:])))
    assert fewer.ids == policy.ids[1:] and fewer.line_actions == policy.line_actions[1:]
    assert set(fewer.explain(LOANS)["rule"]) == {*policy.ids[1:], "L99"}


def test_a_row_that_no_rule_fits_has_no_action(command, tmp_path):
    written.save(tmp_path / "policy.csv", [("1", "age < 30", "REFER")])
    LOANS.to_csv("loans.csv", index=False)
    command("predict", "policy.csv", "loans.csv", "--out", "scored.parquet")
    scored = pd.read_parquet("scored.parquet")
    assert scored["prediction"].isna().tolist() == (LOANS["age"] >= 30).tolist()
    assert "(no action)" in command("audit", "policy.csv", "loans.csv", "--target", "repaid").stdout


def test_reports_name_the_default_and_say_each_finding_once():
    document = judged(flag="DECLINE").document
    assert " ".join(document.lead).count("By DECLINE, it flags") == 1
    grid = next(part for part in document.sections[0].parts if isinstance(part, rulekit.helpers.Grid))
    assert {"L99", "All others"} <= set(grid.rows[-1])


def test_an_evaluation_gives_a_policy_no_probabilities():
    evaluation = rulekit.score(judged(flag="DECLINE").rules, ROOT / "examples/data/loans.csv", baselines=False)
    assert [line.split(" of the policy ")[0] for line in evaluation.document.lead] == ["The flag rate", "The recall"]
    assert evaluation.calibration is None and "log loss" not in str(evaluation)


def test_its_export_is_not_taken_for_the_policy(tmp_path):
    judged().save(tmp_path / "export.sql")
    with pytest.raises(InputError, match="this is rulekit's export"):
        rulekit.load_rules(tmp_path / "export.sql")
    with pytest.raises(InputError, match="this is rulekit's export"):
        run(ROOT / "examples/data/loans.csv", "repaid", [component("file", path=tmp_path / "export.sql")])
