"""The options, checked against a table: what a list costs, and on what terms a rule may be in it."""

import math
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import mean_and_spread, pinned_rules
from rulekit.optimising import Prices
from rulekit_plugins.selectors.risk.lines import WEIGHT, loss_of
from rulekit_plugins.selectors.risk.outcomes import class_weights_of, outcome_of
from rulekit_plugins.selectors.risk.prices import fitted_to
from rulekit_plugins.selectors.risk.problem import PREFIX, TERMS, Band, Problem, add_by_owner, fill_prefixes
from rulekit_plugins.selectors.risk.rows import Rows

if TYPE_CHECKING:
    from rulekit_plugins.selectors.risk import Risk

_RULES_FOR_TWO_CLASSES, _RULES_OTHERWISE = 8, 12  # a list that is read at a glance; the others have more to tell
_HANDFUL_FOR_A_RATE = 5  # rows that a line needs by default, few enough for a class of five to have its own
_HANDFUL_FOR_A_MEAN = 10
_HANDFUL_SHARE = 0.05  # of a tiny table, this many are enough
_LUCKY_GAIN = 2.0  # nats that the farthest row may bring a line; two such rows then bring less than a strict price
_LEAST_NOISE = 0.01  # of a number's variance: where a list explains more, its rules must still not be free
_ROUNDING = 1e-9


def room_beneath(pinned: rulekit.RuleSet, options: "Risk", table: rulekit.Table) -> int:
    usual = _RULES_FOR_TWO_CLASSES if table.numbers is None and len(table.classes) == 2 else _RULES_OTHERWISE
    most_rules = max(usual, len(pinned)) if options.max_rules is None else options.max_rules
    if most_rules < len(pinned):
        raise rulekit.InputError(f"{len(pinned)} rules are pinned, and max_rules is {most_rules}.")
    return most_rules - len(pinned)


class Objective:
    """Rows count by their `evidence`, so nothing here depends on the scale of weights."""

    def __init__(self, options: "Risk", table: rulekit.Table) -> None:
        self.options, self.table = options, table
        self.outcome = outcome_of(options, table)
        self.class_weights = class_weights_of(options, table, self.outcome)
        self.mean, self.spread = 0.0, 1.0
        """Of a number. The search works on its distances from the mean, in spreads."""
        self.rows = self._rows()
        self._empty = float(self.rows.weights.min()) / 2
        self.prices = Prices(0.0, 0.0)
        self._handful: float = _HANDFUL_FOR_A_MEAN if self.outcome.is_number else _HANDFUL_FOR_A_RATE
        self._noise = _LEAST_NOISE if self.outcome.is_number else 1.0  # the share of the variance that rules leave

        self.pinned = pinned_rules(options.pinned, table).distinct_ifs()
        self.room = room_beneath(self.pinned, options, table)
        """How many rules may go beneath the pinned ones."""
        sums = self.sums_of(self.pinned)
        self.idle_pinned = self.pinned.take(~sums[:-1].any(axis=1))
        self.rows_left = self.rows.take(table.coverage(self.pinned).first() == len(self.pinned))
        self._whole_loss = self.loss(sums.sum(axis=0, keepdims=True))
        self._band = self._band_beneath_pinned(sums)

    def set_prices(self, defaults: Prices) -> None:
        """Take the options' prices, or else these."""
        options, usual = self.options, fitted_to(defaults, self.table.effective_rows, self._whole_loss, self._noise)
        self.prices = Prices(
            usual.rule if options.rule_price is None else options.rule_price,
            usual.condition if options.condition_price is None else options.condition_price,
        )

    def learn_noise(self, rules: rulekit.RuleSet) -> None:
        """Fit the defaults for a number to what a rough list leaves unexplained.

        Prices follow its variance. With a long tail lines must be larger, or one would form around each far-out row.
        """
        rows, owners = self.rows, self.table.coverage(rules).first()
        means = np.bincount(owners, rows.amounts)[owners] / np.bincount(owners, rows.weights)[owners]
        squares = (rows.amounts / rows.weights - means) ** 2
        self._noise = max(float(np.average(squares, weights=rows.weights)), _LEAST_NOISE)
        self._handful = max(self._handful, round(squares.max() / self._noise / (2 * _LUCKY_GAIN)))

    def sums_of(self, rules: rulekit.RuleSet) -> Array:
        """Of each line of a list and its default, from the host's evaluator."""
        sums = np.zeros((len(rules) + 1, len(self.outcome.shares)))
        add_by_owner(self.rows, self.table.coverage(rules).first().astype(np.int32), sums)
        return sums

    def loss(self, sums: Array) -> float:
        """Of the lines with these sums, in nats."""
        is_number = self.outcome.is_number
        sizes = sums[:, WEIGHT] if is_number else sums.sum(axis=1)
        loss = sum(loss_of(line, size, self.outcome) for line, size in zip(sums, sizes, strict=True) if size)
        return max(loss + is_number * self.table.effective_rows / 2, 0.0)

    def allows(self, rules: rulekit.RuleSet) -> Array:
        """For each rule, whether `monotone` lets it into the list."""
        if not self.table.directions:
            return np.ones(len(rules), bool)
        ways = self.table.ways_open_to(rules)
        return np.asarray(ways[:, self.outcome.positive] if self.options.falling else ways.any(axis=1))

    def terms(self, rules: rulekit.RuleSet, pinned: int = 0) -> Array:
        """For each rule, of which so many of the first are pinned, and last for the default."""
        table, terms = self.table, np.zeros(len(rules) + 1, TERMS)
        terms["price"][:-1] = self.prices.of(rules)
        terms["tops"][:-1] = self.options.falling
        if table.directions:
            ways = table.ways_open_to(rules)
            terms["tops"][:-1] |= ~ways[:, 1 - self.outcome.positive]
            terms["bottoms"][:-1] = ~ways[:, self.outcome.positive]
        if self.options.min_captured is None:
            enough = min(_HANDFUL_SHARE * table.effective_rows, self.rows_left.weights.sum())
            terms["least"][pinned:] = min(self._handful, enough)
        else:
            terms["least"][pinned:-1] = self.options.min_captured * table.effective_rows / table.total
        terms["least"] = np.maximum(terms["least"] * (1 - _ROUNDING), self._empty)
        return terms

    def problem(self, rules: rulekit.RuleSet, rows: Rows) -> Problem:
        cover, terms = self.table.coverage(rules).bits_on(rows.examples), self.terms(rules)
        return Problem(self.outcome, rows, cover, terms, self._band, self.room, self._empty)

    def _rows(self) -> Rows:
        table, every_row = self.table, np.arange(len(self.table))
        weights = table.evidence.astype(float)
        if table.numbers is None:
            return Rows(every_row, table.labels.astype(np.int32), weights, np.zeros(0))
        self.mean, self.spread = mean_and_spread(table.numbers, weights)
        distances = table.numbers - self.mean
        return Rows(every_row, np.zeros(len(table), np.int32), weights, weights * distances / self.spread)

    def _band_beneath_pinned(self, sums: Array) -> Band:
        """It refuses pinned rules that no list can open with."""
        if not (allowed := self.allows(self.pinned)).all():
            rule = self.pinned[int(allowed.argmin())]
            raise rulekit.InputError(f"pinned: This rule goes against a direction in monotone: {rule}")
        places = np.flatnonzero(sums.any(axis=1))
        prefixes = np.empty(len(places) + 1, PREFIX)
        terms = self.terms(self.pinned, len(self.pinned))
        fill_prefixes(self.outcome, Band(), terms[places], sums[places], prefixes)
        if prefixes["cost"][-1] < math.inf:
            return Band(float(prefixes["floor"][-1]), float(prefixes["ceiling"][-1]))
        place = int(places[np.isinf(prefixes["cost"]).argmax() - 1])
        line = "the remaining rows" if place == len(self.pinned) else f"the rows of rule {place + 1}"
        level = "mean" if self.outcome.is_number else "rate"
        if self.options.falling:
            raise rulekit.InputError(
                f"pinned: The list cannot fall, since {line} have a higher {level} than a pinned rule above them. "
                "Reorder or remove pinned rules, or set falling=false."
            )
        raise rulekit.InputError(
            f"pinned: The {level} of {line} would make a pinned rule above them go against a direction in monotone."
        )
