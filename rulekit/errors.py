"""The errors that rulekit raises, and help with wording them."""

import contextlib
import difflib
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pydantic

_PASSWORD = re.compile(r"(\w\w:?/+[^\s:/@]*:)\S+(?=@)|(\b(?:ssl)?password=)[^\s&]+", re.IGNORECASE)
_MOST_CHOICES = 12  # about two lines of a terminal


def without_passwords(text: str) -> str:
    """For text that may quote a database's address, even a mistyped one."""
    return _PASSWORD.sub(r"\1\2***", text)


class InputError(ValueError):
    """A user's mistake. The command line shows the message alone, with no traceback."""

    def __init__(self, message: object = "", *details: object) -> None:
        super().__init__(without_passwords(message) if isinstance(message, str) else message, *details)


class WholeTableError(InputError):
    """A mistake that lies in all rows of a large table, so its message does not point to the sample."""


class PluginError(RuntimeError):
    """A plugin misbehaved. The message names it and its distribution."""


def closest(name: object, known: Iterable[object]) -> str | None:
    """The one that is spelled most alike, if any is near."""
    choices = {str(choice).casefold(): str(choice) for choice in known}
    return next((choices[each] for each in difflib.get_close_matches(str(name).casefold(), choices, n=1)), None)


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the closest of `known`, or else lists a few. It starts with a space."""
    choices = {str(choice).casefold(): str(choice) for choice in known}
    if (close := closest(name, choices.values())) is not None:
        return f" Did you mean {close!r}?"
    return f" Choose from {listed(map(repr, choices.values()), _MOST_CHOICES)}." if choices else ""


def listed(names: Iterable[object], most: int = 8) -> str:
    """`a, b and c`. Past the first `most`, the rest are counted: `a, b and 5 more`."""
    words = list(map(str, names))
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def plural(count: float, noun: str, many: str | None = None) -> str:
    """`1 rule`, `1,200 rules`. A weighted count keeps up to two decimals."""
    number = f"{count:,.2f}".rstrip("0").rstrip(".")
    return f"{number} {noun if count == 1 else many or noun + 's'}"


@contextlib.contextmanager
def needs_extra(extra: str | None, purpose: str) -> Iterator[None]:
    """Around an optional import: turns its failure into the command that installs it. None is no extra."""
    try:
        yield
    except ImportError as error:
        wanted = "." if extra is None else f'".[{extra}]"'
        package = (error.name or extra or "a package").partition(".")[0]
        raise InputError(f"{purpose} needs {package}. In your clone of rulekit, run: pip install {wanted}") from None


def explain_invalid(error: "pydantic.ValidationError", fields: Iterable[str]) -> str:
    """One line on why pydantic refused some options."""
    problems: dict[str, list[str]] = {}
    given = {}
    for detail in error.errors():
        field = str(detail["loc"][0]) if detail["loc"] else ""
        if detail["type"] == "extra_forbidden":
            return f"there is no option {field!r}.{did_you_mean(field, fields)}"
        if detail["type"] == "missing":
            return f"the option {field!r} is required."
        message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
        problems.setdefault(field, []).append(message)
        given[field] = detail["input"]
    field, messages = next(iter(problems.items()))
    reason = ", or ".join(dict.fromkeys(messages))  # a union of types fails once for each
    return f"{field} = {given[field]!r}: {reason}." if field else f"{reason}."
