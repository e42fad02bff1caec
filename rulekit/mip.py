"""For plugins that solve linear cvxpy problems on SCIP. This imports both, so import it only when running.

cvxpy's own bridge drops constant constraints that cannot hold, loses the bound, and cannot be stopped.
So cvxpy only turns the problem into matrices, and the SCIP model is made here. Their layout is private to cvxpy,
which is why `pyproject.toml` caps its version.
"""

import math
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import cvxpy as cp
import numpy as np
import numpy.typing as npt
import pandas as pd
import pyscipopt
import scipy.sparse

from rulekit.errors import InputError
from rulekit.values import Array

__all__ = ["Solver", "holds", "row_mask", "user_constraints"]

_NEGLIGIBLE = 1e-9
_ROUNDING = 1e-13  # what a sum of a million floats may be off by, as a share of itself
_CONSTRAINTS_A_LOOK = 1000  # between looks at whether to stop: some hundredths of a second
_LINEAR = (cp.constraints.Inequality, cp.constraints.Equality, cp.constraints.Zero, cp.constraints.NonNeg)


def user_constraints(functions: Iterable[Callable[[Any], Any]], variables: object) -> list[Any]:
    """What users' functions return for `variables`. Anything but linear constraints is refused by name."""
    constraints = []
    for function in functions:
        name = getattr(function, "__name__", repr(function))
        try:
            returned = function(variables)
        except Exception as error:
            raise InputError(f"the constraint {name} failed with {type(error).__name__}: {error}") from error
        for constraint in returned if isinstance(returned, Iterable) else [returned]:
            if not isinstance(constraint, cp.Constraint):
                raise InputError(f"the constraint {name} returned {constraint!r}, which is not a cvxpy constraint.")
            # Absolute values and maxima pass wherever they can be rewritten as linear constraints.
            if not (isinstance(constraint, _LINEAR) and constraint.is_dcp() and constraint.expr.is_pwl()):
                raise InputError(f"the constraint {name} is not linear. It may not multiply or divide variables.")
            constraints.append(constraint)
    return constraints


def row_mask(rows: npt.ArrayLike | None, index: pd.Index) -> Array:
    """The rows that a constraint names, among those of a table with this index. None is all of them."""
    if isinstance(rows, pd.Series) and len(rows) != len(index):  # the table lacks rows of weight 0
        rows = rows.loc[index]
    mask = np.ones(len(index), bool) if rows is None else np.asarray(rows)
    if mask.shape != (len(index),) or mask.dtype != bool:
        raise InputError(f"rows must be true or false for each of the {len(index):,} rows.")
    return mask


def holds(constraints: Iterable[Any]) -> bool:
    """Whether the variables' current values satisfy all of `constraints`, but for the rounding of their sums."""
    for constraint in constraints:
        excess = np.max(constraint.violation())
        if excess > _NEGLIGIBLE and excess > _ROUNDING * max(map(_largest_term, constraint.args)):
            return False
    return True


def _largest_term(expression: Any) -> float:
    """Rounding errors are in proportion to this, even where large terms cancel."""
    value = expression.value
    own = abs(value).max() if scipy.sparse.issparse(value) else np.abs(value).max()
    return float(max([own, *map(_largest_term, expression.args)]))


def _limit(limits: Array | None, index: int) -> float | None:
    """One variable's lower or upper limit, which for SCIP is None if it has none."""
    return None if limits is None or math.isinf(limits[index]) else float(limits[index])


class Solver:
    """Minimises `objective`. Variables that have a `value` make the warm start."""

    def __init__(self, objective: Any, constraints: list[Any]) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # advice on compile speed
            self._problem = cp.Problem(cp.Minimize(objective), constraints)
            self._data, self._chain, self._inverse = self._problem.get_problem_data(cp.SCIP)
        self._model = pyscipopt.Model()
        self._model.hideOutput()
        self._variables: list[Any] = []
        self.bound = -math.inf
        """No solution has a lower objective."""

    def solve(
        self,
        *,
        nodes: int | None = None,
        should_stop: Callable[[], bool] = lambda: False,
        on_bounds: Callable[[float, float], None] = lambda best, bound: None,
        light: bool = False,
    ) -> Literal["optimal", "infeasible", "stopped"]:
        """Search up to `nodes` nodes. `light` drops cuts and presolving, for many small problems."""
        model = self._model
        if (outcome := self._build(should_stop)) is not None:
            return outcome
        model.setParams({"misc/catchctrlc": False, "numerics/feastol": 1e-8, "limits/totalnodes": nodes or -1})
        model.setParam("heuristics/completesol/maxunknownrate", 1.0)
        if light:
            model.setSeparating(pyscipopt.SCIP_PARAMSETTING.OFF)
            model.setPresolve(pyscipopt.SCIP_PARAMSETTING.FAST)
        events = [pyscipopt.SCIP_EVENTTYPE.BESTSOLFOUND, pyscipopt.SCIP_EVENTTYPE.NODESOLVED]
        model.attachEventHandlerCallback(lambda scip, _: on_bounds(scip.getPrimalbound(), scip.getDualbound()), events)
        worker = threading.Thread(target=model.optimizeNogil, daemon=True)
        worker.start()
        try:
            while worker.is_alive():
                worker.join(0.02)
                if should_stop():
                    self._interrupt()
        finally:
            while worker.is_alive():
                self._interrupt()
                worker.join(0.02)
        status = model.getStatus()
        if status in ("infeasible", "inforunbd"):
            return "infeasible"
        self.bound = model.getDualbound() if model.getStage() >= pyscipopt.SCIP_STAGE.TRANSFORMED else -math.inf
        return "optimal" if status == "optimal" else "stopped"

    def solutions(self) -> Iterator[None]:
        """Set the variables' values to each solution in turn, best first, with integers rounded."""
        whole = sorted(self._data["bool_vars_idx"] | self._data["int_vars_idx"])
        for solution in self._model.getSols() if self._model.getStage() >= pyscipopt.SCIP_STAGE.TRANSFORMED else []:
            values = np.array([self._model.getSolVal(solution, variable) for variable in self._variables])
            values[whole] = values[whole].round()
            raw = {"status": cp.OPTIMAL, "value": 0.0, "primal": values, "solve_time": 0.0, "num_iters": 0}
            self._problem.unpack_results(raw, self._chain, self._inverse)
            yield

    def _interrupt(self) -> None:
        if self._model.getStage() in (pyscipopt.SCIP_STAGE.PRESOLVING, pyscipopt.SCIP_STAGE.SOLVING):
            self._model.setParam("limits/time", 0)  # which the LP solver heeds too
            self._model.interruptSolve()

    def _build(self, should_stop: Callable[[], bool]) -> Literal["infeasible", "stopped"] | None:
        """Fill the SCIP model. It gives an outcome if it is stopped, or a constraint with no variables cannot hold."""
        data, model = self._data, self._model
        lower, upper = data.get("lower_bounds"), data.get("upper_bounds")
        for index, cost in enumerate(data["c"]):
            if index in data["bool_vars_idx"]:
                variable = model.addVar(vtype="B", lb=0, ub=1, obj=cost)
            else:
                kind = "I" if index in data["int_vars_idx"] else "C"
                variable = model.addVar(vtype=kind, lb=_limit(lower, index), ub=_limit(upper, index), obj=cost)
            self._variables.append(variable)
        model.addObjoffset(float(self._inverse[-1]["offset"]))
        matrix = scipy.sparse.csr_array(data["A"])
        matrix.eliminate_zeros()
        terms = [pyscipopt.scip.Term(variable) for variable in self._variables]
        for row, limit in enumerate(data["b"]):
            if row % _CONSTRAINTS_A_LOOK == 0 and should_stop():
                return "stopped"
            span = slice(matrix.indptr[row], matrix.indptr[row + 1])
            is_equality = row < data["dims"].zero
            if span.start < span.stop:
                left = pyscipopt.Expr(
                    {terms[i]: v for i, v in zip(matrix.indices[span], matrix.data[span], strict=True)}
                )
                model.addCons(left == limit if is_equality else left <= limit)
            elif limit < -_NEGLIGIBLE or (is_equality and limit > _NEGLIGIBLE):
                return "infeasible"
        known = np.flatnonzero(~np.isnan(data["init_value"])).tolist()
        if len(known):
            start = model.createSol() if len(known) == len(terms) else model.createPartialSol()
            for index in known:
                model.setSolVal(start, self._variables[index], data["init_value"][index])
            model.addSol(start)
        return None
