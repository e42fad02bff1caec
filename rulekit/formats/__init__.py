"""Rules on disk: the JSON rules file and the text grammar."""
