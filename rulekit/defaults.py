"""The steps that run when the user names none. Nowhere else does the host name a component."""

DISTRIBUTION = "rulekit-framework"

DEFAULT_SOURCES = (f"{DISTRIBUTION}/boost",)
LIST_SELECTOR = "orl"
DEFAULT_SELECTOR = f"{DISTRIBUTION}/{LIST_SELECTOR}"
ASSOCIATION_SOURCE = "eclat"
"""What messages suggest for a table with no target."""

SCREEN_REPORTER = f"{DISTRIBUTION}/text"
SCREEN_REPORT = f"{SCREEN_REPORTER} limit=40"
