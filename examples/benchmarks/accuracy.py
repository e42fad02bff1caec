"""The default chain beside scikit-learn's default random forest: tic-tac-toe, Adult and the eight small sets."""

import numpy as np
import pandas as pd
from common import arguments, timed
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

import rulekit

CHAIN = rulekit.Chain()


def compare(frame, train, test):
    """Test accuracy, rules and seconds of the chain, then accuracy and seconds of the forest."""
    target = frame.columns[-1]
    labels, encoded = frame[target].to_numpy(), pd.get_dummies(frame.drop(columns=target)).to_numpy(float)
    run, seconds = timed(lambda: CHAIN.run(frame.iloc[train], target, quiet=True))
    forest, forest_seconds = timed(lambda: RandomForestClassifier(random_state=0).fit(encoded[train], labels[train]))
    accuracy = np.mean(run.rules.predict(frame.iloc[test]) == labels[test])
    return (100 * accuracy, len(run.rules), seconds, 100 * forest.score(encoded[test], labels[test]), forest_seconds)


def report(name, results):
    accuracy, rules, seconds, forest, forest_seconds = np.mean(results, axis=0)
    print(
        f"{name:<15} rulekit {accuracy:6.2f}%, {rules:4.1f} rules, {seconds:5.2f} s | "
        f"forest {forest:6.2f}%, {forest_seconds:5.2f} s | time ratio {seconds / forest_seconds:.2f}",
        flush=True,
    )


def two_thirds(frame, seed):
    return train_test_split(np.arange(len(frame)), test_size=1 / 3, random_state=seed)


if __name__ == "__main__":
    data = arguments(__doc__).data
    board = pd.read_csv(data / "table10/tic-tac-toe.csv")
    compare(board, *two_thirds(board, 0))  # compiles
    results = [compare(board, *two_thirds(board, seed)) for seed in range(50)]
    print(f"tic-tac-toe: 100% with 8 rules on {sum(each[:2] == (100, 8) for each in results)} of 50 random splits")

    adult = pd.read_csv(data / "uci/adult.csv")
    for seed in range(5):
        report(f"adult, split {seed}", [compare(adult, *two_thirds(adult, seed))])

    means = []
    for path in sorted((data / "table10").glob("*.csv")):
        frame = pd.read_csv(path)
        folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=3, random_state=0).split(frame, frame["label"])
        results = [compare(frame, train, test) for train, test in folds]
        report(path.stem, results)
        means.append(np.mean(results, axis=0))
    report("mean of eight", means)
