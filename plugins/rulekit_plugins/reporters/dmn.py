"""The reporter `dmn`."""
