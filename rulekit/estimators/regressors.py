"""The estimators of a number."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from rulekit.defaults import RISK_SELECTOR, SCORECARD_SELECTOR
from rulekit.errors import InputError
from rulekit.estimators.base import ChainEstimator
from rulekit.host.chain import Chain
from rulekit.model.rulesets import FirstMatch
from rulekit.model.scorecards import Scorecard
from rulekit.table.table import Table
from rulekit.values import Array


class _Regressor(RegressorMixin, ChainEstimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Array:
        return self._answers(X, "prediction")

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
    _model_kind = Scorecard

    def __init__(
        self,
        chain: Chain | None = None,
        *,
        max_rules: int | None = None,
        rule_price: float | None = None,
        condition_price: float | None = None,
        effort: float | str | None = None,
        data_options: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.chain = chain
        self.max_rules = max_rules
        self.rule_price = rule_price
        self.condition_price = condition_price
        self.effort = effort
        self.data_options = data_options
        self.random_state = random_state


class RuleListRegressor(_Regressor):
    """Fits a list whose lines each give a mean, on raw columns, or any `chain` that ends in one.

    The means may come in any order, unless `falling` is true or the chain asks for it. The other parameters are as in
    `ScorecardRegressor`. After `fit`, `rules_` is the `MeanList`.
    """

    _selector = RISK_SELECTOR
    _model_kind = FirstMatch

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
        self.data_options = data_options
        self.random_state = random_state

    def _chain(self) -> Chain:
        chain = super()._chain()
        if not chain.selectors:
            return chain
        last = chain.selectors[-1]
        unset = type(last).model_fields.keys() - last.model_fields_set
        return chain.with_options(falling=False) if "falling" in unset else chain
