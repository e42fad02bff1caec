"""What counts as drift, and what must not. examples/benchmarks/drift.py measures the rates."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rulekit
from helpers import select
from rulekit.auditing import drift
from rulekit.auditing.scores import Sample, proportion
from typed_models import TEXTS, rows_for, rows_of_lines, trained


def named(result, *kinds):
    return [change.column or change.rule for change in result.drift if change.kind in kinds]


def as_an_older_file(rules):
    older = copy.copy(rules)
    older.training = None
    return older


@pytest.mark.parametrize("kind", TEXTS)
def test_a_like_batch_passes_and_a_spoiled_column_is_named(kind):
    rules, frame = trained(kind, 2000), rows_for(kind, 1, 500)
    assert rulekit.audit(rules, frame).drifted is False
    for cells, change in ((frame["size"] * 100, "unfamiliar"), (frame["size"] / 100, "values"), (None, "blank")):
        result = rulekit.audit(rules, frame.assign(size=cells))
        assert named(result, change) == list(result.columns.index[result.columns["drifted"]]) == ["size"]
    assert "the column 'size'" in result.document.lead[0]


@pytest.mark.parametrize("kind", ["set", "list", "card", "means"])
def test_an_older_file_names_the_column_by_the_rules_that_moved(kind):
    rules, frame = as_an_older_file(trained(kind, 2000)), rows_for(kind, 1, 500)
    assert rulekit.audit(rules, frame).drifted is False
    for cells in (frame["size"] / 100, None):
        assert named(rulekit.audit(rules, frame.assign(size=cells)), "suspect") == ["size"]


def test_a_rescaled_column_is_named_though_its_rule_is_rare():
    rng = np.random.default_rng(0)
    old, new = (
        pd.DataFrame({"amount": rng.lognormal(4, 1, rows), "y": rng.choice(["a", "b"], rows)}) for rows in (2000, 100)
    )
    rules = select(old, "y", "IF amount > 900 THEN y = b\nELSE y = a").rules
    assert named(rulekit.audit(rules, new.assign(amount=new["amount"] / 100)), "values") == ["amount"]
    assert not {each.value for each in rules.training.conditions} & set(old["amount"])


@pytest.mark.parametrize("kind", ["list", "means"])
def test_a_rule_whose_rate_or_mean_halves_is_named(kind):
    rules, frame = trained(kind, 2000), rows_for(kind, 1, 2000)
    rows = rows_of_lines(rules, frame)[0]
    halved = (
        frame["y"].mask(rows, frame["y"] / 2)
        if kind == "means"
        else frame["y"].mask(rows & (frame.index % 2 == 0), "b")
    )
    result = rulekit.audit(rules, frame.assign(y=halved))
    assert named(result, "rate", "mean") == [1] and "of rule 1" in result.document.lead[0]


def counted_rows(rule_rows, rule_hits, other_rows, other_hits):
    counts = [rule_hits, rule_rows - rule_hits, other_hits, other_rows - other_hits]
    return pd.DataFrame({"x": [1, 1, 0, 0], "y": ["b", "a", "b", "a"], "n": counts})


@pytest.mark.parametrize(
    ("training", "now", "drifts"),
    [
        ((10**6, 500_000, 10**6, 10**5), (10**6, 470_000, 10**6, 10**5), False),  # beyond chance, and small
        ((10**6, 500_000, 10**6, 10**5), (10, 2, 10, 1), False),  # large, and within the batch's chance
        ((20, 16, 200, 20), (45_000, 25_000, 450_000, 45_000), False),  # large, and within that of training
        ((2000, 1600, 20_000, 2000), (45_000, 25_000, 450_000, 45_000), True),
    ],
)
def test_a_change_must_be_both_large_and_beyond_chance(training, now, drifts):
    rules = select(counted_rows(*training), "y", "IF x = 1 THEN y = b\nELSE y = a", count="n").rules
    assert rulekit.audit(rules, counted_rows(*now)).drifted is drifts


def test_a_column_of_many_rare_values_may_show_new_ones():
    rng = np.random.default_rng(0)
    old, new = (
        pd.DataFrame({"code": rng.zipf(1.3, rows).astype(str), "y": rng.choice(["a", "b"], rows)})
        for rows in (80, 20_000)
    )
    model = select(old, "y", "IF code = 1 THEN y = b\nELSE y = a", nominal="code").rules
    result = rulekit.audit(model, new)
    assert result.columns["unfamiliar_share"]["code"] > 0.2 and result.drifted is False


def test_the_tests_agree_with_scipy():
    old, new = proportion(30, 30, 100, 100), proportion(90, 90, 500, 500)
    expected = stats.chi2_contingency([[30, 70], [90.5, 409.5]], correction=False, lambda_="log-likelihood").pvalue
    assert drift.proportions_differ(old, new) == pytest.approx(expected)
    counts = np.array([[30, 50, 20], [90, 310, 100]])
    assert drift.bins_differ(*counts) == pytest.approx(stats.chi2_contingency(counts, lambda_="log-likelihood").pvalue)
    old, new = (Sample(*np.array([[mean], [rows], [rows], [4.0]])) for mean, rows in ((10, 400), (10.3, 900)))
    assert drift.means_differ(old, new, 4) == pytest.approx(
        stats.ttest_ind_from_stats(10, 2, 400, 10.3, 2, 900).pvalue, rel=0.05
    )


def test_evidence_allows_for_weights_that_go_with_the_outcome():
    rng = np.random.default_rng(0)
    hits = rng.binomial(1000, 0.02, 4000)
    rates = proportion(20 * hits, 400 * hits, 1000 + 19 * hits, 1000 + 399 * hits)
    assert np.mean(rates.value * (1 - rates.value) / rates.evidence) == pytest.approx(rates.value.var(), rel=0.1)
