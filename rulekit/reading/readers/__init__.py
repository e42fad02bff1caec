"""The reader of each format of file. `base` has what they all extend."""
