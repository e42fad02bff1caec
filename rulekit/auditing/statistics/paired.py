"""Two sets of rules' scores on the same rows, and each difference with its paired interval."""

import numpy as np
import pandas as pd

from rulekit.auditing.batch.outcome import UNLABELLED
from rulekit.auditing.counting.comparison_counts import SIDES, ComparisonCounts
from rulekit.auditing.counting.tallies import over
from rulekit.auditing.statistics.scores import Cells, Score, Z, class_scores, number_scores, standard_error, term_share
from rulekit.model.rulesets import Model, RuleSet
from rulekit.values import Array, Value

_COLUMNS = ["old", "new", "difference", "low", "high"]


def paired_scores(
    rule_sets: list[RuleSet], counts: ComparisonCounts, classes: list[Value], positive: int | None
) -> pd.DataFrame:
    """A row for each score that these rows can give. `low` and `high` bound the difference, new less old."""
    table: dict[str, list[float]] = {}
    if counts.levels is not None:
        table = _of_classes(rule_sets, counts.levels, classes, positive)
    if counts.covered is not None:
        table["covered"] = _of_a_share(over(counts.covered, "term"))
    terms = None if counts.moments is None else over(counts.moments, "term")
    if terms is not None and terms["sum"]["rows"] > 0:
        if counts.covered is not None:
            table["borne_out"] = _of_a_share(terms)
        else:
            old, new = (number_scores(terms, f"{side}_") for side in SIDES)
            table = {name: _paired(old[name], new[name], terms) for name in old}
    return pd.DataFrame(list(table.values()), pd.Index(list(table), name="score"), _COLUMNS, dtype=float)


def _of_classes(
    models: list[RuleSet], levels: pd.DataFrame, classes: list[Value], positive: int | None
) -> dict[str, list[float]]:
    cells = over(levels, "old", "new", "label").reset_index()
    cells = cells[(cells["label"] != UNLABELLED) & (cells["rows"] > 0)]
    if cells.empty:
        return {}
    labels, rows, squares = (cells[name].to_numpy() for name in ("label", "rows", "squares"))
    old, new = (
        class_scores(Cells.of(model, classes, cells[side].to_numpy(), labels, rows), positive)
        for side, model in zip(SIDES, models, strict=True)
        if isinstance(model, Model)
    )
    return {name: _paired(old[name], new[name], squares, squares / rows) for name in old}


def _of_a_share(terms: pd.DataFrame) -> list[float]:
    old, new = (term_share(terms, side) for side in SIDES)
    return _paired(old, new, terms)


def _paired(old: Score, new: Score, squares: Array | pd.DataFrame, row_weights: Array | None = None) -> list[float]:
    """Where two models differ on a handful of rows, the plain interval is too narrow. So with `row_weights`, the usual
    weight of a row in each cell, the most telling row counts twice in the variance."""
    difference = new.value - old.value
    influence = None if old.influence is None or new.influence is None else new.influence - old.influence
    error = standard_error(influence, squares)
    if influence is not None and row_weights is not None:
        error = float(np.hypot(error, np.abs(influence * row_weights).max()))
    return [old.value, new.value, difference, difference - Z * error, difference + Z * error]
