"""The registry is in `rulekit.discovery.registry`."""

from rulekit.discovery.registry import Entry, Registry

__all__ = ["Entry", "Registry"]
