"""Figures on rows that the rules did not learn from: by cross-validation, or on rows that were held out."""
