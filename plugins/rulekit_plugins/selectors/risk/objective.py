"""The options, checked against a table: what a list costs, on what terms a rule may be in it, and its model."""

import math
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array
from rulekit.helpers import mean_and_spread, pinned_rules, without_noise
from rulekit.optimising import Prices, is_never_negative
from rulekit_plugins.selectors.risk.prices import fitted_to
from rulekit_plugins.selectors.risk.problem import (
    AMOUNT,
    PREFIX,
    TERMS,
    WEIGHT,
    Band,
    Outcome,
    Problem,
    Rows,
    add_by_owner,
    fill_prefixes,
    loss_of,
    smoothed,
)

if TYPE_CHECKING:
    from rulekit_plugins.selectors.risk import Risk


def outcome_of(options: "Risk", table: rulekit.Table) -> Outcome:
    if table.numbers is not None:
        return Outcome(True, np.zeros(2), table.positive_index(options.positive))
    totals = np.bincount(table.labels, table.evidence)
    shares = without_noise(totals / totals.sum())
    if len(table.classes) == 2:
        return Outcome(False, shares, table.positive_index(options.positive))
    classes = f"{table.target!r} has {len(table.classes)} classes"
    if options.falling:
        may_be_number = table.column(str(table.target)).kind == "number"
        raise rulekit.InputError(
            f"A falling list needs two classes or a number, and {classes}. "
            "Set falling=false for a list that gives the rate of each."
            + (" If they are amounts, set 'numeric' to true." if may_be_number else "")
        )
    if options.positive is not None or table.options.positive is not None:
        raise rulekit.InputError(f"'positive' has no effect, since {classes} and each line gives all their rates.")
    return Outcome(False, shares, 0)


def class_weights_of(options: "Risk", table: rulekit.Table, outcome: Outcome) -> Array | None:
    """None if each line is to predict its likeliest class."""
    if not options.class_weight:
        return None
    if outcome.is_number:
        raise rulekit.InputError(f"class_weight needs classes, and {table.target!r} is a number.")
    return table.class_costs(options.class_weight)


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
        if is_number:  # whose lines' losses are counted from that of the table's mean
            loss += self.table.effective_rows / 2
        return max(loss, 0.0)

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


def model_of(objective: Objective, rules: rulekit.RuleSet, sums: Array) -> rulekit.RuleSet:
    """`rules` open with the pinned ones, and `sums` are those of their lines and the default."""
    table, outcome, target = objective.table, objective.outcome, str(objective.table.target)
    sums = without_noise(_without_empty_lines(sums))
    terms = objective.terms(rules, len(objective.pinned))
    if outcome.is_number:
        means = objective.mean + objective.spread * sums[:, AMOUNT] / sums[:, WEIGHT]
        if is_never_negative(table):  # a line of zeros may come out a rounding error below
            means = means.clip(min=0)
        return rulekit.MeanList(rules, means[_in_order(means, terms)], target).rounded()
    counts = np.vectorize(smoothed)(sums, sums.sum(axis=1, keepdims=True), outcome.shares)
    rates = counts / counts.sum(axis=1, keepdims=True)
    rates = rates[_in_order(rates[:, outcome.positive], terms)]
    labels = None
    if objective.class_weights is not None:
        labels = [table.classes[index] for index in (rates * objective.class_weights).argmax(axis=1)]
    positive = table.classes[outcome.positive] if len(table.classes) == 2 else None
    return rulekit.RiskList(rules, rates, table.classes, target, positive, labels).rounded()


def _without_empty_lines(sums: Array) -> Array:
    """Pinned rules can leave a line no rows. It takes after the next line that has some, or else the last."""
    filled = np.flatnonzero(sums.any(axis=1))
    next_filled = np.searchsorted(filled, np.arange(len(sums))).clip(max=len(filled) - 1)
    return np.asarray(sums[filled[next_filled]])


def _in_order(levels: Array, terms: Array) -> Array:
    """For each line, the one whose outcome it gives. That is itself, unless it is empty or tied but for rounding."""
    given = np.arange(len(levels))
    for place in reversed(range(len(levels) - 1)):
        if terms["tops"][place]:
            given[place] = given[place + levels[given[place:]].argmax()]
        elif terms["bottoms"][place]:
            given[place] = given[place + levels[given[place:]].argmin()]
    return given
