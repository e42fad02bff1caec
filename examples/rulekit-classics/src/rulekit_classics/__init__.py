"""One component of each kind, written against the documented plugin API alone."""
