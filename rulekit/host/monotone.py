"""Notes on a column that `monotone` keeps out of a result, or holds to a direction that the rows go against."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulekit.model.sets import RuleSet
from rulekit.table.table import Table

_CUTS = np.arange(1, 10) / 10
_CLEARLY = 3.5  # standard errors, which chance passes at one of nine cuts in about one table of 500


def monotone_notes(rules: RuleSet, table: Table) -> Iterator[str]:
    """`table` has the rows that the search saw."""
    tested = {condition.column for condition in rules.conditions_used()}
    for name, sign in table.directions.items():
        promise = f"{name}={table.options.monotone[name]}"
        if _goes_against(table, name, sign):
            effect = "The rules may not follow them there" if name in tested else f"No rule tests {name!r}"
            yield (
                f"The rows go against 'monotone' {promise}, over some or all of that column. {effect}. "
                "Check the direction."
            )
        elif name not in tested:
            yield f"No rule tests {name!r}: none that keeps to 'monotone' {promise} was chosen."


def _goes_against(table: Table, name: str, sign: int) -> bool:
    """Whether, at some cut, the rows above clearly lie on the wrong side of those below. Numbers go by their ranks."""
    column = table.amounts(name)
    filled = ~column.missing
    if not filled.any():
        return False
    cells, weights = column.data[filled], table.evidence[filled]
    outcomes = pd.Series((table.labels if table.numbers is None else table.numbers)[filled]).rank().to_numpy()
    outcomes = sign * (outcomes - np.average(outcomes, weights=weights))
    variance = np.average(outcomes**2, weights=weights)
    for cut in np.quantile(cells, _CUTS, method="lower"):
        for above in (cells > cut, cells >= cut):
            rows = weights[above].sum()
            error = np.sqrt(variance * rows * weights[~above].sum() / weights.sum())
            if error > 0 and weights[above] @ outcomes[above] < -_CLEARLY * error:
                return True
    return False
