"""Chains as scikit-learn estimators, run on its X and y."""

import abc
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rulekit.defaults import DISTRIBUTION, RISK_SELECTOR, SCORECARD_SELECTOR
from rulekit.errors import InputError, listed
from rulekit.host.chain import Chain
from rulekit.logs import note_log
from rulekit.model.few_rows.ready import refuse_a_mapping
from rulekit.model.models import Model
from rulekit.reading.frames import as_pandas, is_frame
from rulekit.reading.options import DataOptions
from rulekit.table.table import Table
from rulekit.table.weights import without_noise
from rulekit.values import Array, Value, value_text

__all__ = ["RuleListClassifier", "RuleListRegressor", "ScorecardClassifier", "ScorecardRegressor"]

_OWN_PARAMETERS = ("chain", "data_options", "random_state")


class ChainEstimator(BaseEstimator, abc.ABC):  # type: ignore[misc]
    """Every parameter but `chain`, `data_options` and `random_state` is an option of the chain's last selector."""

    _selector: ClassVar[str | None] = None
    """What runs if no chain is given. None stands for the default chain."""

    chain: Chain | None
    data_options: dict[str, Any] | None
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame = self._frame(X, reset=True)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        target = y.name if isinstance(getattr(y, "name", None), str) else "y"
        while target in frame.columns:
            target += "_"
        y = column_or_1d(y, warn=True)
        check_consistent_length(frame, y)
        if pd.isna(y).any():
            raise InputError("Input y contains NaN. Fill in or remove those rows.")
        options = {"footer": 0, **(self.data_options or {})}
        table = self._table(frame, target, y, options | _weights_and_counts(sample_weight))
        expected = {*table.features, *table.options.ignore, *table.options.roles}
        if left_out := [name for name in frame.columns if name not in expected]:
            note_log.warning(
                "Left out %s, whose values name single rows or people. To use such a column, list it under 'keep' in "
                "data_options.",
                listed(map(repr, left_out)),
            )
        is_seed = isinstance(self.random_state, int | np.integer)
        seed = self.random_state if is_seed else check_random_state(self.random_state).randint(2**31)
        run = self._chain().run(table, seed=seed, quiet=True)
        if not isinstance(run.rules, Model):
            run.rules.refuse_to_predict()
        model: Model = run.rules
        if not self._can_hold(model):
            raise InputError(
                f"{type(self).__name__} cannot hold the {model.title.lower()} that this chain gives. "
                f"End the chain with {self._selector!r}, or use {_estimator_for(model)}."
            )
        self.rules_, self.stages_, self.notes_ = model, run.stages, run.notes
        return self

    def explain(self, X: Any) -> pd.DataFrame:
        """For each row, the prediction and the rules that made it."""
        frame = self._frame(X, reset=False)
        explained: pd.DataFrame = self.rules_.explain(frame)
        return explained

    def predict_one(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The fields of `explain` for one row, by the names of its columns. Those of an array are x0, x1 and on."""
        self._check_fitted()
        return self.rules_.predict_one(row)

    @abc.abstractmethod
    def _table(self, frame: pd.DataFrame, target: str, y: Array, options: dict[str, Any]) -> Table:
        """The training rows, with `y` as their column `target`. `options` are those of `Table`."""

    def _can_hold(self, model: Model) -> bool:
        return True

    def _chain(self) -> Chain:
        chain = self.chain or Chain(selectors=self._selector and f"{DISTRIBUTION}/{self._selector}")
        given = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        return chain.with_options(**{name: value for name, value in given.items() if name not in _OWN_PARAMETERS})

    def _predictions(self, X: Any) -> Array:
        frame = self._frame(X, reset=False)
        return np.asarray(self.rules_.predict(frame))

    def _check_fitted(self) -> None:
        if not hasattr(self, "rules_"):  # scikit-learn's own check takes longer than a row's answer
            check_is_fitted(self, "rules_")

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """Named columns bind by name, in any order. Others bind by position."""
        if not reset:
            self._check_fitted()
            refuse_a_mapping(X)
        if is_frame(X):
            X = as_pandas(X)
            if not reset and hasattr(self, "feature_names_in_") and all(isinstance(name, str) for name in X.columns):
                return pd.DataFrame(X)
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            cells = validate_data(
                self,
                np.array(X, object) if isinstance(X, list) else X,
                reset=reset,
                dtype=None,
                ensure_all_finite=False,
            )
            if cells.dtype == object and not all(map(pd.api.types.is_scalar, cells.ravel())):
                raise TypeError("Each cell of the argument must be a string or a number.")
            X = pd.DataFrame(cells)
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(self.n_features_in_)])
        frame: pd.DataFrame = X.set_axis(list(names), axis=1)
        return frame

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _repr_mimebundle_(self, **settings: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        return self.rules_._repr_html_() if hasattr(self, "rules_") else str(super()._repr_html_())


class _Classifier(ClassifierMixin, ChainEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Array:
        kinds, labels = pd.factorize(self._predictions(X))
        return np.asarray(self.classes_[self._places(labels)[kinds]])

    def predict_proba(self, X: Any) -> Array:
        frame = self._frame(X, reset=False)
        shares = np.zeros((len(frame), len(self.classes_)))
        shares[:, self._places(self.rules_.classes)] = self.rules_.predict_proba(frame)
        return shares

    def _table(self, frame: pd.DataFrame, target: str, y: Array, options: dict[str, Any]) -> Table:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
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
    """Fits any chain that ends in a model of classes, by default the default chain, on raw columns.

    `max_rules`, `rule_penalty`, `condition_penalty`, `class_weight`, `effort` and `time_limit` set those options of the
    last selector, so that a grid search can reach them. With no chain, any but `max_rules` asks for the most accurate
    list, even where a class is rare. `data_options` are those of `DataOptions`.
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
        time_limit: float | None = None,
        data_options: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.chain = chain
        self.max_rules = max_rules
        self.rule_penalty = rule_penalty
        self.condition_penalty = condition_penalty
        self.class_weight = class_weight
        self.effort = effort
        self.time_limit = time_limit
        self.data_options = data_options
        self.random_state = random_state


class ScorecardClassifier(_Classifier):
    """Fits a scorecard of classes on raw columns, or any `chain` that ends in one.

    `data_options` are those of `DataOptions`. The other parameters but `random_state` set those options of the last
    selector, and None leaves one alone. After `fit`, `rules_` is the `Scorecard`, or for more than two classes the
    `ClassScorecard`.
    """

    _selector = SCORECARD_SELECTOR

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
        time_limit: float | None = None,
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
        self.time_limit = time_limit
        self.data_options = data_options
        self.random_state = random_state

    def points(self, X: Any) -> Array:
        """Each row's score in whole points. A higher one means more likely `rules_.positive`.

        With more than two classes, there is a column for each of `rules_.classes`.
        """
        frame = self._frame(X, reset=False)
        return np.concatenate([self.rules_.levels(table) for table in self.rules_.new_rows(frame)])

    def decision_function(self, X: Any) -> Array:
        """The log odds of `classes_[1]`. Class weights shift them, so that it is predicted where they are above 0.

        With more than two classes there is a column for each, and the predicted one is the largest.
        """
        points, places = self.points(X), self._places(self.rules_.classes)
        margins = self.rules_.margins_at(points)
        if len(self.classes_) == 2:
            return margins if places[1] == 1 else -margins
        margins = margins if margins.ndim == 2 else np.column_stack([-margins, margins]) / 2
        by_class = np.full((len(margins), len(self.classes_)), -np.inf)  # a class whose rows had no weight stays so
        by_class[:, places] = margins
        return by_class

    def _can_hold(self, model: Model) -> bool:
        return model.combine.points is not None


class _Regressor(RegressorMixin, ChainEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Array:
        return self._predictions(X)

    def _table(self, frame: pd.DataFrame, target: str, y: Array, options: dict[str, Any]) -> Table:
        try:
            numbers = y.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{type(self).__name__} needs numbers in y: {error}.") from None
        if len(numbers) == 1:
            raise InputError("There is nothing to learn from 1 sample.")
        options = {**options, "numeric": True}
        return Table(frame.assign(**{target: numbers}), target, **options)


class ScorecardRegressor(_Regressor):
    """Fits a scorecard whose points are in the unit of y, on raw columns, or any `chain` that ends in one.

    `data_options` are those of `DataOptions`. The other parameters but `random_state` set those options of the last
    selector, and None leaves one alone. After `fit`, `rules_` is the `Scorecard`.
    """

    _selector = SCORECARD_SELECTOR

    def __init__(
        self,
        chain: Chain | None = None,
        *,
        max_rules: int | None = None,
        rule_price: float | None = None,
        condition_price: float | None = None,
        effort: float | str | None = None,
        time_limit: float | None = None,
        data_options: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.chain = chain
        self.max_rules = max_rules
        self.rule_price = rule_price
        self.condition_price = condition_price
        self.effort = effort
        self.time_limit = time_limit
        self.data_options = data_options
        self.random_state = random_state

    def _can_hold(self, model: Model) -> bool:
        return _has_one_score(model)


class RuleListRegressor(_Regressor):
    """Fits a list whose lines each give a mean, on raw columns, or any `chain` that ends in one.

    The means may come in any order, unless `falling` is true or the chain asks for it. The other parameters are as in
    `ScorecardRegressor`. After `fit`, `rules_` is the `MeanList`.
    """

    _selector = RISK_SELECTOR

    def __init__(
        self,
        chain: Chain | None = None,
        *,
        max_rules: int | None = None,
        falling: bool | None = None,
        min_captured: float | None = None,
        rule_price: float | None = None,
        condition_price: float | None = None,
        effort: float | str | None = None,
        time_limit: float | None = None,
        data_options: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.chain = chain
        self.max_rules = max_rules
        self.falling = falling
        self.min_captured = min_captured
        self.rule_price = rule_price
        self.condition_price = condition_price
        self.effort = effort
        self.time_limit = time_limit
        self.data_options = data_options
        self.random_state = random_state

    def _can_hold(self, model: Model) -> bool:
        return model.ordered

    def _chain(self) -> Chain:
        chain = super()._chain()
        if not chain.selectors:
            return chain
        last = chain.selectors[-1]
        unset = type(last).model_fields.keys() - last.model_fields_set
        return chain.with_options(falling=False) if "falling" in unset else chain


def _estimator_for(model: Model) -> str:
    if model.classes:
        return "RuleListClassifier"
    return "RuleListRegressor" if model.ordered else "ScorecardRegressor"


def _has_one_score(model: Model) -> bool:
    return model.combine.points is not None and model.combine.points.ndim == 1


def _weights_and_counts(sample_weight: Any) -> dict[str, Any]:
    """scikit-learn takes a whole weight for a repeated row. So weights that are whole multiples of the smallest are
    counts in its unit, which keeps both that promise and ours, that scaling all weights changes nothing."""
    if sample_weight is None:
        return {}
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim != 1 or not (np.isfinite(weights).all() and weights.min(initial=0) == 0 < weights.max(initial=0)):
        return {"weights": weights}  # for the table to refuse
    smallest = weights[weights > 0].min()
    multiples = without_noise(weights / smallest)
    if (multiples % 1).any():
        return {"weights": weights}
    return {"weights": np.full(len(weights), smallest), "counts": multiples}
