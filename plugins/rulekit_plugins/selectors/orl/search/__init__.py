"""The search engine: local search finds the list, and branch and bound proves it."""

import math
from typing import TYPE_CHECKING

import rulekit
from rulekit.optimising import Optimisation
from rulekit_plugins.selectors.orl.objective import Choice, Objective
from rulekit_plugins.selectors.orl.search import budgets
from rulekit_plugins.selectors.orl.search.candidates import needed_candidates
from rulekit_plugins.selectors.orl.search.local import LocalSearch
from rulekit_plugins.selectors.orl.search.problem import Problem
from rulekit_plugins.selectors.orl.search.proof import Prover
from rulekit_plugins.selectors.orl.search.ties import plainest

if TYPE_CHECKING:
    from rulekit_plugins.selectors.orl import Orl


def run(
    options: "Orl",
    objective: Objective,
    rules: rulekit.RuleSet,
    optimisation: Optimisation[Choice],
    context: rulekit.Context,
) -> None:
    problem = Problem(objective, rules)
    _, prover = search(problem, options.budget, options.memory, optimisation)
    if prover.out_of_memory and options.effort == "prove":
        context.warn(f"The proof needs more than memory={options.memory} megabytes. Raise that, or thin the pool.")
    if optimisation.has_best and not optimisation.stopped_by:
        optimisation.keep(plainest(problem, optimisation.best), optimisation.objective)


def search(
    problem: Problem, effort: float, memory: int, optimisation: Optimisation[Choice], prove: bool = True
) -> tuple[LocalSearch, Prover]:
    """A quick look and a short proof settle easy problems. Only the others get the full budgets."""
    local = LocalSearch(problem, optimisation)
    prover = Prover(problem, local, memory)
    if problem.impossible:
        optimisation.raise_bound(math.inf)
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


def rehearse_proof(options: "Orl", rules: rulekit.RuleSet, table: rulekit.Table, context: rulekit.Context) -> None:
    """Without annealing: a run comes to that first, and compiles it meanwhile."""
    problem = Problem(Objective(options, table, rules), rules)
    prover = Prover(problem, LocalSearch(problem, Optimisation[Choice](options, context, bound=0.0)), options.memory)
    budget = budgets.proof(problem)
    prover.run(budget)
    prover.add_pairs(needed_candidates(problem, problem.rows, budget))
