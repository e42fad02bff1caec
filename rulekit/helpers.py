"""What plugins build with, beside the classes that they extend. The names are listed in `helpers.pyi`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("rulekit", __file__)
