"""Codes such as -7 or 999 are values of their own, and never amounts."""

import contextlib
import io
import json

import numpy as np
import pandas as pd
import pytest

import rulekit
from databases import ENGINES
from helpers import component, covered, run, satisfies, shared
from tiers import first_quick

CODES = (-8, -7, 999)
ORDERINGS = ("<", "<=", ">", ">=")
CARD = """SCORE bad = yes AGAINST no
BASE 45
IF months <= 10 THEN +12
IF months > 40 THEN -6
IF months < 0 THEN +1
ODDS 1 TO 1 AT 50, DOUBLED EVERY 5"""


def loans(rows=900, rates=(0.7, 0.03, 0.9)):
    """Risk falls as `months` rises. `rates` are those of the codes: -8 is like its neighbours, and the others not."""
    rng = np.random.default_rng(0)
    months = np.where(rng.random(rows) < 0.36, rng.choice(CODES, rows), rng.integers(0, 60, rows))
    chances = np.select([months == code for code in CODES], rates, np.where(months <= 15, 0.7, 0.1))
    bad = np.where(rng.random(rows) < chances, "yes", "no")
    return pd.DataFrame({"months": months, "cards": rng.integers(0, 5, rows), "bad": bad})


LOANS = loans()
PROBES = pd.DataFrame({"months": [*CODES, 0, 10, 11, 40, 41, 59, None], "cards": 2})
EVEN = np.arange(600) % 60


def table_of(values, **options):
    return rulekit.Table(pd.DataFrame({"x": values, "y": np.arange(len(values)) % 7 < 3}), "y", **options)


def notes_on_codes(result):
    return [note for note in result.notes if "--special" in note]


def assert_no_code_is_an_amount(rules, name="months", codes=CODES):
    on_column = ([each for each in rule.conditions if each.column == name] for rule in rules)
    ranges = [own for own in on_column if any(each.op in ORDERINGS for each in own)]
    assert ranges
    assert not [(own, code) for own in ranges for code in codes if satisfies({name: code}, own)]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*EVEN, *[-9, -8, -7] * 20], (-9, -8, -7)),
        ([*EVEN, *[-1] * 80], (-1,)),
        ([*EVEN * 1.37, *[-999] * 10], (-999,)),
        ([*EVEN - 30, *[-9999] * 10], (-9999,)),
        ([*EVEN, *[998, 999] * 10], (998, 999)),
        ([*EVEN, *[-7, 500, 600] * 10, None], (-7, 500, 600)),
    ],
)
def test_repeated_values_that_are_far_off_or_alone_negative_are_codes(values, codes):
    table, cells = table_of(values), np.array(values, float)
    assert table.codes("x") == codes
    np.testing.assert_array_equal(table.amounts("x").data, np.where(np.isin(cells, codes), np.nan, cells))
    amounts = cells[~np.isin(cells, codes)]
    for cuts in (table.cuts("x", 8), table.thresholds("x"), table.round_cuts("x")):
        assert np.nanmin(amounts) <= min(cuts) < max(cuts) < np.nanmax(amounts)


ORDINARY = {
    "amounts that are mostly zero": lambda rng: (rng.random(800) < 0.3) * rng.integers(5000, 6000, 800),
    "skewed amounts": lambda rng: rng.lognormal(5, 1.5, 800).round(),
    "small counts": lambda rng: rng.poisson(1.5, 800),
    "signed amounts": lambda rng: rng.normal(20, 50, 800).round(2),
    "whole numbers that thin out below zero": lambda rng: rng.normal(4, 2.5, 800).round(),
    "an even scale": lambda rng: rng.integers(-3, 4, 800),
    "a range that starts below zero": lambda rng: rng.integers(-2, 30, 800),
    "a few outliers": lambda rng: [*rng.integers(0, 60, 800), -7, 999, 999],
    "few values": lambda rng: rng.choice([-1, 0, 1, 99], 800),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_column_has_no_codes(kind):
    assert [table_of(ORDINARY[kind](np.random.default_rng(seed))).codes("x") for seed in range(5)] == [()] * 5


def test_a_far_value_that_behaves_as_the_top_amounts_do_is_a_cap():
    like, unlike = (run(loans(rates=(0.7, 0.03, rate)), "bad", "eclat") for rate in (0.1, 0.9))
    assert (like.table.codes("months"), unlike.table.codes("months")) == ((-8, -7), CODES)
    assert any("999 lies far above" in note and "cut as an amount" in note for note in notes_on_codes(like))


def test_a_note_tells_of_suspected_codes_and_how_to_confirm_them():
    (note,) = notes_on_codes(run(LOANS, "bad", "eclat"))
    assert "-8, -7 and 999" in note and '--special "months=[-8,-7,999]"' in note and "'keep'" in note


@pytest.mark.parametrize(
    ("options", "codes"),
    [({"special": {"months": [30, -7, 30]}}, (-7, 30)), ({"special": {"months": []}}, ()), ({"keep": "months"}, ())],
)
def test_the_options_overrule_what_the_cells_suggest(options, codes):
    result = run(LOANS, "bad", "eclat thresholds=true", **options)
    assert result.table.codes("months") == codes and not notes_on_codes(result)
    alone = [rule.conditions for rule in result.rules if {each.column for each in rule.conditions} == {"months"}]
    assert any(satisfies({"months": -8}, own) and satisfies({"months": 0}, own) for own in alone)
    assert_no_code_is_an_amount(result.rules, codes=codes)


def test_part_of_the_rows_has_the_codes_of_the_whole():
    table = rulekit.Table(LOANS, "bad")
    assert table.take(np.arange(12)).codes("months") == CODES


SOURCES = ["eclat thresholds=true", "boost", "eclat", "apriori", "frontier", "trees"]
SELECTORS = ["bands", "scorecard", "orl effort=0.05", "risk", "alerts"]
CHAINS = [
    *((source, None) for source in SOURCES),
    *((source, selector) for source in ("boost", "eclat thresholds=true", "trees") for selector in SELECTORS),
]


@pytest.mark.parametrize(("source", "selector"), first_quick(CHAINS, 1))
def test_no_learned_threshold_takes_in_a_code(source, selector):
    for options in ({}, {"special": {"months": CODES}}):
        rules = run(LOANS, "bad", source, selector, **options).rules
        assert_no_code_is_an_amount(rules)
        if selector:
            assert rules.predict(PROBES[:3]).tolist() == ["yes", "no", "yes"]


@pytest.mark.slow
@pytest.mark.parametrize("selector", SELECTORS)
def test_monotone_binds_the_amounts_and_not_the_codes(selector):
    model = run(LOANS, "bad", None, selector, special={"months": CODES}, monotone={"months": "down"}).rules
    assert model.predict(PROBES[:3]).tolist() == ["yes", "no", "yes"]
    amounts = pd.DataFrame({"months": range(60), "cards": 2})
    risks = model.predict_proba(amounts)[:, 1] if model.ranks else (model.predict(amounts) == "yes") * 1
    assert risks[0] > risks[-1] and (np.diff(risks) <= 0).all()
    assert_no_code_is_an_amount(model)


@pytest.mark.parametrize(
    ("declared", "scores"),
    [(None, [58, 58, 39]), ([-7], [58, 45, 39]), (CODES, [46, 46, 45])],
)
def test_written_rules_change_only_for_declared_codes(declared, scores):
    """`months < 0` fits no amount where both negative codes are declared, and so it can only mean them."""
    options = {} if declared is None else {"special": {"months": declared}}
    model = run(LOANS, "bad", component("file", rules=CARD), **options).rules
    assert model.explain(PROBES)["score"].tolist() == [*scores, 57, 57, 45, 45, 39, 39, 45]


def test_rewritten_rules_are_counted_as_they_read():
    text = "IF months <= 10 AND cards > 1 THEN bad = yes\nIF months > 40 THEN bad = no"
    rules = run(LOANS, "bad", component("file", rules=text), special={"months": CODES}).rules
    expected = [LOANS["months"].between(0, 10) & (LOANS["cards"] > 1), LOANS["months"].between(41, 59)]
    assert [covered(LOANS, rule.conditions).tolist() for rule in rules] == [rows.tolist() for rows in expected]
    assert rules.measures["covered"].tolist() == [rows.sum() for rows in expected]


@pytest.mark.parametrize(
    ("selector", "dialect"),
    first_quick([(each, dialect) for dialect in ("sqlite", "duckdb") for each in SELECTORS], 1),
)
def test_the_saved_model_its_text_and_its_sql_agree_on_codes(selector, dialect, tmp_path):
    result = run(LOANS, "bad", None, selector, special={"months": CODES})
    result.save(tmp_path / "model.json")
    expected = result.rules.explain(PROBES).drop(columns=["reason", "unfamiliar"])
    for model in (rulekit.load_rules(tmp_path / "model.json"), rulekit.parse_rules(result.report("text"))):
        assert model.tested["months"].special == CODES
        for name in expected.filter(["prediction", "score", "rule", "rules"]):
            assert model.explain(PROBES)[name].tolist() == expected[name].tolist()
    with contextlib.closing(ENGINES[dialect]()) as database:
        database.store(PROBES, ["double", "integer"])
        given = database.select(result.report(f"sql dialect={dialect}"))
    predicted = [row[0] for row in given]
    assert predicted == expected["prediction"].tolist() and predicted[:3] == ["yes", "no", "yes"]
    for name in expected.filter(regex="score|probability") if result.rules.ranks else ():
        assert given.by_name()[name] == pytest.approx(expected[name].tolist())


@pytest.mark.parametrize("selector", first_quick(SELECTORS, 1))
def test_a_column_that_is_all_one_code_is_not_used(selector):
    model = run(LOANS.assign(other=-9), "bad", None, selector, special={"other": [-9]}).rules
    assert "other" not in model.tested and "months" in model.tested


@pytest.mark.slow
@pytest.mark.parametrize("selector", SELECTORS)
def test_a_column_of_codes_alone_still_tells_them_apart(selector):
    rows = LOANS[LOANS["months"].isin(CODES)]
    model = run(rows, "bad", None, selector, special={"months": CODES}).rules
    assert model.predict(PROBES[:3]).tolist() == ["yes", "no", "yes"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"special": {"monts": [-7]}}, "'monts'.*'months'"),
        ({"special": {"town": [-7]}}, "'town' holds text"),
        ({"special": {"cards": [0]}, "nominal": "cards"}, "'cards' is nominal"),
        ({"special": {"bad": [-7]}}, "'bad' is the target"),
        ({"special": {"months": ["never"]}}, "special"),
        ({"special": {"months": [float("inf")]}}, "special"),
        ({"special": {"months": [-7]}, "derive": {"years": "months / 12"}}, "'years' is made from 'months'"),
    ],
)
def test_codes_that_cannot_be_set_apart_are_refused(options, message):
    with pytest.raises(rulekit.InputError, match=message):
        run(LOANS.assign(town=["north", "south"] * 450), "bad", "eclat", **options)


@pytest.mark.slow
def test_a_formula_refuses_declared_codes_and_is_noted_for_suspected_ones():
    written = component("file", rules="IF [months / 12] > 2 THEN bad = no")
    with pytest.raises(rulekit.InputError, match=r"special: .*'months'"):
        run(LOANS, "bad", written, special={"months": CODES})
    (note,) = notes_on_codes(run(LOANS, "bad", "eclat", derive={"years": "months / 12"}))
    assert "'years' still takes them for amounts" in note


@pytest.mark.slow
def test_the_command_line_takes_the_codes_as_the_note_spells_them(command, tmp_path):
    LOANS.to_csv("rows.csv", index=False)
    PROBES.to_csv("new.csv", index=False)
    (tmp_path / "card.txt").write_text(CARD)
    start = ("run", "rows.csv", "--target", "bad", "--source", "file path=card.txt", "--report", "json")
    saved = command(*start, "--special", "months=[-8,-7,999]").stdout
    assert json.loads(saved)["data"]["special"] == {"months": list(CODES)}
    (tmp_path / "model.json").write_text(saved)
    given = pd.read_csv(io.StringIO(command("predict", "model.json", "new.csv").stdout))
    assert given["score"].tolist() == [46, 46, 45, 57, 57, 45, 45, 39, 39, 45]
    assert "'monts'" in command(*start, "--special", "monts=[-7]", code=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("selector", ["bands", "scorecard", "risk"])
def test_each_code_of_the_known_fault_gets_its_own_rate(selector):
    path, name = shared("../faults/special-codes.csv"), "months_since_late"
    result, rows = run(path, "bad", None, selector), pd.read_csv(path)
    assert result.table.codes(name) == (-9, -8, -7) and notes_on_codes(result)
    assert_no_code_is_an_amount(result.rules, name, (-9, -8, -7))
    rows = rows.assign(actual=rows["bad"] == "yes", predicted=result.rules.predict_proba(rows)[:, 1])
    means = rows[rows[name] < 0].groupby(name)[["actual", "predicted"]].mean()
    assert means["predicted"].tolist() == pytest.approx(means["actual"].tolist(), abs=0.08)
