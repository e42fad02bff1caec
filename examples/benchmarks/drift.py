"""How often `audit` calls drift on batches from the training distribution, and how often it names a real change.

Every table is generated. The tests were tuned on the generators of `--tuning`, and never on the default ones.
"""

import argparse
import itertools
import logging

import numpy as np
import pandas as pd

import rulekit

TRAINING_ROWS = (150, 1_000, 10_000)
SMALL, MEDIUM, LARGE = 500, 20_000, 500_000
SMALL_BATCHES = 5
# For each kind of rules: the source, the selector, and the target.
KINDS = {
    "rule list": (None, "orl", "y"),
    "risk list": (None, "risk", "y"),
    "scorecard": (None, "scorecard", "y"),
    "alerts": (None, "alerts", "y"),
    "list of means": (None, "risk", "amount"),
    "scorecard of a number": (None, "scorecard", "amount"),
    "segments": (None, "segments", "y"),
    "mined rules": ("eclat max_length=2 min_support=0.03", None, "y"),
}


def normal_columns(rng, rows, count):
    return pd.DataFrame({f"x{i}": rng.normal(50, 10, rows).round(2) for i in range(count)})


def codes(rng, rows, count, decay=1.0):
    shares = decay ** np.arange(count)
    return pd.Categorical.from_codes(rng.choice(count, rows, p=shares / shares.sum()), [f"v{i}" for i in range(count)])


def with_outcomes(rng, frame, log_odds, amount):
    is_positive = rng.random(len(frame)) < 1 / (1 + np.exp(-np.asarray(log_odds)))
    return frame.assign(y=pd.Categorical.from_codes(is_positive.astype(int), ["no", "yes"]), amount=amount)


def steps(rng, rows):
    """A few sharp rules."""
    x = normal_columns(rng, rows, 6).assign(c=codes(rng, rows, 4))
    signal = 3.0 * ((x.x0 > 55) & (x.c != "v0")) + 2.5 * ((x.x1 < 43) & (x.x2 > 50)) + 1.5 * (x.x3 > 62)
    return with_outcomes(rng, x, signal - 2, 20 + 5 * signal + rng.normal(0, 5, rows))


def slopes(rng, rows):
    """Smooth and noisy, and the amount has a long tail."""
    x = normal_columns(rng, rows, 12)
    signal = (x.x0 - 50) / 12 - (x.x1 - 50) / 16 + (x.x2 - 50) / 25 + (x.x3 - 50) / 30
    return with_outcomes(rng, x, signal - 1, np.exp(3 + signal / 3 + rng.normal(0, 0.8, rows)))


def faint(rng, rows):
    """Next to nothing to find, among many columns."""
    x = normal_columns(rng, rows, 18).assign(c=codes(rng, rows, 8), d=codes(rng, rows, 3))
    signal = 0.5 * (x.x0 > 50) + 0.4 * (x.d == "v1")
    return with_outcomes(rng, x, signal - 0.6, 10 + signal + rng.normal(0, 2, rows))


def messy(rng, rows):
    """Skewed columns, blanks, rare codes, a rare class, and an amount that is often 0."""
    x = pd.DataFrame({f"x{i}": rng.lognormal(3, 1, rows).round(1) for i in range(5)})
    x = x.assign(visits=rng.poisson(1.5, rows), c=codes(rng, rows, 40, 0.88), d=codes(rng, rows, 3, 0.5))
    signal = 2.0 * (x.x0 > 60) + 0.5 * x.visits + 1.2 * x.c.isin(["v1", "v4", "v9"]) - 0.4 * np.log(x.x1 + 1)
    amount = rng.gamma(2, 50 * np.exp(signal / 3)) * (rng.random(rows) < 0.6)
    return with_outcomes(rng, x.assign(x1=x.x1.mask(rng.random(rows) < 0.15)), signal - 2.6, amount)


def wide(rng, rows):
    """Thirty correlated columns, with interactions."""
    x = normal_columns(rng, rows, 30).add(rng.normal(0, 6, rows).round(2), axis=0)
    signal = (x.x0 - 50) * (x.x1 - 50) / 150 + (x.x2 - 50) / 14 - 1.0 * (x.x3 < 40)
    return with_outcomes(rng, x, signal - 0.7, 100 + 10 * signal + 10 * rng.standard_t(4, rows))


def weighted(rng, rows):
    """A survey whose weights differ sixfold between strata, with little signal."""
    x = normal_columns(rng, rows, 8).assign(c=codes(rng, rows, 5, 0.6), d=codes(rng, rows, 6))
    signal = 0.9 * (x.x0 > 54) + 0.8 * (x.c == "v1") - (x.x1 - 50) / 25
    frame = with_outcomes(rng, x, signal - 1.2, 30 + 6 * signal + rng.exponential(10, rows))
    return frame.assign(w=np.where(x.c == "v2", 6, 1) * rng.uniform(0.5, 1.5, rows))


def policies(rng, rows):
    """Mostly codes and counts, with a rare class and a long-tailed cost."""
    x = pd.DataFrame({f"c{i}": codes(rng, rows, 3 + 2 * i, 0.7) for i in range(6)})
    x = x.assign(age=rng.integers(18, 80, rows), claims=rng.poisson(0.5, rows), km=rng.gamma(3, 4000, rows).round(-2))
    signal = 1.3 * ((x.age < 27) & (x.c0 != "v0")) + 0.7 * x.claims + 0.9 * (x.c3 == "v2") + x.km / 20_000
    return with_outcomes(rng, x, signal - 3.6, rng.lognormal(5 + signal / 3, 1))


def sensors(rng, rows):
    """Twenty-five columns with blanks, of which a few matter a little, and even classes."""
    x = normal_columns(rng, rows, 25)
    signal = np.sin(x.x0 / 6) + np.abs(x.x1 - 50) / 12 - 0.8 * ((x.x2 > 52) & (x.x3 > 48))
    x = x.mask(rng.random(x.shape) < 0.04)
    return with_outcomes(rng, x, signal - 0.5, 5 * signal + rng.laplace(0, 4, rows))


def panel(rng, rows):
    """Clear signal, and weights that are skewed and higher among the young."""
    x = normal_columns(rng, rows, 7).assign(c=codes(rng, rows, 12, 0.85))
    signal = 2.2 * ((x.x0 < 45) & (x.x1 > 45)) + (x.x2 - 50) / 9 + 1.0 * x.c.isin(["v0", "v5"])
    frame = with_outcomes(rng, x, signal - 1.8, np.maximum(40 + 12 * signal + rng.normal(0, 20, rows), 0))
    return frame.assign(w=rng.lognormal(0, 0.6, rows) * np.where(x.x0 < 45, 2, 1))


def fitted(kind, frame):
    source, selector, target = KINDS[kind]
    options = {"weight": "w"} if "w" in frame else {}
    other = "amount" if target == "y" else "y"
    return rulekit.Chain(source, selector).run(frame.drop(columns=other), target, quiet=True, **options).rules


def trials(generators, seeds):
    """Each model with a generator of its own batches, and one large batch that the models of a table share."""
    for generator, seed in itertools.product(generators, seeds):
        rng = np.random.default_rng([seed, *generator.__name__.encode()])
        large = generator(rng, LARGE)
        for rows, kind in itertools.product(TRAINING_ROWS, KINDS):
            rules = fitted(kind, generator(rng, rows))
            if len(rules):  # no rules are no test
                yield {"table": generator.__name__, "kind": kind, "training rows": rows}, rules, generator, rng, large


def broken_columns(rules, batch, rng):
    """The batch with one tested column of numbers spoiled in each way, and that column's name."""
    names = [name for name, reading in rules.tested.items() if reading.kind == "number"]
    if names:
        name = names[rng.integers(len(names))]
        for way, cells in {"x 100": batch[name] * 100, "/ 100": batch[name] / 100, "blanked": np.nan}.items():
            yield way, name, batch.assign(**{name: cells})


def with_rate_halved(rules, batch, position, rng):
    """The batch with half of one rule's hits turned into misses or, for a number, its outcomes halved."""
    coverage = rulekit.Table(batch).coverage(rules)
    rows = coverage.first() == position if rules.ordered else coverage.matrix()[position]
    if rules.reading.options.target == "amount":
        return batch.assign(amount=batch["amount"].mask(rows, batch["amount"] / 2))
    hit = getattr(rules, "positive", None) or rules[position].label
    turned = rows & (batch["y"] == hit) & (rng.random(len(batch)) < 0.5)
    return batch.assign(y=batch["y"].mask(turned, "no" if hit == "yes" else "yes"))


def real_changes(rules, generator, rng):
    """Whether each change is named. The halved rules are the one with the most training hits, and one at random."""
    for size in (SMALL, MEDIUM):
        batch = generator(rng, size)
        for way, name, spoiled in broken_columns(rules, batch, rng):
            yield {"change": way, "batch": size, "named": rulekit.audit(rules, spoiled).columns["drifted"][name]}
        lines = rulekit.audit(rules, batch).rules.iloc[: len(rules)]
        hits = (lines["training_rows"] * lines.get("training_rate", 1)).fillna(0).to_numpy()
        for which, position in (("largest", int(hits.argmax())), ("any", int(rng.integers(len(rules))))):
            drift = rulekit.audit(rules, with_rate_halved(rules, batch, position, rng)).drift
            named = any(change.rule == position + 1 and change.kind in ("rate", "mean") for change in drift)
            yield {"change": f"{which} rule halved", "batch": size, "named": named, "hits": hits[position]}


def with_every_band_higher(batch, target, rng):
    """The batch with 30% more of its rarer class or, for a number, a fifth of a standard deviation added to each."""
    if target == "amount":
        return batch.assign(amount=batch["amount"] + batch["amount"].std() / 5)
    shares = batch["y"].value_counts(normalize=True)
    return batch.assign(y=batch["y"].mask(rng.random(len(batch)) < 0.3 * shares.min() / shares.max(), shares.idxmin()))


def too_low_everywhere(rules, generator, rng):
    """Whether a model is found to expect too little. Its random numbers are its own, so the other cases keep theirs."""
    if isinstance(rules, rulekit.Model):
        (own,) = rng.spawn(1)
        for size in (SMALL, MEDIUM):
            batch = with_every_band_higher(generator(own, size), rules.target, own)
            named = any(change.kind == "expected" for change in rulekit.audit(rules, batch).drift)
            yield {"change": "every band too low", "batch": size, "named": named}


def counted(flags):
    return f"{flags.sum()} of {len(flags)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the generators and seeds that were tuned on")
    parser.add_argument("--seeds", type=int, default=4, help="how many tables to draw from each generator")
    settings = parser.parse_args()
    logging.getLogger("rulekit").setLevel(logging.ERROR)
    generators, first_seed = [policies, sensors, panel], 200
    if settings.tuning:
        generators, first_seed = [steps, slopes, faint, messy, wide, weighted], 0
    alarms, changes = [], []
    for about, rules, generator, rng, large in trials(generators, range(first_seed, first_seed + settings.seeds)):
        for batch in [*(generator(rng, SMALL) for _ in range(SMALL_BATCHES)), large]:
            alarms.append(about | {"batch": len(batch), "alarm": rulekit.audit(rules, batch).drifted})
        changes += [about | change for change in real_changes(rules, generator, rng)]
        changes += [about | change for change in too_low_everywhere(rules, generator, rng)]
    alarms, changes = pd.DataFrame(alarms), pd.DataFrame(changes)
    print("False alarms", alarms.groupby("batch")["alarm"].agg(counted).to_string(), sep="\n")
    for key in ("kind", "training rows", "table"):
        print(alarms.pivot_table("alarm", key, "batch", counted).to_string(), end="\n\n")
    print("Changes that were named")
    print(changes.pivot_table("named", ["change", "batch"], "training rows", counted).to_string(), end="\n\n")
    halved = changes.dropna(subset="hits")
    sizes = pd.cut(halved["hits"], [0, 30, 100, 300, np.inf], right=False).rename("the rule's training hits")
    print(halved.pivot_table("named", sizes, "batch", counted, observed=True).to_string())


if __name__ == "__main__":
    main()
