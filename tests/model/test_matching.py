"""Basket rules as text, on new baskets, and as recommendations."""

import io

import pandas as pd
import pytest

import rulekit
from helpers import run
from rulekit import InputError, parse_rules
from shops import ODD_ITEMS, dense, shop, sides

RESULT = run(shop(0, 300, names=ODD_ITEMS), None, "eclat min_support=0.03 min_confidence=0.3 max_then_length=2")
NEW = [*shop(1, 80, names=[*ODD_ITEMS, "soap"]), ["soap"]]


def lines(rules, rows, **options):
    return pd.concat(rulekit.match(rules, rows, **options), ignore_index=True)


def read(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False, dtype={"item": str, "then": str, "order": str})


def test_rules_read_as_baskets_and_read_back(tmp_path):
    (rule,) = parse_rules("if yogurt and butter AND 39 then whole milk  # typed")
    assert str(rule) == 'IF 39 AND butter AND yogurt THEN "whole milk"'
    assert [rule] == list(parse_rules('IF "39" = true AND butter = true AND yogurt = true THEN "whole milk" = true'))
    text = RESULT.report("text")
    assert "= true" not in text and 'IF 007 THEN "=1+1"' in text and ", lift " in text
    assert list(parse_rules(text)) == list(RESULT.rules)
    RESULT.save(tmp_path / "rules.json")
    assert rulekit.load_rules(tmp_path / "rules.json").to_frame().equals(RESULT.rules.to_frame())


def test_a_name_alone_is_only_for_what_is_true_or_false():
    def bound(text, data):
        return str(rulekit.Table(data).bind(parse_rules(text))[0])

    frame = pd.DataFrame({"age": [1, 30], "owner": [True, False], "y": [0, 1]})
    assert bound("IF owner THEN y", frame) == "IF owner = true THEN y = 1"
    assert (
        bound("IF tea = true AND jam = false THEN egg = 1", [["tea", "jam", "egg"]])
        == "IF jam = false AND tea THEN egg"
    )
    with pytest.raises(InputError, match="'age' is neither an item nor true or false"):
        bound("IF age THEN y = 1", frame)
    with pytest.raises(InputError, match="read 'age' as booleans"):
        lines(parse_rules("IF age THEN y = 1"), frame)
    with pytest.raises(InputError, match=r"The baskets have no item 'tee'. Did you mean 'tea'"):
        bound("IF tee THEN jam", [["tea", "jam"]])
    with pytest.raises(InputError, match="each THEN names the target and its class"):
        parse_rules("IF age > 3 THEN yes\nELSE no")


@pytest.mark.parametrize("small", [False, True])
def test_match_equals_its_definition(monkeypatch, small):
    if small:
        monkeypatch.setattr("rulekit.model.matching._LINES_A_PIECE", 7)
        monkeypatch.setattr("rulekit.model.new_rows._LISTS_A_PIECE", 30)
        monkeypatch.setattr("rulekit.table.baskets.coverage.PAIRS_A_STRETCH", 200)
    ifs = [left for left, _ in sides(RESULT.rules)]
    expected = [[row, rule] for row, held in enumerate(NEW, 1) for rule, left in enumerate(ifs, 1) if left <= set(held)]
    for rows in (NEW, dense(NEW)):
        assert lines(RESULT.rules, rows)[["row", "rule"]].to_numpy().tolist() == expected


@pytest.mark.parametrize(("top", "by"), [(1, None), (3, None), (2, "lift"), (99, None)])
def test_recommendations_equal_their_definition(monkeypatch, top, by):
    monkeypatch.setattr("rulekit.table.baskets.coverage.PAIRS_A_STRETCH", 500)
    measures, rules, expected = RESULT.rules.measures, sides(RESULT.rules), []
    names = [by or "confidence", "confidence", "lift", "support"]
    best_first = sorted(range(len(rules)), key=lambda rule: [-measures[name][rule] for name in names])
    for row, held in enumerate(map(set, NEW), 1):
        offers = {}
        for rule in (rule for rule in best_first if rules[rule][0] <= held):
            for item in sorted(rules[rule][1] - held):
                offers.setdefault(item, rule + 1)
        expected += [[row, rank, *offer] for rank, offer in enumerate(list(offers.items())[:top], 1)]
    for rows in (NEW, dense(NEW)):
        found = lines(RESULT.rules, rows, top=top, by=by)
        assert len(expected) > 50 and found[["row", "rank", "item", "rule"]].to_numpy().tolist() == expected


def test_from_order_lines_to_recommendations(command, tmp_path):
    for name, baskets in (("old.csv", shop(0, 300, names=ODD_ITEMS)), ("new.csv", NEW)):
        rows = [(f"{number:04}", item, 1) for number, basket in enumerate(baskets) for item in basket]
        pd.DataFrame(rows, columns=["order", "sku", "n"]).to_csv(tmp_path / name, index=False)
    source = "eclat min_support=0.03 min_confidence=0.3 max_then_length=2"
    command("run", "old.csv", "--basket", "order", "--item", "sku", "--source", source, "--out", "rules.json")
    result = command("match", "rules.json", "new.csv", "--top", "2")
    written, expected = read(result.stdout), lines(RESULT.rules, NEW, top=2)
    assert written["order"].tolist() == [f"{row - 1:04}" for row in expected["row"]]
    assert written["item"].tolist() == expected["item"].tolist() and {"007", "NA", "=1+1"} <= {*written["item"]}
    assert list(written)[:7] == ["order", "row", "rank", "item", "rule", "if", "then"] and "lift" in written
    assert "No rule has a new item for" in result.stderr
    assert list(lines(rulekit.load_rules("rules.json"), "new.csv", top=2)) == list(written)
    (tmp_path / "lines.csv").write_text("7,NA\n007\n")
    assert "Set 'format' to basket" in command("match", "rules.json", "lines.csv", code=1).stderr
    assert len(read(command("match", "rules.json", "lines.csv", "--format", "basket").stdout))


def test_a_lone_item_with_a_space_is_read_as_in_training(tmp_path):
    (tmp_path / "new.basket").write_text("oat milk\n")
    for training, matches in (("milk,tea\n", 0), ("milk tea\n", 1)):
        (tmp_path / "old.basket").write_text(training)
        assert len(lines(run(tmp_path / "old.basket", None, "eclat").rules, tmp_path / "new.basket")) == matches
    with pytest.raises(InputError, match="'oat milk' may be one item or several"):
        lines(parse_rules("IF milk THEN tea"), tmp_path / "new.basket")


def test_another_letter_case_is_asked_about(caplog):
    with pytest.raises(InputError, match="set 'unfamiliar' to allow"):
        lines(parse_rules("IF milk THEN tea"), [["Milk"]])
    assert not len(lines(parse_rules("IF milk THEN tea"), [["Milk"]], unfamiliar="allow"))
    assert "The rules say 'milk' and the baskets say 'Milk'" in caplog.text


def test_typed_rules_recommend_in_their_order_and_rules_from_a_table_work_on_baskets():
    assert lines(parse_rules("IF a THEN z\nIF a THEN b AND c"), [["a", "b"]], top=5)["item"].tolist() == ["z", "c"]
    for frame in (dense(NEW).astype(int), dense(NEW).replace({True: "yes", False: "no"})):
        rules = run(frame, None, "eclat min_support=0.3 max_length=1 max_then_length=1").rules
        assert len(rules) and lines(rules, NEW).equals(lines(rules, frame))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("IF a THEN b", {"top": 0}, "1 or more"),
        ("IF a THEN b", {"by": "lift"}, "also give 'top'"),
        ("IF a THEN b", {"top": 1, "by": "lift"}, "no measure 'lift'. Count them"),
        ("IF a THEN y = x", {"top": 1}, "this is no item: y = x"),
        ("IF a THEN y = true\nELSE y = false", {"top": 1}, "Use 'predict'"),
    ],
)
def test_recommendations_that_make_no_sense_are_refused(text, options, message):
    with pytest.raises(InputError, match=message):
        rulekit.match(parse_rules(text), [["a"]], **options)


def test_only_basket_rules_take_an_absent_column_for_an_item_that_nobody_bought():
    flags = dense([["a"], ["c"]]).astype(pd.SparseDtype(bool, False))
    assert lines(parse_rules("IF a THEN c\nIF b THEN c"), flags)["rule"].tolist() == [1]
    with pytest.raises(InputError, match="no column 'b'"):
        parse_rules("IF b = true THEN y = p\nELSE y = q").predict(flags)


def test_grouped_baskets_keep_their_order_numbers():
    baskets = pd.DataFrame({"order": [7, 9, 9], "sku": list("cab")}).groupby("order")["sku"].agg(list)
    assert lines(parse_rules("IF a THEN c"), baskets, top=1)[["order", "item"]].to_numpy().tolist() == [[9, "c"]]
