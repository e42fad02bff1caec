"""What each of scikit-learn's transformers makes of the features that it is given."""

import copy
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, exceptions, impute, pipeline, preprocessing, utils
from sklearn.frozen import FrozenEstimator

from rulekit import InputError
from rulekit_plugins.sources.trees.features import Code, Feature, Fill, Flag, Pick, Rescale, as_objects
from rulekit_plugins.sources.trees.inputs import ModelInputs

USE_DISTIL = "To learn rules from the model's predictions instead, call rulekit.distil(model, frame)."


def transformed(step: Any, features: list[Feature] | None, inputs: ModelInputs) -> list[Feature] | None:
    """The features that come out of a step. None stands for the table's columns, before any step has named them."""
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return features
    if isinstance(step, FrozenEstimator):
        return transformed(step.estimator, features, inputs)
    if isinstance(step, pipeline.Pipeline):
        for _, inner in step.steps:
            features = transformed(inner, features, inputs)
        return features
    is_identity = type(step) is preprocessing.FunctionTransformer and step.func is None
    if not is_identity and type(step) not in _READERS:  # a subclass may do anything
        raise InputError(
            f"the pipeline's step {type(step).__name__} is not supported. Rules see through ColumnTransformer, one-hot "
            f"and ordinal encoders, monotone scalers and SimpleImputer. {USE_DISTIL}"
        )
    if is_identity and (features is not None or not hasattr(step, "feature_names_in_")):
        return features
    require_fitted(step)
    features = features_for(step, features, inputs)
    if is_identity:
        return features
    return _READERS[type(step)](step, features, inputs)


def require_fitted(estimator: Any) -> None:
    try:
        utils.validation.check_is_fitted(estimator)
    except exceptions.NotFittedError:
        raise InputError(f"this {type(estimator).__name__} is not fitted. Call its fit first.") from None


def features_for(estimator: Any, features: list[Feature] | None, inputs: ModelInputs) -> list[Feature]:
    return inputs.fed(features, getattr(estimator, "feature_names_in_", None), estimator.n_features_in_)


def encoded(encoder: Any, features: list[Feature], _: ModelInputs | None = None) -> list[Feature]:
    """Asks the encoder what it makes of each category, and of a value that it has never seen."""
    is_one_hot = isinstance(encoder, preprocessing.OneHotEncoder)
    asked = copy.deepcopy(encoder).set_output(transform="default")
    if is_one_hot:
        asked.set_params(sparse_output=True)
    strict = encoder.handle_unknown == "error"
    columns = [as_objects([*known] if strict else [*known, _stranger(known)]) for known in encoder.categories_]
    rows = max(map(len, columns))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that these made-up rows have no names, and hold unknown values
        outputs = asked.transform(np.column_stack([np.resize(column, rows) for column in columns]))
    outputs = outputs.tocsc() if is_one_hot else outputs
    result: list[Feature] = []
    for position, (feature, categories) in enumerate(zip(features, encoder.categories_, strict=True)):
        if not feature.is_encoded and any(isinstance(step, Rescale) for step in feature.steps):
            raise InputError(f"the pipeline's {type(encoder).__name__} follows a scaler. {USE_DISTIL}")
        width = _one_hot_width(encoder, position) if is_one_hot else 1
        code = Code(list(categories), strict)
        picks = [Pick(outputs, len(result) + offset) for offset in range(width)]
        result += [feature.then(code, pick, dtype=encoder.dtype) for pick in picks]
    return [feature.stored(False).stored(is_one_hot and encoder.sparse_output) for feature in result]


def _stranger(categories: Any) -> Any:
    """A value of the same type that is none of these."""
    present = [category for category in categories if not pd.isna(category)]
    if categories.dtype.kind in "biuf":
        return 2 * float(max(map(abs, present), default=0)) + 2
    return max(map(str, present), key=len, default="") + "?"


def _one_hot_width(encoder: Any, position: int) -> int:
    width = len(encoder.categories_[position])
    if hasattr(encoder, "infrequent_categories_") and encoder.infrequent_categories_[position] is not None:
        width -= len(encoder.infrequent_categories_[position]) - 1
    is_one_dropped = encoder.drop_idx_ is not None and encoder.drop_idx_[position] is not None
    return width - 1 if is_one_dropped else width


def _side_by_side(transformer: Any, features: list[Feature], inputs: ModelInputs) -> list[Feature]:
    names = getattr(transformer, "feature_names_in_", None)
    if names is None:  # it was given an array, whose columns all have one type
        dtype = _common_dtype(features)
        features = [feature.then(dtype=dtype) for feature in features]
    result: list[Feature] = []
    for label, step, columns in transformer.transformers_:
        chosen = [features[position] for position in _positions(columns, names, len(features))]
        if not chosen or (isinstance(step, str) and step == "drop"):
            continue
        made = transformed(step, chosen, inputs) or []
        if label in (transformer.transformer_weights or {}):
            made = list(_weighted(made, transformer.transformer_weights[label]))
        result += made
    return [feature.stored(transformer.sparse_output_) for feature in result]


def _positions(columns: Any, names: Any, count: int) -> list[int]:
    """Those that a ColumnTransformer's selection picks: names, positions, a mask, a slice of either, or just one."""
    positions = pd.Series(range(count), index=names)
    if isinstance(columns, slice):
        by_name = isinstance(columns.start, str) or isinstance(columns.stop, str)
    else:
        columns = [columns] if np.isscalar(columns) else list(columns)
        by_name = any(isinstance(column, str) for column in columns)
    return list(positions.loc[columns] if by_name else positions.iloc[columns])


def _weighted(features: list[Feature], weight: float) -> Iterator[Feature]:
    if weight <= 0:
        raise InputError(f"the ColumnTransformer has a weight of {weight}, which is not positive. {USE_DISTIL}")
    times = preprocessing.MinMaxScaler().fit([[0.0], [1.0]])
    times.scale_ *= weight
    for feature in features:
        yield feature.then(Rescale(times, 0, _common_dtype([feature]), is_sparse=False))


def _scaled(scaler: Any, features: list[Feature], _: ModelInputs) -> list[Feature]:
    scalers = [scaler]
    if isinstance(scaler, preprocessing.PowerTransformer) and scaler.standardize:
        # Apart, since the second half refuses the overflow that the first makes of huge numbers.
        scalers = [copy.copy(scaler).set_params(standardize=False), scaler._scaler]
    dtype = _common_dtype(features)
    return [
        feature.then(
            *(Rescale(each, position, dtype, feature.sparse_after is not None) for each in scalers), dtype=dtype
        )
        for position, feature in enumerate(features)
    ]


def _imputed(imputer: Any, features: list[Feature], inputs: ModelInputs) -> list[Feature]:
    dtype, marker = _common_dtype(features), imputer.missing_values
    if imputer.strategy in ("mean", "median") and marker is not None and pd.isna(marker):
        marker = pd.NA  # these make numbers of the cells first, and so NaN of None
    result = []
    for feature, value in zip(features, imputer.statistics_, strict=True):
        if value is None or not pd.isna(value):  # it drops a column that was empty in training
            value = dtype.type(value) if isinstance(value, float | np.floating) else value
            result.append(feature.then(Fill(marker, value), dtype=dtype))
    return result + (_flags(imputer.indicator_, features, marker) if imputer.add_indicator else [])


def _indicated(indicator: Any, features: list[Feature], _: ModelInputs) -> list[Feature]:
    return _flags(indicator, features, indicator.missing_values)


def _flags(indicator: Any, features: list[Feature], marker: Any) -> list[Feature]:
    flags = []
    for feature in (features[position] for position in indicator.features_):
        is_sparse = feature.sparse_after is not None if indicator.sparse == "auto" else indicator.sparse
        flags.append(feature.stored(False).then(Flag(marker), dtype=bool).stored(is_sparse))
    return flags


def _common_dtype(features: list[Feature]) -> np.dtype[Any]:
    """The floats in which scikit-learn works on these features together."""
    common = np.result_type(*{feature.dtype for feature in features})
    return common if common.kind == "f" else np.dtype(float)


_READERS: dict[type, Callable[[Any, list[Feature], ModelInputs], list[Feature]]] = {
    compose.ColumnTransformer: _side_by_side,
    preprocessing.OneHotEncoder: encoded,
    preprocessing.OrdinalEncoder: encoded,
    preprocessing.StandardScaler: _scaled,
    preprocessing.MinMaxScaler: _scaled,
    preprocessing.MaxAbsScaler: _scaled,
    preprocessing.RobustScaler: _scaled,
    preprocessing.PowerTransformer: _scaled,
    preprocessing.QuantileTransformer: _scaled,
    impute.SimpleImputer: _imputed,
    impute.MissingIndicator: _indicated,
}
