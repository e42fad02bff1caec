"""Names as a database has them: those of the table's columns, and aliases that it will neither refuse nor mix up."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from rulekit_plugins.reporters.sql.writer import WITH_VARIABLES

_MOST_BYTES = 63  # PostgreSQL silently cuts a longer name. Few others allow less
_ANY_LENGTH = ("sqlite", "duckdb")
_CASE_MATTERS = ("postgres",)
_NOT_IN_AN_ALIAS = {
    "bigquery": re.compile(r"\W", re.ASCII),
    "oracle": re.compile('["\0]'),
    "mysql": re.compile("[\0\U00010000-\U0010ffff]"),
    **dict.fromkeys(WITH_VARIABLES, re.compile(r"(?<=\$)\{")),
}

_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z_][\w$]*", re.ASCII)
_RESERVED_BY_BOTH = """ALL ALTER AND ANY AS BETWEEN BY CHECK COLUMN CONNECT CREATE CURRENT DELETE DISTINCT DROP ELSE
    EXISTS FOR FROM GRANT GROUP HAVING IN INCREMENT INSERT INTERSECT INTO IS LIKE MINUS NOT NULL OF ON OR ORDER REVOKE
    ROW ROWS SELECT SET START TABLE THEN TO TRIGGER UNION UNIQUE UPDATE VALUES WHENEVER WHERE WITH"""
_RESERVED = {
    "snowflake": f"{_RESERVED_BY_BOTH} QUALIFY REGEXP RLIKE SAMPLE SOME TABLESAMPLE",
    "oracle": f"""{_RESERVED_BY_BOTH} ACCESS ADD ASC AUDIT CHAR CLUSTER COMMENT COMPRESS DATE DECIMAL DEFAULT DESC
    EXCLUSIVE FILE FLOAT IDENTIFIED IMMEDIATE INDEX INITIAL INTEGER LEVEL LOCK LONG MAXEXTENTS MLSLABEL MODE MODIFY
    NOAUDIT NOCOMPRESS NOWAIT NUMBER OFFLINE ONLINE OPTION PCTFREE PRIOR PUBLIC RAW RENAME RESOURCE ROWID ROWNUM SESSION
    SHARE SIZE SMALLINT SUCCESSFUL SYNONYM SYSDATE UID USER VALIDATE VARCHAR VARCHAR2 VIEW""",
}
IN_CAPITALS = tuple(_RESERVED)
"""These keep a name that was given without quotes in capitals, so a quoted "age" does not find it."""


def made_unquoted(names: Collection[str], dialect: str | None) -> dict[str, str]:
    """What the database calls each column that could have been made without quotes, if it was."""
    fold = str.upper if dialect in IN_CAPITALS else str.lower
    reserved, uses = _RESERVED.get(str(dialect), "").split(), Counter(map(fold, names))
    return {
        name: fold(name)
        for name in names
        if _NEEDS_NO_QUOTES.fullmatch(name) and name.upper() not in reserved and uses[fold(name)] == 1
        if not (dialect == "oracle" and name.startswith("_"))
    }


def aliases(names: Sequence[str], dialect: str | None) -> dict[str, str]:
    """Each name as it is, or else made to fit and ended by the first number that sets it apart."""

    def as_compared(name: str) -> str:
        return name if dialect in _CASE_MATTERS else name.casefold()

    def cut(name: str, ending: str = "") -> str:
        if dialect in _NOT_IN_AN_ALIAS:
            name = _NOT_IN_AN_ALIAS[dialect].sub("_", name)
        if dialect in _ANY_LENGTH:
            return name + ending
        return name.encode()[: _MOST_BYTES - len(ending)].decode(errors="ignore") + ending

    uses = Counter(map(as_compared, names))
    result = {}
    for name in names:
        alias, number = name, 0
        if uses[as_compared(name)] > 1 or cut(name) != name:
            while as_compared(alias) in uses:
                number += 1
                alias = cut(name, f"_{number}")
            uses[as_compared(alias)] = 1
        result[name] = alias
    return result
