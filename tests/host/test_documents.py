"""Every result gives a document, and every reporter that draws one can write any result."""

import csv
import dataclasses
import functools
import io
import json
import re
import typing

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import made_up_models
import rulekit
from helpers import component, run
from pages import FRAME, KINDS, NUMBERS, read, run_of, written
from rulekit.helpers import Grid, LineColumn, Paragraph

LIST = "IF size > 5 THEN y = b\nELSE y = a\n"


class Outline(rulekit.Reporter):
    """A stranger's reporter, which only draws."""

    name = "outline"
    suffixes = (".outline",)

    def draw(self, document):
        parts = [part for section in document.sections for part in section.parts]
        cells = [cell for part in parts if isinstance(part, Grid) for row in part.rows for cell in row]
        texts = [part.text for part in parts if isinstance(part, Paragraph)]
        return "\n".join(map(str, [document.title, *document.lead, *texts, *cells, *document.notes]))


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"mined", "actions", "segments", "long list"}))
def test_a_reporter_that_only_draws_writes_a_whole_run(kind):
    result = run_of(kind)
    text = result.report(Outline())
    wanted = [result.title, *result.rules.to_frame()["if"], *result.notes, result.proof or ""]
    wanted += result.estimate.sentences if result.estimate else []
    if result.overview:
        wanted += [*result.overview.opening, *result.overview.closing, result.overview.verdict]
        wanted += [line.outcome for line in result.overview.lines]
    assert [each for each in wanted if each not in text] == []
    assert result.document.record == json.loads(result.report("json"))
    assert result.title in read(component("html").draw(result.document)).find("h1")[0].text


@pytest.mark.parametrize(
    "text",
    [
        "ELSE y = a",
        "RATE OF y = b AGAINST a\nELSE 40%",
        "FLAG y = b AGAINST a",
        "SCORE y = b AGAINST a\nBASE 47\nODDS 1 TO 1 AT 50, DOUBLED EVERY 5",
        "MEAN OF y\nELSE 3",
        "SCORE y\nBASE 3",
    ],
)
def test_a_model_with_no_rules_is_in_every_report(text):
    result = written(text, FRAME if "= " in text else NUMBERS, holdout=0.25)
    assert "every row gets the same answer" in result.report(Outline())
    for report in (result.report(), result.report("csv"), read(result.report("html"))["trust"].text):
        assert not re.search(r"\b(nan|None|inf)\b|\(\)", report)


def test_distilled_rules_are_a_run_like_any_other():
    rows = FRAME[["size", "flag"]].dropna()
    result = rulekit.distil(
        lambda frame: frame["size"] > 5, rows, source="eclat max_length=1", select="orl effort=0.02"
    )
    text = result.report(Outline())
    assert result.estimate.sentences[0] in text and all(note in text for note in result.notes)
    assert "of other fits on unseen rows" in read(result.report("html"))["trust"].text


def test_a_reporter_with_neither_method_is_refused():
    class Mute(rulekit.Reporter):
        name = "mute"

    registry = rulekit.Registry()
    with pytest.raises(rulekit.InputError, match="does not define report or draw"):
        registry.register(Mute)


@functools.cache
def evaluation():
    chain = rulekit.Chain(["eclat max_length=1"], ["orl effort=0.02"])
    return rulekit.evaluate(FRAME, "y", chain, folds=2, sweep=[1, 100], baselines=False)


def test_an_evaluation_is_saved_in_each_format(tmp_path):
    result = evaluation()
    for suffix in ("txt", "json", "html"):
        result.save(tmp_path / f"scores.{suffix}")
    assert (tmp_path / "scores.txt").read_text("utf-8") == str(result) == repr(result)
    assert (tmp_path / "scores.json").read_text("utf-8") == result.to_json()
    page, accuracy = read((tmp_path / "scores.html").read_text("utf-8")), result.figures[0]
    assert f"{result.accuracy:.1%} (95% interval {accuracy.low:.1%} to {accuracy.high:.1%})" in page["found"].text
    assert page.rows[0]["accuracy"] == f"{result.accuracy:.1%}"
    (sweep,) = [each for each in page.find("section") if each.text.startswith("What each further rule buys")]
    assert [row["rule penalty"] for row in sweep.rows] == ["100", "1"]
    assert "Actual classes" not in result.report(Outline()) and result.method in result.report(Outline())


def test_the_evaluate_command_writes_as_audit_does(command, tmp_path):
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "list.txt").write_text(LIST)
    start = "evaluate", "rows.csv", "--model", "list.txt", "--no-baselines"
    printed = command(*start, "--out", "a.html", "--out", "a.txt", "--out", "a.json").stdout
    assert printed == (tmp_path / "a.txt").read_text("utf-8")
    assert read((tmp_path / "a.html").read_text("utf-8")).find("h1")[0].text == printed.splitlines()[0]
    assert command(*start, "--report", "json").stdout == (tmp_path / "a.json").read_text("utf-8")
    assert "No reporter writes 'a.sql'" in command(*start, "--out", "a.sql", code=1).stderr


def test_an_evaluation_never_replaces_what_it_read(tmp_path):
    FRAME.to_csv(rows := tmp_path / "rows.txt", index=False)
    before = rows.read_bytes()
    with pytest.raises(rulekit.InputError, match=r"rows\.txt"):
        rulekit.score(rulekit.parse_rules(LIST), rows, baselines=False).save(rows)
    assert rows.read_bytes() == before


def test_figures_that_pass_the_width_go_on_in_a_further_block():
    grid = Grid(["name", *(f"column {number}" for number in range(30))], [["first", *range(30)]])
    lines = component("text").draw(rulekit.Document("Wide", [], [rulekit.Section("All", [grid])], [], {})).splitlines()
    assert max(map(len, lines)) <= 120
    assert [int(cell) for line in lines if "first" in line for cell in line.split()[1:]] == list(range(30))


def test_a_record_may_have_numpy_values_and_is_blamed_for_others():
    def drawn(record):
        return component("json").draw(rulekit.Document("Mine", [], [], [], record))

    assert json.loads(drawn({"rows": np.int64(3), "each": np.arange(2)})) == {"rows": 3, "each": [0, 1]}
    for value in (np.nan, {1}):
        with pytest.raises(rulekit.InputError, match="JSON cannot hold the record of 'Mine'"):
            drawn({"rows": value})


class Giver(rulekit.Selector):
    name = "giver"
    gives_model = takes_numbers = True
    model: typing.Any

    def select(self, rules, table, context):
        return self.model


def run_giving(model, monkeypatch):
    """With the rows that suit it."""
    monkeypatch.setattr("rulekit.discovery.registry._registered_anywhere", {})
    rulekit.Registry().register(type(model), "my-kinds")
    frame, rules = made_up_models.FRAME, made_up_models.RULES
    if not model.classes:
        frame = frame.assign(y=frame["size"].fillna(0) + frame.index / 100)
        rules = rules.with_thens([rulekit.Condition("y", ">", 3)], 0)
    elif len(model.classes) == 2:
        frame, rules = frame.replace({"y": {"c": "a"}}), rules.with_thens([rulekit.Condition("y", "==", "a")], 0)
    return run(frame, "y", component("file", rules=rules), Giver(model=model)), frame


@pytest.mark.parametrize("name", made_up_models.PARTS)
def test_a_strangers_kind_is_described_in_every_report(name, monkeypatch, tmp_path):
    result, frame = run_giving(made_up_models.made(name), monkeypatch)
    model, text, page = result.rules, result.report(), read(result.report("html"))
    assert text.startswith("# A plain kind of 4 rules for y, from 150 rows.")
    assert page["found"].find(class_="lead")[0].text == "4 rules predict y."
    assert all(line.outcome in result.report(Outline()) for line in model.lines())
    result.save(tmp_path / "model.txt")
    for again in (rulekit.parse_rules(text), rulekit.load_rules(tmp_path / "model.txt")):
        assert again.explain(frame).equals(model.explain(frame))

    if not model.classes:
        leading = f"{r2_score(frame['y'], model.predict(frame)):.3f}"
    elif model.positive is None:
        leading = f"{(model.predict(frame) == frame['y']).mean():.1%}"
    else:
        chances = model.predict_proba(frame)[:, model.classes.index(model.positive)]
        leading = f"{roc_auc_score(frame['y'] == model.positive, chances):.3f}"
    assert f" {leading} (95% interval" in text and page["trust"].find(class_="tiles")[0].find("b")[0].text == leading

    outcomes = frame["y"][frame["size"] > 5]  # those of the first rule's rows
    subject = model.positive or (model.classes and model[0].label)
    value = (outcomes == subject).mean() if model.classes else outcomes.mean()
    printed = f"{value:.1%}" if model.classes else f"{value:.4g}"
    (line,) = [line for line in csv.DictReader(io.StringIO(result.report("csv"))) if line["rule"] == "1"]
    assert (int(line["rows"]), float(line.get("rate") or line["line_mean"])) == (len(outcomes), pytest.approx(value))
    assert f" {leading} (95% interval" in result.report("csv")
    (row,) = [row for row in page["rules"].rows if row["No."] == "1"]
    assert printed == next(row[label] for label in ("Right", "Rate", "Mean") if label in row)
    assert re.search(
        rf"IF size > 5 THEN .* {len(outcomes)} rows \({len(outcomes) / 150:.1%}\), (mean )?{printed}", text
    )


def test_what_a_kind_says_of_itself_is_in_every_report(monkeypatch):
    class Wordy(rulekit.Model):
        name = "wordy"

        def describe(self, counts, usual):
            doubled = (2 * counts.rows).tolist()
            return dataclasses.replace(
                usual,
                remarks=[f"twice is {rows}" for rows in doubled],
                columns=[*usual.columns, LineColumn("Twice", list(map(str, doubled)), "Two times the rows.")],
                profile=usual.profile.assign(twice=doubled),
            )

    result, _ = run_giving(Wordy(made_up_models.RULES, "y", *made_up_models.PARTS["vote"]), monkeypatch)
    assert "# twice is 300" in result.report() and read(result.report("html"))["rules"].rows[0]["Twice"] == "300"
    assert next(csv.DictReader(io.StringIO(result.report("csv"))))["twice"] == "300"
    assert "300" in result.report(Outline()).splitlines()


@pytest.mark.parametrize("change", [lambda usual: None, lambda usual: dataclasses.replace(usual, remarks=["one"])])
def test_a_faulty_description_names_its_kind(change, monkeypatch):
    class Clumsy(rulekit.Model):
        name = "clumsy"

        def describe(self, counts, usual):
            return change(usual)

    result, _ = run_giving(Clumsy(made_up_models.RULES, "y", *made_up_models.PARTS["vote"]), monkeypatch)
    with pytest.raises(rulekit.PluginError, match=r"'clumsy' .*my-kinds"):
        result.report()
