"""The reporter `dmn`, against DMN's schema and the engine of run_dmn.mjs."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import awkward
import awkward_models
import made_up_models
import rulekit
from helpers import component, random_frame, run, select
from rulekit import InputError
from tiers import first_quick

SEEDS = range(int(os.environ.get("RULEKIT_EXPORT_SEEDS", "6")))
READ_BACK = [
    "age < 30",
    "age BETWEEN 25 AND 40",
    "age BETWEEN 50 AND 20",
    "age NOT BETWEEN 30 AND 50",
    "age > 25 AND age <> 40",
    "(age < 22 OR age > 55 OR age IS NULL)",
    "(age <> 30 OR age IS NULL)",
    "(age < 25 OR job <> 'fixed')",
    "(job IN ('fixed', 'a_b') AND debt = 0 OR ok)",
    "(job NOT IN ('fixed', 'Free') OR debt IS NULL)",
    "job = 'Free'",
    "job NOT IN ('fixed', 'say \"hi\"')",
    "job IS NULL",
    "job > 'fixed'",
    "job = home",
    "job <> home",
    "job LIKE 'f%'",
    "job NOT LIKE '%e'",
    "job LIKE '%!_%' ESCAPE '!'",
    "job ILIKE 'fr%'",
    "LOWER(job) = 'free'",
    "(job LIKE 'f%') IS NOT TRUE",
    "ok",
    "NOT ok",
    'debt / "net pay" > 0.5',
    'debt / "net pay" IS NULL',
    'debt - ("net pay" - age) <= 25',
    '"net pay" = debt',
    '"net pay" <> debt',
    'debt * 1.1 >= "net pay"',
    'ABS(debt - "net pay") < 30',
    "-debt < -50",
    '"debt-age" > debt - age',
    '"floor (m2)" + floor > 3',
    "date >= '2024-01-20'",
    "seen < '2024-01-20'",
    "(date < '2024-01-10' OR age > 50)",
]
ONE_WAY = [
    "job LIKE 'f_x%d'",
    "job NOT LIKE '%.%e%'",
    'COALESCE(debt, "net pay", 0) > 60',
    "NULLIF(debt, 100) + age > 80",
    "ok + floor > 1",
    "date - opened > 5",
    "date > opened + 3",
    "date = opened",
    "DATEDIFF('day', opened, seen) >= 4",
    "seen > date",
]


@pytest.fixture(scope="module")
def engine():
    """Gives each row's decisions and the rules that fit it, once the file has proved valid."""
    folder = os.environ.get("RULEKIT_DMN_ENGINE")
    if not folder or not shutil.which("node"):
        pytest.skip("needs node, and RULEKIT_DMN_ENGINE set to a folder with the npm packages that docs/dmn.md names")
    command = ["node", "--input-type=module", "-e", Path(__file__).with_name("run_dmn.mjs").read_text()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, encoding="utf-8", **pipes) as node:

        def decide(xml, rows):
            print(json.dumps({"xml": xml, "rows": plain_rows(rows)}), file=node.stdin, flush=True)
            reply = json.loads(node.stdout.readline())
            assert not reply["faults"], xml
            return reply["answers"]

        yield decide


def plain_rows(rows):
    cells = rows.astype(object).where(rows.notna() & ~rows.astype(object).isin([""]), None)
    for name in rows.select_dtypes("datetime"):
        has_times = (rows[name].dropna().dt.normalize() != rows[name].dropna()).any()
        texts = rows[name].dt.strftime("%Y-%m-%dT%H:%M:%S" if has_times else "%Y-%m-%d")
        cells[name] = texts.astype(object).where(rows[name].notna(), None)
    return cells.to_dict("records")


def assert_as_predicted(engine, result, rows):
    model, xml = result.rules, result.report("dmn")
    expected = model.explain(rows)
    for answer, wanted in zip(engine(xml, rows), plain_rows(expected), strict=True):
        first, *others = answer["decisions"].values()
        has_rates = model.gives_probabilities and model.main_columns is None
        names = [name for name in wanted if name in ("prediction", "decision") or name.startswith("probability_")]
        names = [name for name in names if has_rates or not name.startswith("probability_")]
        if model.combine.points is None:
            given = first if isinstance(first, dict) else {"prediction": first}
            assert given == {name: wanted[name] for name in names}, xml
        elif np.ndim(model.combine.points) == 2:  # a table for each class, with only the rules that bear on it
            given = dict(zip(names, others[len(model.classes) - 1 :], strict=True))
            assert given == pytest.approx({name: wanted[name] for name in names}, abs=1e-12), xml
            continue
        else:
            size = abs(model.combine.base) + np.abs(model.combine.points).sum()  # feelin adds in floats
            given = dict(zip(["score", *names], [first, *(others or [first])], strict=True))
            assert given == pytest.approx({name: wanted[name] for name in given}, abs=min(size * 1e-14, 1e-3)), xml
        if model.ordered:
            assert [*answer["rules"], "default"][0] == wanted["rule"], xml
        else:
            assert set(answer["rules"]) - {"base", "default"} == set((wanted["rules"] or "").split()), xml


def applicants(seed, count=80):
    rng = np.random.default_rng(seed)
    start, jobs = pd.Timestamp("2024-01-01"), ["fixed", "Free", "free", "a_b", "a.be", 'say "hi"']
    cells = {
        "age": rng.choice([20, 25, 30, 40, 50, 60], count),
        "debt": rng.choice([0, 50, 100, 110], count),
        "net pay": rng.choice([0, 55, 100, 110], count),
        "debt-age": rng.integers(0, 60, count),
        "floor": rng.integers(0, 4, count),
        "floor (m2)": rng.integers(0, 4, count),
        "job": rng.choice(jobs, count).astype(object),
        "home": rng.choice(jobs[:3], count).astype(object),
        "ok": pd.array(rng.random(count) < 0.5, "boolean"),
        "date": start + pd.to_timedelta(rng.integers(5, 25, count), "D"),
        "opened": start + pd.to_timedelta(rng.integers(5, 15, count), "D"),
        "seen": start + pd.to_timedelta(rng.integers(0, 30 * 24, count), "h"),
    }
    return pd.DataFrame(cells).mask(rng.random((count, len(cells))) < 0.15)


def policy_run(folder, sheet, rows, **options):
    pd.DataFrame(sheet).to_csv(folder / "policy.csv", index=False)
    return run(rows, None, component("file", path=folder / "policy.csv"), **options)


def read_back(folder, result, rows):
    (folder / "table.dmn").write_text(result.report("dmn"), encoding="utf-8")
    return run(rows, None, component("file", path=folder / "table.dmn")).rules


def random_policy(seed, tests):
    rng = np.random.default_rng(seed)
    ifs = [" AND ".join(rng.choice(tests, rng.integers(2, 4))) for _ in range(12)] + ["ELSE"] * (seed % 2)
    return [{"id": f"P{at}", "if": each, "action": rng.choice(["NO", "REFER", "YES"])} for at, each in enumerate(ifs)]


@pytest.mark.parametrize("tests", first_quick([ONE_WAY, READ_BACK[::2], READ_BACK[1::2]], 1))
def test_each_kind_of_condition_fits_the_same_rows_in_the_engine(engine, tmp_path, tests):
    rows = applicants(0, 60)
    result = policy_run(tmp_path, [{"if": each, "action": "NO"} for each in tests], rows)
    covers = result.table.coverage(result.rules).matrix()
    answers = engine(result.report("dmn"), rows)
    for number, (test, covered) in enumerate(zip(tests, covers, strict=True), 1):
        assert [str(number) in answer["rules"] for answer in answers] == covered.tolist(), test


def test_each_kind_of_condition_reads_back_as_the_same_rows(tmp_path):
    rows = applicants(0, 400)
    result = policy_run(tmp_path, [{"if": each, "action": "NO"} for each in READ_BACK], rows)
    before, after = (result.table.coverage(each).matrix() for each in (result.rules, read_back(tmp_path, result, rows)))
    assert [test for test, one, other in zip(READ_BACK, before, after, strict=True) if (one != other).any()] == []


def test_formulas_that_do_not_read_back_are_refused_by_name(tmp_path):
    rows = applicants(0)
    result = policy_run(tmp_path, [{"if": each, "action": "NO"} for each in ONE_WAY], rows)
    with pytest.raises(InputError, match=f"(?s){len(ONE_WAY)} faults.*the input .*matches is not among the functions"):
        read_back(tmp_path, result, rows)


@pytest.mark.parametrize("seed", first_quick(SEEDS, 1))
def test_a_random_policy_decides_alike(engine, tmp_path, seed):
    result = policy_run(tmp_path, random_policy(seed, READ_BACK + ONE_WAY), applicants(seed))
    assert_as_predicted(engine, result, applicants(seed + 1))


@pytest.mark.parametrize("seed", first_quick(SEEDS, 2))
def test_a_random_policy_reads_back(tmp_path, seed):
    rows = applicants(seed, 300)
    result = policy_run(tmp_path, random_policy(seed, READ_BACK), rows)
    again = read_back(tmp_path, result, rows)
    for each in (again, rulekit.load_rules(tmp_path / "table.dmn")):
        assert each.explain(rows)[["prediction", "rule"]].equals(result.rules.explain(rows)[["prediction", "rule"]])


@pytest.mark.parametrize(("seed", "kind"), first_quick([(s, k) for s in SEEDS[::-1] for k in awkward_models.KINDS], 3))
def test_a_random_model_decides_alike(engine, seed, kind):
    assert_as_predicted(engine, awkward_models.random_run(kind, seed), awkward_models.NEW)


@pytest.mark.slow
def test_a_rule_list_decides_alike(engine):
    assert_as_predicted(engine, awkward.run(), awkward.frame(1))


def test_ordered_text_durations_times_and_months(engine):
    result, rows = awkward.timed_run()
    answers = engine(result.report("dmn"), rows)
    assert [each["decisions"]["y"] for each in answers] == result.rules.predict(result.table).tolist()
    assert "'wait' must be a number of seconds" in result.report("dmn")


@pytest.mark.parametrize("name", first_quick(["floored", "count", "labels", "shares", "means", "any", "either"], 1))
def test_a_plugins_kind_of_model_decides_alike(engine, name):
    model = made_up_models.made(name)
    rows = made_up_models.FRAME if model.classes else made_up_models.FRAME.assign(y=np.arange(150) / 7)
    assert_as_predicted(engine, awkward_models.through_file(rows, model), rows)


def test_ids_attributes_and_odd_text_come_back(engine, tmp_path):
    sheet = [
        {"id": "1 a", "if": "age < 30", "action": '=1+1 <b>&"\\', "description": "a < b", "Owner": "Zoë"},
        {"id": "table", "if": "age < 45 OR debt > 0", "action": "]]>"},
        {"id": "rule_1_a", "if": "age > 55", "action": "null"},
        {"id": "P9", "if": "ELSE", "action": "YES", "Owner": "Bo"},
    ]
    rows = applicants(0)
    result = policy_run(tmp_path, sheet, rows)
    assert_as_predicted(engine, result, rows)
    again = read_back(tmp_path, result, rows)
    assert [again.about(at) for at in range(3)] == [result.rules.about(at) for at in range(3)]
    assert again.fields.about_default == {"id": "P9", "Owner": "Bo"}


def test_further_outputs_stay_outputs(engine, tmp_path):
    rows = applicants(0)
    rules = rulekit.parse_rules("IF age < 30 THEN y = 1").with_attributes({"fee": [2.5]})
    policy = rulekit.Policy(rules, ["NO"], "YES", outputs=["fee"], about_default={"fee": 1.0})
    result = run(rows, None, component("file", rules=policy))
    expected = policy.explain(rows)[["prediction", "fee"]].to_dict("records")
    assert [each["decisions"]["action"] for each in engine(result.report("dmn"), rows)] == expected
    assert read_back(tmp_path, result, rows).explain(rows)[["prediction", "fee"]].to_dict("records") == expected


def test_a_table_that_was_written_back_is_valid_and_decides_alike(engine, tmp_path):
    rows = applicants(0)
    rules = read_back(tmp_path, policy_run(tmp_path, random_policy(1, READ_BACK), rows), rows)
    edited = rulekit.Policy(rules.take([3, 0, 1, 5]).with_attributes({"id": ["P3", "7 new", "P1", "P5"]}), None, "NEW")
    result = run(rows, None, component("file", rules=edited))
    xml = component("policy", like=tmp_path / "table.dmn").report(result).decode()
    assert [each["decisions"]["action"] for each in engine(xml, rows)] == edited.predict(rows).tolist()


def test_a_scorecard_of_a_number_reads_back(tmp_path):
    rows = random_frame(0).assign(y=np.arange(60) / 7)
    card = rulekit.parse_rules("SCORE y\nBASE 30.5\nIF size > 5 THEN +60\nIF ratio <= 0 THEN -8.25")
    (tmp_path / "card.dmn").write_text(awkward_models.through_file(rows, card).report("dmn"))
    assert rulekit.load_rules(tmp_path / "card.dmn").predict(rows).tolist() == card.predict(rows).tolist()


def test_the_file_says_what_its_inputs_must_be():
    xml = awkward.run().report("dmn")
    assert "minds the letter case of" in xml
    assert "Give the column '=tiny \"x\"' as tiny_x." in xml


@pytest.mark.parametrize("name", first_quick(["unsorted", "softmax"], 1))  # feelin's floats break the tie of "vote"
def test_a_vote_has_a_table_for_each_class(engine, name):
    result = awkward_models.through_file(made_up_models.FRAME, made_up_models.made(name))
    assert_as_predicted(engine, result, made_up_models.FRAME)


def test_what_a_table_cannot_say_is_refused(tmp_path):
    with pytest.raises(InputError, match="plain set"):
        select(random_frame(0), "y", "IF size > 5 THEN y = a").report("dmn")
    with pytest.raises(InputError, match="XML cannot hold"):
        policy_run(tmp_path, [{"if": "age > 1", "action": "NO", "Note": "a\x01"}], applicants(0)).report("dmn")
    clocks = pd.DataFrame({"start": ["09:00:00", "12:30:00"], "stop": ["10:00:00", "11:00:00"]})
    with pytest.raises(InputError, match=r"in the rule P1, .*'start' holds times"):
        policy_run(tmp_path, [{"id": "P1", "if": "start < stop", "action": "NO"}], clocks).report("dmn")
