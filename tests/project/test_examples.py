"""The examples run, and show what they claim."""

import runpy
import shutil

import pandas as pd
import pytest

import rulekit
from helpers import ROOT

EXAMPLES = ROOT / "examples"


def test_the_tables_are_what_the_script_generates(tmp_path):
    (tmp_path / "data").mkdir()
    runpy.run_path(shutil.copy(EXAMPLES / "make_data.py", tmp_path), run_name="__main__")
    assert (tmp_path / "data/tic-tac-toe.csv").read_text() == (EXAMPLES / "data/tic-tac-toe.csv").read_text()
    for name in ("loans.csv", "churn.csv", "claims.csv", "orders.csv"):  # random cells may differ with NumPy
        assert pd.read_csv(tmp_path / "data" / name).dtypes.equals(pd.read_csv(EXAMPLES / "data" / name).dtypes)


@pytest.mark.slow
def test_explaining_a_black_box():
    result = runpy.run_path(str(EXAMPLES / "explain_black_box.py"))
    assert result["fidelity"] > 0.9 and len(result["run"].rules) <= 6


@pytest.mark.slow
def test_fair_lending():
    before, after = runpy.run_path(str(EXAMPLES / "fair_lending.py"))["gaps"]
    assert after <= 0.02 < before


def test_pinned_rules(command):
    listed = list(rulekit.parse_rules(command("run", "--chain", EXAMPLES / "pinned_rules.toml").stdout))
    assert listed[:2] == list(rulekit.load_rules(EXAMPLES / "policy.txt")) and len(listed) > 2


def test_the_planted_actions_come_out_on_top(command):
    printed = command(
        "run", "--chain", EXAMPLES / "churn_actions.toml", "--report", "plan path=plan.csv id=customer_id best=true"
    ).stdout
    assert set(rulekit.parse_rules(printed).to_frame()["if"]) == {
        "contract = yearly AND segment = household",
        "segment = business AND support = premium",
    }
    assert set(pd.read_csv("plan.csv").groupby("customer_id")["rule"].nunique()) == {1}
