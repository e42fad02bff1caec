"""The default prices of a rule and of a condition, in nats.

*Strict* prices are more than luck can gain. They suit a table that holds a few clean rules, or none. But where many
columns each tell a little, the lower lines of a good list seldom prove themselves one by one, and yet they rank new
rows better. So once a table is shown to hold more than its strict list tells, prices are *eased*.
"""

import math

import rulekit
from rulekit.formats import round_to_digits
from rulekit.optimising import Prices

_THRESHOLDS = 20  # that differ enough to be separate tries on a column
_STRICT_RULE = 3.0  # nats beyond luck: odds of 20 to 1
# These were tuned for the ranking of unseen rows. They are in logs of the pool's size, since luck grows with that.
_EASED_RULE = 0.15
_EASED_CONDITION = 0.04
_LEAST_POOL = 100  # a smaller one is usually the best of more rules, and as lucky as they are
# These are shares of the loss with no rules. They take over on large tables, to keep lists plain.
_READING_A_RULE = 0.001
_READING_A_CONDITION = 0.0003
_FULL_PRICE_ROWS = 100  # a smaller table pays in proportion, or it could afford no rule at all
SMALL_TABLE = 3000
"""With fewer rows, real effects often fail a test against luck."""


def added_margin(table: rulekit.Table) -> float:
    """In nats. A larger table offers luck more thresholds, and can afford a stricter test."""
    return math.log(max(table.effective_rows / SMALL_TABLE, 1)) / 2


def strict_prices(table: rulekit.Table) -> Prices:
    return Prices(_STRICT_RULE + added_margin(table), math.log(_THRESHOLDS * max(len(table.features), 1)))


def eased_prices(candidates: int) -> Prices:
    luck = math.log(max(candidates, _LEAST_POOL))
    return Prices(_EASED_RULE * luck, _EASED_CONDITION * luck)


def fitted_to(prices: Prices, rows: float, whole_loss: float, noise: float) -> Prices:
    """`whole_loss` is that with no rules. `noise` is the share of a number's variance that rules do not explain."""
    scale = noise * min(rows / _FULL_PRICE_ROWS, 1)
    rule = max(prices.rule, _READING_A_RULE * whole_loss)
    condition = max(prices.condition, _READING_A_CONDITION * whole_loss)
    return Prices(round_to_digits(scale * rule, 2), round_to_digits(scale * condition, 2))
