"""What a model is compared with: a constant, a tree of its size, a random forest and gradient boosting.

Class weights move a baseline's decision and leave its probabilities true to the rows, as they do for our models.
Fitting to weighted classes would spoil its log loss, and would hardly move a forest of pure leaves.
"""

import dataclasses
import importlib
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from rulekit.errors import plural
from rulekit.evaluation.figures import ScoredFit
from rulekit.measuring import Answers, Fold, Outcomes, Question, Tally, merged, tally, values
from rulekit.measuring.folds import LARGE_ROWS, Splitter
from rulekit.measuring.ranking import Ranking
from rulekit.model.models import Model
from rulekit.table.encoding import encode_table
from rulekit.table.table import Table
from rulekit.threads import thread_count
from rulekit.values import Array

MAJORITY, MEAN, TREE, FOREST, BOOSTING = "majority class", "mean", "tree", "forest", "gradient boosting"

_FEWEST_TO_HOLD_OUT = 2  # rows of each class, for the stratified sample by which boosting stops early
_MOST_REPEATS_WRITTEN_OUT = 2_000_000  # rows. Past this, a count is a weight to the baselines
_THREADED_ROWS = 2000  # on fewer, a forest's time goes to Python, which threads cannot share
# Test rows, or groups, that settle a baseline's figure to about half a point: in all, and of the class that matters.
_ENOUGH_TESTED, _ENOUGH_OF_A_CLASS = 20_000, 5000


class Volume(NamedTuple):
    """The share of rows that a model flags, and the position of the class that it flags them as."""

    flagged_as: int
    share: float


def with_repeats_written_out(table: Table) -> Table:
    """A forest draws rows, so it learns from a row with a count as from its repeats only if they are there."""
    if table.counts is None or table.counts.sum() > _MOST_REPEATS_WRITTEN_OUT:
        return table
    return table.take(np.repeat(np.arange(len(table)), table.counts.astype(np.int64)), counted_once=True)


def folds_to_learn_in(splitter: Splitter, folds: int, question: Question) -> int:
    """All of them or, of a large table, the first few that test enough rows. A forest takes long on each.

    Folds by time are all needed, since each tests another period.
    """
    units = float(splitter.units_by_class.sum())
    if splitter.time or units < LARGE_ROWS:
        return folds
    positive = None if question.positive is None else question.classes[question.positive]
    is_held = positive is not None and positive in splitter.table.classes  # a saved model may know other classes
    rarest = max(splitter.rarest_that_matters(positive if is_held else None), 1)
    return min(math.ceil(folds * max(_ENOUGH_TESTED / units, _ENOUGH_OF_A_CLASS / rarest)), folds)


def fewer_folds_note(used: int, folds: int, rows: float) -> str:
    return (
        f"The tree, the forest and gradient boosting are fitted in {used} of the {folds} folds, and so tested on "
        f"{plural(rows, 'row')}."
    )


def constant(
    train: Table, test: Outcomes, question: Question, totals: Array | None = None, mean: float | None = None
) -> dict[str, ScoredFit]:
    """The same answer for every row: the mean, or the classes' shares. `totals` and `mean` overrule `train`'s."""
    if not question.classes:
        if mean is None:
            mean = float(np.average(np.asarray(train.numbers), weights=train.relative_weights))
        return {MEAN: ScoredFit(tally(test, Answers(np.full(len(test.actual), mean))))}
    totals = _class_totals(train, question) if totals is None else totals
    shares = np.array([totals / totals.sum()])
    answers = Answers(_cheapest(shares, question.costs_in_training(totals)), shares, np.zeros(len(test.actual), int))
    return {MAJORITY: ScoredFit(tally(test, answers))}


def sets_volume(model: Model, question: Question) -> bool:
    """At even odds a baseline would flag almost none of a rare class, which would flatter a model that is judged by
    what it flags. So it flags as many rows as that does, unless class weights say what to flag."""
    return "flagged" in model.metrics and question.costs is None


@dataclass(frozen=True)
class Learners:
    """The baselines that learn. The tree has a leaf for each of `rules` and one more. With a `volume`, each flags
    that share of the test rows, from its highest probability down."""

    question: Question
    rules: int
    volume: Volume | None
    seed: int

    @staticmethod
    def matching(model: Model, tested: ScoredFit, question: Question, seed: int) -> "Learners":
        if model.positive is None or not sets_volume(model, question):
            return Learners(question, len(model), None, seed)
        place = int(question.places([model.positive])[0])
        share = values(tested.tally, dataclasses.replace(question, positive=place), ["flagged"])["flagged"]
        return Learners(question, len(model), Volume(place, share), seed)

    def tested(self, fold: Fold, train: Table, test: Outcomes) -> dict[str, ScoredFit]:
        """`train` and `test` are of the fold's two parts."""
        matrix = encode_table(fold.training.whole)[0]
        is_blank = np.isnan(matrix[fold.training.rows]).all(axis=0)
        matrix[:, is_blank] = 0  # boosting cannot bin a column that is all missing
        known, new = matrix[fold.training.rows], matrix[fold.test.rows]
        importlib.import_module("sklearn.ensemble")  # first, since only the threads of loaded libraries can be limited
        with threadpool_limits(1, "openmp"):  # boosting's threads stall on busy cores, and folds can run side by side
            if self.question.classes:
                return self._for_classes(known, new, train, test)
            return self._for_number(known, new, train, test)

    def _for_number(self, known: Array, new: Array, train: Table, test: Outcomes) -> dict[str, ScoredFit]:
        from sklearn import ensemble, tree

        learners = {
            TREE: tree.DecisionTreeRegressor(max_leaf_nodes=max(self.rules + 1, 2), random_state=self.seed),
            FOREST: ensemble.RandomForestRegressor(random_state=self.seed),
            BOOSTING: ensemble.HistGradientBoostingRegressor(random_state=self.seed),
        }
        # In standard units, since boosting sums in 32 bits and trees take a tiny variance for none.
        numbers = np.asarray(train.numbers)
        middle, unit = numbers.mean(), numbers.std() or 1.0
        fits = {}
        for name, learner in learners.items():
            _fit(learner, known, (numbers - middle) / unit, train.relative_weights)
            fits[name] = ScoredFit(tally(test, Answers(middle + unit * learner.predict(new))), _leaves(learner))
        return fits

    def _for_classes(self, known: Array, new: Array, train: Table, test: Outcomes) -> dict[str, ScoredFit]:
        from sklearn import ensemble, tree

        stopping = "auto" if np.bincount(train.labels).min() >= _FEWEST_TO_HOLD_OUT else False
        learners = {
            TREE: tree.DecisionTreeClassifier(max_leaf_nodes=max(self.rules + 1, 2), random_state=self.seed),
            FOREST: ensemble.RandomForestClassifier(random_state=self.seed),
            BOOSTING: ensemble.HistGradientBoostingClassifier(early_stopping=stopping, random_state=self.seed),
        }
        places = self.question.places(train.classes)
        costs = self.question.costs_in_training(_class_totals(train, self.question))
        fits = {}
        for name, learner in learners.items():
            probabilities = np.zeros((len(new), len(costs)))
            if name == TREE and self.question.costs is not None:
                probabilities[:, places] = _grown_for_costs(learner, known, new, train, costs[places])
            else:
                _fit(learner, known, train.labels, train.relative_weights)
                probabilities[:, places] = learner.predict_proba(new)[:, : len(places)]  # boosting gives 2 for 1 class
            if self.volume is None:
                tallied = tally(test, Answers(_cheapest(probabilities, costs), probabilities))
            else:
                tallied = _at_volume(probabilities, self.volume, test)
            fits[name] = ScoredFit(tallied, _leaves(learner))
        return fits


def _fit(learner: Any, known: Array, outcomes: Array, weights: Array | None) -> None:
    """A forest grows its trees on all threads. It predicts on one, so that its sums are always in the same order."""
    threads = thread_count() if len(known) > _THREADED_ROWS else 1
    with joblib.parallel_config("threading", n_jobs=threads):
        learner.fit(known, outcomes, sample_weight=weights)


def _class_totals(train: Table, question: Question) -> Array:
    return np.bincount(question.places(train.classes), train.class_totals, len(question.classes))


def _grown_for_costs(small_tree: Any, known: Array, new: Array, train: Table, costs: Array) -> Array:
    """A tree of few leaves must spend them where errors cost most, as a list does. Its leaves then give plain rates."""
    weights = 1.0 if train.relative_weights is None else train.relative_weights
    small_tree.fit(known, train.labels, sample_weight=weights * costs[train.labels])
    rates = small_tree.predict_proba(new) / costs
    return np.asarray(rates / rates.sum(axis=1, keepdims=True))


def _cheapest(probabilities: Array, costs: Array) -> Array:
    """For each row, the class that it would cost most to miss."""
    return np.asarray((probabilities * costs).argmax(axis=1))


def _at_volume(probabilities: Array, volume: Volume, test: Outcomes) -> Tally:
    """Rows that are not flagged get the likeliest other class. Those that tie at the boundary are flagged in part."""
    scores = probabilities[:, volume.flagged_as]
    flagged = Ranking(scores, scores, test.weights).in_top(volume.share * test.weights.sum())
    others = np.where(np.arange(probabilities.shape[1]) == volume.flagged_as, -1, probabilities).argmax(axis=1)
    parts = (flagged, np.full(len(scores), volume.flagged_as)), (1 - flagged, others)
    return merged(
        tally(test._replace(weights=test.weights * share), Answers(given, probabilities)) for share, given in parts
    )


def _leaves(learner: Any) -> float:
    if hasattr(learner, "n_iter_"):  # boosting shows its trees by no public name
        rounds = getattr(learner, "_predictors", [])
        return sum(each.get_n_leaf_nodes() for trees in rounds for each in trees) or np.nan
    return float(sum(each.get_n_leaves() for each in getattr(learner, "estimators_", [learner])))
