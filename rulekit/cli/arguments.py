"""Reading the data options that are given as flags."""

import itertools
import re
from typing import Any

from rulekit.cli.flags import LIST_FLAGS, TABLE_FLAGS
from rulekit.errors import InputError
from rulekit.host import steps


def given_options(flags: dict[str, Any]) -> dict[str, Any]:
    """The data options that were given as flags."""
    options: dict[str, Any] = {}
    for name, value in flags.items():
        if value is None or value == ():
            continue
        if name == "missing":
            options[name] = [entry for each in value for entry in _gaps(each)]
        elif name in (*LIST_FLAGS, "flag"):
            options[name] = [word for each in value for word in _names(each)]
        elif name in TABLE_FLAGS:
            options[name] = {column: setting for each in value for column, setting in _settings(name, each).items()}
        else:
            options[name] = value
    return options


def _names(text: str) -> list[str]:
    """Names between commas or, for names that hold one, in a TOML list."""
    listed = steps.parse_value(text) if text.startswith("[") else None
    return [str(name) for name in listed] if isinstance(listed, list) else [name.strip() for name in text.split(",")]


def _gaps(text: str) -> list[str]:
    """Entries of `missing`. Several for one column stand in brackets: age=[-1,-2]."""
    if found := re.fullmatch(r"([^,\[]+)=\s*\[(.*)\]", text):
        return [f"{found[1]}={gap}" for gap in _values(found[2])]
    entries = _names(text)
    for entry, following in itertools.pairwise(entries):
        if "=" in entry[1:] and "=" not in following and not text.startswith("["):
            column, _, gap = entry.rpartition("=")
            raise InputError(
                f"In --missing {text}, {following!r} could be for {column!r} or for every column. "
                f'Write --missing "{column}=[{gap},{following}]", or give --missing twice.'
            )
    return entries


def _values(text: str) -> list[str]:
    """What stood between brackets, as text even where it looks like a number."""
    return _names(f"[{text}]" if text.lstrip()[:1] in ("'", '"') else text)


def _settings(option: str, text: str) -> dict[str, Any]:
    if isinstance(whole := steps.parse_value(text), dict):
        return whole
    if not (found := re.fullmatch(r"(.+?)=\s*\[(.*)\]", text) or re.fullmatch(r"(.+)=\s*([^=\]]*)", text)):
        raise InputError(f"Write --{option} as {TABLE_FLAGS[option]}, not {text!r}.")
    if option == "order":
        return {found[1].strip(): _values(found[2])}
    values = [steps.parse_value(word.strip()) for word in found[2].split(",") if word.strip()]
    return {found[1].strip(): values[0] if len(values) == 1 else values}
