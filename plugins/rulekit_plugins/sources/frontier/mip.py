"""The paper's engine: solve (19) to (29) again and again, cutting off each rule that is found.

The limits on the rows of IF and THEN are upper limits, as in the authors' program; the paper prints them
reversed. Rules come out with the most correct rows first, so each one found is in the band, and says of all
later ones: be smaller on one side, or reach my bar.
"""

from typing import Any

import cvxpy as cp
import numpy as np

import rulekit
import rulekit.mip
from rulekit import Array
from rulekit.helpers import Items, distinct_rows, format_conditions, unpack_bits
from rulekit_plugins.sources.frontier import Frontier, FrontierBand

_MAX_CELLS = 100_000  # distinct rows times items


class Variables:
    """What a constraint function receives."""

    def __init__(self, items: Items, label: int | None, groups: int) -> None:
        self._items = items
        self.items = [format_conditions(item) for item in items.items]
        """Each item as text, such as `home = own`."""
        self.label = None if label is None else items.table.classes[label]
        self.in_if, self.in_then = (cp.Variable(len(items), boolean=True), cp.Variable(len(items), boolean=True))
        self.fits_if, self.fits_then, self.fits_both = (cp.Variable(groups, bounds=[0, 1]) for _ in range(3))
        self.covered: Any = None
        self.correct: Any = None

    def uses(self, column: str) -> Any:
        """1 if IF tests the column."""
        self._items.table.column(column)
        return np.array([item[0].column == column for item in self._items.items], float) @ self.in_if


def mine(
    options: Frontier, items: Items, label: int | None, band: FrontierBand, context: rulekit.Context
) -> rulekit.RuleSet:
    table, found = items.table, [rulekit.RuleSet.from_rules([])]
    if not len(items):
        return found[0]
    variables, then_rows, constraints = _valid_rules(options, items, label)
    constraints += rulekit.mip.user_constraints(options.constraints, variables)
    corners: list[tuple[float, float]] = []
    while True:
        context.progress(f"solving for rule {len(found)}")
        for variable in cp.Problem(cp.Minimize(0), constraints).variables():
            variable.value = None  # the last rule is no warm start
        solver = rulekit.mip.Solver(-variables.correct, constraints)
        if solver.solve(light=True) == "infeasible":
            return rulekit.RuleSet.pool(found)
        next(solver.solutions())
        sides = [np.flatnonzero(side.value)[None] for side in (variables.in_if, variables.in_then)]
        rule = items.association_rules(*sides) if label is None else items.class_rules(sides[0], np.array([label]))
        found.append(rule)
        chosen = np.r_[variables.in_if.value, variables.in_then.value]
        both = cp.hstack([variables.in_if, variables.in_then])
        constraints.append((1 - 2 * chosen) @ both + chosen.sum() >= 1)  # (28)

        counts = table.coverage(rule).counts()
        covered, then = float(counts.covered[0]), float(counts.then[0])
        if not any(a <= covered and c <= then for a, c in corners):
            corners.append((covered, then))
            escapes = cp.Variable(2, boolean=True)
            constraints += [
                escapes <= np.array([covered > band.min_covered, label is None and then > band.min_then], float),
                variables.covered <= table.total - (table.total - covered + 1) * escapes[0],
                then_rows <= table.total - (table.total - then + 1) * escapes[1],
                variables.correct >= float(band.bar(counts.correct[0])) * (1 - cp.sum(escapes)),
            ]


def _valid_rules(options: Frontier, items: Items, label: int | None) -> tuple[Variables, Any, list[Any]]:
    """Constraints (19) to (26) over the distinct rows, and the limits on length."""
    table = items.table
    cells = unpack_bits(items.bits(), len(table)).T
    firsts, groups = distinct_rows(np.packbits(cells, axis=1).astype(np.int32))
    if len(firsts) * len(items) > _MAX_CELLS:
        raise rulekit.InputError(
            f"{len(firsts):,} distinct rows of {len(items):,} items are past the MIP's limit of {_MAX_CELLS:,} "
            "cells. Use engine=search, or 'ignore' some columns."
        )
    lacks, weights = ~cells[firsts], table.tally(groups, len(firsts))
    variables = Variables(items, label, len(firsts))
    same_column = (items.columns == np.unique(items.columns)[:, None]).astype(float)

    def side(chosen: Any, fits: Any, longest: int) -> list[Any]:
        # A column gives one item at most, so (20) and (22) may be summed over its items, which is tighter.
        upper = [fits <= 1 - (lacks * column) @ chosen for column in same_column]
        return [*upper, fits >= 1 - lacks.astype(float) @ chosen, cp.sum(chosen) >= 1, cp.sum(chosen) <= longest]

    constraints = [same_column @ (variables.in_if + variables.in_then) <= 1]
    constraints += side(variables.in_if, variables.fits_if, options.max_length)
    variables.covered = weights @ variables.fits_if
    if label is None:
        both = variables.fits_both
        constraints += side(variables.in_then, variables.fits_then, options.max_then_length)
        constraints += [
            both <= variables.fits_if,
            both <= variables.fits_then,
            both >= variables.fits_if + variables.fits_then - 1,
        ]
        variables.correct, then_rows = weights @ both, weights @ variables.fits_then
    else:
        of_class: Array = table.tally(np.where(table.labels == label, groups, -1), len(firsts))
        constraints.append(variables.in_then == 0)
        variables.correct, then_rows = of_class @ variables.fits_if, cp.Constant(0)
    return variables, then_rows, [*constraints, variables.correct >= 1]
