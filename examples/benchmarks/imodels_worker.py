"""Run by scorecards.py under a Python that has imodels: fits one peer on a saved fold, and saves its predictions."""

import sys
import time
import warnings

import imodels
import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression

warnings.simplefilter("ignore")
fold_path, result_path, peer, size = *sys.argv[1:4], int(sys.argv[4])
fold = np.load(fold_path)
is_number = bool(fold["is_number"])
if peer == "figs":
    model = (imodels.FIGSRegressor if is_number else imodels.FIGSClassifier)(max_rules=size, random_state=0)
else:  # without cv it takes the least regularisation that keeps to max_rules, and so uses as many rules as it may
    kind = imodels.RuleFitRegressor if is_number else imodels.RuleFitClassifier
    model = kind(max_rules=size, include_linear=False, cv=False, random_state=0)
outcomes = fold["outcomes"]
centre, spread = (outcomes.mean(), outcomes.std()) if is_number else (0, 1)  # RuleFit's penalties assume a scale near 1
started = time.perf_counter()
model.fit(fold["train"], (outcomes - centre) / spread if is_number else outcomes)
seconds = time.perf_counter() - started
rules, test = size if peer == "figs" else len(model.rules_), fold["test"]
if peer == "refitted":  # the penalty that leaves RuleFit so few rules also shrinks their weights far too much
    chosen = [rule.rule for rule in model.rules_without_feature_names_]
    train, test = (model.transform(rows, chosen) for rows in (fold["train"], test))
    model = (LinearRegression if is_number else LogisticRegression)().fit(train, (outcomes - centre) / spread)
predictions = centre + spread * model.predict(test) if is_number else model.predict_proba(test)[:, 1]
np.savez(result_path, predictions=predictions, seconds=seconds, rules=rules)
