"""Saved rules on new rows: audits, and comparisons of two sets of rules.

A `Batch` gives the rows in pieces, and each piece becomes sums that add up. Figures are made from the sums, and a
document from the figures. Nothing after the sums sees a row.
"""

from rulekit.auditing.audits import Audit, audit
from rulekit.auditing.comparisons import Comparison, compare

__all__ = ["Audit", "Comparison", "audit", "compare"]
