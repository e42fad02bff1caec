"""A few rules that imitate any model that can predict."""

from rulekit.distilling.result import Distilled, distil

__all__ = ["Distilled", "distil"]
