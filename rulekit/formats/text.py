"""Writing rules as `IF ... THEN ...` text. `parser` reads it back."""

import json
import re
from collections.abc import Sequence

from rulekit.rules.condition import Condition, Value, is_range
from rulekit.rules.ruleset import RuleSet

KEYWORDS = frozenset({"if", "then", "else", "and", "or", "or_missing", "in", "not", "is", "true", "false"})
NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_BARE = re.compile(r"\w[\w./?+-]*")


def _quoted(text: str) -> str:
    bare = _BARE.fullmatch(text) and text.lower() not in KEYWORDS and not NUMBER.fullmatch(text)
    if bare:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in quoted)


def format_value(value: Value) -> str:
    return _quoted(value) if isinstance(value, str) else json.dumps(value)


def _format_condition(condition: Condition) -> str:
    test = "=" if condition.op == "==" else condition.op
    if condition.op in ("in", "not in"):
        test += " {" + ", ".join(map(format_value, condition.values)) + "}"
    elif condition.values:
        test += " " + format_value(condition.value)
    text = f"{_quoted(condition.column)} {test}"
    return f"({text} OR missing)" if condition.or_missing else text


def _format_range(low: Condition, high: Condition) -> str:
    text = (
        f"{format_value(low.value)} {low.op.replace('>', '<')} {_quoted(low.column)} "
        f"{high.op} {format_value(high.value)}"
    )
    return f"({text} OR missing)" if low.or_missing else text


def _join(conditions: Sequence[Condition], texts: Sequence[str]) -> str:
    parts: list[str] = []
    for position, condition in enumerate(conditions):
        if position and is_range(conditions[position - 1], condition):
            parts[-1] = _format_range(conditions[position - 1], condition)
        else:
            parts.append(texts[position])
    return " AND ".join(parts) or "TRUE"


def format_conditions(conditions: Sequence[Condition]) -> str:
    """Canonical conditions joined by AND, with a range as one."""
    return _join(conditions, [_format_condition(condition) for condition in conditions])


def format_sides(rules: RuleSet) -> tuple[list[str], list[str]]:
    """The text of every rule's IF, and of every THEN."""
    texts = [_format_condition(condition) for condition in rules.vocabulary]

    def side(rows: list[list[int]]) -> list[str]:
        used = ([index for index in row if index >= 0] for row in rows)
        return [_join([rules.vocabulary[i] for i in ids], [texts[i] for i in ids]) for ids in used]

    return side(rules.if_ids.tolist()), side(rules.then_ids.tolist())
