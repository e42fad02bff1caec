"""How often the default 95% interval holds the true figure, and what validation costs.

    python examples/benchmarks/intervals.py [--runs 100] [--rows 150 1000 50000] [--tuning] [--holdout 0.25]
        [--rows-a-customer 12]

Each run draws a table from a generator, fits the default chain, and takes the final model's figure on fresh rows from
the same generator as the truth. scikit-learn computes that figure. The width of the intervals was chosen on the
generators and seeds of --tuning, so the others are the test.

With --rows-a-customer, each customer has that many rows and an id, which the run must find by itself. Those rows are
near copies, and share most of their luck. The fresh rows are then of new customers.
"""

import argparse
import logging
import time

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import metrics

import rulekit

FRESH_ROWS, FRESH_TIMES = 50_000, 8  # the truth comes from that many rows, or so many times the table if that is more
FRESH_A_CUSTOMER = 4  # times as many fresh rows if they come by customer, since each then tells less
FRESH_SEED = 10**9
RARE_SHIFT = -3.3  # of the log odds, which leaves about one row in ten positive
OWN_COLUMNS, OWN_LUCK = 2, 0.2  # what a customer's rows do not share: the last columns, and this share of their luck
SELECTORS = {"accuracy": "orl", "auc": "risk", "r2": "scorecard"}


def steps(rng, rows):
    """Three planted rules, and five columns of noise."""
    x = rng.random((8, rows))
    signal = 4 * ((x[0] > 0.6) & (x[1] > 0.4)) + 3 * (x[2] < 0.15) + 2 * ((x[0] < 0.2) & (x[1] < 0.5)) - 1.5
    return numbered(x), signal


def slopes(rng, rows):
    """A weighted sum, which no short model gets quite right."""
    x = rng.normal(size=(8, rows))
    return numbered(x), np.array([1.4, 1, 0.7, 0.5, 0.3, 0, 0, 0]) @ x


def mixed(rng, rows):
    """Text, skewed numbers and missing cells, whose effects depend on one another."""
    region, plan = rng.integers(0, 6, rows), rng.integers(0, 3, rows)
    spend, age, noise = rng.lognormal(size=rows), rng.integers(18, 80, rows), rng.normal(size=rows)
    signal = np.where(plan == 0, 1.5, -0.8) * np.log(spend) + 2 * ((region < 2) & (age < 45)) + np.sin(age / 9) - 0.3
    columns = {
        "region": np.array(list("abcdef"))[region],
        "plan": np.array(["free", "basic", "full"])[plan],
        "spend": np.where(rng.random(rows) < 0.1, np.nan, spend.round(2)),
        "age": age,
        "noise": noise.round(2),
    }
    return pd.DataFrame(columns), 1.4 * signal


def faint(rng, rows):
    """Twenty correlated columns with a small effect each, where chance rules are easy to find."""
    x = rng.normal(size=(20, rows)) + 0.5 * rng.normal(size=rows)
    return numbered(x), np.resize([0.35, -0.2], 20) @ x


def numbered(x):
    return pd.DataFrame({f"x{place}": column.round(3) for place, column in enumerate(x)})


def drawn(generator, figure, rows, seed, rows_a_customer=1):
    rng = np.random.default_rng(seed)
    frame, signal = generator(rng, rows)
    luck = rng.standard_t(5, rows) if figure == "r2" else rng.random(rows)
    if rows_a_customer > 1:
        first = np.arange(rows) // rows_a_customer * rows_a_customer
        shared = frame.columns[:-OWN_COLUMNS]
        frame[shared] = frame[shared].iloc[first].set_axis(frame.index)
        frame["customer_id"] = first
        signal, luck = signal[first], np.where(rng.random(rows) < OWN_LUCK, luck, luck[first])
    if figure == "r2":
        return frame.assign(y=signal + luck)
    return frame.assign(y=(luck < expit(signal + (RARE_SHIFT if figure == "auc" else 0))).astype(int))


def true_figure(model, figure, fresh):
    if figure == "auc":
        return metrics.roc_auc_score(fresh["y"], model.predict_proba(fresh)[:, 1])
    measure = metrics.r2_score if figure == "r2" else metrics.accuracy_score
    return measure(fresh["y"], model.predict(fresh))


def timed(chain, frame, **options):
    started = time.perf_counter()
    run = chain.run(frame, "y", quiet=True, **options)
    return run, time.perf_counter() - started


def measured(generator, figure, rows, seeds, holdout, rows_a_customer=1):
    """A line for each run that gave an estimate. Every tenth is timed without validation too."""
    chain = rulekit.Chain(None, SELECTORS[figure])
    fresh_rows = max(FRESH_ROWS * min(rows_a_customer, FRESH_A_CUSTOMER), FRESH_TIMES * rows)
    fresh = drawn(generator, figure, fresh_rows, FRESH_SEED, rows_a_customer)
    lines = []
    for seed in seeds:
        frame = drawn(generator, figure, rows, seed, rows_a_customer)
        run, seconds = timed(chain, frame, seed=seed, validate=True, holdout=holdout)
        if run.estimate is None:
            continue
        estimate, truth = run.estimate.figures[0], true_figure(run.rules, figure, fresh)
        lines.append(
            {
                "holds": estimate.low <= truth <= estimate.high,
                "too high": truth < estimate.low,
                "bias": estimate.value - truth,
                "width": estimate.high - estimate.low,
                "time ratio": seconds / timed(chain, frame, seed=seed)[1] if seed % 10 == 1 else np.nan,
            }
        )
    return pd.DataFrame(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, nargs="+", default=[150, 1000, 50_000])
    parser.add_argument("--figures", nargs="+", choices=list(SELECTORS), default=list(SELECTORS))
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--holdout", type=float)
    parser.add_argument("--rows-a-customer", type=int, default=1)
    arguments = parser.parse_args()
    logging.getLogger("rulekit").setLevel(logging.ERROR)  # some fresh rows always lie outside the training range
    generators, first_seed = ([steps, slopes], 0) if arguments.tuning else ([mixed, faint], 1000)
    seeds = range(first_seed, first_seed + arguments.runs)
    print("| Rows | Figure | Generator | Holds the truth | Too high | Mean bias | Mean width | Time ratio |")
    print("|---" * 8 + "|")
    for rows in arguments.rows:
        for figure in arguments.figures:
            for generator in generators:
                lines = measured(generator, figure, rows, seeds, arguments.holdout, arguments.rows_a_customer)
                print(
                    f"| {rows:,} | {figure} | {generator.__name__} | {lines['holds'].sum()} of {len(lines)} "
                    f"| {lines['too high'].sum()} | {lines['bias'].mean():+.3f} | {lines['width'].mean():.3f} "
                    f"| {lines['time ratio'].median():.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
