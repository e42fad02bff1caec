"""Finding what plugins offer. It lies beneath the classes that they extend, so that every layer can look one up."""
