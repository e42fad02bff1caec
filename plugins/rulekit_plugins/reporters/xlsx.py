"""The reporter `xlsx`."""
