"""Reading a decision table in DMN, and writing it back."""

import difflib
import io
import re
import time
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pandas as pd
import pytest

import rulekit
from helpers import component, run, shared
from rulekit import InputError

ROWS = pd.DataFrame({"age": [17, 30, 70, None], "risk": ["low", "high", None, "low"], "net pay": [10, 0, 35, 5]})
DMN_1_3 = "https://www.omg.org/spec/DMN/20191111/MODEL/"
RULES = [("<18", "-", '"NO"'), (">=18", '"high"', '"REFER"'), (">=18", 'not("high")', '"YES"')]
RANKED = '<output><outputValues><text>"NO","REFER","YES"</text></outputValues></output>'


def decision(rules=RULES, hit='hitPolicy="FIRST"', inputs=("age", "risk"), outputs="<output/>", name="Loan", needs=""):
    lines = [f'  <decision id="d_{name}" name="{name}">{needs}', f"    <decisionTable {hit}>"]
    lines += [f"      <input><inputExpression><text>{escape(each)}</text></inputExpression></input>" for each in inputs]
    lines.append(f"      {outputs}")
    for number, cells in enumerate(rules, 1):
        tags = ["inputEntry"] * len(inputs) + ["outputEntry"] * len(cells)
        lines.append(f'      <rule id="R{number}">')
        lines += [f"        <{t}><text>{escape(cell)}</text></{t}>" for t, cell in zip(tags, cells, strict=False)]
        lines.append("      </rule>")
    return "\n".join([*lines, "    </decisionTable>", "  </decision>"])


def document(*decisions, namespace=DMN_1_3):
    return "\n".join([f'<definitions xmlns="{namespace}" name="n" namespace="n">', *decisions, "</definitions>\n"])


def table(*arguments, **options):
    return document(decision(*arguments, **options))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.dmn"


@pytest.fixture
def load(path):
    def loaded(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return rulekit.load_rules(path)

    return loaded


def decided(model, column="prediction", rows=ROWS):
    return [None if pd.isna(each) else each for each in model.explain(rows)[column]]


# Reading


@pytest.mark.parametrize(
    "name",
    ["0004-simpletable-U", "0006-simpletable-P1", "0108-first-hitpolicy", "0115-sum-collect-hitpolicy",
     "0117-multi-any-hitpolicy"],
)  # fmt: skip
def test_the_cases_of_the_dmn_kit_give_their_results(name, command, tmp_path):
    cases = ElementTree.parse(shared(f"policies/dmn/{name}-test-01.xml")).findall("{*}testCase")
    rows = [{each.get("name"): each.findtext("{*}value") for each in case.findall("{*}inputNode")} for case in cases]
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    given = pd.read_csv(io.StringIO(command("predict", shared(f"policies/dmn/{name}.dmn"), "rows.csv").stdout))
    for case, row in zip(cases, given.to_dict("records"), strict=True):
        parts = {each.get("name"): each.findtext("{*}value") for each in case.findall(".//{*}component")}
        expected = case.findtext(".//{*}expected/{*}value") or parts.pop("Status")
        assert row["prediction"] == (float(expected) if expected.isdecimal() else expected)
        assert {name: row[name] for name in parts} == parts


def test_the_kits_rule_order_is_refused():
    with pytest.raises(InputError, match="RULE ORDER"):
        rulekit.load_rules(shared("policies/dmn/0109-ruleOrder-hitpolicy.dmn"))


def prefixed(text):
    return re.sub(r"<(/?)(?=\w)", r"<\1dmn:", text).replace("xmlns=", "xmlns:dmn=")


SPELLINGS = {
    "plain": str.encode,
    "version 1.1": lambda text: text.replace(DMN_1_3, "http://www.omg.org/spec/DMN/20151101/dmn.xsd").encode(),
    "a prefix": lambda text: prefixed(text).encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: f'<?xml version="1.0" encoding="UTF-16"?>{text}'.encode("utf-16"),
    "latin-1": lambda text: f'\n<?xml version="1.0" encoding="ISO-8859-1"?><!-- é -->{text}'.encode("latin-1"),
    "cdata": lambda text: text.replace("&lt;18", "<![CDATA[<18]]>").replace("<text>-</text>", "<text/>").encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_is_read_however_it_is_saved(load, spelling):
    policy = load(SPELLINGS[spelling](table()))
    assert decided(policy) == ["NO", "REFER", "YES", None]
    assert decided(policy, "rule") == ["R1", "R2", "R3", "default"]


@pytest.mark.parametrize(
    ("expression", "cell", "fits"),
    [
        ("age", "]17..70[", [1]),
        ("age", "<18, >60", [0, 2]),
        ("age", "not(<18)", [1, 2]),
        ("age", "not(30)", [0, 2, 3]),
        ("risk", "null", [2]),
        ("risk", '"", null', [2]),
        ("net pay", ">5", [0, 2]),
        ("`net pay` * 2", "70", [2]),
        ("age / net pay", ">= 1.7", [0, 2]),
        ("age / net pay", "null", [1, 3]),
        ("abs(net pay - age)", "< 10", [0]),
        ("age < 18", "false", [1, 2]),
        ("age < 18", "not(true)", [1, 2, 3]),
        ("age < 18", "null", [3]),
        ("age = 30", "false", [0, 2, 3]),
        ('risk != "low" and net pay >= 0', "true", [1, 2]),
        ('not(risk in ("low", "x"))', "true", [1, 2]),
        ('starts with(risk, "h") or age < 18', "true", [0, 1]),
    ],
)
def test_inputs_and_cells_mean_what_they_do_in_feel(load, expression, cell, fits):
    policy = load(table([(cell, "1")], inputs=[expression]))
    assert [at for at, action in enumerate(decided(policy)) if action is not None] == fits


def test_names_may_have_dots_and_signs(load, command, tmp_path):
    load(table([(">1", ">1", '"YES"')], inputs=["loan.amount", "pay-rate / loan.amount"]))
    (tmp_path / "rows.csv").write_text("loan.amount,pay-rate\n2,4\n2,2\n")
    given = pd.read_csv(io.StringIO(command("predict", "table.dmn", "rows.csv").stdout))
    assert given["rule"].tolist() == ["R1", "default"]


def test_dates(load):
    policy = load(table([('[date("2024-01-02")..@"2024-02-01")', "1")], inputs=["day"]))
    assert decided(policy, "rule", pd.DataFrame({"day": ["2024-01-02", "2024-02-01"]})) == ["R1", "default"]


def test_priority_goes_by_each_output_in_turn_and_then_by_position(load):
    outputs = RANKED + '<output name="fee"><outputValues><text>2,1</text></outputValues></output>'
    rules = [("-", '"YES"', "1"), (">20", '"NO"', "1"), (">60", '"NO"', "2"), (">25", '"NO"', "1")]
    policy = load(table(rules, 'hitPolicy="PRIORITY"', ["age"], outputs))
    assert decided(policy, "rule") == ["R1", "R2", "R3", "R1"]
    assert decided(policy, "fee") == [1, 1, 2, 1]
    assert policy.fields.hit == "priority"


def test_defaults_descriptions_and_annotations(load):
    outputs = """<output name="status"><defaultOutputEntry><text>"NO"</text></defaultOutputEntry></output>
        <output name="id"><defaultOutputEntry><text>0.5</text></defaultOutputEntry></output>
        <annotation name="Owner"/>"""
    text = table([(">20", '"YES"', "")], "", ["age"], outputs).replace('"R1">', '"R1"><description>Adult</description>')
    policy = load(text.replace("</rule>", "<annotationEntry><text>Ann</text></annotationEntry></rule>"))
    assert policy.about(0) == {"id": "R1", "description": "Adult", "Owner": "Ann", "action": "YES"}
    assert decided(policy) == ["NO", "YES", "YES", "NO"]
    assert decided(policy, "id_") == [0.5, None, None, 0.5]
    assert policy.fields.hit == "unique"


SUM = 'hitPolicy="COLLECT" aggregation="SUM"'
POINTS = [(">20", "-", "0.1"), ("-", '"high"', "0.2")]


def test_a_sum_is_a_scorecard_of_its_number(load, path):
    card = load(table(POINTS, SUM, outputs='<output name="fee"/>'))
    assert decided(card) == [0, 0.3, 0.1, 0]
    rows = pd.concat([ROWS] * 10, ignore_index=True).assign(fee=[each / 70 for each in range(40)])
    result = run(rows, "fee", component("file", path=path))
    assert (result.rules.target, result.rules.ids, decided(result.rules)) == ("fee", ["R1", "R2"], decided(card))
    assert "R2" in rulekit.audit(path, rows).report("text")


def test_one_of_several_tables_is_named(load, path):
    with pytest.raises(InputError, match=r"'Loan' and 'Fee'.*'action'"):
        load(document(decision(), decision([("-", ">0", "5")], inputs=["risk", "age"], name="Fee")))
    assert decided(run(ROWS, None, component("file", path=path, action="fee")).rules) == [5, 5, 5, None]
    with pytest.raises(InputError, match="no decision table 'Rate'"):
        run(ROWS, None, component("file", path=path, action="Rate"))


NEEDS = '<informationRequirement><requiredDecision href="#risk"/></informationRequirement>'
WITH_DEFAULT = "<output><defaultOutputEntry><text>1</text></defaultOutputEntry></output>"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table(hit='hitPolicy="RULE ORDER"'), "RULE ORDER is not read"),
        (table(hit='hitPolicy="OUTPUT ORDER"'), "OUTPUT ORDER is not read"),
        (table(hit='hitPolicy="COLLECT"'), "COLLECT is not read"),
        (table(hit='hitPolicy="COLLECT" aggregation="MIN"'), "COLLECT with MIN is not read"),
        (table(hit='hitPolicy="PRIORITY"'), "no output has them"),
        (table([("-", "-", '"X"')], 'hitPolicy="PRIORITY"', outputs=RANKED), 'R1.*"X" is not among the outputValues'),
        (table(hit=SUM), 'R1.*a sum needs a number, and its output is "NO"'),
        (table(POINTS, SUM, outputs="<output/><output/>"), "has one output"),
        (table(POINTS, SUM, outputs=WITH_DEFAULT), "no other default"),
        (table(outputs=""), "no output"),
        (table([]), "no rule"),
        (document('<decision id="risk" name="Risk"/>', decision(needs=NEEDS)), "needs the result of 'Risk'"),
        (document('<decision name="Risk"/>'), "none of its decisions is a decision table"),
        (table(inputs=["sqrt(age)", "risk"]), "the input 'sqrt.age.'.*sqrt is not among"),
        (table(inputs=["age ** 2", "risk"]), r"at '\*\* 2'"),
        (table(inputs=["age > 2", "risk"]), "true or false"),
        (table(inputs=["", "risk"]), "no expression"),
        (table([("-", '""', "1")]), "a blank cell is a missing one"),
        (table().replace("<inputEntry>", '<inputEntry expressionLanguage="groovy">', 1), "R1.*in groovy"),
        (table()[:-30], "damaged or cut short"),
        ('<!DOCTYPE d [<!ENTITY a "b">]>' + table(), "DOCTYPE"),
        (table().encode() + b"<!-- \xe9 -->", "Save it as UTF-8"),
    ],
    ids=lambda each: "" if len(each) > 70 else each,
)
def test_what_cannot_be_read_faithfully_is_refused(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_all_faulty_rules_are_listed(path):
    rules = [("> limit", "-", "1"), ("-", "-", "age * 2"), ("-", "1"), ("<5", '"low"', "1"), ("-", "low", "1")]
    path.write_text(table(rules, inputs=["agee", "risk"]))
    with pytest.raises(InputError) as refusal:
        run(ROWS, None, component("file", path=path))
    assert re.findall(r"(R\d), on line (\d+)", str(refusal.value)) == [
        ("R1", "7"), ("R2", "12"), ("R3", "17"), ("R4", "21"), ("R5", "26"),
    ]  # fmt: skip
    assert "Did you mean 'age'" in str(refusal.value)


@pytest.mark.slow
def test_loading_takes_linear_time(load):
    def seconds(count):
        text = table([(f"[{at}..{at + 1})", f'"r{at % 50}"', f'"A{at % 3}"') for at in range(count)])
        start = time.process_time()
        assert len(load(text)) == count
        return time.process_time() - start

    assert seconds(10_000) < 30 * seconds(1000)  # 10 times as long if linear, and 100 if quadratic


# Writing back


@pytest.fixture
def written(path, load):
    """The file, after `edit` has changed the text of its rules."""

    def rewritten(content, edit):
        edited = rulekit.parse_rules(edit(str(load(content))))
        result = component("policy", like=path).report(run(ROWS, None, component("file", rules=edited)))
        assert decided(load(result)) == decided(edited)
        return result

    return rewritten


def replacing(old, new):
    def edit(text):
        assert old in text
        return text.replace(old, new)

    return edit


def without(name):
    return lambda text: re.sub(rf"(?m)^{name}: .*\n?", "", text)


def differences(before, after):
    lines = difflib.ndiff(before.splitlines(), after.decode().splitlines())
    return [line[0] + line[1:].strip() for line in lines if line[0] in "+-"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_only_the_changed_cell_is_touched(written, spelling):
    saved = SPELLINGS[spelling]
    assert written(saved(table()), str) == saved(table())
    assert written(saved(table()), replacing("risk = high", "risk = né")) == saved(table().replace('>"high"', '>"né"'))


def test_a_rule_is_dropped_with_its_comment(written):
    text = table().replace('<rule id="R2"', '<!-- old --><rule id="R2"')
    assert written(text, without("R2")).decode() == table(RULES[::2]).replace("R2", "R3")


def test_rules_are_added_and_moved(written):
    def edit(text):
        last = '"9 b": IF age > 5 AND risk in {a, b} THEN NO\nR1: IF age < 18 THEN NO'
        return replacing("ELSE null", last)(without("R1")(text))

    expected = table([*RULES[1:], ("> 5", '"a", "b"', '"NO"'), RULES[0]])
    ids = iter(['"R2"', '"R3"', '"rule_9_b" label="9 b"', '"R1"'])
    assert written(table(), edit).decode() == re.sub(r'"R\d"', lambda _: next(ids), expected)


def test_a_condition_joins_those_of_its_cell(written):
    after = written(table(), replacing("age < 18", "5 <= age < 18"))
    assert differences(table(), after)[1:] == ["+<inputEntry><text>[5..18)</text></inputEntry>"]


def test_a_default_is_added_changed_and_dropped(written):
    added = written(table(hit=""), replacing("ELSE null", "ELSE NO"))
    assert b'<output><defaultOutputEntry><text>"NO"</text></defaultOutputEntry></output>' in added
    assert written(added, replacing("ELSE NO", "ELSE YES")) == added.replace(b'"NO"</text></d', b'"YES"</text></d')
    assert b"defaultOutputEntry" not in written(added, replacing("ELSE NO", ""))


def test_a_unique_table_goes_by_order_once_its_rules_may_overlap(written):
    assert b"hitPolicy" not in written(table(hit=""), replacing("age < 18", "age < 16"))
    assert b'hitPolicy="FIRST"' in written(table(hit=""), replacing("age < 18", "age < 40"))


def test_a_priority_table_keeps_its_order_while_that_decides_alike(written):
    text = table(RULES[::-1], 'hitPolicy="PRIORITY"', outputs=RANKED)
    assert written(text, replacing("age < 18", "age < 40")).decode() == text.replace("&lt;18", "&lt; 40")
    assert b'hitPolicy="FIRST"' in written(text, replacing("THEN NO", "THEN YES"))


def test_a_sum_is_written_back(load, path):
    card = load(table(POINTS, SUM, name="fee"))
    rows = pd.concat([ROWS] * 10, ignore_index=True).assign(fee=[each / 70 for each in range(40)])
    edited = rulekit.Scorecard(card, [0.1, 7], 0, "fee")
    result = component("policy", like=path).report(run(rows, "fee", component("file", rules=edited)))
    assert result.decode() == table(POINTS, SUM, name="fee").replace("0.2", "7")


def test_what_the_table_has_no_place_for_is_refused(written):
    with pytest.raises(InputError, match="R1, the decision table has no column for"):
        written(table(), replacing("age < 18", '"net pay" < 18'))
    with pytest.raises(InputError, match='R1, "STOP" is not among'):
        written(table(outputs=RANKED), replacing("THEN NO", "THEN STOP"))
