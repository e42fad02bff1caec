"""A condition as people type it in a sheet or a query, and changing no more of that text than has to change."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterable

from rulekit.errors import InputError
from rulekit.rules.condition import ORDERINGS, SORTS_AS_TEXT, Condition, canonical, format_conditions
from rulekit.rules.derived import Derived
from rulekit.rules.formulas import Way, stored_names, unfolded
from rulekit.rules.parser import parse_conditions
from rulekit.rules.sql import check_length, format_sql, parse_sql
from rulekit.rules.words import sql_name

_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"\\]|\\.)*\""""
_CURLY = re.compile(
    rf"{_QUOTED}|[\u2018\u2019](?P<single>.*?)[\u2018\u2019](?!\w)|[\u201c\u201d\u201e](?P<double>.*?)[\u201c\u201d]|."
)
_SIGNS = {"≤": "<=", "≥": ">=", "≠": "<>", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{NO-BREAK SPACE}": " "}
_OPENING = re.compile(r"(?:if|when)\s+(?![=<>!]|in\b|is\b)", re.IGNORECASE)
_OWN_SIGNS = re.compile(r"[{\[]|\bis\s+(not\s+)?(missing|present)\b|\bor[\s_]+missing\b", re.IGNORECASE)
_SQL_SIGNS = re.compile(r"'|`|\b(between|i?like|null|not|select|is)\b|\w\(|\s[-+/%]\s|\*|\|\|", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d]\w*")
_JOINED_WORDS = re.compile(r"[^\W\d]\w*(?:[-.]\w+)+")
_IN_A_FORMULA = re.compile(r'(?:\w(?<!\bin)\(|\s[-+*/<>]\s|[<>]=)\s*"([^"]*)"', re.IGNORECASE)
_JOINTS = re.compile(rf"{_QUOTED}|[(\[{{]|[)\]}}]|\b(?:between|and|or)\b", re.IGNORECASE)


def straightened(text: str) -> str:
    """With plain signs for those that a word processor puts in, but for any within plain quotes."""

    def plain(found: re.Match[str]) -> str:
        if found["single"] is not None:
            return "'" + found["single"].replace("'", "''") + "'"
        return f'"{found["double"]}"' if found["double"] is not None else _SIGNS.get(found[0], found[0])

    return text if text.isascii() else _CURLY.sub(plain, text)


def _outside_quotes(text: str) -> str:
    """With each text in quotes emptied."""
    return re.sub(_QUOTED, lambda found: found[0][0] * 2, text)


class SheetConditions:
    """Those of one sheet, each in SQL or in rulekit's own grammar.

    The two differ on a bare word: to SQL it is a column, and `a-b` is a difference. So a cell with no sign of either
    is read as rulekit's, unless that would set a column against the name of another, or name one that cannot be meant.
    """

    def __init__(self, cells: Iterable[str], names: Collection[str] | None) -> None:
        plain = list(map(straightened, cells))
        bare = list(map(_outside_quotes, plain))
        self._has_sql = any(_SQL_SIGNS.search(cell) and not _OWN_SIGNS.search(cell) for cell in bare)
        self._has_own = any(map(_OWN_SIGNS.search, bare))
        if names is None:  # then those that stand before a comparison
            left = rf"(?<![-.\w])({_WORD.pattern if self._has_sql else _JOINED_WORDS.pattern + '|' + _WORD.pattern})"
            compared = re.compile(rf'(?:{left}|"([^"]*)")\s*(?:[-+*/=<>!]|(?i:in|is|not|between|like)\b)|{_QUOTED}')
            names = {word or quoted for cell in plain for word, quoted in compared.findall(cell)} - {""}
            names |= {name for cell in plain for name in _IN_A_FORMULA.findall(cell)}
            self._are_all_names = False
        else:
            self._are_all_names = True
        self._names = {name.casefold() for name in names}
        odd = sorted((name for name in names if sql_name(name) != name and _WORD.match(name)), key=len, reverse=True)
        odd = [name for name in odd if not _WORD.fullmatch(name)]
        self._odd_names = re.compile(
            rf"{_QUOTED}|(?<!\w)({'|'.join(map(re.escape, odd)) or '(?!)'})(?!\w)", re.IGNORECASE
        )

    def read(self, cell: str) -> Way:
        check_length(len(cell))
        text = straightened(cell).strip()
        text = text[opening.end() :] if (opening := _OPENING.match(text)) else text
        bare = _outside_quotes(text)
        if _OWN_SIGNS.search(bare):
            return parse_conditions(text)
        if found := re.search(r"\d+,\d+", re.sub(r"\([^()]*\)", "", bare)):
            raise InputError(f"write {found[0]} with a point for its decimals, and with no mark for thousands.")
        if not _SQL_SIGNS.search(bare):
            with contextlib.suppress(InputError):  # which SQL's reader will explain
                own = parse_conditions(text)
                if not any(self._is_sql(each, bare) for each in unfolded(own)):
                    return own
        quoted = self._odd_names.sub(lambda name: sql_name(name[1]) if name[1] else name[0], text)
        return parse_sql(quoted, self._names, "mysql" if "`" in bare else "")

    def _is_sql(self, condition: Condition, bare: str) -> bool:
        name = condition.column
        if isinstance(name, Derived):
            return False
        may_be_a_formula = name in bare and re.search(r"[-+/%.()]" if self._are_all_names else r"[-+/%()]", name)
        if condition.is_item or (may_be_a_formula and name.casefold() not in self._names):
            return True
        for word in (value for value in condition.values if isinstance(value, str) and not SORTS_AS_TEXT.match(value)):
            is_a_column = word.casefold() in self._names
            if word in bare and (condition.op in ORDERINGS or (is_a_column and condition.op in ("==", "!="))):
                return True
            if is_a_column and condition.op in ORDERINGS:
                return True
        return False

    def write(self, conditions: Way) -> str:
        """In the sheet's own manner."""
        if self._has_own and not self._has_sql:
            with contextlib.suppress(InputError):
                if self.read(text := format_conditions(conditions)) == conditions:
                    return text
        return format_sql(conditions)


def reworded(text: str, wanted: Way, read: Callable[[str], Way], write: Callable[[Way], str]) -> str:
    """The text of other conditions, changed into that of the `wanted` ones. Each part between ANDs stays if it can."""
    left = list(wanted)
    with contextlib.suppress(InputError):
        parts = {part: read(part) for part in _between_ands(text)}
        kept = {part for part, way in parts.items() if set(way) <= set(wanted)}
        left = [each for each in wanted if not any(each in parts[part] for part in kept)]
        texts = []
        for part, way in parts.items():
            columns = set(stored_names(each.column for each in way))
            instead = [] if part in kept else [each for each in left if columns >= set(stored_names([each.column]))]
            left = [each for each in left if each not in instead]
            texts += [part] if part in kept else [write(tuple(instead))] if instead else []
        result = " AND ".join([*texts, *([write(tuple(left))] if left else [])])
        if result and canonical(read(result)) == wanted:
            return result
    return write(wanted)


def _between_ands(text: str) -> list[str]:
    """The whole, if an OR stands outside all brackets."""
    parts, start, depth, is_in_between = [], 0, 0, False
    for found in _JOINTS.finditer(text):
        sign = found[0].lower()
        depth += (sign in "([{") - (sign in ")]}")
        if not depth and sign == "or":
            return [text]
        if not depth and sign == "and" and not is_in_between:
            parts.append(text[start : found.start()].strip())
            start = found.end()
        if not depth and sign in ("and", "between"):
            is_in_between = sign == "between"
    return [*parts, text[start:].strip()]
