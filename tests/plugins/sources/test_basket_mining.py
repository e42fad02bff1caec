"""On sparse baskets, miners equal brute force, and counts and selectors equal those of the same rows as a table."""

import numpy as np
import pytest

import rulekit
from helpers import component, random_frame, run, shared
from rulekit import Condition, Rule, RuleSet, Summand, Table
from shops import dense, plain_rules, shop, sides
from tiers import first_quick

SEARCH = "rulekit_plugins.sources.eclat.itemsets."
ROUTES = {
    "bitsets": {SEARCH + "_DENSE_SHARE": 0},
    "projected to bitsets": {SEARCH + "_DENSE_SHARE": 1},
    "lists all the way": {SEARCH + "_DENSE_SHARE": 1, SEARCH + "_PROJECTION_COST": -(2**60)},
    "little room, many tasks": {
        SEARCH + "_DENSE_SHARE": 1,
        SEARCH + "_FIRST_ROOM": 2,
        SEARCH + "_CELLS_A_TASK": 10,
        "rulekit_plugins.sources.eclat.associations._FIRST_ROOM": 2,
        "rulekit_plugins.sources.eclat.associations._NODES_A_TASK": 5,
    },
    "apriori": {},
    "apriori, a call for each part": {"rulekit_plugins.sources.apriori._PARTNERS_A_CALL": 0},
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("seed", first_quick(range(8), 3))
def test_rules_and_their_counts_equal_brute_force(monkeypatch, route, seed):
    for name, value in ROUTES[route].items():
        monkeypatch.setattr(name, value)
    rng, miner = np.random.default_rng(seed), "apriori" if "apriori" in route else "eclat"
    baskets = shop(seed, rng.choice([30, 64, 200]), rng.choice([5, 12, 70]) if miner == "eclat" else 9)
    baskets = [sorted(basket)[:7] for basket in baskets]  # brute force tries every subset
    weights = [
        None,
        rng.integers(0, 4, len(baskets)),
        rng.integers(1, 9, len(baskets)) / (4 if miner == "eclat" else 1),
    ][seed % 3]
    limits = rng.choice([0.02, 0.05]), rng.choice([0, 0.5, 0.7]), int(rng.integers(1, 4)), int(rng.integers(1, 3))
    source = component(
        miner, **dict(zip(("min_support", "min_confidence", "max_length", "max_then_length"), limits, strict=True))
    )
    result = run(baskets, None, source, weights=weights)
    rules, expected = result.rules, plain_rules(baskets, *limits, None if weights is None else weights.tolist())
    counts = zip(rules.measures["covered"].tolist(), rules.measures["correct"].tolist(), strict=True)
    assert expected and len(rules) == len(expected) and dict(zip(sides(rules), counts, strict=True)) == expected
    again = result.table.coverage(rules.in_canonical_order()).counts()
    assert list(rules.in_canonical_order()) == list(rules) and again.measure("lift") == pytest.approx(
        rules.measures["lift"]
    )


@pytest.mark.parametrize("route", ["bitsets", "projected to bitsets", "lists all the way"])
def test_an_itemset_has_one_item_of_each_column(monkeypatch, route):
    table, source = (
        Table(random_frame(0)),
        "eclat min_support=0.2 negations=true thresholds=true max_length=2 max_then_length=2",
    )
    items = rulekit.Items.of(table, negations=True, thresholds=True)
    cells = table.coverage(items.association_rules(*[np.arange(len(items))[:, None]] * 2)).matrix()
    baskets = [[str(items.items[item][0]) for item in np.flatnonzero(row)] for row in cells.T]
    free = run(baskets, None, "eclat min_support=0.2 max_length=2 max_then_length=2").rules
    column = {str(item[0]): item[0].column for item in items.items}
    expected = {(a, b) for a, b in sides(free) if len({column[text] for text in a | b}) == len(a | b)}
    for name, value in ROUTES[route].items():
        monkeypatch.setattr(name, value)
    found = [
        tuple(frozenset(map(str, side)) for side in (r.conditions, r.then)) for r in run(table, sources=source).rules
    ]
    assert len(expected) > 100 and sorted(map(hash, found)) == sorted(map(hash, expected))


def test_the_number_of_threads_changes_nothing(monkeypatch):
    baskets, frames = shop(0, 3000, 40), []
    for threads in "13":
        monkeypatch.setenv("RULEKIT_THREADS", threads)
        frames.append(run(baskets, None, "eclat min_support=0.003", weights=np.linspace(0.1, 1, 3000)).rules.to_frame())
    assert len(frames[0]) > 1000 and frames[0].equals(frames[1])


@pytest.mark.parametrize("miner", ["eclat", "apriori"])
@pytest.mark.parametrize(("baskets", "options"), [([range(40)] * 2, "max_length=none"), (shop(0), "max_candidates=50")])
def test_too_many_rules_are_refused(miner, baskets, options):
    with pytest.raises(rulekit.InputError, match="too many candidates"):
        run(baskets, None, f"{miner} {options}")


@pytest.mark.parametrize("miner", ["eclat", "apriori"])
def test_no_frequent_item(miner):
    result = run(shop(0), None, f"{miner} min_support=0.99")
    assert not len(result.rules) and "Lower its min_support" in result.report("text") and result.report("html")


@pytest.mark.parametrize("seed", range(6))
def test_counting_equals_that_of_a_dense_table(seed):
    rng, baskets = np.random.default_rng(seed), shop(seed, 130 + seed)
    weights = rng.random(len(baskets)) + 0.1 if seed % 2 else None
    tables = Table(baskets, weights=weights), Table(dense(baskets), weights=weights)

    def side(least):
        names = rng.choice(tables[0].features, rng.integers(least, 4), replace=False)
        return [Condition(str(name), "==", seed < 4 or rng.random() < 0.7) for name in names]

    rules = RuleSet.from_rules(Rule(side(0), side(1)) for _ in range(60))
    summands = [Summand(), Summand([Condition("i0", "==", False)], rng.random(len(baskets))), Summand(times="i1")]
    some, answers = np.append(rng.permutation(len(baskets))[:70], -1), []
    for table in tables:
        coverage, counts = table.coverage(rules), table.coverage(rules).counts()
        answers.append(
            [
                *(counts.covered, counts.correct, counts.then, coverage.first(), coverage.matrix(correct=True)),
                *(coverage.sums(summands, first=first).by_rule for first in (False, True)),
                *(coverage.row_lists(rows, correct=True).toarray() for rows in (slice(None), slice(9, 80))),
                rulekit.unpack_bits(coverage.bits_on(some), len(some)),
                table.take(some[:-1]).coverage(rules).counts().correct,
            ]
        )
    for ours, theirs in zip(*answers, strict=True):
        assert ours.astype(float) == pytest.approx(theirs.astype(float))


@pytest.mark.parametrize(
    ("source", "selector"),
    [
        *(("eclat min_support=0.03", each) for each in ("rrs", "non-redundant", "shorten", "segments")),
        ("eclat min_support=0.03", "filter max_p_value=0.2 without=i3 top=9 by=lift"),
        ("eclat min_support=0.1 negations=true max_length=2 max_then_length=1", "rrs"),
        ("frontier", None),
        ("frontier max_then_length=2 max_length=2 eta=0.7", None),
        ("frontier negations=true max_length=2", None),
    ],
)
@pytest.mark.parametrize("counted", first_quick([True, False], 1))
def test_stages_give_what_they_give_on_a_dense_table(monkeypatch, source, selector, counted):
    monkeypatch.setattr("rulekit_plugins.sources.frontier._PURCHASES_A_BLOCK", 90)
    monkeypatch.setattr("rulekit_plugins.selectors.rrs.terms._PAIRS_A_BLOCK", 5000)
    baskets = shop(2, 600, 25)
    counts = np.random.default_rng(0).integers(1, 4, 600) if counted else None
    ours, theirs = (run(data, None, source, selector, counts=counts).rules for data in (baskets, dense(baskets)))
    assert len(ours) and list(ours) == list(theirs) and ours.measures.keys() == theirs.measures.keys()
    for name, values in ours.measures.items():
        assert values == pytest.approx(theirs.measures[name]), name


@pytest.mark.parametrize("source", ["eclat max_length=2", None])
def test_an_item_can_be_the_target(source):
    baskets = shop(3, 400, 6)
    ours, theirs = (run(data, "i1", source).rules for data in (baskets, dense(baskets)))
    assert len(ours) and list(ours) == list(theirs)
    if ours.decides:
        assert ours.predict(baskets).tolist() == theirs.predict(dense(baskets)).tolist()
        assert list(rulekit.parse_rules("\n".join([*ours.rule_lines, *ours.closing_lines]))) == list(ours)


def test_the_retail_reference():
    rules = run(shared("retail.dat.gz"), None, "eclat min_support=0.0005 max_length=4 max_then_length=1").rules
    assert len(rules) == 15_312  # as pyfim finds
