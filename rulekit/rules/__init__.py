"""What a rule is: conditions, rules, arrays of rules, and their text. Nothing here knows about data."""
