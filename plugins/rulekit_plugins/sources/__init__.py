"""Sources make rules."""
