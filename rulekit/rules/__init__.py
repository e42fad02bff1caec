"""What a rule is: conditions, rules, sets and lists."""
