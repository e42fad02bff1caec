"""The estimators of classes."""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from rulekit.defaults import SCORECARD_SELECTOR
from rulekit.errors import InputError
from rulekit.estimators.base import ChainEstimator
from rulekit.host.chain import Chain
from rulekit.model.scorecards import Scorecard
from rulekit.reading.options import DataOptions
from rulekit.table.table import Table
from rulekit.values import Array, Value, value_text

_SCORE_DECIMALS = 9  # to which a score counts as even odds, as in the scorecard's own cutoff


class _Classifier(ClassifierMixin, ChainEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Array:
        kinds, labels = pd.factorize(self._answers(X, "prediction"))
        return np.asarray(self.classes_[self._places(labels)[kinds]])

    def predict_proba(self, X: Any) -> Array:
        frame = self._frame(X, reset=False)
        shares = np.zeros((len(frame), len(self.classes_)))
        shares[:, self._places(self.rules_.classes)] = self.rules_.predict_proba(frame)
        return shares

    def _table(self, frame: pd.DataFrame, target: str, y: Array, options: dict[str, Any]) -> Table:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise InputError(f"Only binary classification is supported, and y has {len(self.classes_)} classes.")
        nominal = DataOptions.checked(nominal=options.get("nominal", ())).nominal
        options = {**options, "nominal": (*nominal, target)}
        table = Table(frame.assign(**{target: y}), target, **options)
        examples = table.frame[target].to_numpy()[np.unique(table.labels, return_index=True)[1]]
        places = np.searchsorted(self.classes_, examples)  # of the table's classes; a weight of 0 may remove one
        self._place_by_text = dict(zip(map(value_text, table.classes), places.tolist(), strict=True))
        return table

    def _places(self, labels: Any) -> Array:
        """The position in `classes_` of each of these classes of the model."""
        return np.array([self._place_by_text[value_text(label)] for label in labels], np.intp)


class RuleListClassifier(_Classifier):
    """Fits any chain that ends in a model of classes, by default the default chain, on raw columns. It drops none.

    `max_rules`, `rule_penalty`, `condition_penalty`, `class_weight` and `effort` set those options of the last
    selector, so that a grid search can reach them. With no chain, any but `max_rules` asks for the most accurate list,
    even where a class is rare. `data_options` are those of `DataOptions`.
    After `fit`, `rules_` is the model and `stages_` says how it was found.
    """

    def __init__(
        self,
        chain: Chain | None = None,
        *,
        max_rules: int | None = None,
        rule_penalty: float | None = None,
        condition_penalty: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        effort: float | str | None = None,
        data_options: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.chain = chain
        self.max_rules = max_rules
        self.rule_penalty = rule_penalty
        self.condition_penalty = condition_penalty
        self.class_weight = class_weight
        self.effort = effort
        self.data_options = data_options
        self.random_state = random_state


class ScorecardClassifier(_Classifier):
    """Fits a scorecard for two classes on raw columns, or any `chain` that ends in one.

    `data_options` are those of `DataOptions`. The other parameters but `random_state` set those options of the last
    selector, and None leaves one alone. After `fit`, `rules_` is the `Scorecard`.
    """

    _selector = SCORECARD_SELECTOR
    _model_kind = Scorecard
    rules_: Scorecard

    def __init__(
        self,
        chain: Chain | None = None,
        *,
        max_rules: int | None = None,
        rule_price: float | None = None,
        condition_price: float | None = None,
        positive: Value | None = None,
        class_weight: dict[Any, float] | str | None = None,
        base_score: float | None = None,
        base_odds: float | None = None,
        points_to_double: float | None = None,
        effort: float | str | None = None,
        data_options: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.chain = chain
        self.max_rules = max_rules
        self.rule_price = rule_price
        self.condition_price = condition_price
        self.positive = positive
        self.class_weight = class_weight
        self.base_score = base_score
        self.base_odds = base_odds
        self.points_to_double = points_to_double
        self.effort = effort
        self.data_options = data_options
        self.random_state = random_state

    def points(self, X: Any) -> Array:
        """Each row's score in whole points. A higher one means more likely `rules_.positive`."""
        return self._answers(X, "score")

    def decision_function(self, X: Any) -> Array:
        """The log odds of `classes_[1]`. Class weights shift them, so that it is predicted where they are above 0."""
        points, odds, cutoff = self.points(X), self.rules_.odds, self.rules_.cutoff
        assert odds is not None and cutoff is not None
        even = round(odds.score_at(0), _SCORE_DECIMALS) if cutoff == odds.cutoff() else cutoff - 0.5
        sign = 1 if self._places([odds.positive])[0] else -1
        return np.asarray(sign * (points - even) * math.log(2) / odds.points_to_double)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
