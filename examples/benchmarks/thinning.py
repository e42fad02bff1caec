"""rrs beside all pairs in NumPy, how rrs and non-redundant scale, and a forest on Adult boiled down to a list."""

import numpy as np
import pandas as pd
from common import alone, arguments, generated_table, peak_megabytes, timed
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import rulekit
from rulekit_plugins.selectors.non_redundant import NonRedundant
from rulekit_plugins.selectors.rrs import Rrs
from rulekit_plugins.sources.trees import Trees


def some_rules(frame, count, step="eclat thresholds=true min_confidence=0"):
    pool = rulekit.Chain([step]).run(frame[:2000], "y", quiet=True).rules
    return pool.take(np.sort(np.random.default_rng(0).choice(len(pool), count, replace=False)))


def time_selector(selector, rules, frame, repeats=1):
    """From a DataFrame of raw cells."""
    selector.select(rules.take(range(50)), rulekit.Table(frame[:500], "y"), rulekit.Context())
    return timed(lambda: selector.select(rules, rulekit.Table(frame, "y"), rulekit.Context()), repeats)


def sparsity_from_all_pairs(frame, masks):
    """The distances of all pairs, a thousand rows at a time, through BLAS."""
    numbers = frame.select_dtypes("number")
    scaled = (numbers - numbers.min()) / (numbers.max() - numbers.min())
    points = np.hstack([scaled, pd.get_dummies(frame.drop(columns=[*numbers, "y"])) / np.sqrt(2)])
    squares, sums = (points**2).sum(axis=1), np.zeros(len(masks))
    for start in range(0, len(points), 1000):
        some = slice(start, start + 1000)
        distances = squares[some, None] + squares - 2 * points[some] @ points.T
        sums += ((masks[:, some] @ distances) * masks).sum(axis=1)
    means = sums / masks.sum(axis=1) ** 2
    return means / means.max()


def rrs_beside_all_pairs():
    frame = generated_table(20_000, 6, 6)
    rules = some_rules(frame, 232)
    scored, seconds = time_selector(Rrs(percentile=0), rules, frame, 9)
    masks = rulekit.Table(frame, "y").coverage(scored).matrix().astype(float)
    expected, peer = timed(lambda: sparsity_from_all_pairs(frame, masks))
    same = np.allclose(expected, scored.measures["sparsity"])
    print(
        f"rrs, 20,000 rows and 232 rules: {1000 * seconds:.0f} ms, "
        f"all pairs {peer:.2f} s, {peer / seconds:.0f}x, equal: {same}"
    )


def rrs_at(rows):
    frame = generated_table(rows, 6, 6)
    return time_selector(Rrs(), some_rules(frame, 10_000), frame)[1], peak_megabytes()


def non_redundant_scaling():
    frame = generated_table(2000, 10, 4)
    times = []
    for count in (10_000, 100_000, 1_000_000):
        rules = some_rules(frame, count, "eclat thresholds=true min_confidence=0 max_candidates=5000000")
        kept, seconds = time_selector(NonRedundant(), rules, frame, 3)
        times.append(seconds)
        growth = f", {times[-1] / times[-2]:.1f} times the last" if len(times) > 1 else ""
        print(f"non-redundant, {count:,} rules: keeps {len(kept):,} in {seconds:.3f} s{growth}")


def forest_to_list(path, seed):
    frame = pd.read_csv(path)
    train, test, labels, truth = train_test_split(
        pd.get_dummies(frame.drop(columns="income")), frame["income"], test_size=1 / 3, random_state=seed
    )
    forest = RandomForestClassifier(random_state=0, n_jobs=-1).fit(train, labels)
    says, chain = forest.predict(test), rulekit.Chain([Trees(model=forest)], ["rrs", "orl"])
    rules = chain.run(train.assign(income=labels), "income", quiet=True).rules
    tree = DecisionTreeClassifier(max_leaf_nodes=len(rules) + 1, random_state=0).fit(train, forest.predict(train))
    print(
        f"Adult split {seed}: {len(rules)} rules of at most {rules.lengths.max()} conditions, accuracy "
        f"{np.mean(rules.predict(test) == truth):.2%} to the forest's {np.mean(says == truth):.2%}; fidelity "
        f"{np.mean(rules.predict(test) == says):.2%} to CART's {np.mean(tree.predict(test) == says):.2%}",
        flush=True,
    )


if __name__ == "__main__":
    data = arguments(__doc__).data
    rrs_beside_all_pairs()
    for rows in (100_000, 1_000_000):
        print("rrs, 10,000 rules on {:,} rows: {:.2f} s, peak {:.0f} MB".format(rows, *alone(rrs_at, rows)), flush=True)
    non_redundant_scaling()
    for seed in range(5):
        forest_to_list(data / "uci/adult.csv", seed)
