"""Asking any model: how to hand it rows, which columns it reads, and what its answers mean."""

import contextlib
import json
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.model.models import Model
from rulekit.reading.options import MOST_NUMBERED_CLASSES
from rulekit.table.doubtful_targets import sign_of_amounts
from rulekit.values import Array, Value, plain_value, value_text

_SUM_OF_SHARES = 1e-3  # how far from 1 a row's probabilities may add up to, as rounded ones do


class Verdicts(NamedTuple):
    classes: tuple[Value, ...]  # empty for a number
    predictions: Array  # each row's number, or its position in `classes`
    shares: Array | None = None  # [row, class], if the model gives probabilities


def checked(given: Any, rows: int) -> Array:
    """One answer, or one line of probabilities, for each row."""
    try:
        outputs = np.asarray(given)
    except ValueError:  # lines of unequal lengths
        outputs = np.empty(0)
    if outputs.ndim not in (1, 2) or len(outputs) != rows:
        raise InputError(
            f"The model must give one answer, or one line of probabilities, for each of {plural(rows, 'row')}. "
            f"It gave a {type(given).__name__} of shape {outputs.shape}. Of several outputs, distil one at a time."
        )
    if outputs.ndim == 2 and outputs.shape[1] == 1:
        outputs = outputs[:, 0]
    if outputs.dtype == object and outputs.ndim == 1:
        outputs = pd.Series(outputs).infer_objects().to_numpy()
    is_lacking = ~np.isfinite(outputs) if outputs.dtype.kind == "f" else pd.isna(outputs)
    if is_lacking.any():
        row = np.nonzero(is_lacking)[0][0] + 1
        raise InputError(f"The model's answer is missing or infinite, first in data row {row}. Remove such rows.")
    return outputs


def understood(outputs: Array, classes: Sequence[Value] | None, numeric: bool | None, scaled: bool) -> Verdicts:
    """Without `scaled`, a row's probabilities need not add up to 1, as with one class against the rest."""
    is_numeric = outputs.dtype.kind in "fiu"
    if outputs.dtype.kind in "mM":
        raise InputError(
            "The model gives dates or durations. Pass a function that gives them as a number, such as days."
        )
    if numeric and outputs.ndim > 1:
        raise InputError(f"The model gives {outputs.shape[1]} numbers for each row. Distil one output at a time.")
    if numeric and (not is_numeric or classes is not None):
        raise InputError("To be distilled as a number, a model must give numbers, and have no 'classes'.")
    if outputs.ndim == 2:
        return _of_shares(outputs, classes, scaled)
    has_fractions = is_numeric and bool((outputs % 1).any())
    if has_fractions and not numeric and outputs.min() >= 0 and outputs.max() <= 1:
        return _of_shares(np.column_stack([1 - outputs, outputs]), classes, scaled)
    codes, values = pd.factorize(outputs)
    if numeric is None and classes is None:
        numeric = has_fractions or (is_numeric and len(values) > MOST_NUMBERED_CLASSES)
        if is_numeric and not numeric and (sign := sign_of_amounts(*np.unique(outputs, return_counts=True))):
            raise InputError(
                f"The model gives only {len(values)} different answers, as with classes, but {sign}. "
                "Pass numeric=True to distil it as a number, or numeric=False if each answer is a class."
            )
    if numeric:
        return Verdicts((), outputs.astype(np.float64))
    if classes is None:
        return Verdicts(_labels(values), codes)
    if not set(values.tolist()) <= set(range(len(classes))):
        raise InputError(f"'classes' names the answers 0 to {len(classes) - 1}, and the model gives others.")
    return Verdicts(_labels(classes), outputs.astype(np.intp))


def _of_shares(outputs: Array, classes: Sequence[Value] | None, scaled: bool) -> Verdicts:
    count = outputs.shape[1]
    shares = outputs.astype(np.float64) if outputs.dtype.kind in "fiub" else np.full(outputs.shape, -1.0)
    totals = shares.sum(axis=1, keepdims=True)
    if shares.min() < 0 or shares.max() > 1 or (scaled and np.abs(totals - 1).max() > _SUM_OF_SHARES):
        raise InputError(
            f"The model gives {count} answers for each row, and they are not probabilities that add up to 1. "
            "Of several outputs, distil one at a time."
        )
    if classes is not None and len(classes) != count:
        raise InputError(f"'classes' names {len(classes)}, and the model gives the probabilities of {count}.")
    return Verdicts(_labels(range(count) if classes is None else classes), shares.argmax(axis=1), shares / totals)


def _labels(values: Any) -> tuple[Value, ...]:
    """As a table spells them."""
    labels = tuple(value_text(each).strip() if isinstance(each, str) else plain_value(each) for each in values)
    if len(set(labels)) < len(labels):
        raise InputError(f"Two of the classes have the same name: {list(labels)}.")
    return labels


# As scikit-learn, XGBoost, LightGBM and CatBoost call them, and then how each library counts the columns.
_NAMES = ("feature_names_in_", "feature_names", "feature_name_", "feature_name", "feature_names_")
_COUNTS = ("n_features_in_", "num_features", "num_feature")
_MADE_UP_NAME = re.compile(r"(Column_)?\d+")  # what LightGBM and CatBoost call the columns of an array
_OWN_FUNCTION = "If the model's columns are made from the frame's, pass a function that makes them and predicts."


class Feed(NamedTuple):
    """`doubt` names a column that cannot be handed over. A pipeline may do without it, as without its old label."""

    inputs_of: Callable[[pd.DataFrame], Any]
    doubt: str = ""


def feed_for(model: Any, frame: pd.DataFrame, label: Hashable, features: Sequence[Hashable] | None) -> Feed:
    """How to hand rows like those of `frame` to the model. `label` is withheld, unless the model names it."""
    names, count = attribute(model, _NAMES), attribute(model, _COUNTS)
    if names is not None and not all(_MADE_UP_NAME.fullmatch(name) and name not in frame for name in names):
        if features is not None:
            raise InputError("This model knows the names of its columns, so leave out 'features'.")
        return _by_name(list(names), frame)
    columns = [name for name in frame.columns if name != label] if features is None else list(features)
    for name in columns:
        if name not in frame:
            raise InputError(f"features: the frame has no column {name!r}.{did_you_mean(name, frame.columns)}")
    if count is None:
        return Feed(lambda rows: rows[columns])
    if count != len(columns):
        raise InputError(
            f"The model was fitted on {plural(count, 'column')} with no names, and here are {len(columns):,}. "
            f"List its columns, in its order, under 'features'. {_OWN_FUNCTION}"
        )
    if any(isinstance(frame[name].dtype, pd.CategoricalDtype) for name in columns):  # which an array would lose
        return Feed(lambda rows: rows[columns].set_axis(range(count), axis=1))
    return Feed(lambda rows: rows[columns].to_numpy())


def attribute(model: Any, spellings: Sequence[str]) -> Any:
    """The first that the model has, be it a value or a method."""
    for spelling in spellings:
        with contextlib.suppress(ValueError):  # XGBoost's, if it is not fitted. Asking it to predict will say so
            if (found := getattr(model, spelling, None)) is not None:
                return found() if callable(found) else found
    return None


def _by_name(names: list[str], frame: pd.DataFrame) -> Feed:
    """Each name is that of a column, or of one that `pd.get_dummies` would make."""
    own = _by_spelling(frame.columns)
    made: dict[str, tuple[Any, Any]] = {}
    for column in frame.columns:
        if any(name.startswith(_unspaced(f"{column}_")) for name in map(_unspaced, set(names) - own.keys())):
            values = {f"{column}_{value}": value for value in pd.Categorical(frame[column]).categories}
            values.setdefault(f"{column}_nan", None)
            made |= {spelling: (column, values[name]) for spelling, name in _by_spelling(values).items()}
    doubt = ""
    if lacking := [name for name in names if name not in own and name not in made]:
        names = [name for name in names if name not in lacking]
        doubt = (
            f"The model was fitted on the column {lacking[0]!r}, which the frame lacks."
            f"{did_you_mean(lacking[0], [*frame.columns, *made])} {_OWN_FUNCTION} "
        )

    def cells(rows: pd.DataFrame, name: str) -> Any:
        if name in own:
            return rows[own[name]]
        column, value = made[name]
        return rows[column].isna() if value is None else rows[column].isin([value])

    return Feed(lambda rows: pd.DataFrame({own.get(name, name): cells(rows, name) for name in names}), doubt)


def _by_spelling(names: Any) -> dict[str, Any]:
    """Each name under its text, and under that with no spaces, as LightGBM keeps it."""
    return {_unspaced(str(name)): name for name in names} | {str(name): name for name in names}


def _unspaced(name: str) -> str:
    return name.replace(" ", "_")


_PROBED_ROWS = (500, 20_000)  # the first few show most columns to be read. Only the others are tried on more
_NOISE = 1e-6  # of the range of the answers. Adding up floats in another order changes them by less
_OBJECTIVE_OF_CLASSES = re.compile("binary|multi|cross_entropy|reg:logistic")


class Teacher:
    """The model that is imitated, and the rows that it is asked about."""

    def __init__(self, model: Any, frame: pd.DataFrame, label: Hashable, features: Sequence[Hashable] | None) -> None:
        self._model, self._frame, self._method = model, frame, _method_of(model)
        self._feed = feed_for(model, frame, label, features)
        self.name = "a function" if self._method is model else type(model).__name__

    def answers(self, classes: Sequence[Value] | None, numeric: bool | None) -> Verdicts:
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

    def _of_classifier(self, shares: Array, classes: Sequence[Value] | None, numeric: bool | None) -> Verdicts:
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
