"""`bands` and `scorecard` on suite/risk, beside EBM, optbinning, FastRiskScore, XGBoost and a logistic regression.

It needs `pip install interpret-core optbinning imodels xgboost`. A size counts bands that have rows, rules, terms or
conditions. An edge recurs if another fold's card has one on the same column whose rows correlate with its own by 0.8.
"""

import itertools
import warnings

import numpy as np
import pandas as pd
from common import arguments, report_parts, timed
from scorecards import folds, report
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rulekit

RECURS = 0.8


def ours(fold, selector):
    chain, train = rulekit.Chain(selectors=selector), fold.frame.iloc[fold.train]
    card, seconds = timed(lambda: chain.run(train, train.columns[-1], quiet=True).rules)
    return card, fold.measured(card.predict_proba(fold.frame.iloc[fold.test])[:, 1], seconds, size=len(card))


def peer(fold, model, cells, size=lambda model: np.nan):
    _, seconds = timed(lambda: model.fit(cells.iloc[fold.train], fold.outcomes[fold.train]))
    return fold.measured(model.predict_proba(cells.iloc[fold.test])[:, 1], seconds, size=size(model))


def peers(fold):
    import optbinning
    from imodels import FastRiskScoreClassifier
    from interpret.glassbox import ExplainableBoostingClassifier
    from xgboost import XGBClassifier

    raw, encoded = fold.frame.iloc[:, :-1], pd.DataFrame(fold.encoded).add_prefix("x")
    texts = [name for name in raw if not pd.api.types.is_numeric_dtype(raw[name])]
    raw = raw.astype(dict.fromkeys(texts, object))
    filled = encoded.fillna(encoded.iloc[fold.train].median())
    binning = optbinning.BinningProcess(list(raw.columns), categorical_variables=texts)
    card = optbinning.Scorecard(binning, LogisticRegression(max_iter=1000))
    boosting = XGBClassifier(n_estimators=400, max_depth=3, learning_rate=0.03, subsample=0.7, colsample_bytree=0.7)
    ridge = LogisticRegressionCV(cv=3, scoring="neg_log_loss", max_iter=1000)
    return {
        "EBM": peer(fold, ExplainableBoostingClassifier(outer_bags=2, n_jobs=1), raw, lambda ebm: len(ebm.term_names_)),
        "optbinning": peer(fold, card, raw, lambda card: (card.table("detailed")["Count"] > 0).sum()),
        "FastRiskScore": peer(fold, FastRiskScoreClassifier(k=12), filled, lambda _: 12),
        "XGBoost": peer(fold, boosting, encoded),
        "logistic": peer(fold, make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), ridge), encoded),
    }


def edges_of(card):
    return {(each.column, each.value) for each in card.conditions_used() if each.op in ("<=", ">")}


def recurring(cards, frame):
    """The share of each card's edges that recur in each other card: closely, and as the very same number."""
    close, same = [], []
    for own, other in itertools.permutations(map(edges_of, cards), 2):
        for column, edge in own:
            below = [frame[column] <= value for name, value in other if name == column]
            close.append(any((frame[column] <= edge).corr(each) >= RECURS for each in below))
            same.append((column, edge) in other)
    return {"recur": 100 * np.mean(close), "same": 100 * np.mean(same)}


def compare(path, options):
    splits = folds(path, options.seed)
    cards, measured = zip(*(ours(fold, "bands") for fold in splits), strict=True)
    steadiness = recurring(cards, splits[0].frame)
    for fold, of_bands in zip(splits, measured, strict=True):
        results = {"bands": of_bands | steadiness}
        if not options.alone:
            results |= {"scorecard": ours(fold, "scorecard")[1], **peers(fold)}
        yield pd.DataFrame(results).T


if __name__ == "__main__":
    options = arguments(
        __doc__,
        part={"choices": ["tuning", "confirming"], "help": "run only these sets"},
        seed={"type": int, "default": 1, "help": "the seed of the folds"},
        alone={"action": "store_true", "help": "leave out the peers"},
    )
    warnings.simplefilter("ignore")
    paths = sorted((options.data / "suite" / "risk").glob("*.csv"))
    next(compare(paths[1], options))  # imports and compiles
    report_parts(paths, options.part, lambda path: list(compare(path, options)), report)
