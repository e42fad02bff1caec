"""`scorecard` on the sets of suite/classes that have more than two classes, beside `orl` and scikit-learn's models."""

import logging
import warnings

import numpy as np
import pandas as pd
from common import arguments, timed
from scorecards import report
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rulekit

LEAST_CHANCE = np.finfo(float).eps  # as in scikit-learn's log loss


def measured(estimator, cells, labels, train, test):
    _, seconds = timed(lambda: estimator.fit(cells.iloc[train], labels[train]))
    chances = (estimator.predict_proba(cells.iloc[test]) * (labels[test, None] == estimator.classes_)).sum(axis=1)
    found = {
        "accuracy": 100 * np.mean(estimator.predict(cells.iloc[test]) == labels[test]),
        "log loss": -np.log(chances.clip(min=LEAST_CHANCE)).mean(),
        "seconds": seconds,
    }
    if (rules := getattr(estimator, "rules_", None)) is not None:
        found |= {"rules": len(rules), "conditions": rules.lengths.sum()}
    if isinstance(rules, rulekit.ClassScorecard):
        found["classes a rule"] = np.count_nonzero(rules.points) / len(rules)
    return found


def compare(path, options):
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    raw, labels = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
    encoded = pd.get_dummies(raw).astype(float).rename(columns=str)
    models = {"scorecard": (rulekit.ScorecardClassifier(), raw)}
    if not options.alone:
        logistic = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000))
        models["orl"] = rulekit.RuleListClassifier(), raw
        models |= {"forest": (RandomForestClassifier(random_state=0), encoded), "logistic": (logistic, encoded)}
    for train, test in StratifiedKFold(3, shuffle=True, random_state=options.seed).split(raw, labels):
        yield pd.DataFrame({name: measured(*each, labels, train, test) for name, each in models.items()}).T


if __name__ == "__main__":
    options = arguments(
        __doc__,
        seed={"type": int, "default": 1, "help": "the seed of the folds"},
        alone={"action": "store_true", "help": "leave out the peers"},
    )
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", UserWarning)  # of classes with under three rows
    paths = sorted((options.data / "suite" / "classes").glob("*.csv"))
    paths = [path for path in paths if pd.read_csv(path).iloc[:, -1].nunique() > 2]
    next(compare(paths[0], options))  # imports and compiles
    sets = []
    for path in paths:
        sets.append(pd.concat(compare(path, options)).groupby(level=0, sort=False).mean())
        report(path.stem, sets[-1:])
    report("ALL mean", sets)
