import csv
import io

import pandas as pd

import awkward
import rulekit
from helpers import component, random_frame, run


def test_csv_has_every_rule_and_no_formula():
    frame = pd.DataFrame({"x": ["=1+1", "a;=2", "-3 b"] * 9, "@y": ["=1+1", "+", "+"] * 9})
    result = run(frame, "@y")
    header, *rows = csv.reader(io.StringIO(result.report("csv")))
    assert header[:3] == ["rule", "if", "then"]
    assert [row[0] for row in rows] == ["1", "default"]
    assert sum(float(row[header.index(f"captured_{label}")]) for row in rows for label in ("+", "=1+1")) == 27
    written = "".join(rulekit.spreadsheet_csv([frame.assign(n=-1.5)]))
    assert written.splitlines()[:4] == ["x,'@y,n", "'=1+1,'=1+1,-1.5", "a;'=2,'+,-1.5", "'-3 b,'+,-1.5"]


def test_the_text_report_reads_back_whatever_the_names():
    for ordered in (True, False):
        result = awkward.run(ordered)
        again = rulekit.parse_rules(result.report())
        assert (list(again), again.ordered) == (list(result.rules), ordered)


def test_a_long_set_is_cut_on_screen_only_and_says_so():
    result = run(random_frame(0), "y", "eclat")
    assert len(rulekit.parse_rules(result.report("text limit=5"))) == 5
    assert f"5 of {len(result.rules)}" in result.report("text limit=5")
    assert len(rulekit.parse_rules(result.report("text"))) == len(result.rules) > 40


def test_a_set_explains_the_measures_that_it_shows():
    text = run(random_frame(0), "y", "eclat", "filter min_lift=1.1 min_conviction=1.1").report()
    assert [text.count(f"# {name}: ") for name in ("lift", "conviction", "leverage")] == [1, 1, 0]


def test_a_proof_gives_no_share_that_could_pass_for_an_error_rate():
    facts = {"status": "feasible", "objective": 33.5, "lower_bound": 5.099}
    proof = rulekit.Stage("any", "selector", "", None, {}, [], 9, 2, 0, facts, []).proof
    assert "objective 33.5, and none can be below 5.09." in proof and "%" not in proof


def test_the_table_of_probabilities_stops_where_they_all_read_alike():
    card = rulekit.parse_rules(
        "SCORE y = b AGAINST a\nBASE 50\nIF size > 5 THEN +400\nODDS 1 TO 1 AT 50, DOUBLED EVERY 5\nCUTOFF 51"
    )
    text = run(random_frame(0), "y", component("file", rules=card)).report()
    assert text.count(">99.99%") == 1 and "Higher scores are over 99.99%" in text and "Lower scores" not in text
