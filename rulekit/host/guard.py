"""Calling plugins so that whatever goes wrong names the component and its distribution."""

import contextlib
from collections.abc import Iterator

from rulekit.errors import InputError, PluginError
from rulekit.host.registry import Entry


def misbehaved(entry: Entry, what: str) -> PluginError:
    origin = " ".join(filter(None, [entry.provider, entry.version]))
    return PluginError(f"The {entry.component.kind} {entry.component.name!r} ({origin}) {what}")


@contextlib.contextmanager
def guarded(entry: Entry) -> Iterator[None]:
    name = entry.component.name
    try:
        yield
    except InputError as error:
        if not str(error).startswith(f"{name}: "):
            error.args = (f"{name}: {error}",)
        raise
    except PluginError:
        raise
    except MemoryError:
        raise InputError(f"{name}: ran out of memory. Give it fewer rules, rows or columns.") from None
    except (Exception, SystemExit) as error:
        raise misbehaved(entry, f"failed with {type(error).__name__}: {error}") from error
