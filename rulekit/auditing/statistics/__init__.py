"""Sums to figures, intervals and tests. Nothing here sees a row or words a sentence."""
