"""The user's own code and wording for each block of a card, from a table."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import pandas as pd

from rulekit.errors import InputError, did_you_mean, listed
from rulekit.model.blocks import Block
from rulekit.table.loading import read_table
from rulekit.values import value_text

GivenWording: TypeAlias = str | os.PathLike[str] | Mapping[str, str | tuple[str, str]] | None
"""A file, or for each block its wording, or its code and its wording."""

_HEADINGS = {
    "block": ("block", "column", "columns", "characteristic", "variable", "feature", "field"),
    "code": ("code", "reason code"),
    "wording": ("wording", "reason", "text", "description", "reason text"),
}
_BETWEEN_COLUMNS = re.compile(r"\s+and\s+|\s*[,;+&]\s*")


class Wording(NamedTuple):
    text: str
    code: str | None = None


def wordings_of(blocks: Sequence[Block], given: GivenWording) -> dict[Block, Wording]:
    """By default, a block goes by the names of its columns. Lines for blocks that the card lacks are passed over."""
    if given is None:
        return {block: Wording(block.name) for block in blocks}
    if isinstance(given, Mapping):
        lines = [(name, Wording(*([each] if isinstance(each, str) else each[::-1]))) for name, each in given.items()]
        return _matched(blocks, lines)
    try:
        return _matched(blocks, list(_lines_of(given)))
    except InputError as error:
        raise InputError(f"{given}: {error}" if str(given) not in str(error) else str(error)) from None


def _lines_of(path: str | os.PathLike[str]) -> Iterable[tuple[str, Wording]]:
    frame = read_table(path, footer=0).frame
    found = {
        role: next((name for name in frame if _folded(name).replace("_", " ") in names), None)
        for role, names in _HEADINGS.items()
    }
    if found["block"] is None or not (found["code"] or found["wording"]):
        raise InputError(f"it needs the columns block, code and wording, and has {listed(map(repr, frame.columns))}.")
    cells = {role: [""] * len(frame) if name is None else list(map(_text, frame[name])) for role, name in found.items()}
    for block, code, text in zip(*cells.values(), strict=True):
        if block and (code or text):
            yield block, Wording(text or code, code or None)


def _matched(blocks: Sequence[Block], lines: Sequence[tuple[str, Wording]]) -> dict[Block, Wording]:
    found: dict[Block, Wording] = {}
    for block in blocks:
        own = {wording for name, wording in lines if _is_for(block, name)}
        if len(own) > 1:
            raise InputError(f"the block {block.name!r} has {len(own)} different lines. Keep one.")
        found |= {block: own.pop()} if own else {}
    if lacking := [block.name for block in blocks if block not in found]:
        unused = [name for name, _ in lines if not any(_is_for(block, name) for block in blocks)]
        raise InputError(
            f"there is no wording for the block{'s' * (len(lacking) > 1)} {listed(map(repr, lacking))}. Add a line for "
            f"each.{did_you_mean(lacking[0], unused) if unused else ''}"
        )
    for part, other in (("code", "wording"), ("text", "code")):
        _refuse_two_meanings(set(found.values()), part, other)
    if len({wording.code is None for wording in found.values()}) > 1:
        bare = next(block.name for block, wording in found.items() if wording.code is None)
        raise InputError(f"the block {bare!r} has no code, and others have.")
    return found


def _refuse_two_meanings(wordings: set[Wording], part: str, other: str) -> None:
    """A row would get the same code, or the same words, twice."""
    values = [wording._asdict()[part] for wording in wordings]
    if repeated := sorted(value for value in values if value is not None and values.count(value) > 1):
        raise InputError(f"{repeated[0]!r} has more than one {other}. Blocks that share one must share both.")


def _is_for(block: Block, name: str) -> bool:
    """Its columns may be named in any order and letter case."""
    columns, name = list(map(_folded, block.columns)), _folded(name)
    return name == _folded(block.name) or sorted(_BETWEEN_COLUMNS.split(name)) == sorted(columns)


def _folded(name: object) -> str:
    return " ".join(str(name).casefold().split())


def _text(cell: object) -> str:
    return "" if pd.isna([cell])[0] else value_text(cell).strip()
