import pandas as pd

import rulekit
from rulekit.testing import parametrize_with_checks


@parametrize_with_checks(["oner", "cba", "markdown"])
def test_conformance(component, check):
    check(component)


def test_oner_picks_the_telling_column_and_cba_drops_what_the_default_covers():
    frame = pd.DataFrame({"sky": ["sun", "sun", "rain", "rain", "rain"], "day": list("ababa"), "walk": [1, 1, 0, 0, 0]})
    run = rulekit.Chain("oner", "cba").run(frame, "walk")
    assert len(run.candidates) == 2
    assert "| sky = rain | 0 | captures 3 rows, 3 right (100.0%) |\n| ELSE | 1 |" in run.report("markdown")


def test_cba_has_its_own_section_in_the_bundled_reports():
    frame = pd.DataFrame({"sky": ["sun", "sun", "rain", "rain", "rain"], "walk": [1, 1, 0, 0, 0]})
    run = rulekit.Chain("oner", "cba").run(frame, "walk")
    assert "# Where CBA cut the list\n#   Training errors as the list grows." in run.report("text")
    assert "<h2>Where CBA cut the list</h2>" in run.report("html")
    assert "place among all candidates" in run.report("html")
