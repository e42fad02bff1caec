"""Bound the gap in approval rate between two regions, on generated loans."""

from pathlib import Path

import pandas as pd

import rulekit
from rulekit_plugins.selectors.orl import Orl

loans = pd.read_csv(Path(__file__).parent / "data/loans.csv")
south = loans["region"] == "south"


def similar_approval_rates(variables):
    gap = variables.rate("yes", south) - variables.rate("yes", ~south)
    return [gap <= 0.02, gap >= -0.02]


gaps = []
for selector in (Orl(), Orl(constraints=[similar_approval_rates], shortlist=20)):
    run = rulekit.Chain(selectors=[selector]).run(loans, target="repaid", ignore="region", quiet=True)
    approved = run.rules.predict(loans) == "yes"
    gaps.append(abs(approved[south].mean() - approved[~south].mean()))
    print(run.report())
print(f"The gap in approval rate falls from {gaps[0]:.1%} to {gaps[1]:.1%}.")
