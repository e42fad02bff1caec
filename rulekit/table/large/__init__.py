"""Tables whose rows stay in an engine. A sample is at hand, and counts are of all rows."""
