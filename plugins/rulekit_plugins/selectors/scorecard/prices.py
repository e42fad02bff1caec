"""What a rule pays to be on the card, by the options or else by default.

There are three sets of defaults. With *few effects*, a rule must gain about what the luckiest rule of its form would,
and its points are hardly shrunk. With *many effects*, that would leave most of them out. Rules are then cheap, and
strong shrinkage keeps the weak ones from doing harm. *Some effects* lie between, for tables that leave it in doubt.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import rulekit
from rulekit import Array
from rulekit.formats import round_to_digits
from rulekit.helpers import log_tries
from rulekit_plugins.selectors.scorecard.tails import surcharges

if TYPE_CHECKING:
    from rulekit_plugins.selectors.scorecard import ScorecardSelector


class Defaults(NamedTuple):
    """Prices are shares of the log of the number of conditions that could have been tried in place of one."""

    name: str
    rule_price: float
    condition_price: float
    class_shrinkage: float
    number_shrinkage: float


FEW_EFFECTS = Defaults("few", rule_price=1.15, condition_price=1.0, class_shrinkage=1.0, number_shrinkage=1.0)
SOME_EFFECTS = Defaults("some", rule_price=0.4, condition_price=0.6, class_shrinkage=5.0, number_shrinkage=20.0)
MANY_EFFECTS = Defaults("many", rule_price=0.07, condition_price=0.45, class_shrinkage=10.0, number_shrinkage=50.0)
DEFAULTS_BY_NAME = {each.name: each for each in (FEW_EFFECTS, SOME_EFFECTS, MANY_EFFECTS)}
_LEAST_SHARE = 0.003  # of what the strong effects explain: a rule that adds less is not worth reading
_MOST_SHRINKAGE = 0.25  # of the loss's curvature on all rows, so that the rows of a tiny table are still heard


class Tariff:
    def __init__(self, options: "ScorecardSelector", candidates: rulekit.RuleSet, table: rulekit.Table) -> None:
        self._options, self._table = options, table
        self._further = np.maximum(candidates.lengths - 1, 0)
        tries = log_tries(table, candidates)
        self._tries = np.maximum(tries / (self._further + 1), 1)
        has_tails = table.numbers is not None and options.rule_price is None
        self._surcharges = surcharges(table, candidates, tries) if has_tails else 0.0

    @property
    def uses_defaults(self) -> bool:
        return None in (self._options.rule_price, self._options.condition_price, self._options.shrinkage)

    def prices(self, defaults: Defaults, explained: float = 0.0) -> Array:
        """`explained` is what the strong effects have gained, in nats."""
        rule, condition = self._options.rule_price, self._options.condition_price
        usual = np.maximum(defaults.rule_price * self._tries, round(_LEAST_SHARE * explained, 1)) + self._surcharges
        first = usual if rule is None else rule
        further = defaults.condition_price * self._tries if condition is None else condition
        return np.asarray(first + further * self._further, float)

    def shrinkage(self, defaults: Defaults) -> float:
        if self._options.shrinkage is not None:
            return self._options.shrinkage
        table = self._table
        if table.numbers is None:
            usual, variance = defaults.class_shrinkage, float(np.prod(table.class_totals / table.total))
        else:
            usual, variance = defaults.number_shrinkage, 1.0
        return round_to_digits(min(usual, _MOST_SHRINKAGE * variance * table.effective_rows), 3)
