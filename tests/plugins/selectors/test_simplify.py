"""What `simplify` does to each kind of rules. tests/proving checks it against brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import ROOT, component, random_frame, run, select
from rulekit import Condition, InputError
from rulekit.helpers import parse_conditions
from rulekit_plugins.selectors.simplify.merging import hull

POLICY, LOANS = ROOT / "examples/old_policy.csv", ROOT / "examples/data/loans.csv"
ROWS = pd.DataFrame({"x": range(12), "t": [*"pqr"] * 4, "y": [*"ab"] * 6})


def test_only_the_useless_lines_of_a_sheet_change(command, tmp_path):
    arguments = ["run", LOANS, "--source", f"file path={POLICY}", "--report", "policy path=new.csv", "--select"]
    assert "K07   merged into K06, which now tests age < 25" in command(*arguments, "simplify").stdout
    old, new = (set(path.read_text().splitlines()) for path in (POLICY, tmp_path / "new.csv"))
    assert sorted(line[:3] for line in old - new) == ["K05", "K06", "K07", "K10"]
    assert new - old == {"K06,60,Very young renter,Credit,age < 25 AND home = 'rent',DECLINE"}
    assert "Did you mean 'K05'" in command(*arguments, "simplify locked=K005", code=1).stderr


def test_locked_rules_stay_and_merging_can_be_left_out():
    ids = run(LOANS, None, f"file path={POLICY}", "simplify locked=K05,K07").rules.ids
    assert {"K05", "K06", "K07"} <= set(ids) and "K10" not in ids
    text = "IF t = p THEN y = a\nIF t = q THEN y = a\nELSE y = b"
    assert [len(select(ROWS, "y", text, f"simplify merge={each}").rules) for each in ("true", "false")] == [1, 2]


@pytest.mark.parametrize(
    ("one", "other", "both"),
    [
        ("x < 2", "2 <= x < 5", "x < 5"),
        ("x = 5", "x > 5", "x >= 5"),
        ("x < 2", "x >= 2", "x is present"),
        ("(x < 2 OR missing)", "x >= 2", "true"),
        ("x is missing", "x > 2", "(x > 2 OR missing)"),
        ("t = p", "t in {q, r}", "t in {p, q, r}"),
        ("t = p", "t not in {p, q}", "t != q"),
    ],
)
def test_the_test_that_stands_for_two(one, other, both):
    assert hull(parse_conditions(one), parse_conditions(other)) == parse_conditions(both)


def test_a_rule_between_keeps_neighbours_apart():
    text = "IF x < 3 THEN y = a\nIF t = p THEN y = b\nIF 3 <= x < 6 THEN y = a\nELSE y = b"
    assert select(ROWS, "y", text, "simplify").rules.if_texts == ["x < 3", "t = p", "x < 6"]


def test_a_grid_becomes_its_few_blocks_and_stays_unique():
    cells = list(itertools.product(range(0, 12, 2), "pqr"))
    ifs = [parse_conditions(f"{low} <= x < {low + 2} AND t = {text}") for low, text in cells]
    rules = rulekit.RuleSet.from_rules(rulekit.Rule(each, Condition("y", "==", "a")) for each in ifs)
    policy = rulekit.Policy(rules, ["NO" if low >= 6 and text != "r" else "OK" for low, text in cells], hit="unique")
    short = select(ROWS, None, policy, "simplify").rules
    assert len(short) == 3
    assert rulekit.compare(policy, short).equivalent
    assert [each["kind"] for each in rulekit.review(short).findings] == ["gap"]


def test_declared_values_count_unless_the_rows_break_them():
    policy = rulekit.parse_rules('POLICY action WITH declared = ["x < 8"]\nIF x > 9 THEN NO\nIF x < 2 THEN NO\nELSE OK')
    trusting, wary = (select(rows, None, policy, "simplify") for rows in (ROWS.head(8), ROWS))
    assert (len(trusting.rules), len(wary.rules)) == (1, 2)
    assert "with the declared values (x < 8)" in " ".join(trusting.report().replace("#", "").split())
    assert "does not declare" in wary.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "IF x > 3 THEN y = a\nIF x > 5 THEN y = a\nIF t = p THEN y = b",
        "IF x > 3 THEN y = a\nIF x > 5 THEN y = b\nIF t = p THEN y = a\nELSE y = b",
        "RATE OF y = a AGAINST b\nIF x > 3 THEN 60%\nIF x > 5 THEN 40%\nIF t = p THEN 30%\nELSE 10%",
        "FLAG y = a AGAINST b\nIF x > 3 THEN y = a\nIF x > 5 THEN y = a\nIF t = p THEN y = a",
        "SCORE y = a AGAINST b\nBASE 0\nIF x > 3 THEN +2\nIF 5 < x < 4 THEN +3\nIF t = p THEN -1\n"
        "ODDS 1 TO 1 AT 0, DOUBLED EVERY 2\nCUTOFF 1",
    ],
)
def test_each_kind_comes_back_as_itself(text):
    old, new = rulekit.parse_rules(text), select(ROWS, "y", text, "simplify").rules
    assert type(new) is type(old)
    assert new.if_texts == ["x > 3", "t = p"]
    assert new.line_outcomes == [each for at, each in enumerate(old.line_outcomes) if at != 1]


def test_with_no_time_nothing_changes_and_a_note_says_so():
    result = select(ROWS, "y", "IF x > 3 THEN y = a\nIF x > 5 THEN y = a\nELSE y = b", "simplify time_limit=1e-9")
    assert len(result.rules) == 2
    assert "undecided" in result.notes[0]


@pytest.mark.slow
def test_it_follows_a_list_in_a_chain_that_is_evaluated():
    rows = random_frame(0, rows=300)
    plain, short = (run(rows, "y", "eclat", steps).rules for steps in ("orl", ["orl", "simplify"]))
    assert np.array_equal(plain.predict(rows), short.predict(rows))
    assert rulekit.evaluate(rows, "y", chain=rulekit.Chain("eclat", ["orl", component("simplify")]), baselines=False)
    with pytest.raises(InputError, match="ends in a rule list"):
        rulekit.evaluate(rows, "y", chain=rulekit.Chain("eclat", ["rrs", "simplify"]))
