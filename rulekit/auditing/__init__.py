"""Saved rules, looked at again: audits on new rows, comparisons of two sets of rules, and reviews.

A `Batch` gives the rows in pieces, and each piece becomes sums that add up. Figures are made from the sums, and a
document from the figures. Nothing after the sums sees a row.
Reviews, and comparisons with no data, put what `proving` finds into words.
"""

from rulekit.auditing.audits import Audit, audit
from rulekit.auditing.comparisons import Comparison, compare
from rulekit.auditing.equivalence import Equivalence
from rulekit.auditing.reviews import Review, review

__all__ = ["Audit", "Comparison", "Equivalence", "Review", "audit", "compare", "review"]
