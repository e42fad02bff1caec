"""Rules that know how to read rows, and the models that decide by them. Nothing here knows how they were found."""
