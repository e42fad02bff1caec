"""Rows that stay where they are: in DuckDB, polars, Spark or a database that Ibis reaches. Nothing here writes."""
