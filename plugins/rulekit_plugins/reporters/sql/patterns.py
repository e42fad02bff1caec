"""LIKE in each dialect, with the letter case that the formula asks for."""

from collections.abc import Sequence

from rulekit import InputError
from rulekit.helpers import Like
from rulekit_plugins.reporters.sql.writer import Writer

_WILDCARDS = ("%", "_")
_ESCAPE = "!"  # databases disagree on how to write a backslash
_WITH_ESCAPE = (None, "duckdb", "postgres", "mysql", "spark", "databricks")
_SPECIAL_SOMEWHERE = "%_[\\"  # SQL Server takes [ for the start of a set
_GLOB = {"%": "*", "_": "?", "\\*": "[*]", "\\?": "[?]", "\\[": "[[]"}


def matching(text: str, like: Like, writer: Writer) -> str:
    """A test of `text`, which is NULL for a missing cell."""
    if like.ignores_case:
        text = _lowered(text, like.pieces, writer)
    if writer.dialect == "sqlite":  # whose LIKE ignores letter case
        pattern = "".join(_GLOB.get(piece, piece[-1]) for piece in like.pieces)
        test = f"{text} GLOB {writer.literal(pattern)}"
    elif writer.dialect is None and not like.ignores_case and like.pattern.lower() != like.pattern.upper():
        test = _without_like(text, like.pieces, writer)
    else:
        test = _with_like(text, like.pieces, writer)
    return f"NOT ({test})" if like.is_negated else test


def _lowered(text: str, pieces: Sequence[str], writer: Writer) -> str:
    """LOWER may know only A to Z, so the pattern's other letters are lowered one by one."""
    text = f"LOWER({text})"
    for letter in dict.fromkeys(piece[-1] for piece in pieces):
        capital = letter.upper()
        if not letter.isascii() and capital != letter and capital.lower() == letter:
            text = f"REPLACE({text}, {writer.literal(capital)}, {writer.literal(letter)})"
    return text


def _with_like(text: str, pieces: Sequence[str], writer: Writer) -> str:
    special = [piece[-1] for piece in pieces if piece not in _WILDCARDS and piece[-1] in _SPECIAL_SOMEWHERE]
    if not special:
        return f"{text} LIKE {writer.literal(''.join(piece[-1] for piece in pieces))}"
    if writer.dialect not in _WITH_ESCAPE:
        raise InputError(f"SQL for {writer.dialect} cannot look for {special[0]!r} in a pattern.")
    escaped = {f"\\{mark}": _ESCAPE + mark for mark in (*_WILDCARDS, _ESCAPE)}
    pattern = "".join(escaped.get(piece, piece[-1]) for piece in pieces)
    return f"{text} LIKE {writer.literal(pattern)} ESCAPE '{_ESCAPE}'"


def _without_like(text: str, pieces: Sequence[str], writer: Writer) -> str:
    """SQLite, DuckDB and PostgreSQL share no pattern that heeds case, but they can find a word in a text."""
    is_open_before, is_open_after = pieces[0] == "%", pieces[-1] == "%"
    inner = pieces[is_open_before : len(pieces) - is_open_after]
    if any(piece in _WILDCARDS for piece in inner):
        raise InputError("SQLite would ignore the letter case of this pattern. Set 'dialect' to your database.")
    word = writer.literal("".join(piece[-1] for piece in inner))
    if is_open_before and is_open_after:
        return f"REPLACE({text}, {word}, '') <> {text}"
    if is_open_before:
        return f"SUBSTR({text}, LENGTH({text}) - {len(inner) - 1}) = {word}"
    return f"SUBSTR({text}, 1, {len(inner)}) = {word}" if is_open_after else f"{text} = {word}"
