"""From the user's frame to what a model was fitted on."""

import contextlib
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from rulekit.errors import InputError, did_you_mean, plural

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
