"""Names and values as the text grammar writes them."""

import json
import re

from rulekit.values import Value

KEYWORDS = frozenset({"if", "then", "else", "and", "or", "or_missing", "in", "not", "is", "true", "false"})
NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_BARE = re.compile(r"\w[\w./?+-]*")


def format_value(value: Value) -> str:
    """A name or a value, quoted only where it could be taken for something else."""
    if not isinstance(value, str):
        return json.dumps(value)
    if _BARE.fullmatch(value) and value.lower() not in KEYWORDS and not NUMBER.fullmatch(value):
        return str(value)
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in quoted)


def format_item(name: str) -> str:
    """An item is always a name, so a product's number needs no quotes."""
    return name if name.isascii() and name.isdecimal() else format_value(name)
