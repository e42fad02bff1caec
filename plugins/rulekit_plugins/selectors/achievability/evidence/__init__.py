"""What following a rule would change, estimated from the rows that have already made its changes.

`bins`, `splitting`, `trees` and `adjusting` learn what else explains the outcome and each lever. `contrasts`, `sums`
and `estimates` compare old values with new ones. `groups` finds where the gain lies, and `cases` adds up a rule's
changes. `choosing` and `rivals` keep the rules.
"""
