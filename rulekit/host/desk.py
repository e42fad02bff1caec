"""These have moved to `rulekit.host.reporting`."""

from rulekit.host.reporting import Reporters as ReportDesk
from rulekit.host.reporting import as_chunks, destinations_of

__all__ = ["ReportDesk", "as_chunks", "destinations_of"]
