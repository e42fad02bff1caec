import csv
import io

import pandas as pd

import awkward
import rulekit
from helpers import random_frame, run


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
