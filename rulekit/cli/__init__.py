"""The `rulekit` command. Results go to stdout; progress, notes and errors to stderr."""

from rulekit.cli.group import main

__all__ = ["main"]
