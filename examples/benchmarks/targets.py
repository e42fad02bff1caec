"""Generated costs in which some rows are huge, from a real group or at random.

Seeds 0 to 4 are those that the defaults were tuned on, and others confirm them. A group passes if the predictions for
its rows, and those for all rows, add up to within 5% of the real totals. Strays pass if the total does, the rules are
those of the table without them, and a note names the largest.
"""

import argparse
import itertools

import numpy as np
import pandas as pd

import rulekit

GROUPS = ["value", "threshold", "pair", "half", "negative", "several", "wide", "fixed", "weights", "counts", "mixed"]
STRAYS = ["strays", "wide strays"]
USUAL = ["normal", "skewed", "mostly 0", "long tail"]
HUGE, TOLERANCE = 250_000, 0.05


def generated(kind, usual, share, rows, seed):
    """The frame, its data options, the rows of each real group, and the strays."""
    rng = np.random.default_rng([seed, rows, round(1000 * share), (GROUPS + STRAYS).index(kind), USUAL.index(usual)])
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "region": rng.choice(list("NESW"), rows),
            "procedure": rng.choice(["visit", "scan", "therapy"], rows).astype(object),
            "dose": rng.permutation(rows) / rows,
            "stay": rng.permutation(rows) / rows,
        }
    )
    level = 300 + 150 * (frame["age"] > 50) + 80 * (frame["region"] == "N")
    costs = {
        "normal": level + rng.normal(0, 60, rows),
        "skewed": level * rng.lognormal(0, 1, rows),
        "long tail": level * rng.lognormal(0, 1.5, rows),
        "mostly 0": level * rng.lognormal(0, 0.7, rows) * (rng.random(rows) < 0.2),
    }[usual].to_numpy(copy=True)

    size, order = round(share * rows), rng.permutation(rows)
    huge = HUGE * (rng.lognormal(-1, 1.5, rows) if "wide" in kind else rng.normal(1, 0.1 * (kind != "fixed"), rows))
    groups, strays, options = [order[:size]], order[:0], {}
    if kind in STRAYS:
        groups, strays = [], order[:size]
    elif kind == "threshold":
        groups = [np.flatnonzero(frame["dose"] >= 1 - share)]
    elif kind == "pair":
        groups = [frame[frame["region"] == "S"].nlargest(size, "stay").index.to_numpy()]
    else:
        groups = [order[: 2 * size]] if kind == "half" else groups
        frame.loc[groups[0], "procedure"] = "transplant"
    if kind == "several":
        groups += [order[size : 2 * size]]
        frame.loc[groups[1], "procedure"] = "dialysis"
        huge[groups[1]] /= 3
    elif kind == "mixed":
        strays = order[size : 2 * size]
    elif kind == "weights":
        frame["w"], options = rng.lognormal(0, 0.7, rows), {"weight": "w"}
    elif kind == "counts":
        frame["w"], options = rng.integers(1, 4, rows), {"count": "w"}
    far = order[:size] if kind == "half" else np.concatenate([*groups, strays])
    costs[far] = huge[far] * (-1 if kind == "negative" else 1)
    return frame.assign(cost=costs.round(2)), options, groups, strays


def measured(chain, kind, *settings):
    frame, options, groups, strays = generated(kind, *settings)
    run = chain.run(frame, "cost", quiet=True, **options)
    weights = frame["w"].to_numpy() if options else 1
    predicted, actual = run.rules.predict(frame) * weights, frame["cost"].to_numpy() * weights
    errors = [abs(predicted[rows].sum() / actual[rows].sum() - 1) for rows in [slice(None), *groups]]
    passes = max(errors) <= TOLERANCE
    if not groups:
        without = chain.run(frame.drop(index=strays), "cost", quiet=True).rules
        largest = f"in data row {frame['cost'].idxmax() + 1}"
        passes &= [rule.conditions for rule in run.rules] == [rule.conditions for rule in without]
        passes &= any(largest in note for note in run.notes)
    return {"passes": passes, "total error": errors[0], "group error": max(errors[1:], default=np.nan)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[5])
    parser.add_argument("--rows", type=int, nargs="+", default=[3000, 10_000])
    parser.add_argument("--shares", type=float, nargs="+", default=[0.002, 0.01, 0.05])
    parser.add_argument("--kinds", nargs="+", default=GROUPS + STRAYS)
    parser.add_argument("--source", default="boost")
    given = parser.parse_args()
    chains = {name: rulekit.Chain(given.source, name) for name in ("scorecard", "risk")}
    grid = list(itertools.product(chains, given.kinds, USUAL, given.shares, given.rows, given.seeds))
    index = pd.MultiIndex.from_tuples(grid, names=["selector", "kind", "usual", "share", "rows", "seed"])
    results = pd.DataFrame([measured(chains[name], *settings) for name, *settings in grid], index)
    summary = results.groupby(["selector", "kind"], sort=False).agg(
        tables=("passes", "size"),
        passed=("passes", "sum"),
        worst_total=("total error", "max"),
        worst_group=("group error", "max"),
    )
    print(summary.to_string(float_format="{:.1%}".format))
    print(f"\n{results['passes'].sum()} of {len(results)} passed.")
    if not results["passes"].all():
        print(results[~results["passes"]].to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
