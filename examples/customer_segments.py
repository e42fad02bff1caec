"""Find the customers who answer an offer most, and those who spend most or least, in generated data."""

import numpy as np
import pandas as pd

import rulekit

ROWS = 8000
rng = np.random.default_rng(0)
customers = pd.DataFrame(
    {
        "age": rng.integers(18, 80, ROWS),
        "region": rng.choice(["north", "south", "east", "west"], ROWS),
        "channel": rng.choice(["app", "shop", "web"], ROWS),
        "children": rng.choice(4, ROWS, p=[0.5, 0.2, 0.2, 0.1]),
        "months": rng.integers(1, 120, ROWS),
        "visits": rng.poisson(6, ROWS),
    }
)
customers["years"] = (customers["months"] / 12).round()  # a near copy, which must not make a segment of its own

young_on_the_app = (customers["age"] <= 30) & (customers["channel"] == "app")
southern_families = (customers["children"] >= 2) & (customers["region"] == "south")
loyal = customers["months"] > 108
chance = np.select([young_on_the_app, southern_families, loyal], [0.4, 0.3, 0.25], 0.06)
customers["answered"] = np.where(rng.random(ROWS) < chance, "yes", "no")
customers["spend"] = rng.lognormal(4 + 0.8 * southern_families - 0.7 * (customers["visits"] <= 3), 0.7).round(2)

answers = rulekit.Chain(selectors="segments").run(customers, "answered", ignore="spend", quiet=True)
spending = rulekit.Chain(selectors="segments direction=both").run(customers, "spend", ignore="answered", quiet=True)
print(answers.report())
print(spending.report())
