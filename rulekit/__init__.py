"""Turn a pile of rules into the few that matter: sources, then selectors, then reporters.

The public names are listed in `__init__.pyi`. Each is imported when it is first used, so that the command starts
at once, and listing plugins or predicting never waits for scikit-learn.
"""

import importlib
from typing import Any

import lazy_loader

_listed, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """A helper may be named without its module, as in `rulekit.plural`."""
    return _listed(name) if name in __all__ else getattr(importlib.import_module("rulekit.helpers"), name)
