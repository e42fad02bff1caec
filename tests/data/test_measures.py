"""Measures against mlxtend and SciPy."""

import numpy as np
import pandas as pd
import pytest
from mlxtend.frequent_patterns import apriori, association_rules
from scipy import stats

import rulekit
from helpers import component, run

BASKETS = pd.DataFrame(np.random.default_rng(0).random((80, 5)) < 0.5, columns=list("abcde")).assign(
    f=lambda d: d.a | d.b
)


def test_measures_equal_mlxtend_and_scipy():
    theirs = association_rules(apriori(BASKETS, 0.05, use_colnames=True), len(BASKETS), min_threshold=0)
    result = run(BASKETS, None, component("file", rules=theirs))
    counts = result.table.coverage(result.rules).counts()
    for name in ("support", "confidence", "lift", "leverage", "conviction"):
        assert counts.measure(name) == pytest.approx(theirs[name].to_numpy()), name
    assert counts.measure("coverage") == pytest.approx(theirs["antecedent support"].to_numpy())
    tables = [
        [[b, a - b], [c - b, 80 - a - c + b]]
        for a, b, c in zip(counts.covered, counts.correct, counts.then, strict=True)
    ]
    assert counts.measure("p_value") == pytest.approx([stats.fisher_exact(each, "greater").pvalue for each in tables])


def test_corrections():
    p_values = np.array([0.04, 0.001, 0.03, 0.5])
    assert rulekit.adjust_p_values(p_values, "fdr") == pytest.approx(stats.false_discovery_control(p_values))
    assert rulekit.adjust_p_values(p_values, "bonferroni") == pytest.approx([0.16, 0.004, 0.12, 1])
    assert rulekit.adjust_p_values(p_values, "holm") == pytest.approx([0.09, 0.004, 0.09, 0.5])


def test_a_rule_that_covers_nothing_has_defined_measures():
    counts = rulekit.Table(BASKETS).coverage(rulekit.parse_rules("IF a = true AND f = false THEN c = true")).counts()
    assert {name: counts.measure(name)[0] for name in rulekit.MEASURES} == {
        **dict.fromkeys(rulekit.MEASURES, 0),
        "p_value": 1,
    }
