import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rulekit
from rulekit.testing import parametrize_with_checks


@parametrize_with_checks(["oner", "cba", "cmar", "weighted-vote", "markdown", "pessimistic", "fixed-width", "overlap"])
def test_conformance(component, check):
    check(component)


def test_oner_picks_the_telling_column_and_cba_drops_what_the_default_covers():
    frame = pd.DataFrame({"sky": ["sun", "sun", "rain", "rain", "rain"], "day": list("ababa"), "walk": [1, 1, 0, 0, 0]})
    run = rulekit.Chain("oner", "cba").run(frame, "walk")
    assert len(run.candidates) == 2
    assert "| 1 | sky = rain | walk = 0 | 100.0% | 3 | 60.0% |\n|  | default | walk = 1 |" in run.report("markdown")


def test_cba_has_its_own_section_in_the_bundled_reports():
    frame = pd.DataFrame({"sky": ["sun", "sun", "rain", "rain", "rain"], "walk": [1, 1, 0, 0, 0]})
    run = rulekit.Chain("oner", "cba").run(frame, "walk")
    assert "# Where CBA cut the list\n#   Training errors as the list grows." in run.report("text")
    assert "<h2>Where CBA cut the list</h2>" in run.report("html")
    assert "place among all candidates" in run.report("html")


def walks(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"sky": rng.choice(["sun", "light rain", "snow"], rows), "km": rng.integers(1, 30, rows)})
    return frame.assign(walk=np.where((frame["sky"] == "sun") ^ (rng.random(rows) < 0.1), "yes", "no"))


def printed_by_a_client(frame):
    lines = [frame.columns, ["-" * 10] * len(frame.columns), *frame.to_numpy()]
    return "".join(" ".join(f"{cell!s:<10}" for cell in line) + "\n" for line in lines)


def test_pessimistic_is_wilsons_bound_on_whichever_rows_are_counted():
    rules = rulekit.Chain("eclat", "filter top=5 by=pessimistic").run(walks(), "walk").rules
    assert rules.measures["pessimistic"].tolist() == sorted(rules.measures["pessimistic"], reverse=True)
    for counted in (rules, rules.counted(rulekit.Table(walks(90, seed=1), "walk"))):
        tests = map(stats.binomtest, counted.measures["correct"], counted.measures["covered"])
        bounds = [test.proportion_ci(method="wilson").low for test in tests]
        assert counted.measures["pessimistic"] == pytest.approx(bounds)


def test_a_printed_table_gives_the_model_that_its_rows_do(tmp_path):
    path = tmp_path / "walks.rpt"
    path.write_text(printed_by_a_client(walks()) + "\n(200 rows affected)\n")
    run, expected = (rulekit.Chain("oner", "cba").run(rows, "walk") for rows in (path, walks()))
    assert repr(run.rules) == repr(expected.rules)
    assert run.rules.predict(path).tolist() == expected.rules.predict(walks()).tolist()
    assert any("Line 204" in note for note in run.notes)
    path.write_text(printed_by_a_client(walks().replace("snow", "snow and sleet")))
    with pytest.raises(rulekit.InputError, match="wider than the dashes"):
        rulekit.read_table(path)


def test_overlap_counts_the_rows_that_two_rules_share(tmp_path):
    rows = walks()
    (tmp_path / "walks.fwf").write_text(printed_by_a_client(rows))
    (tmp_path / "rules.txt").write_text("".join(f"IF km > {km} THEN walk = no\n" for km in (10, 25, 12)))
    command = [sys.executable, "-m", "rulekit", "overlap", "rules.txt", "walks.fwf", "--top", "1", "--out", "a.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    both, either = (rows["km"] > 12).sum(), (rows["km"] > 10).sum()
    pairs = json.loads((tmp_path / "a.json").read_text())["pairs"]
    assert pairs == [{"rules": [1, 3], "rows": both, "overlap": pytest.approx(both / either)}]
    assert "The closest pairs" in done.stdout
