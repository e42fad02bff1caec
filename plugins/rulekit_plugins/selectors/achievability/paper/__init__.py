"""The paper's own test of a rule: whether a classifier expects the changed row to be positive."""
