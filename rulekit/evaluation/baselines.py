"""What a model is compared with: a constant, a tree of its size, a random forest and gradient boosting.

Class weights move a baseline's decision and leave its probabilities true to the rows, as they do for our models.
Fitting to weighted classes would spoil its log loss, and would hardly move a forest of pure leaves.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble, tree
from threadpoolctl import threadpool_limits

from rulekit.evaluation.folds import Fold
from rulekit.evaluation.question import Question, row_weights
from rulekit.evaluation.trials import ClassTrial, Size, Trial, class_trial, number_trial
from rulekit.model.alerts import AlertSet
from rulekit.model.ranking import Ranking
from rulekit.model.rulesets import Model
from rulekit.table.encoding import encode_table
from rulekit.table.table import Table
from rulekit.values import Array

MAJORITY, MEAN, TREE, FOREST, BOOSTING = "majority class", "mean", "tree", "forest", "gradient boosting"

_FEWEST_TO_HOLD_OUT = 2  # rows of each class, for the stratified sample by which boosting stops early


class Volume(NamedTuple):
    """The share of rows that a set of alerts flags, and the position of the class that it flags them as."""

    flagged_as: int
    share: float


def constant_trial(train: Table, test: Table, question: Question, totals: Array | None = None) -> dict[str, Trial]:
    """The same answer for every row: the mean, or the classes' shares. `totals` overrule those of `train`."""
    if not question.classes:
        mean = np.average(np.asarray(train.numbers), weights=train.relative_weights)
        return {MEAN: number_trial(np.full(len(test), mean), test, Size())}
    totals = _class_totals(train, question) if totals is None else totals
    shares = np.broadcast_to(totals / totals.sum(), (len(test), len(totals)))
    decisions = _cheapest(shares, question.costs_in_training(totals))
    return {MAJORITY: class_trial(shares, decisions, test, question, Size())}


@dataclass(frozen=True)
class Learners:
    """The baselines that learn. The tree has a leaf for each of `rules` and one more. With a `volume`, each flags
    that share of the test rows, from its highest probability down."""

    question: Question
    rules: int
    volume: Volume | None
    seed: int

    @staticmethod
    def beside(model: Model, trial: Trial, question: Question, seed: int) -> "Learners":
        """At even odds a baseline would flag almost none of a rare class, which would flatter a set of alerts.
        So it flags as many rows as that does, unless class weights say what to flag."""
        if not isinstance(model, AlertSet) or not isinstance(trial, ClassTrial) or question.costs is not None:
            return Learners(question, len(model), None, seed)
        place = int(question.places([model.positive])[0])
        return Learners(question, len(model), Volume(place, trial.confusion[:, place].sum() / trial.rows), seed)

    def trials(self, table: Table, fold: Fold, train: Table, test: Table) -> dict[str, Trial]:
        """`train` and `test` are the fold's rows of `table`."""
        matrix = encode_table(table)[0]
        matrix[:, np.isnan(matrix[fold[0]]).all(axis=0)] = 0  # boosting cannot bin a column that is all missing
        known, new = matrix[fold[0]], matrix[fold[1]]
        with threadpool_limits(1, "openmp"):  # boosting's threads stall on busy cores, and folds can run side by side
            if self.question.classes:
                return self._for_classes(known, new, train, test)
            return self._for_number(known, new, train, test)

    def _for_number(self, known: Array, new: Array, train: Table, test: Table) -> dict[str, Trial]:
        learners = {
            TREE: tree.DecisionTreeRegressor(max_leaf_nodes=max(self.rules + 1, 2), random_state=self.seed),
            FOREST: ensemble.RandomForestRegressor(random_state=self.seed),
            BOOSTING: ensemble.HistGradientBoostingRegressor(random_state=self.seed),
        }
        # In standard units, since boosting sums in 32 bits and trees take a tiny variance for none.
        numbers = np.asarray(train.numbers)
        middle, unit = numbers.mean(), numbers.std() or 1.0
        trials: dict[str, Trial] = {}
        for name, learner in learners.items():
            learner.fit(known, (numbers - middle) / unit, sample_weight=train.relative_weights)
            trials[name] = number_trial(middle + unit * learner.predict(new), test, Size(_leaves(learner)))
        return trials

    def _for_classes(self, known: Array, new: Array, train: Table, test: Table) -> dict[str, Trial]:
        stopping = "auto" if np.bincount(train.labels).min() >= _FEWEST_TO_HOLD_OUT else False
        learners = {
            TREE: tree.DecisionTreeClassifier(max_leaf_nodes=max(self.rules + 1, 2), random_state=self.seed),
            FOREST: ensemble.RandomForestClassifier(random_state=self.seed),
            BOOSTING: ensemble.HistGradientBoostingClassifier(early_stopping=stopping, random_state=self.seed),
        }
        places = self.question.places(train.classes)
        costs = self.question.costs_in_training(_class_totals(train, self.question))
        trials: dict[str, Trial] = {}
        for name, learner in learners.items():
            probabilities = np.zeros((len(test), len(costs)))
            if name == TREE and self.question.costs is not None:
                probabilities[:, places] = _grown_for_costs(learner, known, new, train, costs[places])
            else:
                learner.fit(known, train.labels, sample_weight=train.relative_weights)
                probabilities[:, places] = learner.predict_proba(new)[:, : len(places)]  # boosting gives 2 for 1 class
            if self.volume is None:
                decisions = _cheapest(probabilities, costs)
            else:
                decisions = _at_volume(probabilities, self.volume, row_weights(test))
            trials[name] = class_trial(probabilities, decisions, test, self.question, Size(_leaves(learner)))
        return trials


def _class_totals(train: Table, question: Question) -> Array:
    return np.bincount(question.places(train.classes), train.class_totals, len(question.classes))


def _grown_for_costs(small_tree: Any, known: Array, new: Array, train: Table, costs: Array) -> Array:
    """A tree of few leaves must spend them where errors are dear, as a list does. Its leaves then give plain rates."""
    weights = 1.0 if train.relative_weights is None else train.relative_weights
    small_tree.fit(known, train.labels, sample_weight=weights * costs[train.labels])
    rates = small_tree.predict_proba(new) / costs
    return np.asarray(rates / rates.sum(axis=1, keepdims=True))


def _cheapest(probabilities: Array, costs: Array) -> Array:
    """For each row, the class that it would cost most to miss."""
    return np.asarray(np.eye(len(costs), dtype=bool)[(probabilities * costs).argmax(axis=1)])


def _at_volume(probabilities: Array, volume: Volume, weights: Array) -> Array:
    """Rows that are not flagged get the likeliest other class."""
    scores = probabilities[:, volume.flagged_as]
    flagged = Ranking(scores, scores, weights).in_top(volume.share * weights.sum())
    is_flag = np.arange(probabilities.shape[1]) == volume.flagged_as
    others = _cheapest(np.where(is_flag, -1, probabilities), np.ones(len(is_flag)))
    return np.asarray(np.outer(flagged, is_flag) + (1 - flagged)[:, None] * others)


def _leaves(learner: Any) -> float:
    if hasattr(learner, "n_iter_"):  # boosting shows its trees by no public name
        rounds = getattr(learner, "_predictors", [])
        return sum(each.get_n_leaf_nodes() for trees in rounds for each in trees) or np.nan
    return float(sum(each.get_n_leaves() for each in getattr(learner, "estimators_", [learner])))
