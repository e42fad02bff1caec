"""Rules on disk: the JSON rules file in each of its versions, and text."""
