"""The selector `risk` on suite/risk and suite/numbers, beside a tree of its size and scikit-learn's default forest.

Sorted by name, the first, third and so on of each folder are the sets that the defaults were tuned on. The others
confirm them. Fit times include reading the frame and growing the candidates.
"""

import logging

import numpy as np
import pandas as pd
from common import arguments, timed
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulekit

CHAINS = {"falling": rulekit.Chain(selectors="risk"), "free": rulekit.Chain(selectors="risk falling=false")}
PEERS = {
    "risk": {
        "tree": DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=9, min_samples_leaf=20, random_state=0),
        "forest": RandomForestClassifier(random_state=0),
    },
    "numbers": {
        "tree": DecisionTreeRegressor(max_leaf_nodes=13, min_samples_leaf=10, random_state=0),
        "forest": RandomForestRegressor(random_state=0),
    },
}


def scores(folder, model, rows, outcomes):
    if folder == "numbers":
        return {"100 R2": 100 * r2_score(outcomes, model.predict(rows))}
    classes = model.classes if isinstance(model, rulekit.RuleSet) else model.classes_
    happened, chances = outcomes == classes[1], model.predict_proba(rows)[:, 1]
    return {"AUC": 100 * roc_auc_score(happened, chances), "log loss": log_loss(happened, chances)}


def compare(folder, frame, train, test):
    """A row of figures for each model."""
    target, results = frame.columns[-1], {}
    outcomes, encoded = frame[target].to_numpy(), pd.get_dummies(frame.drop(columns=target)).to_numpy(float)
    for name, chain in CHAINS.items():
        run, seconds = timed(lambda chain=chain: chain.run(frame.iloc[train], target, quiet=True))
        size = {"rules": len(run.rules), "conditions": run.rules.lengths.sum()}
        results[name] = scores(folder, run.rules, frame.iloc[test], outcomes[test]) | size | {"seconds": seconds}
    for name, peer in PEERS[folder].items():
        model, seconds = timed(lambda peer=peer: peer.fit(encoded[train], outcomes[train]))
        results[name] = scores(folder, model, encoded[test], outcomes[test]) | {"seconds": seconds}
    return pd.DataFrame.from_dict(results, orient="index")


def cross_validated(folder, path, seed):
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    splitter = (KFold if folder == "numbers" else StratifiedKFold)(3, shuffle=True, random_state=seed)
    return mean_of([compare(folder, frame, *rows) for rows in splitter.split(frame, frame.iloc[:, -1])])


def mean_of(results):
    return pd.concat(results).groupby(level=0, sort=False).mean()


def report(title, results):
    """Means over the sets. That of the time over the forest's is geometric."""
    log_ratios = mean_of([np.log(each["seconds"] / each.loc["forest", "seconds"]) for each in results])
    means = mean_of(results).assign(**{"time ratio": np.exp(log_ratios)})
    print(means.rename_axis(columns=f"{title:<16}").to_string(float_format="{:.3f}".format, na_rep=""), flush=True)


if __name__ == "__main__":
    options = arguments(
        __doc__,
        folder={"choices": list(PEERS), "help": "run only this folder of the suite"},
        part={"choices": ["tuning", "confirming"], "help": "run only these sets"},
        seed={"type": int, "default": 1, "help": "the seed of the folds"},
    )
    logging.disable(logging.WARNING)  # of test cells that are unlike any in training
    for folder in [options.folder] if options.folder else PEERS:
        paths = sorted((options.data / "suite" / folder).glob("*.csv"))
        parts, finished = {"tuning": paths[::2], "confirming": paths[1::2]}, []
        first = pd.read_csv(paths[0])
        CHAINS["falling"].run(first, first.columns[-1], quiet=True)  # compiles
        for part in [options.part] if options.part else parts:
            results = []
            for path in parts[part]:
                results.append(cross_validated(folder, path, options.seed))
                report(path.stem, results[-1:])
            report(f"{part.upper()} mean", results)
            finished += results
        if not options.part:
            report("ALL mean", finished)
