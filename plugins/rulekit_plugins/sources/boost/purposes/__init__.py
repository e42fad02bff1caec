"""For each purpose, a `plan`: the runs that grow the rules which suit it."""
