"""Rules from elsewhere: text, PMML, the Rule-Relevance Score's JSON and mlxtend."""

import pandas as pd
import pytest

import rulekit
from helpers import component, run

FRAME = pd.DataFrame(
    {"age": [20, 35, 50, None], "home": ["rent", "own", "own", 'a "b"'], "car": [1, 0, 1, 1], "y": [0, 1, 1, 0]}
)
OLD = '<SimplePredicate field="age" operator="greaterThan" value="30"/>'
OWNS = '<SimplePredicate field="home" operator="equal" value="own"/>'


@pytest.fixture
def read(tmp_path):
    def result(text, target="y"):
        (tmp_path / "rules").write_text(text, encoding="utf-8-sig")
        return run(FRAME, target, component("file", path=tmp_path / "rules"))

    return result


def texts(result):
    return [str(rule) for rule in result.rules]


def rule_set(rules, criterion="firstHit", field="", dictionary=""):
    return (
        f'<?xml version="1.0"?><PMML xmlns="http://www.dmg.org/PMML-4_3">{dictionary}'
        '<RuleSetModel functionName="classification">'
        f'<MiningSchema><MiningField name="age" {field}/><MiningField name="y" usageType="predicted"/></MiningSchema>'
        f'<RuleSet defaultScore="0"><RuleSelectionMethod criterion="{criterion}"/>'
        f"{rules}</RuleSet></RuleSetModel></PMML>"
    )


def simple(predicate, weight=1):
    return f'<SimpleRule score="1" weight="{weight}">{predicate}</SimpleRule>'


def compound(operator, *parts):
    return f'<CompoundPredicate booleanOperator="{operator}">{"".join(parts)}</CompoundPredicate>'


def test_a_lone_list_stays_a_list_and_is_recounted(read, tmp_path):
    result = read("IF age > 30 AND home = own THEN y = 1\nIF home = own AND age > 30 THEN y = 1\nELSE 0")
    assert result.rules.captured.tolist() == [[0, 2], [2, 0]]
    assert "1 repeated rule merged" in result.notes[-1]
    both = [component("file", path=tmp_path / "rules"), "eclat"]
    assert not run(FRAME, "y", both).rules.ordered
    assert not run(FRAME, "y", both[0], "filter").rules.ordered


def test_stored_measures_are_never_trusted(read):
    stale = rulekit.parse_rules("IF age > 30 THEN y = 1").with_columns(confidence=[0.1], rrs=[3])
    result = read("".join(rulekit.dump_rules(stale)))
    assert result.rules.measures["confidence"] == [1] and "rrs" not in result.rules.measures
    assert "saved rrs" in result.notes[-1]


def test_a_misspelled_value_gets_a_note(read):
    assert "'home' has no 'owm'. Did you mean 'own'?" in read("IF home = owm THEN y = 1").notes[-1]


def test_pmml_rule_sets(read):
    in_set = (
        '<SimpleSetPredicate field="home" booleanOperator="isNotIn">'
        '<Array type="string">rent "a \\"b\\""</Array></SimpleSetPredicate>'
    )
    nested = f"<CompoundRule>{OLD}{simple(in_set)}{simple('<True/>', 5)}</CompoundRule>"
    gap = simple(compound("or", OLD, '<SimplePredicate field="age" operator="isMissing"/>'), 3)
    expected = [
        'IF age > 30 AND home not in {"a \\"b\\"", rent} THEN y = 1',
        "IF age > 30 THEN y = 1",
        "IF (age > 30 OR missing) THEN y = 1",
    ]
    assert texts(read(rule_set(nested + gap))) == expected
    assert texts(read(rule_set(nested + gap, "weightedMax"))) == [*expected[1:], expected[0]]
    assert read(rule_set(nested)).rules.default == 0


def test_pmml_associations(read):
    model = (
        '<PMML><AssociationModel><Item id="1" value="home=own"/><Item id="2" value="car"/>'
        '<Item id="3" value="good" field="y" category="1"/>'
        '<Itemset id="a"><ItemRef itemRef="1"/><ItemRef itemRef="2"/></Itemset>'
        '<Itemset id="b"><ItemRef itemRef="3"/></Itemset>'
        '<AssociationRule antecedent="a" consequent="b" support="0.9"/></AssociationModel></PMML>'
    )
    assert texts(read(model, None)) == ["IF car = 1 AND home = own THEN y = 1"]


def test_the_rule_relevance_scores_json(read):
    result = read('[{"0": [20, Infinity], "2": [-Infinity, 0.5], "label": 1}, {"0": [10, 20], "label": 0}]')
    assert texts(result) == ["IF age > 20 AND car <= 0.5 THEN y = 1", "IF 10 < age <= 20 THEN y = 0"]
    assert result.rules.measures["covered"].tolist() == [1, 1]


def test_an_mlxtend_frame_made_from_dummies():
    theirs = pd.DataFrame({"antecedents": [frozenset({"home_own", "car"})], "consequents": [frozenset({"y_1"})]})
    assert texts(run(FRAME, "y", component("file", rules=theirs))) == ["IF car = 1 AND home = own THEN y = 1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("IF car = 1 THEN y = 1\nIF agee > 3 THEN y = 1", r"Rule 2 \(IF agee > 3 .* Did you mean 'age'"),
        ("IF y = 1 THEN y = 1", "may not test the target"),
        ("IF car = 1 THEN y = 2", "no class '2'"),
        ("IF home > 3 THEN y = 1", "holds text"),
        ("IF age = old THEN y = 1", "holds numbers"),
        ("IF age > 3 THEN car = 1\nELSE car = 0", "must be the target"),
        ('[{"7": [0, 1], "label": 1}]', "rule 1: '7' is not a column number"),
        ('[{"0": [0], "label": 1}]', r"rule 1: column 0 needs \[low, high\]"),
        (rule_set(simple(OLD) + simple(compound("xor", OLD, OWNS))), "rule 2: the operator 'xor'"),
        (rule_set(simple(compound("surrogate", OLD, OWNS))), "'surrogate'"),
        (rule_set(simple(OLD), "weightedSum"), "weightedSum"),
        (rule_set(simple(OLD), field='missingValueReplacement="3"'), "missingValueReplacement"),
        (
            rule_set(
                simple(OLD),
                dictionary='<TransformationDictionary><DerivedField name="age"/></TransformationDictionary>',
            ),
            "DerivedField",
        ),
        (rule_set(simple(OLD))[:-9], "cut short"),
        ("<PMML><MiningModel/></PMML>", "holds MiningModel"),
        ('<!DOCTYPE PMML [<!ENTITY a "b">]><PMML>&a;</PMML>', "entities"),
        ("<a>" * 2000 + "</a>" * 2000, "nests deeper"),
    ],
    ids=range(17),
)
def test_what_cannot_be_represented_is_refused_by_name(read, text, message):
    with pytest.raises(rulekit.InputError, match=message):
        read(text)


def test_a_dialect_is_refused_for_what_is_not_sql():
    with pytest.raises(rulekit.InputError, match="only for a policy in a sheet, SQL or DMN"):
        run(FRAME, "y", component("file", rules=rulekit.parse_rules("IF car = 1 THEN y = 1"), dialect="mysql"))


def test_saved_measures_are_worked_out_afresh():
    text, rows = "IF car = 1 THEN y = 1", pd.concat([FRAME, FRAME[:1]])
    saved = run(FRAME, "y", component("file", rules=text), "filter top=1 by=lift").rules.with_columns(mine=[7])
    again = run(rows, "y", component("file", rules=saved))
    assert saved.measures["lift"] == pytest.approx([(1 / 3) / (2 / 4)])
    assert again.rules.measures["lift"] == pytest.approx([(1 / 4) / (2 / 5)])
    assert "mine" not in again.rules.measures and "The saved mine" in again.stages[0].warnings[0]
