"""A chain as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rulekit.errors import InputError
from rulekit.host.chain import Chain
from rulekit.model.rulesets import RuleList
from rulekit.reading.frames import as_pandas, is_frame
from rulekit.table.table import Table
from rulekit.table.weights import without_noise
from rulekit.values import Array

_OF_THE_LAST_SELECTOR = ("max_rules", "rule_penalty", "condition_penalty", "class_weight", "effort")


class RuleListClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fits any chain that ends in a rule list, by default the default chain, on raw columns. It drops none.

    `max_rules`, `rule_penalty`, `condition_penalty`, `class_weight` and `effort` set those options of the
    last selector, so that a grid search can reach them. `data_options` are those of `DataOptions`.
    After `fit`, `rules_` is the `RuleList` and `stages_` says how it was found.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame = self._frame(X, reset=True)
        if y is None:
            raise InputError("RuleListClassifier requires y to be passed, but the target y is None.")
        target = y.name if isinstance(getattr(y, "name", None), str) else "y"
        while target in frame.columns:
            target += "_"
        y = column_or_1d(y, warn=True)
        check_consistent_length(frame, y)
        if pd.isna(y).any():
            raise InputError("Input y contains NaN. Fill in or remove those rows.")
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        options = {"footer": 0, **(self.data_options or {}), "keep": list(frame.columns)}
        table = Table(frame.assign(**{target: y}), target, **_weights_and_counts(sample_weight), **options)
        chain = (self.chain or Chain()).with_options(
            **{name: getattr(self, name) for name in _OF_THE_LAST_SELECTOR if getattr(self, name) is not None}
        )
        is_seed = isinstance(self.random_state, int | np.integer)
        run = chain.run(
            table,
            seed=self.random_state if is_seed else check_random_state(self.random_state).randint(2**31),
            quiet=True,
        )
        if not isinstance(run.rules, RuleList):
            run.rules.refuse_to_predict()
        self.rules_, self.stages_, self.notes_ = run.rules, run.stages, run.notes
        examples = table.frame[target].to_numpy()[np.unique(table.labels, return_index=True)[1]]
        self._places = np.searchsorted(self.classes_, examples)  # of the list's classes; a weight of 0 may remove one
        return self

    def predict(self, X: Any) -> Array:
        frame = self._frame(X, reset=False)
        return np.asarray(self.classes_[self._places[self.rules_.label_ids[self.rules_.decide(frame)]]])

    def predict_proba(self, X: Any) -> Array:
        frame = self._frame(X, reset=False)
        shares = np.zeros((len(frame), len(self.classes_)))
        shares[:, self._places] = self.rules_.predict_proba(frame)
        return shares

    def explain(self, X: Any) -> pd.DataFrame:
        """For each row, the prediction and the rule that made it."""
        frame = self._frame(X, reset=False)
        return self.rules_.explain(frame)

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """Named columns bind by name, in any order. Others bind by position."""
        if not reset:
            check_is_fitted(self, "rules_")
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
