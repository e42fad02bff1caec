"""Run by alerts.py under a Python that has Iguanas: fits each saved fold, and prints its results as a line of JSON."""

import json
import sys
import time

import numpy as np
import polars as pl
from iguanas.ruleset_classifier import RulesetClassifier
from xgboost import XGBClassifier


def fitted(rows, labels):
    model = RulesetClassifier(
        estimator=XGBClassifier(n_estimators=50, max_depth=3, random_state=0),
        scale_pos_weights=np.geomspace(1, 32, 5),
        ranking_metric="f1",
        max_rules=8,
        metric_thresholds=[{"name": "precision", "operator": ">=", "value": float(labels.mean())}],
    )
    return model.fit(pl.DataFrame(rows), pl.Series("label", labels))


noise = np.random.default_rng(0).random((100, 2))
fitted(noise, noise[:, 0] > 0.8)  # so that no fold pays for what is loaded on first use
for path in sys.argv[1:]:
    fold = dict(np.load(path))
    started, cpu_started = time.perf_counter(), time.process_time()
    model = fitted(fold["train"], fold["labels"])
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu_started
    ruleset = model.export()["ruleset"]
    flagged = model.predict(pl.DataFrame(fold["test"])).to_list()
    rules = ruleset.count("|") + 1 if ruleset else 0
    print(json.dumps({"flagged": flagged, "rules": rules, "seconds": seconds, "cpu": cpu}), flush=True)
