"""Which lists orl may give, and which of equal ones it prefers: min_captured, monotone and ties."""

import numpy as np
import pandas as pd
import pytest

import rulekit
from helpers import ROOT, component, random_frame, run, select

FRAME = random_frame(5, 300)
SOURCE = "eclat max_length=2 min_confidence=0.5 min_support=0.01 negations=true thresholds=true"
POOL = run(FRAME, "y", SOURCE).rules
CHEAP = {"rule_penalty": 1, "condition_penalty": 0, "effort": 0.1}


def captured(result):
    return np.bincount(result.table.coverage(result.rules).first(), result.table.weights)[: len(result.rules)]


def test_no_rule_decides_less_than_min_captured():
    assert captured(select(FRAME, "y", POOL, component("orl", **CHEAP))).min() < 20
    result = select(FRAME, "y", POOL, component("orl", min_captured=20, **CHEAP))
    assert captured(result).min() >= 20


def test_min_captured_is_in_the_users_weights_and_ignores_class_weights():
    frame = pd.DataFrame({"x": [*"aaabbbbbb"], "y": [*"pppnnnnnn"]})
    for least, size in ((0.3, 1), (0.31, 0)):
        orl = component("orl", min_captured=least, rule_penalty=0.01, class_weight={"p": 1.5})
        assert len(select(frame, "y", "IF x = a THEN y = p", orl, weights=np.full(9, 0.1)).rules) == size


def test_pinned_rules_are_exempt_from_min_captured():
    pinned = rulekit.parse_rules("IF size > 10 AND colour = red THEN y = a")
    sizes = captured(select(FRAME, "y", POOL, component("orl", min_captured=30, pinned=pinned, **CHEAP)))
    assert sizes[0] < 30 <= sizes[1:].min()


def test_min_captured_is_named_among_impossible_limits():
    orl = component("orl", min_captured=1000, positive="a", min_recall=0.5, max_false_positive_rate=0.5)
    with pytest.raises(rulekit.InputError, match=r"min_captured\). That is proved"):
        select(FRAME, "y", POOL, orl)


def fit_monotone(**options):
    table, context = rulekit.Table(FRAME, "y", monotone={"size": "up"}), rulekit.Context(quiet=True)
    return component("orl", **options).select(table.bind(POOL), table, context), table, context


def test_a_list_keeps_to_monotone_and_says_what_it_passed_over():
    rules, table, context = fit_monotone(**CHEAP)
    against = int((~table.keeps_directions(POOL)).sum())
    assert context.facts["against_monotone"] == against > 0
    assert f"Passed over {against:,} of" in context.warnings[0]
    rarer = FRAME["y"].value_counts().idxmin()
    called = np.array([rules.counted(table).predict(FRAME.assign(size=float(size))) == rarer for size in range(12)])
    assert (called[1:] >= called[:-1]).all() and (called[0] != called[-1]).any()


def test_a_pinned_rule_against_monotone_is_refused_by_name():
    with pytest.raises(rulekit.InputError, match=r"pinned: .* monotone: IF size = 3 THEN y = a"):
        fit_monotone(pinned=rulekit.parse_rules("IF size = 3 THEN y = a"))


@pytest.mark.parametrize("engine", ["search", "mip"])
@pytest.mark.parametrize(
    ("plain", "other"),
    [
        ("x = a", "x != b"),
        ("x = a", "x in {a, c}"),
        ("x = a", "(x = a OR missing)"),
        ("x in {a, c}", "x not in {b, d}"),
        ("n = 0", "n <= 0"),
        ("x = a", "x = a AND n = 0"),
    ],
)
def test_a_tie_goes_to_the_plainer_rule(plain, other, engine):
    frame = pd.DataFrame({"x": [*"aaaabbbbb"], "n": [0, 0, 0, 0, 1, 2, 3, 4, 5], "y": [*"ppppnnnnn"]})
    rules = rulekit.parse_rules(f"IF {other} THEN y = p\nIF {plain} THEN y = p")
    orl = component("orl", rule_penalty=1, condition_penalty=0, engine=engine)
    result = select(frame, "y", rules, orl)
    assert list(result.rules) == [rules[1]]
    assert (result.stages[-1].facts["status"], result.stages[-1].facts["objective"]) == ("optimal", 1)


def test_a_plainer_rule_may_get_other_rows_wrong():
    frame = pd.DataFrame({"x": [*"aaaaccbbbbb"], "y": [*"pppppnnnnnn"]})
    rules = rulekit.parse_rules("IF x != b THEN y = p\nIF x = a THEN y = p")
    assert list(select(frame, "y", rules, "orl").rules) == [rules[1]]


def test_tic_tac_toe_is_eight_lines_of_x():
    frame = pd.read_csv(ROOT / "examples/data/tic-tac-toe.csv")
    source = "eclat negations=true per_class=true min_support=0.01 min_confidence=0 max_length=3"
    rules = run(frame, frame.columns[-1], source, "orl effort=0.25").rules
    assert [(each.op, each.value) for rule in rules for each in rule.conditions] == [("==", "x")] * 24
