"""Columns of every kind, formulas, patterns and limits."""

import itertools
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import z3

import rulekit
from rulekit.helpers import Like
from rulekit.proving import Prover
from rulekit.proving.texts import text_for
from tiers import first_quick
from written import applicants, by_duckdb, random_policy, save


def kinds(tmp_path, *tests, default="A", **options):
    """What is found of rules that all give D, but for those that end in an exclamation mark."""
    lines = [(f"R{at}", each.rstrip("!"), "R" if each[-1] == "!" else "D") for at, each in enumerate(tests, 1)]
    path = save(tmp_path / "policy.csv", lines + ([("Z", "ELSE", default)] if default else []))
    return [(each["kind"], each["rule"]) for each in rulekit.review(path, **options).findings]


@pytest.mark.parametrize(
    "test",
    [
        "a / b > 0.95 AND a <= 95 AND b >= 100",
        "a / b > 1 AND b = 0",
        "a - b > 10 AND a < 10 AND b >= 0",
        "a < b AND b < c AND c < a",
        "a * b < 0 AND a > 0 AND b > 0",
        "ABS(a) < 0",
        "COALESCE(a, 5) < 3 AND a IS NULL",
        "closed - opened > 30 AND opened >= '2024-01-10' AND closed < '2024-02-01'",
        "job LIKE 'part%' AND job LIKE 'full%'",
        "job LIKE '%temp%' AND job NOT ILIKE '%TEM%'",
        "job LIKE 'a%' AND job > 'b'",
        "job = last_job AND job LIKE '_' AND last_job LIKE '__'",
        "job = 'a' AND job = 'b'",
        "member AND NOT member",
        "Age > 40 AND AGE < 30",
        "month >= '2024-02' AND month < '2024-03' AND month <> '2024-02'",
    ],
)
def test_what_cannot_be(test, tmp_path):
    assert kinds(tmp_path, test) == [("impossible", "R1")]


@pytest.mark.parametrize(
    "test",
    [
        "a / b = 0.95 AND a > 1000 AND a < 1500",
        "a / b > 1 AND a < b",
        "a > 17 AND a < 18",
        "a > 1e17",
        "a < -1e300",
        "a * b = 77 AND a > 10 AND b > 6",
        "opened > '2024-01-31' AND opened < '2024-02-01'",
        "job LIKE '%ab%' AND job LIKE '%ba%' AND job NOT LIKE '____%'",
        "job < last_job AND last_job < 'b' AND job > 'a'",
        "job <> 'other'",
    ],
)
def test_what_can(test, tmp_path):
    assert kinds(tmp_path, test) == []
    empty = rulekit.Policy(rulekit.RuleSet.from_rules([]), [], "A")
    (way,) = rulekit.compare(empty, tmp_path / "policy.csv").differences
    assert rulekit.load_rules(tmp_path / "policy.csv").predict_one(way["example"])["prediction"] == "D"


def test_a_row_on_which_floats_differ_from_exact_arithmetic_counts(tmp_path):
    tests = "a <= 0.1 AND b <= 0.2", "a + b <= 0.3"
    assert ("redundant", "R1") not in kinds(tmp_path, *tests)
    assert kinds(tmp_path, "a <= 1 AND b <= 2", "a + b <= 3") == [("redundant", "R1")]


def test_a_rule_with_more_ways_than_are_spelled_out(tmp_path):
    many = " AND ".join(f"(a{at} > 1 OR b{at} > 1)" for at in range(9))
    assert kinds(tmp_path, "a8 > 1 OR b8 > 1", many + "!") == [("shadowed", "R2")]
    assert kinds(tmp_path, "a8 > 1", many + "!") == []


def test_text_with_an_order_and_bands():
    rules = rulekit.parse_rules("IF size > M THEN y = a\nIF size = XL THEN y = b\nELSE y = c")
    with pytest.raises(rulekit.InputError, match=r"Rule 1 .* give it under 'order'"):
        rulekit.review(rules)
    found = rulekit.review(rules, order={"size": ["S", "M", "L", "XL"]}).findings
    assert [(each["kind"], each["rule"]) for each in found] == [("shadowed", 2)]
    assert not rulekit.review(rulekit.parse_rules('IF age > "25-34" THEN y = a\nELSE y = b')).findings  # as 35-44 is


def test_a_code_for_a_missing_cell_is_no_number():
    rows = pd.DataFrame({"x": [-1, 0, 5, 9] * 5, "y": ["a", "b"] * 10})
    rules = rulekit.parse_rules("IF -1 <= x <= -1 THEN y = a\nELSE y = b")
    assert not [each for each in rulekit.review(rules).findings if each["kind"] == "impossible"]
    counted = rules.counted(rulekit.Table(rows, "y", missing=["-1"]))
    assert [each["kind"] for each in rulekit.review(counted).findings] == ["impossible"]
    with pytest.raises(rulekit.InputError, match="different cells of 'x' for missing"):
        rulekit.compare(rules, counted)


@pytest.mark.parametrize("seed", first_quick(range(30), 3))
def test_no_row_contradicts_a_finding_about_any_kind_of_condition(seed, tmp_path):
    lines, rows = random_policy(seed), applicants(3000)
    review, told = rulekit.review(save(tmp_path / "policy.csv", lines)), by_duckdb(lines, rows)
    for finding in review.findings:
        assert finding["kind"] != "undecided"
        if finding["kind"] in ("impossible", "shadowed", "redundant"):
            without = by_duckdb([line for line in lines if line[0] != finding["rule"]], rows)
            assert [action for action, _ in without] == [action for action, _ in told]
            assert finding["kind"] == "redundant" or without == told


@pytest.mark.parametrize("seed", first_quick(range(40), 8))
def test_a_text_is_found_just_where_there_is_one(seed):
    rng = np.random.default_rng(seed)
    fits = [(Like("t", "".join(rng.choice([*"ab%%_"], rng.integers(1, 4)))), rng.random() < 0.6) for _ in range(3)]
    low, high = [(None, None), ("a", None), ("ab", "b")][seed % 3]

    def suits(text):
        is_between = (low is None or text > low) and (high is None or text < high)
        return is_between and text != "aa" and all(bool(re.match(like.regex, text)) == does for like, does in fits)

    texts = ("".join(each) for length in range(1, 7) for each in itertools.product("abx", repeat=length))
    found = text_for(fits, {"aa"}, low, high)
    assert suits(found) if found is not None else not any(map(suits, texts))


def pigeons(holes):
    """The last rule is shadowed, since more pigeons than holes cannot each have their own. No solver sees that soon."""
    pairs = itertools.combinations(range(holes + 1), 2)
    shared = [f"p{one} = {hole} AND p{other} = {hole}" for one, other in pairs for hole in range(holes)]
    return [*shared, " AND ".join(f"p{at} IN ({', '.join(map(str, range(holes)))})" for at in range(holes + 1)) + "!"]


def test_the_solver_settles_what_the_quick_search_leaves(tmp_path):
    tests = pigeons(5)
    assert kinds(tmp_path, *tests) == [("shadowed", f"R{len(tests)}")]


def test_threads_may_prove_at_once(tmp_path):
    tests = pigeons(5)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda _: kinds(Path(tempfile.mkdtemp(dir=tmp_path)), *tests), range(4))
    assert list(found) == [[("shadowed", f"R{len(tests)}")]] * 4


def test_a_row_may_have_to_fail_some_lines():
    rules = rulekit.parse_rules("IF a > 5 OR b > 5 THEN y = p\nIF a > 1 THEN y = p\nIF b > 1 THEN y = p")
    prover = Prover(rules)
    assert prover.is_possible([0], failing=[1])
    assert not prover.is_possible([0], failing=iter([1, 2]))


@pytest.mark.slow
def test_a_hard_question_is_undecided_and_leaves_time_for_the_rest(tmp_path):
    tests = [*pigeons(13), "p0 > 2 AND p0 < 1"]
    found = kinds(tmp_path, *tests, time_limit=8)
    assert {rule for kind, rule in found if kind == "undecided"} == {f"R{len(tests) - 1}"}
    assert found[-1] == ("impossible", f"R{len(tests)}")


def test_ctrl_c_inside_the_solver_stops_the_review(tmp_path, monkeypatch):
    monkeypatch.setattr("z3.Solver.check", lambda _: z3.unknown)
    monkeypatch.setattr("z3.Solver.reason_unknown", lambda _: "canceled")
    with pytest.raises(KeyboardInterrupt):
        kinds(tmp_path, *pigeons(6))


def test_with_no_time_everything_is_undecided_and_nothing_is_clean(tmp_path):
    assert set(kinds(tmp_path, "a > 1", "a > 2", time_limit=1e-9)) == {("undecided", "R1"), ("undecided", "R2")}
    result = rulekit.compare(
        tmp_path / "policy.csv", save(tmp_path / "new.csv", [("N", "a > 0", "D")]), time_limit=1e-9
    )
    assert result.equivalent is None
    assert "undecided" in str(result)


def test_too_many_rules_are_refused_at_once():
    rules = rulekit.parse_rules("IF a > 1 THEN y = b").take(np.zeros(50_001, int))
    with pytest.raises(rulekit.InputError, match="up to 50,000 rules"):
        Prover(rules)
