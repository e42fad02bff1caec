"""Asking any model: what it says of each row, and which columns it reads."""

import json
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulekit.distilling.answers import Answers, checked, understood
from rulekit.distilling.inputs import attribute, feed_for
from rulekit.errors import InputError
from rulekit.model.rulesets import Model
from rulekit.values import Array, Value

_PROBED_ROWS = (500, 20_000)  # the first few show most columns to be read. Only the others are tried on more
_NOISE = 1e-6  # of the range of the answers. Adding up floats in another order changes them by less
_OBJECTIVE_OF_CLASSES = re.compile("binary|multi|cross_entropy|reg:logistic")


class Teacher:
    """The model that is imitated, and the rows that it is asked about."""

    def __init__(self, model: Any, frame: pd.DataFrame, label: Hashable, features: Sequence[Hashable] | None) -> None:
        self._model, self._frame, self._method = model, frame, _method_of(model)
        self._feed = feed_for(model, frame, label, features)
        self.name = "a function" if self._method is model else type(model).__name__

    def answers(self, classes: Sequence[Value] | None, numeric: bool | None) -> Answers:
        """`classes` names the model's probabilities or codes, and `numeric` overrules what its answers look like."""
        given = self._asked(self._method, self._frame)
        outputs = checked(given, len(self._frame))
        if outputs.ndim == 2 and isinstance(given, pd.DataFrame) and classes is None:
            classes = list(given.columns)
        if self._method == getattr(self._model, "predict_proba", None):
            return self._of_classifier(outputs, classes, numeric)
        if numeric is None and classes is None:
            numeric = _says_numbers(self._model)
        return understood(outputs, classes, numeric, scaled=_objective(self._model) is None)

    def columns_read(self, rng: np.random.Generator) -> list[Hashable]:
        """Those whose shuffling changes some answer. No other, such as the label, can have a bearing on the model."""
        frame, unread = self._frame, list(self._frame.columns)
        for size in sorted({min(size, len(frame)) for size in _PROBED_ROWS}):
            rows = frame.iloc[rng.choice(len(frame), size, replace=False)]
            before = self._outputs(rows)
            if _differ(before, self._outputs(rows)):
                raise InputError("The model gives other answers when it is asked again. Fix its random numbers.")
            unread = [name for name in unread if not self._reads(name, rows, before, rng)]
        return [name for name in frame.columns if name not in unread]

    def _reads(self, name: Any, rows: pd.DataFrame, before: Array, rng: np.random.Generator) -> bool:
        shuffled = rows.copy()
        shuffled[name] = rows[name].iloc[rng.permutation(len(rows))].set_axis(rows.index)
        try:
            return _differ(before, self._outputs(shuffled))
        except InputError:  # it minds a cell that no longer suits its row
            return True

    def _of_classifier(self, shares: Array, classes: Sequence[Value] | None, numeric: bool | None) -> Answers:
        """Its own `predict` says the class, since it may cut its probabilities anywhere."""
        own = attribute(self._model, ("classes_", "classes"))
        answers = understood(shares, own if classes is None else classes, numeric, scaled=True)
        if own is None or not answers.classes or not hasattr(self._model, "predict"):
            return answers
        labels = checked(self._asked(self._model.predict, self._frame), len(self._frame))
        if labels.ndim > 1 or (places := pd.Index(own).get_indexer(pd.Index(labels))).min() < 0:
            raise InputError("The model's predict does not give one of its classes for each row. Distil one output.")
        return answers._replace(predictions=places)

    def _outputs(self, rows: pd.DataFrame) -> Array:
        return checked(self._asked(self._method, rows), len(rows))

    def _asked(self, method: Callable[[Any], Any], rows: pd.DataFrame) -> Any:
        try:
            return method(self._feed.inputs_of(rows))
        except Exception as error:  # the model is the user's own code, and may raise anything
            said = f"{type(error).__name__}: {error}".partition("\nStack trace:")[0]  # which XGBoost appends
            raise InputError(f"{self._feed.doubt}The model could not predict these rows. {said}") from error


def _method_of(model: Any) -> Callable[[Any], Any]:
    """XGBoost's own Booster takes a frame only through `inplace_predict`."""
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class. Give a model that has been fitted.")
    if isinstance(model, Model) and not model.classes:
        return model.predict
    for method in (*(getattr(model, name, None) for name in ("predict_proba", "inplace_predict", "predict")), model):
        if callable(method):
            return method  # type: ignore[no-any-return]
    raise InputError(f"The model must be a function or have predict, and this {type(model).__name__} does not.")


def _objective(model: Any) -> str | None:
    """That of XGBoost's or LightGBM's own Booster."""
    if hasattr(model, "save_config"):
        return str(json.loads(model.save_config())["learner"]["objective"]["name"])
    return model.dump_model(num_iteration=1).get("objective") if hasattr(model, "num_feature") else None


def _says_numbers(model: Any) -> bool | None:
    """None if only its answers can tell."""
    if isinstance(model, Model):
        return not model.classes
    if (objective := _objective(model)) is not None:
        return None if _OBJECTIVE_OF_CLASSES.match(objective) else True
    try:
        kind = model.__sklearn_tags__().estimator_type
    except AttributeError:
        return None
    return None if kind is None else kind == "regressor"


def _differ(one: Array, other: Array) -> bool:
    if one.shape != other.shape or one.dtype.kind != "f" or other.dtype.kind != "f":
        return not np.array_equal(one, other)
    return bool(np.abs(one - other).max() > _NOISE * np.ptp(one, axis=0).max())
