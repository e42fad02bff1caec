"""Answers for one row or a few, in microseconds: plain cells are looked up, and the others are read as usual."""
