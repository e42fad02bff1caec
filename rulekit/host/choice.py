"""Which selector runs when the user names no step."""

from typing import NamedTuple

from rulekit import defaults
from rulekit.table.table import Table


class Choice(NamedTuple):
    selector: str
    advice: str
    """One line on why, and on what else to try."""


def default_choice(table: Table) -> Choice:
    listing, ranking, adding = defaults.LIST_SELECTOR, defaults.RISK_SELECTOR, defaults.SCORECARD_SELECTOR
    if table.target is not None and table.numbers is not None:
        return Choice(adding, f"Ran {adding}, as the target is a number. Try --select {ranking} for a list of means.")
    if table.target is None or len(table.classes) != 2:
        return Choice(listing, f'Ran {listing}. Try --select "{ranking} falling=false" for the rate of each class.')
    share = table.class_totals.min() / table.total
    if round(share, 12) >= defaults.RARE_SHARE:
        return Choice(listing, f"Ran {listing}. To rank rows by risk, try --select {adding} or --select {ranking}.")
    return Choice(
        ranking,
        f"Ran {ranking}, as one class is rare. Try --select {adding} for a finer ranking, "
        f"{defaults.ALERTS_SELECTOR} for rules to flag by, or {listing} for a yes or no.",
    )
