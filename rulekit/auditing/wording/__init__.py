"""Figures to the sentences and tables of a `Document`."""
