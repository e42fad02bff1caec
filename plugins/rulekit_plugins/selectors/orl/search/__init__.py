"""The search engine: local search finds the list, and branch and bound proves it."""

import math
from typing import TYPE_CHECKING

import numpy as np

import rulekit
from rulekit_plugins.selectors.orl.objective import Objective
from rulekit_plugins.selectors.orl.search import budgets
from rulekit_plugins.selectors.orl.search.candidates import needed_candidates
from rulekit_plugins.selectors.orl.search.local import LocalSearch
from rulekit_plugins.selectors.orl.search.plainer import plainest
from rulekit_plugins.selectors.orl.search.problem import Problem
from rulekit_plugins.selectors.orl.search.proof import Prover
from rulekit_plugins.selectors.orl.status import Status

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl


def run(options: "Orl", objective: Objective, rules: rulekit.RuleSet, rng: np.random.Generator, status: Status) -> None:
    problem = Problem(objective, rules)
    _, prover = search(problem, options.budget, options.memory, rng, status)
    if prover.out_of_memory and options.effort == "prove":
        status.warnings.append(
            f"The proof needs more than memory={options.memory} megabytes. Raise that, or thin the pool."
        )
    if status.best and not status.stopped:
        status.best = plainest(problem, status.best)


def search(
    problem: Problem, effort: float, memory: int, rng: np.random.Generator, status: Status, prove: bool = True
) -> tuple[LocalSearch, Prover]:
    """A quick look and a short proof settle easy problems. Only the others get the full budgets."""
    local = LocalSearch(problem, rng, status)
    prover = Prover(problem, local, memory)
    if problem.impossible:
        status.raise_bound(math.inf)
        return local, prover
    local.improve(1, share=budgets.FIRST_LOOK)
    if prove:
        prover.run(budgets.proof(problem) * budgets.FIRST_PROOF * min(effort, budgets.MOST_FIRST_EFFORT))
    if not (prove and prover.done):
        annealing = budgets.EFFORT_BEFORE_PROVING if effort == math.inf else effort
        rounds = budgets.rounds(problem) * annealing
        local.improve(math.ceil(rounds), share=min(rounds, 1), patience=budgets.patience(problem) * annealing)
        if prove:
            prover.run(budgets.proof(problem) * effort)
    return local, prover


def compile_kernels(objective: Objective, rules: rulekit.RuleSet) -> None:
    """Run every kernel once. The problem must be one that local search alone cannot prove."""
    problem = Problem(objective, rules)
    local, prover = search(problem, 1, 1, np.random.default_rng(0), Status())
    local.refresh()
    prover.add_pairs(needed_candidates(problem, problem.rows, math.inf))
