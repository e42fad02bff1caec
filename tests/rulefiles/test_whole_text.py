"""A model's text is the whole model: it gives the answers that its rules file does."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulekit
from helpers import component, run
from rulekit import InputError, parse_rules
from rulekit.rules.scripts import Statement, format_fields

IFS = ["income <= 30000", "size <= M AND since > 2021-03-04", "share > 40 AND home = own", "area > 60"]
TEXTS = {
    "list": "".join(f"IF {each} THEN y = {label}\n" for each, label in zip(IFS, "abab", strict=True)) + "ELSE y = a",
    "alerts": "FLAG y = b AGAINST a\n" + "".join(f"IF {each} THEN y = b\n" for each in IFS[:3]),
    "rates": "RATE OF y = b AGAINST a\n" + "".join(f"IF {each} THEN 60%\n" for each in IFS) + "ELSE 10%",
    "card": "SCORE y = b AGAINST a\nBASE 45\nODDS 1 TO 1 AT 50, DOUBLED EVERY 5\n"
    + "".join(f"IF {each} THEN +4\n" for each in IFS),
}
OPTIONS = {"missing": ["-999"], "order": {"size": ["S", "M", "L"]}, "decimal": ",", "date_order": "dmy"}


def awkward_rows(seed, rows=80):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.choice(["-999", "20.000", "45.000", "29.999,5"], rows),
            "size": rng.choice(["S", "M", "L"], rows),
            "since": rng.choice(["03/04/2021", "04/03/2021", "01/12/2020"], rows),
            "share": rng.choice(["5%", "80%"], rows),
            "home": rng.choice(["own", "OWN", "rent"], rows),
            "area": rng.choice(["85 m2", "40 m2"], rows),
            "w": rng.uniform(0.5, 2, rows),
            "y": rng.choice(["a", "b"], rows),
        }
    )


def fitted(kind, **options):
    return run(awkward_rows(0), "y", component("file", rules=TEXTS[kind]), [], **OPTIONS, **options).rules


def brief_text(model):
    return "\n".join([*model.preamble, *(line.text for line in model.lines()), *model.postscript])


@pytest.mark.parametrize("options", [{}, {"weight": "w"}], ids=["plain", "weighted"])
@pytest.mark.parametrize("kind", TEXTS)
def test_the_text_answers_as_the_rules_file_does(kind, options):
    model, rows = fitted(kind, **options), awkward_rows(1)
    rows.loc[0, ["home", "area"]] = "boat", "900 m2"
    from_file = rulekit.rules_from_json(json.loads("".join(rulekit.dump_rules(model))))
    assert "home" in from_file.explain(rows)["unfamiliar"][0]
    assert parse_rules(str(model)).explain(rows).equals(from_file.explain(rows))
    assert parse_rules(str(model)).reading == from_file.reading
    brief, expected = (
        each.explain(rows).drop(columns="unfamiliar") for each in (parse_rules(brief_text(model)), model)
    )
    assert brief.equals(expected)
    assert not set(expected["probability_b"]) & {0, 1}


@pytest.mark.parametrize("kind", ["list", "alerts"])
def test_a_saved_text_and_the_terminal_compare_as_the_same_model(kind, tmp_path):
    result, rows = run(awkward_rows(0), "y", component("file", rules=TEXTS[kind]), [], **OPTIONS), awkward_rows(1)
    result.save(tmp_path / "model.txt")
    assert rulekit.load_rules(tmp_path / "model.txt").explain(rows).equals(result.rules.explain(rows))
    assert np.array_equal(parse_rules(result.report("text")).predict_proba(rows), result.rules.predict_proba(rows))
    report = rulekit.compare(result.rules, tmp_path / "model.txt", rows).report("text")
    assert "The prediction changes for none of the 80 rows." in report


def test_plain_columns_add_no_line_to_the_brief_text():
    rows = pd.DataFrame({"age": [20, 30.5, 40, 50] * 5, "home": ["own", "rent"] * 10, "y": [0, 0, 1, 1] * 5})
    model = run(rows, "y", component("file", rules="IF age > 35 AND home = own THEN y = 1\nELSE y = 0"), []).rules
    assert brief_text(model) == "IF age > 35 AND home = own THEN y = 1 ROWS {1: 5}\nELSE y = 0 ROWS {0: 10, 1: 5}"


def test_a_missing_code_takes_one_brief_line_and_holds_through_the_source_file():
    rows = pd.DataFrame({"age": [20, -999, 40, 50] * 5, "home": ["own", "rent"] * 10, "y": [0, 0, 1, 1] * 5})
    typed = component("file", rules="IF age < 35 AND home = rent THEN y = 1\nELSE y = 0")
    model = run(rows, "y", typed, [], missing=["-999"]).rules
    assert model.postscript == ['DATA missing = ["-999"]']
    assert parse_rules(brief_text(model)).predict(rows).tolist() == [0] * 20
    with pytest.raises(InputError, match="take '-999' in 'age' for missing"):
        run(rows, "y", component("file", rules=brief_text(model)), [])


def test_a_copy_from_the_terminal_is_measured_on_the_same_rows_in_the_same_way():
    rows = pd.DataFrame({"x": range(60), "k": list("uvw") * 20, "w": [1, 2, 5, 3] * 15, "y": [*range(59), -999]})
    typed = component("file", rules='IF x > 20 THEN y = "over 30"\nELSE y = "up to 30"')
    model = run(rows, "y", typed, [], where="k != v", weight="w", cuts={"y": [30]}, missing=["y=-999"]).rules
    kept = rows[(rows["k"] != "v") & (rows["y"] >= 0)]
    expected = np.average((kept["x"] > 20) == (kept["y"] > 30), weights=kept["w"])
    copied = parse_rules(brief_text(model))
    assert rulekit.audit(copied, rows).scores["value"]["accuracy"] == pytest.approx(expected)
    assert rulekit.score(copied, rows, baselines=False).accuracy == pytest.approx(expected)


def test_a_plain_set_keeps_its_missing_codes():
    rules, rows = fitted("list").as_set(), awkward_rows(1)
    found, expected = (
        pd.concat(rulekit.match(each, rows))[["row", "rule"]] for each in (parse_rules(str(rules)), rules)
    )
    assert found.equals(expected)


def test_a_list_may_be_edited_and_read_by_hand():
    typed = "read x as number with missing = -1\nIF x < 0 THEN y = c\nIF x < 5 THEN y = a rows {a: 7, b: 1}\nELSE y = b"
    answers = parse_rules(typed).explain(pd.DataFrame({"x": [-1, -2, 3]}))
    assert answers["prediction"].tolist() == ["b", "c", "a"]
    assert answers["probability_a"].tolist() == pytest.approx([2 / 9, 2 / 9, (7 + 2 / 3) / 10])


def test_names_that_hold_the_new_keywords_still_read_bare():
    model = parse_rules(
        "IF loans with arrears = 2 AND rows in {1, 2} THEN pay with card = 3 rows\nELSE pay with card = no"
    )
    assert (model.target, model.labels, list(model.tested)) == (
        "pay with card",
        ("3 rows", "no"),
        ["loans with arrears", "rows"],
    )


@pytest.mark.parametrize("kind", ["list", "alerts", "rates", "card"])
def test_classes_keep_their_order_and_those_that_are_never_predicted(kind):
    saved = json.loads("".join(rulekit.dump_rules(parse_rules(TEXTS[kind]))))
    saved["classes"] = ["b", "a"] + ["z"] * (kind in ("list", "alerts"))
    model = rulekit.rules_from_json(saved)
    again = parse_rules(str(model))
    assert again.classes == tuple(saved["classes"]) and again.readout == model.readout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("READ x AS float", 'line 1: "kind" should be'),
        ("READ x AS number WITH mising = [1]", "line 1: .*Did you mean 'missing'"),
        ("READ x AS number WITH missing = [1", "line 1: expected a comma or ]"),
        ("READ x AS number\nREAD x AS text", "line 2: 'x' already has"),
        ("READ x AS number WITH span = " + "[" * 99, "nest deeper"),
        ("DATA wieght = w", "Did you mean 'weight'"),
        ("IF x > 0 THEN y = a ROWS {a: -1}", "line 1: ROWS has the training rows"),
        ("ROW WEIGHT 0", "line 1: ROW WEIGHT must be above 0"),
        ("CLASSES [a]", "lacks 'b'"),
    ],
)
def test_malformed_lines_name_the_cause(line, message):
    with pytest.raises(InputError, match=message):
        parse_rules(f"{line}\nIF x > 1 THEN y = a\nELSE y = b")


words = st.text(st.characters(codec="utf-8"), max_size=4) | st.sampled_from(["null", "Null", "true", "1", "a:b", "{"])
data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(words, data, min_size=1, max_size=3))
def test_any_fields_read_back(fields):
    assert json.dumps(Statement(format_fields(fields)).fields()) == json.dumps(fields)
