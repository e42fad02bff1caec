"""Typed columns with a target and weights: cutting them, and counting the rows that rules cover."""
