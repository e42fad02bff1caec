"""What the estimators share: a chain, run on scikit-learn's X and y."""

import abc
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from rulekit.defaults import DISTRIBUTION
from rulekit.errors import InputError, listed
from rulekit.host.chain import Chain
from rulekit.logs import note_log
from rulekit.model.rulesets import Model
from rulekit.reading.frames import as_pandas, is_frame
from rulekit.table.table import Table
from rulekit.table.weights import without_noise
from rulekit.values import Array

_OWN_PARAMETERS = ("chain", "data_options", "random_state")


class ChainEstimator(BaseEstimator, abc.ABC):  # type: ignore[misc]
    """Every parameter but `chain`, `data_options` and `random_state` is an option of the chain's last selector."""

    _selector: ClassVar[str | None] = None
    """What runs if no chain is given. None stands for the default chain."""
    _model_kind: ClassVar[type] = Model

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
        expected = {*table.features, *table.options.ignore, table.options.weight, table.options.count}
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
        if not isinstance(model, self._model_kind):
            raise InputError(
                f"{type(self).__name__} cannot hold the {model.title.lower()} that this chain gives. "
                f"End the chain with {self._selector!r}."
            )
        self.rules_, self.stages_, self.notes_ = model, run.stages, run.notes
        return self

    def explain(self, X: Any) -> pd.DataFrame:
        """For each row, the prediction and the rules that made it."""
        frame = self._frame(X, reset=False)
        explained: pd.DataFrame = self.rules_.explain(frame)
        return explained

    @abc.abstractmethod
    def _table(self, frame: pd.DataFrame, target: str, y: Array, options: dict[str, Any]) -> Table:
        """The training rows, with `y` as their column `target`. `options` are those of `Table`."""

    def _chain(self) -> Chain:
        chain = self.chain or Chain(selectors=self._selector and f"{DISTRIBUTION}/{self._selector}")
        given = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        return chain.with_options(**{name: value for name, value in given.items() if name not in _OWN_PARAMETERS})

    def _answers(self, X: Any, column: str) -> Array:
        """One column of the model's answers."""
        frame = self._frame(X, reset=False)
        return np.concatenate([self.rules_.answers(table)[column].to_numpy() for table in self.rules_.new_rows(frame)])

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
