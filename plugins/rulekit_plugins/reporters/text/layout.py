"""Comments, remarks and numbers, as the text report lays them out."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

_WIDTH = 100  # a longer rule does not push the others' remarks to the right
_PROSE_WIDTH = 118


def aligned(texts: Iterable[str], remarks: Iterable[str]) -> Iterator[str]:
    texts = list(texts)
    width = max((len(text) for text in texts if len(text) <= _WIDTH), default=0)
    for text, remark in zip(texts, remarks, strict=True):
        yield f"{text:<{width}}  # {' '.join(remark.split())}"


def named(values: dict[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, dict):
            inner = ", ".join(f"{key}={each}" for key, each in value.items() if each)
            if inner:
                yield f"{name} {{{inner}}}"
        elif not isinstance(value, list):
            yield f"{name} {short(value)}" if isinstance(value, float) else f"{name} {value}"


def short(number: float) -> str:
    """Four digits, but an amount such as a mean price is not put in powers of ten."""
    return f"{number:.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"


def comment(text: str) -> list[str]:
    """One comment line, whatever line breaks the user's names hold; none for no text."""
    return [f"# {printable(text)}"] if text else []


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, _PROSE_WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def prose(text: str) -> list[str]:
    """As many comment lines as it takes."""
    return [each for line in wrapped(text) for each in comment(line)]
