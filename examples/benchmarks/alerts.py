"""alerts beside Iguanas and a 9-leaf tree, on the sets of suite/risk with under 20% positives. Then planted fraud.

rulekit's times run from a DataFrame to the finished set, the pool and the curve included. The peers get one-hot
columns, with the training median in missing cells. The tree's recall is at the volume that alerts reached on the same
unseen rows: it flags its leaves from the riskiest down, and a part of the last.
"""

import json
import runpy
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, timed
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import rulekit

SETTINGS = arguments(
    __doc__,
    iguanas_python={"help": "a Python that has Iguanas 1.5; without one, it is left out"},
    sets={"nargs": "+", "help": "only these sets"},
)
REGISTRY = rulekit.Registry.discover()
BUDGETS = 0.01, 0.05


def fit(frame, options=""):
    return (
        rulekit.Chain(selectors=[f"alerts {options}"], registry=REGISTRY)
        .run(frame, frame.columns[-1], quiet=True)
        .rules
    )


def f1(flagged, actual):
    return 200 * (flagged & actual).sum() / (flagged.sum() + actual.sum())


def iguanas(train, labels, test):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "fold.npz", train=train, labels=labels, test=test)
        command = [SETTINGS.iguanas_python, Path(__file__).with_name("iguanas_worker.py"), Path(folder) / "fold.npz"]
        return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1])


def tree_recall(train, labels, test, actual, volume):
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=9, min_samples_leaf=20, random_state=0)
    risks = tree.fit(train, labels).predict_proba(test)[:, 1]
    flagged = risks >= np.append(np.inf, np.unique(risks)[::-1])[:, None]
    return 100 * np.interp(volume, flagged.mean(axis=1), flagged[:, actual].mean(axis=1))


def fold_figures(frame, is_positive, train, test):
    """A row of figures for each of the tables that are printed."""
    known, unseen, labels, actual = frame.iloc[train], frame.iloc[test], is_positive[train], is_positive[test]
    matrix = pd.get_dummies(frame.iloc[:, :-1]).astype(float)
    matrix = matrix.fillna(matrix.iloc[train].median()).to_numpy()
    cpu_started = time.process_time()
    rules, seconds = timed(lambda: fit(known))
    figures = {"rules": len(rules), "seconds": seconds, "CPU": time.process_time() - cpu_started}
    figures = {"F1": f1(rules.predict(unseen) == rules.positive, actual), **figures}
    if SETTINGS.iguanas_python:
        peer = iguanas(matrix[train], labels, matrix[test])
        figures |= {"Iguanas F1": f1(np.array(peer["flagged"], bool), actual), "its rules": peer["rules"]}
        figures |= {"its seconds": peer["seconds"], "its CPU": peer["cpu"]}
    yield {"table": "The best F1", **figures}
    for budget in BUDGETS:
        rules = fit(known, f"max_rate={budget}")
        flagged, training_rate = (
            rules.predict(unseen) == rules.positive,
            (rules.predict(known) == rules.positive).mean(),
        )
        assert training_rate <= budget
        yield {
            "table": f"max_rate={budget}, never exceeded on the training rows",
            "training %": 100 * training_rate,
            "unseen %": 100 * flagged.mean(),
            "recall": 100 * flagged[actual].mean(),
            "tree's recall": tree_recall(matrix[train], labels, matrix[test], actual, flagged.mean()),
            "rules": len(rules),
        }


payments = runpy.run_path(str(Path(__file__).parent.parent / "fraud_alerts.py"))["payments"]
fit(payments(20_000, 0))  # compiles
results = []
for path in sorted((SETTINGS.data / "suite/risk").glob("*.csv")):
    frame = pd.read_csv(path)
    is_positive = (frame.iloc[:, -1] == frame.iloc[:, -1].value_counts().idxmin()).to_numpy()
    if is_positive.mean() < 0.2 and path.stem in (SETTINGS.sets or [path.stem]):
        for train, test in StratifiedKFold(3, shuffle=True, random_state=1).split(frame, frame.iloc[:, -1]):
            results += [{"set": path.stem, **row} for row in fold_figures(frame, is_positive, train, test)]
for title, rows in pd.DataFrame(results).groupby("table", sort=False):
    means = rows.drop(columns="table").dropna(axis=1).groupby("set").mean()
    means.loc["mean"] = means.mean()
    print(f"{title}\n{means.round(2).to_string()}\n")

for seed in range(0, 10, 2):
    known, later = payments(100_000, seed), payments(100_000, seed + 1)
    rules, seconds = timed(lambda known=known: fit(known))
    flagged, is_fraud = rules.predict(later) == "yes", later["fraud"] == "yes"
    print(
        f"planted fraud at {is_fraud.mean():.2%}: {len(rules)} rules in {seconds:.1f} s, with "
        f"{is_fraud[flagged].mean():.1%} precision and {flagged[is_fraud].mean():.1%} recall on new rows"
    )
