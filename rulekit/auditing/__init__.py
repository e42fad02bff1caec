"""Saved rules on new rows: audits, and comparisons of two sets of rules.

`batch` reads the rows in pieces, `counting` turns each piece into sums that add up, `statistics` makes figures of the
sums, and `wording` makes a document of the figures. Only the first two ever see a row.
"""

from rulekit.auditing.audits import Audit, audit
from rulekit.auditing.comparisons import Comparison, compare

__all__ = ["Audit", "Comparison", "audit", "compare"]
