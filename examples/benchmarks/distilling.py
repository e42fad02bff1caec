"""`distil` on the sets of suite/risk, beside trees of 13 leaves that are fitted to the same model's scores.

Sorted by name, the first, third and so on are the sets that the defaults were tuned on. The others confirm them.
The model is scikit-learn's default, on one-hot columns. It and its imitators see only the training rows of a fold.
One tree is fitted to the model's probabilities, and one to their log odds. `rank` is Spearman's correlation with the
model's probabilities on the test rows, `gap` the mean distance from them, and `estimated` the rank correlation that
`distil` reports without seeing those rows.
"""

import logging

import numpy as np
import pandas as pd
from common import arguments, report_parts, timed
from scipy import special, stats
from scorecards import SKLEARN_PEERS, folds, report
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor

import rulekit

LEAVES = 13  # as many lines as 12 rules and a base
SUREST = 1e-6  # keeps the log odds finite where a forest is unanimous


def compare(fold, options):
    target = fold.frame.columns[-1]
    encoded = pd.get_dummies(fold.frame.drop(columns=target))
    model = SKLEARN_PEERS[options.model][0](random_state=0).fit(encoded.iloc[fold.train], fold.outcomes[fold.train])
    chances = model.predict_proba(encoded)[:, 1]

    def measured(scores, **more):
        return {
            "AUC": 100 * roc_auc_score(fold.outcomes[fold.test], scores),
            "rank": stats.spearmanr(scores, chances[fold.test]).statistic,
            "gap": 100 * np.abs(scores - chances[fold.test]).mean(),
            **more,
        }

    def tree(scores):
        fitted = DecisionTreeRegressor(max_leaf_nodes=LEAVES, random_state=0)
        return fitted.fit(fold.encoded[fold.train], scores[fold.train]).predict(fold.encoded[fold.test])

    # Text is categorical, so that training rows that lack a value still make all the model's columns.
    rows = fold.frame.astype({name: "category" for name in fold.frame.columns if name not in encoded})
    result, seconds = timed(lambda: rulekit.distil(model, rows.iloc[fold.train], validate=not options.quick))
    sizes = {"rules": len(result.rules), "conditions": result.rules.lengths.sum(), "seconds": seconds}
    estimated = result.fidelity.get("rank_correlation", np.nan)
    results = {
        "model": measured(chances[fold.test]),
        "distil": measured(result.predict_proba(rows.iloc[fold.test])[:, 1], estimated=estimated, **sizes),
        "tree": measured(tree(chances)),
        "tree on log odds": measured(special.expit(tree(special.logit(chances.clip(SUREST, 1 - SUREST))))),
    }
    return pd.DataFrame(results).T


if __name__ == "__main__":
    options = arguments(
        __doc__,
        part={"choices": ["tuning", "confirming"], "help": "run only these sets"},
        seed={"type": int, "default": 1, "help": "the seed of the folds"},
        model={"choices": list(SKLEARN_PEERS), "default": "boosting", "help": "the model to imitate"},
        quick={"action": "store_true", "help": "leave out the estimate of fidelity"},
    )
    logging.disable(logging.WARNING)  # of test cells beyond the training range
    paths = sorted((options.data / "suite/risk").glob("*.csv"))
    compare(folds(paths[-1], options.seed)[0], options)  # compiles
    report_parts(
        paths, options.part, lambda path: [compare(fold, options) for fold in folds(path, options.seed)], report
    )
