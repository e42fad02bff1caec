"""Models from a tenth of the rows beside those from all, on unseen rows, and their counts beside those of memory."""

import duckdb
import numpy as np
import pandas as pd
from common import arguments, generated_table
from large import part
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

import rulekit


def score(model, unseen, target):
    if not model.classes:
        return 100 * r2_score(unseen[target], model.predict(unseen))
    if model.positive is None:
        return 100 * np.mean(model.predict(unseen) == unseen[target])
    chances = model.predict_proba(unseen)[:, model.classes.index(model.positive)]
    return 100 * roc_auc_score(unseen[target] == model.positive, chances)


def both_ways(name, frame, target, selectors, seeds):
    for selector in selectors:
        pairs, are_equal = [], True
        for seed in seeds:
            rows, unseen = train_test_split(frame, test_size=0.2, random_state=seed)
            chain = rulekit.Chain(selectors=selector)
            whole = chain.run(rows, target, seed=seed, quiet=True).rules
            sampled = chain.run(duckdb.from_df(rows), target, seed=seed, quiet=True, sample=0.1).rules
            again = sampled.counted(rulekit.Table(rows, target))
            are_equal &= all(
                np.array_equal(sampled.measures[each], again.measures[each]) for each in ("covered", "correct")
            )
            are_equal &= np.array_equal(getattr(sampled, "captured", 0), getattr(again, "captured", 0))
            pairs.append([score(model, unseen, target) for model in (whole, sampled)])
        (of_all, of_a_tenth), differences = np.mean(pairs, axis=0), np.diff(pairs)
        print(
            f"{name}, {len(rows):,} rows, {selector}: {of_all:.2f} from all, {of_a_tenth:.2f} from a tenth, "
            f"differences from {differences.min():+.2f} to {differences.max():+.2f}; counts equal: {are_equal}",
            flush=True,
        )


if __name__ == "__main__":
    given = arguments(__doc__, seeds={"type": int, "nargs": "+", "default": list(range(21, 31))})
    first = given.seeds[0]
    both_ways("three planted rules", generated_table(250_000, 13, 6, first), "y", ["orl"], given.seeds)
    smooth = part(first)["y"].to_pandas()
    both_ways("smooth risk", smooth, "y", ["orl", "risk", "scorecard"], given.seeds)
    both_ways("smooth number", smooth, "x1", ["scorecard"], given.seeds)
    adult = pd.read_csv(given.data / "uci/adult.csv")
    both_ways("Adult", adult, adult.columns[-1], ["orl", "risk", "scorecard"], given.seeds)
