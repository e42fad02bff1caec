"""The steps that run when the user names none. Nowhere else does the host name a component."""

DISTRIBUTION = "rulekit-framework"

DEFAULT_SOURCES = (f"{DISTRIBUTION}/boost",)
LIST_SELECTOR = "orl"
RISK_SELECTOR = "risk"
SCORECARD_SELECTOR = "scorecard"
ALERTS_SELECTOR = "alerts"
SEGMENTS_SELECTOR = "segments"
ACTION_SELECTOR = "achievability"
RARE_SHARE = 0.2
"""Where the rarer of two classes has less, the most accurate list seldom predicts it, so rows are ranked by risk."""
ASSOCIATION_SOURCE = "eclat"
"""What messages suggest for a table with no target."""

SCREEN_REPORTER = f"{DISTRIBUTION}/text"
SCREEN_REPORT = f"{SCREEN_REPORTER} limit=40"
