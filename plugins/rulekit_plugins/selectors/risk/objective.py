"""The options, checked against a table: what is predicted, and on what terms a rule may be in the list."""

import math
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit import Array
from rulekit_plugins.selectors.risk.lines import Outcome, loss_of
from rulekit_plugins.selectors.risk.prices import Prices, fitted_to
from rulekit_plugins.selectors.risk.problem import PREFIX, TERMS, Problem, add_by_owner, fill_prefixes
from rulekit_plugins.selectors.risk.rows import Rows, cover_of

if TYPE_CHECKING:
    from rulekit_plugins.selectors.risk import Risk

_RULES_FOR_TWO_CLASSES, _RULES_OTHERWISE = 8, 12
_HANDFUL_FOR_A_RATE = 5  # rows that a line needs by default, few enough for a class of five to have its own
_HANDFUL_FOR_A_MEAN = 10
_LUCKY_GAIN = 2.0  # nats that the farthest row may bring a line; two such rows then bring less than a strict price
_LEAST_NOISE = 0.01  # of a number's variance: where a list explains more, its rules must still not be free
_HANDFUL_SHARE = 0.05  # of a tiny table, this many are enough
_ROUNDING = 1e-9


class Objective:
    """Rows count by their `evidence`, so nothing here depends on the scale of weights."""

    def __init__(self, options: "Risk", table: rulekit.Table) -> None:
        self.options, self.table = options, table
        self.has_level = table.numbers is not None or len(table.classes) == 2
        """Whether lines can be compared, by one rate or mean."""
        self.outcome = self._outcome()
        self.class_weights = self._class_weights()
        self.mean, self.spread = 0.0, 1.0
        """Of a number. The search works on its distances from the mean, in spreads."""
        self.rows = self._rows()
        self._empty = float(self.rows.weights.min()) / 2
        self.prices = Prices(0.0, 0.0)
        self._handful: float = _HANDFUL_FOR_A_MEAN if self.outcome.is_number else _HANDFUL_FOR_A_RATE
        self._noise = _LEAST_NOISE if self.outcome.is_number else 1.0  # the share of the variance that rules leave

        self.pinned = rulekit.pinned_rules(options.pinned, table).distinct_ifs()
        usual = _RULES_FOR_TWO_CLASSES if table.numbers is None and self.has_level else _RULES_OTHERWISE
        self.most_rules = max(usual, len(self.pinned)) if options.max_rules is None else options.max_rules
        if len(self.pinned) > self.most_rules:
            raise rulekit.InputError(f"{len(self.pinned)} rules are pinned, and max_rules is {self.most_rules}.")
        sums = self.sums_of(self.pinned)
        self.decides = np.asarray(sums.any(axis=1))
        """For each pinned rule, whether it decides any row; and last, whether any row is left."""
        self.opening = int(self.decides[:-1].sum())
        """How many pinned rules decide any row. A search knows only of those."""
        self._whole_loss = self.loss(sums.sum(axis=0, keepdims=True))
        self._rows_left = float(sums[-1, 0] if self.outcome.is_number else sums[-1].sum())
        self._check_pinned(sums)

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
        sizes = sums[:, 0] if is_number else sums.sum(axis=1)
        loss = sum(loss_of(line, size, self.outcome) for line, size in zip(sums, sizes, strict=True) if size)
        return max(loss + is_number * self.table.effective_rows / 2, 0.0)

    def allows(self, rules: rulekit.RuleSet) -> Array:
        """For each rule, whether `monotone` lets it into the list."""
        if not self.table.directions:
            return np.ones(len(rules), bool)
        ways = self.table.ways_open_to(rules)
        return np.asarray(ways[:, self.outcome.positive] if self.options.falling else ways.any(axis=1))

    def terms(self, rules: rulekit.RuleSet, pinned: int) -> Array:
        """For each rule, of which so many of the first are pinned, and last for the default."""
        table, terms = self.table, np.zeros(len(rules) + 1, TERMS)
        terms["price"][:-1] = self.prices.rule + self.prices.condition * rules.lengths
        terms["tops"][:-1] = self.options.falling
        if table.directions:
            ways = table.ways_open_to(rules)
            terms["tops"][:-1] |= ~ways[:, 1 - self.outcome.positive]
            terms["bottoms"][:-1] = ~ways[:, self.outcome.positive]
        if self.options.min_captured is None:
            terms["least"][pinned:] = min(self._handful, _HANDFUL_SHARE * table.effective_rows, self._rows_left)
        else:
            terms["least"][pinned:-1] = self.options.min_captured * table.effective_rows / table.total
        terms["least"] = np.maximum(terms["least"] * (1 - _ROUNDING), self._empty)
        return terms

    def problem(self, rules: rulekit.RuleSet, rows: Rows) -> Problem:
        """`rules` must open with the pinned ones that decide any row."""
        most_rules = self.most_rules - len(self.pinned) + self.opening
        cover, terms = cover_of(rows, self.table, rules), self.terms(rules, self.opening)
        return Problem(self.outcome, rows, cover, terms, self.opening, most_rules, self._empty)

    def _outcome(self) -> Outcome:
        options, table = self.options, self.table
        if table.numbers is not None:
            return Outcome(True, np.zeros(2), table.positive_index(options.positive))
        totals = np.bincount(table.labels, table.evidence)
        shares = rulekit.without_noise(totals / totals.sum())
        if self.has_level:
            return Outcome(False, shares, table.positive_index(options.positive))
        classes = f"{table.target!r} has {len(table.classes)} classes"
        if options.falling:
            as_amounts = " If they are amounts, set 'numeric' to true." * (
                table.column(str(table.target)).kind == "number"
            )
            raise rulekit.InputError(
                f"A falling list needs two classes or a number, and {classes}. "
                f"Set falling=false for a list that gives the rate of each.{as_amounts}"
            )
        if options.positive is not None or table.options.positive is not None:
            raise rulekit.InputError(f"'positive' has no effect, since {classes} and each line gives all their rates.")
        return Outcome(False, shares, 0)

    def _class_weights(self) -> Array:
        given = self.options.class_weight
        if given and self.outcome.is_number:
            raise rulekit.InputError(f"class_weight needs classes, and {self.table.target!r} is a number.")
        if isinstance(given, str):
            return np.asarray(1 / self.outcome.shares)
        weights = np.ones(len(self.outcome.shares))
        try:
            weights[[self.table.class_index(label) for label in given]] = list(given.values())
        except rulekit.InputError as error:
            raise rulekit.InputError(f"class_weight: {error}") from None
        return weights

    def _rows(self) -> Rows:
        table, every_row = self.table, np.arange(len(self.table))
        weights = table.evidence.astype(float)
        if table.numbers is None:
            return Rows(every_row, table.labels.astype(np.int32), weights, np.zeros(0))
        self.mean = float(np.average(table.tamed_numbers, weights=weights))
        distances = table.tamed_numbers - self.mean
        farthest = float(np.abs(distances).max()) or 1.0  # so that the squares of tiny numbers do not vanish
        self.spread = farthest * math.sqrt(np.average((distances / farthest) ** 2, weights=weights)) or 1.0
        return Rows(every_row, np.zeros(len(table), np.int32), weights, weights * distances / self.spread)

    def _check_pinned(self, sums: Array) -> None:
        if not (allowed := self.allows(self.pinned)).all():
            rule = self.pinned[int(allowed.argmin())]
            raise rulekit.InputError(f"pinned: This rule goes against a direction in monotone: {rule}")
        places = np.flatnonzero(self.decides)
        prefixes = np.empty(len(places) + 1, PREFIX)
        fill_prefixes(self.outcome, self.terms(self.pinned, len(self.pinned))[places], sums[places], prefixes)
        if prefixes["cost"][-1] < math.inf:
            return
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
