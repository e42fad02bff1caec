"""A stranger's stage appears in the reports as the bundled ones do."""

import json

import pytest

import rulekit
from helpers import random_frame, run


class Ranker(rulekit.Selector):
    name = "ranker"

    def select(self, rules, table, context):
        context.describe_column("place", "Place <1>", "Where it stood.")
        context.describe_column("verdict", "Verdict", "What we think.")
        return rules.take([0, 1]).with_columns(place=[1, 2], verdict=["fine", "IF x\nTHEN"])

    def report_sections(self, run, stage):
        yield rulekit.Section(
            "Mine <script>",
            [
                rulekit.Paragraph("Two\nlines."),
                rulekit.Grid(["what", "rows"], [["kept", stage.rules_out], ["<i>", 12345.678], ["none", None]]),
                rulekit.Bars([rulekit.Bar("long", [3, 1], "four"), rulekit.Bar("short", [1, 0])], ["left", "right"]),
            ],
        )


RESULT = run(random_frame(0), "y", "eclat max_length=1", Ranker())


def test_in_the_text_report_which_still_reads_back():
    text = RESULT.report("text")
    assert list(rulekit.parse_rules(text)) == list(RESULT.rules)
    assert "#   Place <1>: 1\n#   Verdict:   fine\n" in text and "# Place <1>: Where it stood." in text
    assert text.partition("# Mine <script>\n")[2].splitlines() == [
        "#   Two lines.",
        "#   what       rows",
        "#   kept          2",
        "#   <i>   12,345.68",
        "#   none",
        "#",
        "#   █ left  ▓ right",
        "#   ██████████████████▓▓▓▓▓▓  long: four",
        "#   ██████                    short: 1",
    ]


def test_in_the_page_as_text():
    page = RESULT.report("html")
    for part in (
        "<h2>Mine &lt;script&gt;</h2>",
        ">&lt;i&gt;</td>",
        "width:75.0%",
        "Place &lt;1&gt;</dt> <dd>Where it stood.",
    ):
        assert part in page


def test_in_the_rules_file():
    assert json.loads(RESULT.report("json"))["meanings"]["place"] == {
        "label": "Place <1>",
        "meaning": "Where it stood.",
    }


def test_a_section_that_fails_names_its_stage():
    class Clumsy(Ranker):
        def report_sections(self, run, stage):
            yield rulekit.Section("Mine", [rulekit.Bars([rulekit.Bar("nan", [float("nan")])])])

    with pytest.raises(rulekit.PluginError, match=r"The selector 'ranker' .* finite values"):
        run(random_frame(0), "y", "eclat", Clumsy()).report()


def test_actions_keep_their_words_through_a_later_stage():
    result = run(
        random_frame(0, 300),
        "y",
        "eclat",
        ["achievability positive=a max_p_value=1 domain={columns={colour='actionable'}}", "filter top=2"],
    )
    assert result.report("text").count("  colour = ") == 2
    assert result.report("csv").startswith(
        "rule,if,then,covered,correct,support,confidence,relevant,achievability,who,"
    )
    assert result.title == "Action rules for y"
    assert result.artifacts["actions"].loc[str(result.rules[0]), "change"] == result.rules.measures["change"][0]
