"""The default chain on the sets of suite/classes, beside a tuned tree and scikit-learn's default random forest.

Sorted by name, the first, third and so on are the sets that the defaults were tuned on. The others confirm them.
"""

import numpy as np
import pandas as pd
from common import arguments, timed
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import rulekit

CHAIN = rulekit.Chain()
LEAVES = [2, 3, 4, 6, 8, 12, 16, 24, 32]


def tuned_tree(matrix, labels):
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_leaf_nodes": LEAVES}, cv=folds)
    return search.fit(matrix, labels).best_estimator_


def compare(frame, train, test):
    target = frame.columns[-1]
    labels, encoded = frame[target].to_numpy(), pd.get_dummies(frame.drop(columns=target)).to_numpy(float)
    run, seconds = timed(lambda: CHAIN.run(frame.iloc[train], target, quiet=True))
    forest, forest_seconds = timed(lambda: RandomForestClassifier(random_state=0).fit(encoded[train], labels[train]))
    tree = tuned_tree(encoded[train], labels[train])
    return {
        "rulekit": 100 * np.mean(run.rules.predict(frame.iloc[test]) == labels[test]),
        "rules": len(run.rules),
        "conditions": run.rules.lengths.sum(),
        "proved": 100 * (run.stages[-1].facts["status"] == "optimal"),
        "tree": 100 * tree.score(encoded[test], labels[test]),
        "leaves": tree.get_n_leaves(),
        "forest": 100 * forest.score(encoded[test], labels[test]),
        "seconds": seconds,
        "forest_seconds": forest_seconds,
    }


def cross_validated(path, seed):
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    folds = StratifiedKFold(3, shuffle=True, random_state=seed).split(frame, frame.iloc[:, -1])
    return pd.DataFrame([compare(frame, train, test) for train, test in folds]).mean()


def report(name, results):
    """Means over the sets. The time ratio's is geometric."""
    ratio = np.exp(np.log(results["seconds"] / results["forest_seconds"]).mean())
    mean = results.mean()
    print(
        f"{name:<16} rulekit {mean.rulekit:6.2f}%, {mean.rules:4.1f} rules, {mean.conditions:4.1f} conditions, "
        f"{mean.proved:3.0f}% proved | tree {mean.tree:6.2f}%, {mean.leaves:4.1f} leaves | "
        f"forest {mean.forest:6.2f}% | {mean.seconds:.2f} s, time ratio {ratio:.2f}",
        flush=True,
    )


if __name__ == "__main__":
    options = arguments(
        __doc__,
        part={"choices": ["tuning", "confirming"], "help": "run only these sets"},
        seed={"type": int, "default": 1, "help": "the seed of the folds"},
    )
    paths = sorted((options.data / "suite/classes").glob("*.csv"))
    parts = {"tuning": paths[::2], "confirming": paths[1::2]}
    cross_validated(paths[0], options.seed)  # compiles
    finished = []
    for part in [options.part] if options.part else parts:
        rows = []
        for path in parts[part]:
            rows.append(cross_validated(path, options.seed))
            report(path.stem, pd.DataFrame(rows[-1:]))
        report(f"{part.upper()} mean", pd.DataFrame(rows))
        finished += rows
    if not options.part:
        report("ALL mean", pd.DataFrame(finished))
