"""The time of achievability on 1,000 rules, beside fitting histogram boosting to the same generated table."""

import numpy as np
from common import alone, generated_table, peak_megabytes, timed

import rulekit
from rulekit_plugins.selectors.achievability import Achievability

RULES = 1000
DOMAIN = {
    "columns": {"c0": "actionable", "c1": {"order": list("abcde")}, "c2": "actionable", "x0": {"order": "increasing"}},
    "change": [
        {"column": "c1", "when": "x5 <= 1", "cost": "difficult", "price": 9, "effects": {"x3": {"add": 0.5}}},
        {"column": "c0", "price": 4},
        {"column": "x0", "price": 6},
    ],
}


def ours(rows, max_p_value):
    """From the DataFrame to the actions, and from there to a plan for as many rows."""
    frame, rng = generated_table(rows, 6, 6), np.random.default_rng(0)
    miner = rulekit.Chain("eclat classes=yes min_support=0.005 min_confidence=0")
    pool = miner.run(frame[:20_000], "y", quiet=True).rules
    rules = pool.take(rng.choice(np.flatnonzero(pool.uses(DOMAIN["columns"])), RULES, replace=False))
    selector = Achievability(domain=DOMAIN, positive="yes", max_p_value=max_p_value)

    def actions(some):
        return selector.select(rules, rulekit.Table(some, "y"), rulekit.Context(quiet=True))

    actions(frame[:5000])  # compiles
    kept, seconds = timed(lambda: actions(frame))
    figures = f"{len(kept):,} actions, {peak_megabytes():.0f} MB"
    if max_p_value < 1:
        for options in ({"best": True}, {"budget": rows}):
            plan = rulekit.plan(kept, frame, **options)
            figures += f"; plan with {next(iter(options))} {timed(lambda: plan.summary)[1]:.1f} s"  # noqa: B023
        figures += f", {peak_megabytes():.0f} MB"
    return seconds, figures


def peer(rows):
    from sklearn.ensemble import HistGradientBoostingClassifier

    frame = generated_table(rows, 6, 6)
    features = frame.drop(columns="y").astype({f"c{number}": "category" for number in range(6)})
    return timed(lambda: HistGradientBoostingClassifier(random_state=0).fit(features, frame["y"]))[1]


if __name__ == "__main__":
    for rows in (100_000, 1_000_000):
        theirs = alone(peer, rows)
        for max_p_value in (0.01, 1):
            seconds, figures = alone(ours, rows, max_p_value)
            print(f"{rows:,} rows, max_p_value={max_p_value}: {seconds:.1f} s, {seconds / theirs:.2f} times", end=" ")
            print(f"the peer's {theirs:.1f} s; {figures}", flush=True)
