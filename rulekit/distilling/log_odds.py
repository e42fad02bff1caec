"""A scorecard of two classes, by way of a scorecard of the model's log odds.

Probabilities hardly tell a risk of 1% from one of 0.1%, so a fit to them leaves most rows of a rare class unranked.
The log odds, taken as a number, settle the rules and the ratios of their points. The probabilities then settle only
the scale and the base, so that a score means what the model says of such rows on average.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rulekit.errors import plural
from rulekit.host.run import Run
from rulekit.model.scorecards import Odds, Scorecard
from rulekit.model.training_figures import with_training
from rulekit.table.table import Table
from rulekit.values import Array

CLASS_OPTIONS = {"positive", "base_score", "base_odds", "points_to_double", "class_weight"}
"""Those of the selector that a number does not take."""
# Of the rarer class's mean probability. Smaller ones are pulled in, so that few rules are spent on telling them apart.
_NEGLIGIBLE = 0.01
_LOOSENESS = 100  # of the pull on the slope: just enough to keep it finite where the scores part the classes


def log_odds(chances: Array) -> Array:
    """A model that gives 0, as a forest's vote does, means by it less than its smallest step."""
    doubts = np.minimum(chances, 1 - chances)
    least = _NEGLIGIBLE * min(chances.mean(), 1 - chances.mean())
    if doubts.min() == 0:
        least = max(least, doubts[doubts > 0].min() / 2)
    chances = chances.clip(least, 1 - least)
    return np.asarray(np.log(chances / (1 - chances)))


def as_classes(run: Run, table: Table, options: Mapping[str, Any]) -> Run:
    """A run on log odds, restated for a table of probabilities. `options` are all those of the user's selector."""
    card, positive = run.rules, table.positive_index()
    assert isinstance(card, Scorecard)
    scale = options["base_score"], options["base_odds"], options["points_to_double"]
    odds, costs = Odds(table.classes, table.classes[positive], *scale), table.class_costs(options["class_weight"])
    covered = table.coverage(card.with_thens(table.thens, 0)).matrix().T
    scores = covered @ card.points
    middle = np.average(scores, weights=table.weights)
    slope, level = _calibration(scores - middle, table)
    points = np.round(card.points * slope * odds.points_to_double / math.log(2))
    base = round(odds.score_at(level) - np.average(covered @ points, weights=table.weights))
    kept = np.flatnonzero((points != 0) | (options["pinned"] is not None))
    cutoff = odds.cutoff(costs[positive] / costs[1 - positive])
    result = Scorecard(card.take(kept), points[kept], base, str(table.target), odds, cutoff).counted(table)

    # The stage's figures, and any proof, were of the log odds.
    *sources, last = run.stages
    last = dataclasses.replace(last, facts={"fitted_to": "log odds"}, rules_out=len(kept))
    if lost := len(card) - len(kept):
        last.warnings.append(
            f"Left out {plural(lost, 'rule')} whose points round to 0. Raise points_to_double for them."
        )
    pool = run.candidates.with_thens(table.thens, np.where(_leans_up(run), positive, 1 - positive))
    return dataclasses.replace(
        run, rules=with_training(result, table), table=table, stages=(*sources, last), _pool=pool
    )


def _calibration(scores: Array, table: Table) -> tuple[float, float]:
    """The slope and level of the line that best turns these scores into the log odds of the positive class."""
    from sklearn.linear_model import LogisticRegression

    is_positive = table.labels == table.positive_index()
    fitted = LogisticRegression(C=_LOOSENESS, tol=1e-10).fit(scores[:, None], is_positive, table.evidence)
    return max(float(fitted.coef_[0, 0]), 0), float(fitted.intercept_[0])


def _leans_up(run: Run) -> Array:
    """For each candidate, whether its THEN is the high side of the number."""
    pool = run.candidates
    return np.asarray(np.array([condition.op == ">" for condition in pool.vocabulary], bool)[pool.then_ids[:, 0]])
