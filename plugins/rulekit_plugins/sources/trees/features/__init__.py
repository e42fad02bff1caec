"""What a model's trees split on, traced back to the table's columns."""
