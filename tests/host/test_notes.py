"""Notes are true, count what they do not name, and tell of whatever was dropped."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rulekit
from helpers import component, run

LIST = "IF income <= 30000 THEN y = bad\nELSE y = good"


def loans(rows=1500):
    """A low `income`, or a `debt` at either end, makes a loan bad. `noise` tells nothing."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"income": rng.integers(8, 100, rows) * 1000, "debt": rng.random(rows).round(2)})
    frame = frame.assign(noise=rng.random(rows).round(2), home=rng.choice(["OWN", "RENT"], rows))
    risk = 0.05 + 0.8 * (frame["income"] <= 30000) + 0.6 * (np.abs(frame["debt"] - 0.5) > 0.4)
    return frame.assign(y=np.where(rng.random(rows) < risk, "bad", "good"))


def imported(rules, *selectors, frame=None, **options):
    return run(loans() if frame is None else frame, "y", component("file", rules=rules), list(selectors), **options)


@pytest.mark.parametrize(("count", "text"), [(0, ""), (1, "0"), (3, "0, 1 and 2"), (1003, "0, 1, 2 and 1,000 more")])
def test_the_rest_of_a_list_is_counted(count, text):
    assert rulekit.listed(range(count), 3) == text


def test_the_rest_of_the_choices_is_counted():
    assert rulekit.did_you_mean("none", range(30)).endswith("'11' and 18 more.")


@pytest.mark.parametrize(("income", "side"), [(5_000_000, "above"), (-90_000, "below")])
def test_an_unfamiliar_number_is_set_against_no_false_range(income, side, caplog):
    imported(LIST).rules.predict(pd.DataFrame({"income": [income, 20000]}))
    assert caplog.messages == [
        f"In 'income', 1 of 2 cells are unlike any in training, such as {income}, which is well {side} every number "
        "in training."
    ]


def test_every_unknown_value_is_counted_once():
    text = "IF home in {a, b, c, OWN} THEN y = bad\nIF home != a THEN y = bad\nIF home = d AND income = 5 THEN y = bad"
    (note,) = imported(text, nominal=["income"], keep=["income"]).notes
    assert note.count(" has no ") == 3 and note.endswith("2 more values, 5 in all.")


def test_every_rule_that_no_value_could_pass_is_counted():
    frame = loans().assign(day=pd.Timestamp("2024-01-01"), size=["S", "M", "L"] * 500)
    possible = ["5 <= income <= 5", "1 < debt <= 2", "S < size <= M", "2023-01-01 < day < 2025-01-01"]
    impossible = [
        "income > 50 AND income < 40", "5 < income <= 5", "home = OWN AND home = RENT", "L <= size <= M",
        "2024-02-01 < day < 2024-01-01", "debt is missing AND debt > 0", "debt = 0.5 AND debt > 0.7",
    ]  # fmt: skip
    text = "\n".join(f"IF {each} THEN y = bad" for each in [*possible, *impossible])
    note = imported(text, frame=frame, order={"size": ["S", "M", "L"]}).notes[-1]
    assert note.startswith("file: In 7 rules, a range is empty")
    assert "rule 5 (IF 50 < income < 40)" in note and note.endswith("and 4 more.")


@pytest.mark.parametrize(
    ("typed", "homes"),
    [("home = own", ["OWN"]), ("home != Own", ["RENT", "Rent"]), ("home = rent", ["RENT", "Rent"]),
     ("home = Rent", ["Rent"])],
)  # fmt: skip
def test_a_value_in_another_letter_case_is_the_tables(typed, homes):
    frame = loans().assign(home=["OWN", "RENT", "Rent"] * 500)
    result = imported(f"IF {typed} THEN y = bad\nELSE y = good", frame=frame)
    assert list(result.rules.predict(frame) == "bad") == list(frame["home"].isin(homes))
    assert any("another letter case" in note for note in result.notes) == (typed != "home = Rent")


def test_values_that_training_told_apart_stay_apart():
    saved = imported("IF home = a THEN y = bad", frame=loans().assign(home=["a", "A"] * 750)).rules
    assert imported(saved, frame=loans().assign(home=["b", "A"] * 750)).rules.measures["covered"].tolist() == [0]


def test_a_pinned_value_in_another_letter_case_is_the_tables():
    pinned = rulekit.parse_rules("IF home = own THEN y = good")
    assert str(imported(LIST, component("orl", pinned=pinned)).rules[0]) == "IF home = OWN THEN y = good"


@pytest.mark.parametrize(
    "model", [LIST, "SCORE y = bad AGAINST good\nBASE 0\nIF income <= 30000 THEN +9\nODDS 1:1 AT 5 DOUBLED EVERY 5"]
)
def test_saved_rules_never_take_their_code_for_missing_as_a_number(model):
    coded = loans()
    coded.loc[:99, "income"] = -999
    saved = imported(model, frame=coded, missing=["-999"]).rules
    with pytest.raises(rulekit.InputError, match=r"misjudge 100 of its rows\. List income=-999 under 'missing'"):
        imported(saved, frame=coded)
    with pytest.raises(rulekit.InputError, match="List income=-999"):
        imported(LIST, component("orl", pinned=saved), frame=coded)
    expected = list(coded["income"].between(0, 30000))
    for again in (imported(saved, frame=coded, missing=["income=-999"]), imported(saved), imported(saved, "orl")):
        assert list(again.rules.predict(coded) == "bad") == expected
        assert not any("missing" in note for note in again.notes)


@pytest.mark.parametrize("sample", ["all", 1000])
@pytest.mark.parametrize(
    ("monotone", "start"),
    [
        ({"income": "down"}, None),
        ({"income": "up"}, "The rows go against 'monotone' income=up"),
        ({"debt": "up"}, "The rows go against 'monotone' debt=up"),
        ({"noise": "up"}, "No rule tests 'noise'"),
    ],
)
def test_monotone_against_the_rows_gets_a_note(monotone, start, sample):
    result = run(loans(), "y", selectors="orl max_rules=1", monotone=monotone, positive="bad", sample=sample)
    notes = [note for note in result.notes if f"'monotone' {next(iter(monotone))}=" in note]
    assert [note[: len(start or "")] for note in notes] == ([start] if start else [])


@pytest.mark.parametrize(("way", "notes"), [("up", 0), ("down", 1)])
def test_monotone_against_a_number_gets_a_note(way, notes, caplog):
    frame = loans().assign(y=lambda rows: rows["income"] * (1 + rows["noise"]))
    rulekit.Chain().run(frame, "y", monotone={"income": way})
    assert sum("go against" in note and "No rule tests 'income'" in note for note in caplog.messages) == notes


@pytest.mark.parametrize("selector", ["filter", "shorten", "non-redundant", "rrs", "segments"])
def test_a_model_that_is_thinned_to_a_plain_set_gets_a_note(selector):
    for result, maker in ((imported(LIST, selector), "file"), (imported(LIST, "risk", selector), "risk")):
        (note,) = [note for note in result.notes if "cannot predict" in note]
        assert note.startswith(f"{maker}: Its model goes on to {selector},")
        assert note.endswith(f"end the chain with {maker}.")


def test_a_model_that_is_pooled_gets_a_note_unless_another_is_built():
    sources = [component("file", rules=LIST), "eclat"]
    assert "file: Its model is pooled" in run(loans(), "y", sources).notes[0]
    assert not any("cannot predict" in note for note in run(loans(), "y", sources, ["filter top=9", "orl"]).notes)


@pytest.mark.parametrize("lazily", [False, True])
def test_typed_rules_ask_about_a_value_in_another_letter_case(lazily, caplog):
    rows = pl.DataFrame({"home": ["own", "OWN", "Own", "rent"]})
    rows = rows.lazy() if lazily else rows

    def flagged(test, **options):
        predicted = rulekit.parse_rules(f"IF {test} THEN y = 1\nELSE y = 0").predict(rows, **options)
        return list(predicted.collect()["prediction"] if lazily else predicted)

    with pytest.raises(rulekit.InputError, match=r"the rules say 'own' and the rows say '(OWN|Own)'"):
        flagged("home = own")
    assert flagged("home in {own, OWN, Own}") == [1, 1, 1, 0] and not caplog.messages
    assert flagged("home = own", unfamiliar="allow") == [1, 0, 0, 0] and "do not match" in caplog.text


def test_mined_rules_ask_about_an_item_only_if_no_basket_spells_it_their_way():
    baskets = [["milk", "tea"]] * 5 + [["Milk", "jam"]]
    rules = run(baskets, None, "eclat min_support=0.5").rules
    assert pd.concat(rulekit.match(rules, baskets))["row"].max() == 5
    with pytest.raises(rulekit.InputError, match="the baskets say 'Milk'"):
        list(rulekit.match(rules, baskets[5:]))


def test_a_rare_value_is_never_called_unseen_and_one_that_a_rule_names_is_familiar(caplog):
    towns = [f"town{place % 20}" for place in range(1498)] + ["named", "unnamed"]
    model = imported("IF home = named THEN y = bad\nELSE y = good", frame=loans().assign(home=towns)).rules
    assert model.explain(pd.DataFrame({"home": ["named", "unnamed"]}))["unfamiliar"].tolist() == ["", "home"]
    assert "1 of 2 cells are rare or unseen in training" in caplog.text
