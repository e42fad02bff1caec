"""The trees inside users' fitted models, and inside the files that those were saved in."""

from pathlib import Path
from typing import Any

from rulekit_plugins.sources.trees.features.inputs import Inputs
from rulekit_plugins.sources.trees.models import files
from rulekit_plugins.sources.trees.models.member import Member


def members_of(model: Any, inputs: Inputs) -> list[Member]:
    """Refuses a model that is unsupported, unfitted, damaged or made for other columns."""
    if isinstance(model, Path):
        members = [files.read(model, inputs)]
    else:
        from rulekit_plugins.sources.trees.models import wrappers  # which loads scikit-learn

        members = list(wrappers.unwrapped(model, None, inputs))
    for member in members:
        for feature in member.features:
            inputs.column_of(feature)
    return members
