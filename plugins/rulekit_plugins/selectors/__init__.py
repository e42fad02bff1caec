"""Selectors keep, drop, order and annotate rules."""
