"""What following a rule would change, estimated from the rows that have already made its changes.

`adjusting` learns what else explains the outcome and each lever, by `boosting` on `bins`. `contrasts` compares old
values with new ones, and `estimates` turns its sums into a gain. `groups` finds where the gain lies, `cases` adds up a
rule's changes, and `choosing` keeps the rules.
"""
