"""The paper's plan: a line for each relevant row, rule and change, with the classifier's probability."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import rulekit
from rulekit import Array
from rulekit.helpers import unpack_bits
from rulekit_plugins.selectors.achievability.lines import change_lines, no_lines
from rulekit_plugins.selectors.achievability.paper.relevance import Judge, Verdict

_ROWS_A_PIECE = 100_000


def relevant_lines(judge: Judge, rules: rulekit.RuleSet, best: bool) -> Iterator[pd.DataFrame]:
    """In at least one piece. With `best`, only each row's cheapest, then most probable, action."""
    pieces = _pieces(judge, rules, _best_rules(judge, rules) if best else None)
    for piece in [pd.concat(pieces)] if best else pieces:  # a few lines a row are easier to use in row order
        yield piece.sort_values("row", kind="stable").drop(columns="price")


def _pieces(judge: Judge, rules: rulekit.RuleSet, chosen: Array | None) -> Iterator[pd.DataFrame]:
    yield no_lines("probability")
    for position, verdict in _verdicts(judge, rules):
        relevant = unpack_bits(verdict.rows, len(judge.table))
        everyone = np.flatnonzero(relevant if chosen is None else relevant & (chosen == position))
        for start in range(0, len(everyone), _ROWS_A_PIECE):
            rows = everyone[start : start + _ROWS_A_PIECE]
            yield pd.concat(change_lines(position + 1, verdict.moves, rows, probability=verdict.probabilities[rows]))


def _verdicts(judge: Judge, rules: rulekit.RuleSet) -> Iterator[tuple[int, Verdict]]:
    actions = np.flatnonzero(rules.uses(judge.following.levers))
    for place, verdict in judge.verdicts(rules.take(actions), "probabilities"):
        yield int(actions[place]), verdict


def _best_rules(judge: Judge, rules: rulekit.RuleSet) -> Array:
    count = len(judge.table)
    chosen, least = np.full(count, -1), np.full(count, np.inf)
    for position, verdict in _verdicts(judge, rules):
        rows = np.flatnonzero(unpack_bits(verdict.rows, count))
        hardest = np.max([move.cost[move.situation[rows]] for move in verdict.moves], axis=0)
        price: rulekit.Array = hardest - np.round(verdict.probabilities[rows], 12)  # which is in (0.5, 1]
        better = (price < least[rows]) | ((price == least[rows]) & (position < chosen[rows]))
        chosen[rows[better]], least[rows[better]] = position, price[better]
    return chosen
