"""achievability beside one scikit-learn CategoricalNB for each rule, on generated tables of 12 columns."""

import numpy as np
from common import alone, generated_table, peak_megabytes, timed
from sklearn.naive_bayes import CategoricalNB

import rulekit
from rulekit_plugins.selectors.achievability import Achievability

RULES = 1000
DOMAIN = {
    "columns": {"c0": "actionable", "c1": {"order": list("abcde")}, "c2": "actionable", "x0": {"order": "increasing"}},
    "change": [{"column": "c1", "when": "x5 <= 1", "cost": "difficult", "effects": {"x3": {"add": 0.5}}}],
}


def peer_seconds(table, rules):
    """Fitting on the covered rows and judging those that fit the stable conditions, from ready-made codes."""
    columns = [table.column(name) for name in table.features]
    codes = np.column_stack([np.searchsorted(table.cuts(c.name), c.data) if c.is_ordered else c.codes for c in columns])
    total = 0.0
    for rule, covered in zip(rules, table.coverage(rules).matrix(), strict=True):
        stable = rulekit.Rule([c for c in rule.conditions if c.column not in DOMAIN["columns"]], rule.then)
        rows = table.coverage(rulekit.RuleSet.from_rules([stable])).matrix()[0] & ~covered & (table.labels == 0)
        others = ~np.isin(table.features, [condition.column for condition in rule.conditions])
        train, labels, test = codes[covered][:, others], table.labels[covered], codes[rows][:, others]
        model = CategoricalNB(min_categories=codes.max(axis=0)[others] + 1)
        total += timed(lambda: model.fit(train, labels).predict_proba(test))[1]  # noqa: B023
    return total


def measure(rows):
    frame, rng = generated_table(rows, 6, 6), np.random.default_rng(0)
    pool = (
        rulekit.Chain("eclat classes=yes min_support=0.005 min_confidence=0").run(frame[:20_000], "y", quiet=True).rules
    )
    rules = pool.take(rng.choice(np.flatnonzero(pool.uses(DOMAIN["columns"])), RULES, replace=False))
    selector = Achievability(domain=DOMAIN, positive="yes")
    selector.select(rules, rulekit.Table(frame[:2000], "y"), rulekit.Context(quiet=True))  # compiles
    table = rulekit.Table(frame, "y")
    table.check()  # types the cells, which neither side is timed on
    _, seconds = timed(lambda: selector.select(rules, table, rulekit.Context(quiet=True)), 3)
    megabytes = peak_megabytes()
    return seconds, megabytes, peer_seconds(table, rules.take(range(50))) * RULES / 50


if __name__ == "__main__":
    results = {rows: alone(measure, rows) for rows in (100_000, 1_000_000)}
    for rows, (seconds, megabytes, peer) in results.items():
        print(
            f"{rows:,} rows, {RULES:,} rules: {seconds:.2f} s, {megabytes:.0f} MB; "
            f"CategoricalNB {peer:.1f} s, {peer / seconds:.0f}x"
        )
    print(f"ten times the rows take {results[1_000_000][0] / results[100_000][0]:.1f} times as long")
