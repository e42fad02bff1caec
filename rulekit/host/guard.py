"""The guard is in `rulekit.discovery.guard`."""

from rulekit.discovery.guard import guarded, misbehaved

__all__ = ["guarded", "misbehaved"]
