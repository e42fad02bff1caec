"""Calling plugins so that whatever goes wrong names the component and its distribution."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from rulekit.errors import InputError, PluginError
from rulekit.host.components import Reporter
from rulekit.host.registry import Entry

if TYPE_CHECKING:
    from rulekit.host.run import Run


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


def report_chunks(reporter: Reporter, entry: Entry, run: "Run") -> Iterator[Any]:
    """A reporter's content, always in chunks of its declared type."""
    with guarded(entry):
        content = reporter.report(run)
        whole = isinstance(content, str | bytes | dict) or not isinstance(content, Iterable)
        for chunk in [content] if whole else content:
            if not isinstance(chunk, reporter.content_type):
                raise misbehaved(entry, f"returned {type(chunk).__name__}, not {reporter.content_type.__name__}.")
            yield chunk
