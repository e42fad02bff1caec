"""Breaking ties: swapping each rule of the finished list for the plainest one that does exactly as well."""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

import rulekit
from rulekit.compiled import Array
from rulekit_plugins.selectors.orl.objective import Choice
from rulekit_plugins.selectors.orl.search.problem import Problem

_WORDS_AT_ONCE = 1 << 20  # 8 MB of bitsets
_ROUNDING = 1e-12  # as a share of the objective: sums in another order may differ by this much


def plainest(problem: Problem, choice: Choice, allowed: Callable[[Choice], bool] = lambda _: True) -> Choice:
    """A list of the same objective in which no one rule can give way to a plainer one. `allowed` may veto a list."""
    objective, ranks = problem.objective, _plainness(problem.rules)

    @functools.cache
    def score(listed: Choice) -> float:
        return objective.score(objective.as_list(problem.rules, listed))

    def as_good(other: Choice) -> bool:
        return math.isclose(score(other), score(choice), rel_tol=_ROUNDING) and allowed(other)

    while True:
        for plainer in _ties(problem, choice, ranks):
            if as_good(plainer):
                choice = plainer
                break
        else:
            return choice


def _plainness(rules: rulekit.RuleSet) -> Array:
    """For each rule, a key that is smaller the plainer it is. An earlier trait outweighs all later ones."""
    traits = np.array(
        [
            *(
                (each.or_missing, max(len(each.values), 1), each.op in ("!=", "not in"), each.op not in ("==", "in"))
                for each in rules.vocabulary
            ),
            (0, 0, 0, 0),  # for the padding of if_ids
        ]
    )
    keys = np.array(rules.lengths, np.int64)
    for trait in traits.T:
        sums = trait[rules.if_ids].sum(axis=1)
        keys = keys * (sums.max(initial=0) + 1) + sums
    return keys


def _ties(problem: Problem, choice: Choice, ranks: Array) -> Iterator[Choice]:
    """The lists with one rule swapped for a plainer one of its class and cost, and errors that cost the same."""
    moves = problem.move_of[list(choice.rules)]
    antecedents, labels = np.divmod(moves, problem.classes)
    for position, (antecedent, label) in enumerate(zip(antecedents, labels, strict=True)):
        rules, costs = problem.rule_of[:, label], problem.costs[:, label]
        rivals = np.flatnonzero((costs == costs[antecedent]) & (ranks[rules] < ranks[choice.rules[position]]))
        rivals = rivals[~np.isin(rules[rivals], choice.rules)]
        if not len(rivals):
            continue
        mended, spoiled = _stakes(problem, moves, choice.default, position)
        gain = int(_gains(problem, problem.covers(antecedents[[position]]), mended, spoiled)[0])
        if len(rivals) > len(problem.conditions):  # a shortcut: an antecedent mends no more than any of its conditions
            most = problem.word_weights(problem.conditions & mended).sum(axis=1)
            rivals = rivals[(most >= gain)[problem.ids[rivals]].all(axis=1)]
        rivals = rivals[np.argsort(ranks[rules[rivals]], kind="stable")]
        span = max(_WORDS_AT_ONCE // max(problem.words, 1), 1)
        for start in range(0, len(rivals), span):
            some = rivals[start : start + span]
            for rule in rules[some[_gains(problem, problem.covers(some), mended, spoiled) == gain]].tolist():
                yield Choice((*choice.rules[:position], rule, *choice.rules[position + 1 :]), choice.default)


def _stakes(problem: Problem, moves: Array, default: int, position: int) -> tuple[Array, Array]:
    """The rows that the rule at `position` would put right, and those it would put wrong, by covering them."""
    rows, (antecedents, labels) = problem.rows, np.divmod(moves, problem.classes)
    covers, actual = problem.covers(antecedents), np.repeat(np.arange(problem.classes), np.diff(rows.starts))
    reaching = rows.present & ~np.bitwise_or.reduce(covers[:position], axis=0)
    right = np.where(actual == default, rows.present, 0)
    for below in range(len(moves) - 1, position, -1):
        right = np.where(actual == labels[below], right | covers[below], right & ~covers[below])
    own = actual == labels[position]
    return np.where(own, reaching & ~right, 0), np.where(own, 0, reaching & right)


def _gains(problem: Problem, covers: Array, mended: Array, spoiled: Array) -> Array:
    return np.asarray((problem.word_weights(covers & mended) - problem.word_weights(covers & spoiled)).sum(axis=1))
