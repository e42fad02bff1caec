"""The rows of a large table that tell most about its target, for a search whose result is then counted on all."""

import math
from typing import NamedTuple

import numpy as np

from rulekit.table.column import Column
from rulekit.table.table import Table
from rulekit.table.weights import Weights
from rulekit.values import Array

_ROWS = 250_000  # a scorecard from so many ranks new rows about as well as one from millions
_ROWS_A_VALUE = 1000  # of a nominal column that matters, since each value is judged by its own rows alone
_PAST_CHANCE = 4  # standard deviations


class TellingSample(NamedTuple):
    """`table` has these `rows` of the whole. Its weights make up for the others, and add no evidence."""

    rows: Array
    table: Table

    @staticmethod
    def of(whole: Table, rng: np.random.Generator, size: int | None = None) -> "TellingSample | None":
        """For two classes or a number. None, with no random number drawn, unless it would leave out half of the rows.

        Heavy rows are likelier, and so are those of the rarer class or with a number far from the mean. `size` is about
        how many to draw, and by default enough for any model.
        """
        if len(whole) <= 2 * (size or _ROWS) or whole.baskets is not None or len(whole.thens) != 2:
            return None
        evidence, is_number = whole.evidence, whole.numbers is not None
        outcomes = np.asarray(whole.numbers if is_number else whole.labels)
        errors = outcomes - np.average(outcomes, weights=evidence)
        errors /= np.average(np.abs(errors), weights=evidence)
        size = _size_for(whole, evidence * errors, size or _ROWS)
        if len(whole) <= 2 * size:
            return None
        interest = evidence * (np.abs(errors) + is_number)  # which gives two classes an equal part
        chances = np.minimum(interest * (size / interest.sum()), 1)
        rows = np.flatnonzero(rng.random(len(whole)) < chances)
        weights = evidence[rows] / chances[rows]
        # A unit of weight is worth what gives a sum of errors the variance that it has in the sample.
        variances = weights * errors[rows] ** 2
        worth = float(variances.sum() / (variances / chances[rows]).sum())
        return TellingSample(rows, whole.take(rows).reweighted(Weights(len(rows), weights, worth=worth)))


def _size_for(whole: Table, errors: Array, least: int) -> int:
    """`errors` are those of the mean, by weight."""
    nominal = (column for column in map(whole.column, whole.features) if column.nominal)
    wide = (column for column in nominal if _ROWS_A_VALUE * len(column.distinct) > least)
    return max((_ROWS_A_VALUE * len(column.distinct) for column in wide if _matters(column, errors)), default=least)


def _matters(column: Column, errors: Array) -> bool:
    """Whether errors add up by value to more than they would by chance: a chi-squared test."""
    variances = column.tally(np.full(len(errors), np.mean(errors**2)))
    squares = column.tally(errors)[variances > 0] ** 2 / variances[variances > 0]
    return bool(squares.sum() > len(squares) + _PAST_CHANCE * math.sqrt(2 * len(squares)))
