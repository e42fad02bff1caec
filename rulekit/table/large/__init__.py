"""Tables whose rows stay in an engine. A sample is at hand, and counts are of all rows.

`opening` takes a `census` of the classes and then draws the sample. After that, each count is one query, which groups
the rows by the conditions that they meet. The groups come back as a small weighted table, and the usual code counts
that. So the search sees only the sample, and every figure comes from all rows.
"""
