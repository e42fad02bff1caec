"""What distilling still takes from here."""

from rulekit.measuring.estimates import NO_ESTIMATE
from rulekit.measuring.folds import FEWEST_UNITS, LARGE_ROWS
from rulekit.measuring.folds import ONE_FOLD_SHARE as LARGE_HOLDOUT

__all__ = ["FEWEST_UNITS", "LARGE_HOLDOUT", "LARGE_ROWS", "NO_ESTIMATE"]
