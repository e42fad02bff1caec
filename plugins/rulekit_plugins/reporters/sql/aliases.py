"""Names for the columns of a select list, which a database will neither cut short nor mix up."""

from collections import Counter
from collections.abc import Sequence

from rulekit_plugins.reporters.sql.writer import WITH_VARIABLES

_MOST_BYTES = 63  # PostgreSQL silently cuts a longer name. Few others allow less
_ANY_LENGTH = ("sqlite", "duckdb")
_CASE_MATTERS = ("postgres",)


def aliases(names: Sequence[str], dialect: str | None) -> dict[str, str]:
    """Each name as it is, or else cut to fit and ended by the first number that sets it apart."""

    def as_compared(name: str) -> str:
        return name if dialect in _CASE_MATTERS else name.casefold()

    def cut(name: str, ending: str = "") -> str:
        if dialect in WITH_VARIABLES:
            name = name.replace("${", "$_")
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
