"""Turn a pile of rules into the few that matter: sources, then selectors, then reporters.

The public names are listed in `__init__.pyi`. Each is imported when it is first used, so that the command starts
at once, and listing plugins or predicting never waits for scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
