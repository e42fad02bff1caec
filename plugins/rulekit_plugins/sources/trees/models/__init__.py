"""The trees inside users' fitted models, and inside the files that XGBoost and LightGBM save.

Those files are parsed here, so neither library is needed and nothing is run.
"""

import json
from pathlib import Path
from typing import Any

from rulekit import InputError
from rulekit.helpers import read_rules_text
from rulekit_plugins.sources.trees.inputs import ModelInputs
from rulekit_plugins.sources.trees.models import lightgbm, ubjson, xgboost
from rulekit_plugins.sources.trees.tree import Member

_MAX_BYTES = 500_000_000
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"ccopy_reg")
_PICKLE_SUFFIXES = {".pkl", ".pickle", ".joblib", ".sav", ".dill"}  # these also find the ones that are compressed
_HOW_TO_SAVE = "Save the model with the save_model of XGBoost, as .json or .ubj, or with that of LightGBM's Booster."


def members_of(model: Any, inputs: ModelInputs) -> list[Member]:
    """Refuses a model that is unsupported, unfitted, damaged or made for other columns."""
    if isinstance(model, Path):
        members = [_read(model, inputs)]
    else:
        from rulekit_plugins.sources.trees.models import wrappers  # which loads scikit-learn

        members = list(wrappers.unwrapped(model, None, inputs))
    for member in members:
        for feature in member.features:
            inputs.column_of(feature)
    return members


def _read(path: Path, inputs: ModelInputs) -> Member:
    """The content shows the format."""
    try:
        saved = _parsed(path)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks {error}.") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    except (IndexError, TypeError, AttributeError, OverflowError, RecursionError):
        raise InputError(f"{path} is damaged: a field holds a value of the wrong kind or size.") from None
    if isinstance(saved, xgboost.XGBoostModel):
        return xgboost.member(saved, None, inputs)
    return lightgbm.member(saved, None, inputs)


def _parsed(path: Path) -> xgboost.XGBoostModel | lightgbm.LightGbmModel:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is past the limit of {_MAX_BYTES // 10**6} MB for a model.")
    data = path.read_bytes()
    if ubjson.is_ubjson(data):
        return xgboost.parse(ubjson.loads(data))
    if not data.strip():
        raise InputError(f"{path} is empty.")
    try:
        text = read_rules_text(path).strip()
    except InputError:  # its advice is for a file of rules
        text = ""
    if text.startswith("{") and "learner" in (document := json.loads(text)):
        return xgboost.parse(document)
    if text.split(maxsplit=1)[:1] == ["tree"]:
        return lightgbm.parse(text)
    if data.startswith(_PICKLE_STARTS) or _PICKLE_SUFFIXES.intersection(map(str.lower, path.suffixes)):
        raise InputError(
            f"{path} is a pickle. Opening one can run any code, so rulekit never does. {_HOW_TO_SAVE} "
            "Or, if you trust it, load it in Python and give it to Trees(model=...)."
        )
    raise InputError(f"{path} is not a model that XGBoost or LightGBM saved, or its format is too old. {_HOW_TO_SAVE}")
