"""Pieces of rows to sums. How many sums there are depends on the rules and the groups, and never on the rows."""
