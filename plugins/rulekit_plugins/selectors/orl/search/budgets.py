"""How much work each part of the search gets at `effort = 1`.

Work is counted, never timed, so that results repeat. A proof's unit is one vector of words, about 5 ns with AVX2.
"""

import numpy as np

from rulekit_plugins.selectors.orl.search.problem import Problem

FIRST_LOOK = 0.05
"""The share of a round that finds a list for the first proof to aim at."""
FIRST_PROOF = 0.2
"""The share of the proof's budget that is tried before the full annealing, which easy problems then skip."""
MOST_FIRST_EFFORT = 10
"""A longer first proof would only be aiming at a poor list."""
EFFORT_BEFORE_PROVING = 4
"""Annealing's effort under `effort = prove`, since a better list shortens the proof."""

_WORDS_A_ROUND = 100_000_000  # for each chain, at one scan of the working set a step
_WORDS_A_CLASS = 4  # what a scan costs for each class, beyond the words
_FEWEST_STEPS, _MOST_STEPS = 40, 400  # fewer cannot build a list; more gain less than a fresh round does
_FEWEST_ROUNDS, _MOST_ROUNDS = 8, 16  # doubling them gains a fraction of a percent
_ANTECEDENTS_A_ROUND, _ANTECEDENTS_A_STALL = 60, 100  # a larger pool hides better lists for longer
_FEWEST_STALLS = 3  # so that a stalled search has tried both going back and wandering on, at three heats
_LEAST_PROOF, _MOST_PROOF = 40_000_000, 150_000_000  # each further doubling proves few more lists
_PROOF_AN_ANTECEDENT = 60_000  # which keeps the proof's time near that of annealing


def steps(problem: Problem, working: int) -> int:
    """Of annealing, for each chain and round, on a working set of that many antecedents."""
    scan = max(working * (problem.words + _WORDS_A_CLASS * problem.classes), 1)
    return int(np.clip(_WORDS_A_ROUND // scan, _FEWEST_STEPS, _MOST_STEPS))


def rounds(problem: Problem) -> int:
    if problem.objective.limited:  # only the rounds whose price suits the limits make progress
        return _MOST_ROUNDS
    return int(np.clip(len(problem) // _ANTECEDENTS_A_ROUND, _FEWEST_ROUNDS, _MOST_ROUNDS))


def patience(problem: Problem) -> int:
    """How many rounds in a row may find nothing better before annealing stops."""
    if problem.objective.limited:
        return _MOST_ROUNDS
    return max(len(problem) // _ANTECEDENTS_A_STALL, _FEWEST_STALLS)


def proof(problem: Problem) -> float:
    """It does not grow with the rows: tables too large for it are beyond any quick proof."""
    return float(np.clip(_PROOF_AN_ANTECEDENT * len(problem), _LEAST_PROOF, _MOST_PROOF))
