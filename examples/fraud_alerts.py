"""Alert rules for a team that can review 0.2% of payments. The payments are generated, with two patterns of fraud."""

import numpy as np
import pandas as pd

import rulekit

MERCHANTS = np.array([f"M{number:03}" for number in range(200)])
COMPROMISED = MERCHANTS[[7, 31, 64, 102, 150, 188]]


def payments(rows, seed):
    """About 0.2% are fraud: nine in ten of those that fit a pattern, and a few that fit neither."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": rng.lognormal(3.8, 1.1, rows).round(2),
            "hour": rng.integers(0, 24, rows),
            "merchant": rng.choice(MERCHANTS, rows),
            "channel": rng.choice(["shop", "web", "phone"], rows, p=[0.6, 0.3, 0.1]),
            "abroad": rng.choice(["no", "yes"], rows, p=[0.9, 0.1]),
            "card_age_days": rng.integers(0, 2000, rows),
            "payments_today": rng.poisson(1.5, rows),
            "km_from_home": rng.exponential(25, rows).round(1),
            "holder_age": rng.integers(18, 85, rows),
        }
    )
    new_card_abroad = (frame["card_age_days"] < 90) & (frame["abroad"] == "yes") & (frame["amount"] > 100)
    bad_shop_at_night = frame["merchant"].isin(COMPROMISED) & (frame["hour"] < 3) & (frame["channel"] == "web")
    chance = np.where(new_card_abroad | bad_shop_at_night, 0.9, 0.0001)
    return frame.assign(fraud=np.where(rng.random(rows) < chance, "yes", "no"))


if __name__ == "__main__":
    run = rulekit.Chain(selectors=["alerts max_rate=0.002 value=amount"]).run(payments(100_000, 0), "fraud", quiet=True)
    print(run.report())
    later = payments(100_000, 1)
    flagged, is_fraud = run.rules.predict(later) == "yes", later["fraud"] == "yes"
    precision, recall = is_fraud[flagged].mean(), flagged[is_fraud].mean()
    print(f"On new payments: {flagged.mean():.2%} flagged, {precision:.0%} precision and {recall:.0%} recall.")
