"""apriori and eclat, against enumeration, each other and mlxtend."""

import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from mlxtend.frequent_patterns import apriori, association_rules
from mlxtend.preprocessing import TransactionEncoder

import rulekit
from helpers import component, covered, random_frame, run, shared
from rulekit import Condition, Rule
from tiers import first_quick


def itemsets(table, longest, **kinds):
    """Each set of items from different columns, with its rows by the plain definition."""
    masks = {item: covered(table.frame, item) for item in rulekit.Items.of(table, **kinds).items}
    for size in range(1, longest + 1):
        for some in itertools.combinations(masks, size):
            if len({item[0].column for item in some}) == size:
                yield some, np.logical_and.reduce([masks[item] for item in some])


def passes(count, share, total):
    return count > 0 and count >= Fraction(str(share)) * int(total)


@pytest.mark.parametrize("seed", first_quick(range(12), 4))
def test_class_rules_equal_enumeration(seed):
    rng, frame = np.random.default_rng(seed), random_frame(seed, 100, classes=2 + seed % 2)
    weights = rng.integers(1, 4 if seed % 3 else 2, 100)
    options = {
        "min_support": rng.choice([0, 0.02, 0.1]),
        "min_confidence": rng.choice([0, 0.5, 0.6]),
        "max_length": 1 + seed % 3,
    }
    kinds = {"negations": seed % 4 == 1, "thresholds": seed % 4 == 3}
    table, expected = rulekit.Table(frame, "y", weights=weights), set()
    for (items, rows), label in itertools.product(itemsets(table, options["max_length"], **kinds), table.classes):
        of_class = weights * (frame["y"] == label).to_numpy()
        base = of_class.sum() if seed % 2 else weights.sum()
        if passes(of_class @ rows, options["min_support"], base) and passes(
            of_class @ rows, options["min_confidence"], weights @ rows
        ):
            expected.add(Rule(sum(items, ()), Condition("y", "==", label)))
    mined = list(run(table, sources=component("eclat", per_class=seed % 2, **options, **kinds)).rules)
    assert set(mined) == expected and len(mined) == len(expected)
    if seed % 2 == 0:
        assert list(run(table, sources=component("apriori", **options)).rules) == mined


@pytest.mark.parametrize("miner", ["apriori", "eclat"])
@pytest.mark.parametrize(("longest", "longest_then"), [(1, 1), (2, 1), (2, 2), (None, None)])
def test_general_rules_equal_enumeration(miner, longest, longest_then):
    table = rulekit.Table(random_frame(3, 50).drop(columns="ratio"))
    counts = {items: int(rows.sum()) for items, rows in itemsets(table, 5, zeros=False)}
    expected = {
        Rule(sum(left, ()), sum((item for item in items if item not in left), ()))
        for items, count in counts.items()
        for size in range(max(1, len(items) - (longest_then or 9)), min(len(items) - 1, longest or 9) + 1)
        for left in itertools.combinations(items, size)
        if passes(count, 0.06, 50) and passes(count, 0.4, counts[left])
    }
    source = component(miner, min_support=0.06, min_confidence=0.4, max_length=longest, max_then_length=longest_then)
    assert expected and set(run(table, sources=source).rules) == expected


def test_items():
    frame = pd.DataFrame({"c": ["a", "b", "c", None], "f": [0, 1, 1, 0], "n": [1, 2, 3, 3]})

    def items(**kinds):
        return ", ".join(map(rulekit.format_conditions, rulekit.Items.of(rulekit.Table(frame), **kinds).items))

    assert items(zeros=False) == "c = a, c = b, c = c, f = 1, n <= 1, 1 < n <= 2, n > 2"
    assert items(negations=True, thresholds=True) == (
        "c = a, c != a, c = b, c != b, c = c, c != c, f = 0, f = 1, n <= 1, n <= 2, n > 1, n > 2"
    )


@pytest.mark.parametrize("miner", ["apriori", "eclat"])
def test_a_rule_exactly_on_the_threshold_is_found(miner):
    frame = pd.DataFrame({"a": [True] * 7 + [False] * 18, "b": [True] * 7 + [False] * 18})
    assert len(run(frame, None, f"{miner} min_support=0.28").rules) == 2
    assert len(run(frame, "b", f"{miner} min_support=0.28 classes=true").rules) == 1


def test_apriori_refuses_weights_that_are_not_whole():
    with pytest.raises(rulekit.InputError, match="weights must be whole"):
        run(random_frame(0), "y", "apriori", weights=np.full(60, 0.5))


@pytest.mark.slow
def test_the_adult_reference():
    table = rulekit.read_table(shared("adult-nominal.csv"), "income")
    slow, fast = (run(table, sources=f"{miner} min_support=0.005 max_length=4").rules for miner in ("apriori", "eclat"))
    assert len(fast) == 18_661
    assert fast.to_frame().equals(slow.to_frame())
    assert len(run(table, sources="eclat min_support=0.005 max_length=4", selectors="non-redundant").rules) == 3_793


@pytest.mark.parametrize("miner", ["apriori", "eclat"])
def test_groceries_from_the_command_line_equal_mlxtend(command, miner):
    path = shared("groceries.basket")
    baskets = [[item.strip() for item in line.split(",")] for line in path.read_text().splitlines()]
    encoder = TransactionEncoder()
    frame = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
    theirs = association_rules(
        apriori(frame, 0.005, use_colnames=True, low_memory=True), len(frame), min_threshold=0.15 - 1e-12
    )
    command("run", path, "--source", f"{miner} min_support=0.005 min_confidence=0.15", "--out", "rules.json")
    ours = [
        tuple(frozenset(c.column for c in side) for side in (r.conditions, r.then))
        for r in rulekit.load_rules("rules.json")
    ]
    assert len(ours) > 1000
    assert set(ours) == set(zip(theirs["antecedents"], theirs["consequents"], strict=True))
