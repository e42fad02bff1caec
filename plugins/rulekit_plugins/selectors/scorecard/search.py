"""Local search: add, drop and swap rules while that helps, then shake a few off and do so again."""

from collections.abc import Iterator

import numpy as np

from rulekit_plugins.selectors.scorecard.moves import promising_moves
from rulekit_plugins.selectors.scorecard.problem import TOLERANCE, Card, Problem

_TRIES = 4  # moves that are fitted exactly before the estimates are taken to hold nothing more
_SHAKEN_OFF = 3  # rules; one alone would only be swapped back
_TRUSTED_EFFECT = 6.0  # an estimate past this has overshot, and is a worse start than the card's own points


def descend(problem: Problem, card: Card, barred: list[int]) -> Iterator[Card]:
    """Ever better cards, from `card` itself to one that no single move is seen to improve."""
    while True:
        yield card
        for rules, effects in promising_moves(problem, card, barred, _TRIES):
            is_trusted = np.abs(effects).max() < _TRUSTED_EFFECT
            moved = problem.card_from(rules, effects) if is_trusted else problem.card(rules, card)
            if moved.objective < card.objective - TOLERANCE:
                card = moved
                break
        else:
            return


def shake(problem: Problem, card: Card, shakes: int, rng: np.random.Generator) -> Iterator[Card]:
    """The best card so far, after each step. Rules that are shaken off stay out until their places are filled."""
    for _ in range(shakes if len(card.rules) > problem.pinned else 0):
        barred = rng.permutation(sorted(card.rules[problem.pinned :]))[:_SHAKEN_OFF].tolist()
        shaken = problem.card([rule for rule in card.rules if rule not in barred], card)
        for kept_out in (barred, []):
            for reached in descend(problem, shaken, kept_out):
                shaken = reached
                yield card
        if shaken.objective < card.objective - TOLERANCE:
            card = shaken
        yield card
