"""eclat and apriori beside mlxtend on the Adult reference, and frontier beside eclat."""

import pandas as pd
from common import alone, arguments, peak_megabytes, timed

import rulekit

REFERENCE = "min_support=0.005 min_confidence=0.5 max_length=4"


def mine(path, step, repeats):
    """From a DataFrame of raw cells to counted rules."""
    frame, chain = pd.read_csv(path), rulekit.Chain([step])
    chain.run(frame[:300], "income", quiet=True)
    run, seconds = timed(lambda: chain.run(frame, "income", quiet=True), repeats)
    return len(run.rules), seconds, peak_megabytes(), set(map(str, run.rules)) if REFERENCE in step else None


def mlxtend_itemsets(path):
    """Only the itemsets, from a frame that is already one-hot. Making rules would take longer still."""
    from mlxtend.frequent_patterns import apriori

    frame = pd.get_dummies(pd.read_csv(path))
    return timed(lambda: apriori(frame, 0.005, max_len=5, low_memory=True))[1], peak_megabytes()


if __name__ == "__main__":
    path = arguments(__doc__).data / "adult-nominal.csv"
    peer, megabytes = alone(mlxtend_itemsets, path)
    print(f"mlxtend  {peer:.2f} s, {megabytes:.0f} MB")
    found = []
    for name, repeats in (("apriori", 1), ("eclat", 5)):
        count, seconds, megabytes, rules = alone(mine, path, f"{name} {REFERENCE}", repeats)
        found.append(rules)
        print(
            f"{name:<8} {count:,} rules, {seconds:.3f} s, {megabytes:.0f} MB, "
            f"{peer / seconds:.1f} times mlxtend's speed"
        )
    print("the same rules:", found[0] == found[1])
    (count, frontier, *_), (_, eclat, *_) = (
        alone(mine, path, step, 5) for step in ("frontier", "eclat min_support=0 min_confidence=0 max_length=3")
    )
    print(f"frontier {count:,} rules, {frontier:.3f} s, {frontier / eclat:.2f} of eclat's time to enumerate length 3")
