"""A table whose rows are sparse baskets."""
