"""The search engine: local search finds the list, and branch and bound proves it."""

import math
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit_plugins.selectors.orl.objective import Objective
from rulekit_plugins.selectors.orl.search.local import LocalSearch
from rulekit_plugins.selectors.orl.search.problem import Problem
from rulekit_plugins.selectors.orl.search.proof import Prover
from rulekit_plugins.selectors.orl.status import Status

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl

ROUNDS = 16
"""Of local search, at `effort = 1`."""
_FIRST_PROOF = 30_000_000  # work is counted in vectors of words
_PROOF = 150_000_000


def run(options: "Orl", objective: Objective, rules: rulekit.RuleSet, rng: np.random.Generator, status: Status) -> None:
    _, prover = search(Problem(objective, rules), options.budget, options.memory, rng, status)
    if prover.out_of_memory and options.effort == "prove":
        status.warnings.append(
            f"The proof needs more than memory={options.memory} megabytes. Raise that, or thin the pool."
        )


def search(
    problem: Problem, effort: float, memory: int, rng: np.random.Generator, status: Status, prove: bool = True
) -> tuple[LocalSearch, Prover]:
    """A quick look and a short proof settle easy problems. Only the others get the full budgets."""
    local = LocalSearch(problem, rng, status)
    prover = Prover(problem, local, memory)
    if problem.impossible:
        status.raise_bound(math.inf)
        return local, prover
    local.improve(1, share=0.05)
    if prove:
        prover.run(_FIRST_PROOF * min(effort, 10))
    if not (prove and prover.done):
        rounds = ROUNDS * (4 if effort == math.inf else effort)
        local.improve(math.ceil(rounds), share=min(rounds, 1))
        if prove:
            prover.run(_PROOF * effort)
    return local, prover


def compile_kernels(objective: Objective, rules: rulekit.RuleSet) -> None:
    """Run every kernel once. The problem must be one that local search alone cannot prove."""
    local, _ = search(Problem(objective, rules), 1, 1, np.random.default_rng(0), Status())
    local.refresh()
