"""Policies as people keep them: sheets, decision tables, SQL and DMN. Each is read whole, and written back in place."""
