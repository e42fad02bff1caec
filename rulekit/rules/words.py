"""Names, values and amounts as the text grammar writes them.

Points, means and rates are written in full, so that what is printed is the model.
"""

import json
import re
from collections.abc import Iterable
from decimal import Decimal

from rulekit.values import Value

KEYWORDS = frozenset({"if", "then", "else", "and", "or", "or_missing", "in", "not", "is", "true", "false"})
NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_BARE = re.compile(r"\w[\w./?+-]*")
SQL_OPERATORS = {"==": "=", "!=": "<>"}
# Words that SQL would not take for a name, among those that a column might have.
_SQL_RESERVED = """all alter analyze and any array as asc begin between both by case cast check collate column comment
    constraint create cross current_date current_time current_timestamp current_user date default delete desc describe
    distinct div drop else end escape except exists false fetch for foreign from full glob grant group having if ilike
    in index inner insert intersect interval into is isnull join key lateral leading left like limit localtime
    localtimestamp lock natural not notnull null offset on only or order outer over overlaps partition pivot primary
    qualify range references regexp returning revoke right rlike rollback row rows select session_user set show some
    table tablesample then time timestamp to trailing true union unique update user using values when where window with
    xor""".split()  # noqa: SIM905
_SQL_NAME = re.compile(rf"(?!(?:{'|'.join(_SQL_RESERVED)})$)[a-z_][a-z0-9_]*", re.IGNORECASE | re.ASCII)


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


def format_id(name: str | None) -> str:
    """What stands before a rule that has this id."""
    return "" if name is None else f"{format_item(name)}: "


def sql_name(name: str) -> str:
    """A column in standard SQL, quoted only where it must be."""
    return str(name) if _SQL_NAME.fullmatch(name) else '"' + name.replace('"', '""') + '"'


def sql_value(value: Value) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return str(value).upper() if isinstance(value, bool) else repr(value)


def format_amount(amount: float, signed: bool = False) -> str:
    return format(_exact(amount), "+f" if signed else "f")


def format_rate(rate: float) -> str:
    return f"{_exact(rate).scaleb(2):f}%"


def decimals(amounts: Iterable[float]) -> int:
    """The most digits that any of them has after the point."""
    return max((len(format_amount(amount).partition(".")[2]) for amount in amounts), default=0)


def rest_of_one(rates: Iterable[float]) -> float:
    """1 less their sum, as it would be worked out by hand."""
    return float(1 - sum(map(_exact, rates)))


def _exact(number: float) -> Decimal:
    return Decimal(repr(float(number) + 0.0)).normalize()  # adding 0 turns -0 into 0


def free_name(name: str, taken: set[str]) -> str:
    """With as many underscores after it as make it new, which is what exports' readers expect. It is then taken."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
