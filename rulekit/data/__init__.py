"""Tables: reading and typing cells, cutting numbers, and which rows a rule covers."""
