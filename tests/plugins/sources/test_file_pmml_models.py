"""PMML's Scorecard and TreeModel from other tools, or edited: read exactly, or refused by name."""

import pandas as pd
import pytest

import rulekit
from awkward_models import through_file
from helpers import component, run

ROWS = pd.DataFrame({"age": range(30), "size": ["S", "M", "L"] * 10, "y": ["no", "no", "yes"] * 10})
ORDER = {"size": ["S", "M", "L"]}
MODELS = {
    "card": "SCORE y = yes AGAINST no\nBASE 3\nIF age > 9 AND size > S THEN +4\n"
    "ODDS 2 TO 1 AT 5, DOUBLED EVERY 3\nCUTOFF 6",
    "risk": "RATE OF y = yes AGAINST no\nIF age > 9 THEN 75%\nELSE 25%",
    "alerts": "FLAG y = yes AGAINST no\nIF age > 9 THEN y = yes",
}
OLD = '<SimplePredicate field="age" operator="greaterThan" value="9"/>'
SCHEMA = '<MiningSchema><MiningField name="age"/><MiningField name="y" usageType="target"/></MiningSchema>'


@pytest.fixture
def read(tmp_path):
    def model(text, rows=ROWS, target="y", order=ORDER):
        (tmp_path / "model.pmml").write_text(text, encoding="utf-8")
        return run(rows, target, component("file", path=tmp_path / "model.pmml"), order=order).rules

    return model


def edited(kind, old="", new=""):
    text = through_file(ROWS, MODELS[kind], order=ORDER).report("pmml")
    assert old in text
    return text.replace(old, new)


def test_a_foreign_tree_of_one_level_is_a_list_of_rates(read):
    def node(test, score, no, yes):
        counts = (
            f'<ScoreDistribution value="no" recordCount="{no}"/><ScoreDistribution value="yes" recordCount="{yes}"/>'
        )
        return f'<Node score="{score}">{test}{counts}</Node>'

    nodes = node(OLD, "yes", 5, 15) + node("<True/>", "no", 9, 1)
    model = read(
        f'<PMML><TreeModel functionName="classification">{SCHEMA}<Node><True/>{nodes}</Node></TreeModel></PMML>'
    )
    assert [*model.opening_lines, *model.outcome_texts] == ["RATE OF y = yes AGAINST no", "75%", "10%"]


def test_a_foreign_scorecard_predicts_a_number(read):
    entries = f'<Attribute partialScore="2.5">{OLD}</Attribute><Attribute partialScore="0"><True/></Attribute>'
    body = f"{SCHEMA}<Characteristics><Characteristic>{entries}</Characteristic></Characteristics>"
    text = f'<PMML><Scorecard functionName="regression" initialScore="1">{body}</Scorecard></PMML>'
    assert read(text, ROWS.assign(y=range(30))).predict(ROWS).tolist() == [1] * 10 + [3.5] * 20


def test_of_a_target_only_the_floor_is_read(read):
    rows = ROWS.assign(y=range(30))
    text = through_file(rows, "SCORE y\nBASE 1\nIF age > 9 THEN -3\nFLOOR 0").report("pmml")
    assert read(text.replace('min="0.0"', 'min="-1"'), rows).predict(rows).tolist() == [1] * 10 + [-1] * 20
    for other in ("max", "rescaleFactor", "rescaleConstant", "castInteger"):
        with pytest.raises(rulekit.InputError, match=f"{other} in the Targets"):
            read(text.replace('min="0.0"', f'min="0.0" {other}="2"'), rows)


def test_what_an_engine_would_do_counts_for_more_than_the_extensions(read):
    assert read(edited("card", ">6<", ">7<")).cutoff == 7
    assert "size = L" in repr(read(edited("card", ">M<", ">L<")))
    assert "size in {L, M}" in repr(read(edited("card"), order={}))
    assert read(edited("card", ">2.0<", ">8.0<")).odds.probability(8) == 0.5


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("target", ["size", None])
def test_the_target_must_be_the_models(read, kind, target):
    with pytest.raises(rulekit.InputError, match="predicts 'y', so that must be the target"):
        read(edited(kind), target=target, order={})


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("card", 'partialScore="0"', 'partialScore="1"', "Characteristic 'rule_1' is not supported"),
        ("card", "</Attribute>", "<ComplexPartialScore/></Attribute>", "ComplexPartialScore"),
        ("card", 'partialScore="4.0"', 'partialScore="4.5"', "whole numbers"),
        ("card", "<Characteristics>", "<Targets/><Characteristics>", "Targets"),
        ("card", "<Scorecard ", '<Scorecard x-mathContext="float" ', "x-mathContext='float'"),
        ("card", '"greaterOrEqual"', '"lessThan"', "OutputField 'prediction'"),
        ("card", ">yes<", ">no<", "OutputField 'probability_no'"),
        ("card", '"pow"', '"*"', "OutputField 'probability_yes'"),
        ("card", ">2<", ">10<", "OutputField for the probability"),
        ("card", ">6<", ">6.5<", "cutoff must be a whole number"),
        ("card", 'function="and"', 'function="xor"', "DerivedField 'rule_1' is not supported: 'xor'"),
        ("card", ' mapMissingTo="false"', "", "mapMissingTo"),
        ("card", 'function="and"', 'function="and" defaultValue="true"', "defaultValue"),
        ("card", '<FieldRef field="age"', '<FieldRef mapMissingTo="0" field="age"', "plain FieldRef"),
        ("card", '<FieldRef field="age"', '<FieldRef field="rule_1"', "DerivedField 'rule_1'"),
        ("card", 'operator="equal"', 'operator="notEqual"', "DerivedField 'rule_1'"),
        ("risk", '"none"', '"lastPrediction"', "missingValueStrategy='lastPrediction'"),
        ("risk", 'value="9" />', 'value="9" /><Node/>', "more than one level"),
        ("risk", 'score="no">\n        <True />', f'score="no">{OLD}', "last Node whose predicate is True"),
        ("risk", "<True />", OLD, "root Node"),
        ("risk", "<ScoreDistribution", "<Extension", "needs a ScoreDistribution"),
        ("risk", 'probability="0.75"', 'probability="0.5"', "add up to 100%"),
        ("risk", '"classification"', '"clustering"', "functionName='clustering'"),
        ("risk", 'invalidValueTreatment="asIs"', 'missingValueReplacement="3"', "missingValueReplacement"),
        ("alerts", 'id="1" score="yes"', 'id="1" score="no"', "every Node but the last"),
    ],
)
def test_a_variant_is_refused_by_name(read, kind, old, new, message):
    with pytest.raises(rulekit.InputError, match=message):
        read(edited(kind, old, new))
