"""Calling plugins so that whatever goes wrong names the component and its distribution."""

import contextlib
from collections.abc import Iterator

from rulekit.discovery.registry import Entry
from rulekit.errors import InputError, PluginError


def misbehaved(entry: Entry, what: str) -> PluginError:
    return PluginError(f"The {entry.kind} {entry.name!r} ({entry.origin}) {what}")


@contextlib.contextmanager
def guarded(entry: Entry, names_mistakes: bool = True, passing: tuple[type[BaseException], ...] = ()) -> Iterator[None]:
    """With `names_mistakes`, the message of an `InputError` starts with the component's name.

    The exceptions of `passing` are no failures, and go through as they are.
    """
    name = entry.name
    try:
        yield
    except InputError as error:
        if names_mistakes and not str(error).startswith(f"{name}: "):
            error.args = (f"{name}: {error}",)
        raise
    except PluginError:
        raise
    except passing:
        raise
    except MemoryError:
        raise InputError(f"{name}: ran out of memory. Give it fewer rules, rows or columns.") from None
    except (Exception, SystemExit) as error:
        raise misbehaved(entry, f"failed with {type(error).__name__}: {error}") from error
