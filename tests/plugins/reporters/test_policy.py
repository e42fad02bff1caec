"""The reporter `policy` gives back the file that came in, with only the changed rules touched."""

import copy
import difflib
import io

import numpy as np
import openpyxl
import pytest
from openpyxl.styles import Font, PatternFill

import rulekit
import written
from helpers import Given, component, run, shared
from rulekit import InputError
from tiers import first_quick

ROWS = written.frame()
SHEET = (
    "\ufeffOur policy;;;;\r\n"
    "Rule ID;Priority;Owner;Condition;Action\r\n"
    "A2;20;\"Credit\";rate>=1.5  and job in ('partner');DECLINE\r\n"
    "A1;10;Sales;AMOUNT BETWEEN 10 AND 50 AND job = 'fixed';APPROVE\r\n"
    ";;;;\r\n"
    "A3;21;=1+1;amount/price > 1.5;REFER\r\n"
    "A9;99;Credit;ELSE;APPROVE"
)
QUERY = """-- Our policy
SELECT *, CASE
    WHEN AMOUNT BETWEEN 10 AND 50 AND job = 'fixed' THEN 'APPROVE'  -- A1 Small

    -- Risk
    -- A2 Dear
    WHEN rate>=1.5
      and job in ('partner') THEN 'DECLINE'
    WHEN amount/price > 1.5 THEN 'REFER' /* A3 */
    ELSE 'APPROVE'
  END AS decision FROM applicants;
"""


def saved(tmp_path, text):
    path = tmp_path / ("policy.sql" if "CASE" in text else "policy.csv")
    path.write_bytes(text.encode())
    return path


def edited(path, *edits, rows=ROWS, target=None):
    """The file again, after its policy has been printed as text and that has been edited."""
    text = str(run(rows, target, [component("file", path=path)]).rules)
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return run(rows, target, [component("file", rules=text)]).report(component("policy", like=path))


def changes(before, after):
    lines = difflib.ndiff(before.splitlines(), after.decode().splitlines())
    return [line for line in lines if line[0] in "+-"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "sql"])
@pytest.mark.parametrize("target", [[], ["--target", "Status"]])
def test_the_inherited_policy_comes_back_as_it_was_even_from_json(command, tmp_path, suffix, target):
    data, path = shared("suite/risk/credit-scoring.csv"), shared(f"policies/inherited.{suffix}")
    command(
        "run",
        data,
        *target,
        "--source",
        f"file path='{path}'",
        "--report",
        f"policy path=a.{suffix}",
        "--out",
        "a.json",
    )
    command("run", data, *target, "--source", "file path=a.json", "--report", f"policy path=b.{suffix}")
    assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("text", "edit", "expected"),
    [
        (SHEET, ("rate >= 1.5", "rate >= 1"), ["A2;20;\"Credit\";rate >= 1 AND job in ('partner');DECLINE"]),
        (SHEET, ("THEN REFER", "THEN DECLINE"), ["A3;21;=1+1;amount/price > 1.5;DECLINE"]),
        (SHEET, ("ELSE APPROVE", "ELSE REFER"), ["A9;99;Credit;ELSE;REFER"]),
        (
            SHEET,
            ("Owner = Sales", 'Owner = "=2+2"'),
            ["A1;10;'=2+2;AMOUNT BETWEEN 10 AND 50 AND job = 'fixed';APPROVE"],
        ),
        (
            QUERY,
            ("job = fixed", 'job in {fixed, "O\'Neil"}'),
            ["    WHEN AMOUNT BETWEEN 10 AND 50 AND job IN ('O''Neil', 'fixed') THEN 'APPROVE'  -- A1 Small"],
        ),
        (QUERY, ("THEN REFER", 'THEN "\'; DROP"'), ["    WHEN amount/price > 1.5 THEN '''; DROP' /* A3 */"]),
    ],
    ids=lambda each: str(each)[:20],
)
def test_after_one_edit_one_line_differs(tmp_path, text, edit, expected):
    path = saved(tmp_path, text)
    assert edited(path) == text.encode()
    dropped, *added = changes(text, edited(path, edit))
    assert dropped.startswith("- ") and added == [f"+ {line}" for line in expected]


def test_a_new_rule_gets_a_place_and_a_priority(tmp_path):
    edit = ("A3: IF", "N1: IF member = true OR price < 10 THEN REFER\nA3: IF")
    assert changes(SHEET, edited(saved(tmp_path, SHEET), edit)) == ["+ N1;20.1;;(member = TRUE OR price < 10);REFER"]
    assert changes(QUERY, edited(saved(tmp_path, QUERY), edit)) == [
        "+     WHEN (member = TRUE OR price < 10) THEN 'REFER'  -- N1"
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SHEET, ["- A3;21;=1+1;amount/price > 1.5;REFER"]),
        (QUERY, ["-     WHEN amount/price > 1.5 THEN 'REFER' /* A3 */"]),
        ("on,if,action\nY,rate > 1,A\nN,rate > 0,A\nY,price > 0 AND amount / price > 1,B\n", None),
    ],
    ids=["sheet", "query", "switch"],
)
def test_a_selector_drops_a_rule_or_switches_it_off(tmp_path, text, expected):
    class NoRatio(rulekit.Selector):
        name = "no-ratio"

        def select(self, rules, table, context):
            return rules[~rules.uses(["price"])]

    result = run(ROWS, "bad", [component("file", path=saved(tmp_path, text))], [NoRatio()]).report("policy")
    line = "price > 0 AND amount / price > 1,B"
    assert changes(text, result) == (expected or [f"- Y,{line}", f"+ N,{line}"])


@pytest.mark.parametrize("seed", first_quick(range(60), 9))
def test_random_edits_come_back_and_leave_other_rules_alone(tmp_path, seed):
    rng, suffix = np.random.default_rng(seed), ["csv", "sql", "xlsx"][seed % 3]
    old, others = written.random_policy(seed), written.random_policy(seed + 1000)
    new = [line for line in old if line[1] != "ELSE"]
    new[0] = (new[0][0], others[0][1], new[0][2])
    new.insert(rng.integers(5), new.pop(rng.integers(6)))
    new.insert(rng.integers(6), ("N1", *others[1][1:]))
    del new[rng.integers(7)]
    new += [line for line in others if line[1] == "ELSE"] if seed % 2 else [("R99", "ELSE", "REFER")]
    before, wanted = written.save(tmp_path / f"old.{suffix}", old), written.save(tmp_path / "new.csv", new)
    after = tmp_path / f"after.{suffix}"
    run(ROWS, None, [component("file", path=wanted)]).save(after, component("policy", like=before))
    explained = rulekit.load_rules(after).explain(ROWS)
    assert written.answers(explained) == written.by_duckdb(new, written.applicants())
    if suffix != "xlsx":
        kept = [line for line in new if line in old and line[1] != "ELSE"]
        form = written.as_case if suffix == "sql" else written.as_csv
        assert all(form([line]).splitlines()[1] in after.read_text() for line in kept)


def _cells(content):
    book = openpyxl.load_workbook(io.BytesIO(content))
    return {
        sheet.title: [
            (
                sheet.row_dimensions[row[0].row].height,
                *((cell.value, copy.copy(cell.font), cell.fill.fgColor.rgb) for cell in row),
            )
            for row in sheet.iter_rows()
        ]
        for sheet in book
    }


def test_a_workbook_keeps_its_other_cells_sheets_and_formats(tmp_path):
    lines = [("A1", "rate > 1", "REFER"), ("A2", "amount > 90", "DECLINE"), ("A3", "price < 10", "REFER")]
    path = written.save(tmp_path / "policy.xlsx", [*lines, ("A9", "ELSE", "APPROVE"), ("Signed off",)])
    book = openpyxl.load_workbook(path)
    sheet = book.active
    sheet["B4"].font, sheet["C2"].fill = Font(bold=True), PatternFill("solid", fgColor="FFFF00")
    sheet.row_dimensions[4].height, sheet.column_dimensions["B"].width, sheet.auto_filter.ref = 40, 70, "A1:C5"
    sheet.merge_cells("A6:C6")
    book.create_sheet("Notes").append(["Reviewed", "=1+2"])
    book.save(path)
    before = _cells(path.read_bytes())

    after = _cells(edited(path, ("THEN DECLINE", 'THEN "=1+1"')))
    assert [row for row in after["Sheet"] if row not in before["Sheet"]] == [after["Sheet"][2]]
    assert after["Notes"] == before["Notes"]
    assert (
        openpyxl.load_workbook(io.BytesIO(edited(path, ("THEN DECLINE", 'THEN "=1+1"')))).active["C3"].data_type == "s"
    )

    content = edited(path, ("A2: IF amount > 90 THEN DECLINE\n", ""))
    assert _cells(content) == before | {"Sheet": before["Sheet"][:2] + before["Sheet"][3:]}
    sheet = openpyxl.load_workbook(io.BytesIO(content)).active
    assert (str(sheet.merged_cells), sheet.auto_filter.ref, sheet.column_dimensions["B"].width) == (
        "A5:C5",
        "A1:C4",
        70,
    )


def test_a_decision_table_changes_in_one_cell(tmp_path):
    text = 'amount,job,action\n<25,"""fixed""",A\n[30..60],partner,B\n-,-,C\n'
    path = saved(tmp_path, text)
    assert changes(text, edited(path, ("amount <= 60", "amount < 70"))) == [
        "- [30..60],partner,B",
        "+ [30..70),partner,B",
    ]
    with pytest.raises(InputError, match="has no column for rate > 1"):
        edited(path, ("amount < 25", "rate > 1"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "sql"])
def test_learned_rules_and_other_forms_get_a_new_file(tmp_path, suffix):
    rows = ROWS.assign(size=np.array(["S", "M", "L"])[np.arange(len(ROWS)) % 3])
    rules = "IF size >= M AND amount > 50 THEN bad = yes\nIF (job != fixed OR missing) THEN bad = no\nELSE bad = yes"
    listed = run(rows, "bad", [Given(rules=rules)], order={"size": ["S", "M", "L"]})
    policy = run(
        rows,
        "bad",
        [
            component(
                "file",
                rules=QUERY if suffix != "sql" else SHEET.replace("Our policy;;;;\r\n", "").replace("Rule ID", "id"),
            )
        ],
    )
    for result in (listed, policy):
        result.save(tmp_path / f"new.{suffix}", "policy")
        again = rulekit.load_rules(tmp_path / f"new.{suffix}")
        assert again.predict(rows).tolist() == result.rules.predict(rows).tolist()
        assert again.ids == result.rules.ids


def test_a_file_that_has_changed_since_is_not_followed(tmp_path):
    path = saved(tmp_path, SHEET)
    run(ROWS, None, [component("file", path=path)]).save(tmp_path / "policy.json")
    path.write_text(SHEET.replace("1.5", "1.6"))
    with pytest.raises(InputError, match="has changed or is gone"):
        run(ROWS, None, [component("file", path=tmp_path / "policy.json")]).report("policy")


def test_a_scorecard_is_no_policy():
    card = "SCORE bad = yes AGAINST no\nODDS 1 TO 1 AT 50, DOUBLED EVERY 5\nBASE 0\nIF rate > 1 THEN +3"
    with pytest.raises(InputError, match="add up points"):
        run(ROWS, "bad", [Given(rules=card)]).report("policy")


def test_a_merged_cell_is_of_each_rule_beside_it(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "table.xlsx"
    lines = [["id", "job", "rate", "action"], ["A", '"fixed"', "< 1", "X"], ["B", None, "< 2", "Y"]]
    for line in [*lines, ["C", '"partner"', "< 1", "Z"], ["D", None, "< 3", None]]:
        book.active.append(line)
    for area in ("B2:B3", "B4:B5", "D4:D5"):
        book.active.merge_cells(area)
    book.save(path)
    assert rulekit.load_rules(path).rule_lines[3] == "D: IF job = partner AND rate < 3 THEN Z"
    sheet = openpyxl.load_workbook(io.BytesIO(edited(path, ("A: IF job = fixed", "A: IF job = partner")))).active
    assert [cell.value for cell in sheet["B"][1:3]] == ['"partner"', '"fixed"']
    assert {area.coord for area in sheet.merged_cells.ranges} == {"B4:B5", "D4:D5"}


def test_no_report_takes_the_place_of_the_policy_behind_a_rules_file(command, tmp_path):
    ROWS.to_csv("rows.csv", index=False)
    path = saved(tmp_path, SHEET)
    command(
        "run", "rows.csv", "--target", "bad", "--source", "file path=policy.csv flag=refer,DECLINE", "--out", "p.json"
    )
    assert rulekit.load_rules("p.json").flag == ("REFER", "DECLINE")
    again = ["run", "rows.csv", "--source", "file path=p.json"]
    assert "will not be overwritten" in command(*again, "--out", "policy.csv", code=1).stderr
    command(*again, "--report", "policy path=policy.csv")
    assert path.read_bytes() == SHEET.encode()
