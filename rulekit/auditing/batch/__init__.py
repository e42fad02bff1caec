"""New rows in pieces, with their outcomes, weights and groups."""
