"""Noticing what a component writes while it runs."""

import contextlib
import functools
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_watchers: list[list[str]] = []


@contextlib.contextmanager
def standard_output() -> Iterator[io.StringIO]:
    """Collects what Python and compiled code print."""
    printed = io.StringIO()
    with tempfile.TemporaryFile() as file:
        saved = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            with contextlib.redirect_stdout(printed):
                yield printed
        finally:
            os.dup2(saved, 1)
            os.close(saved)
            file.seek(0)
            printed.write(file.read().decode(errors="replace"))


@contextlib.contextmanager
def files_left() -> Iterator[list[str]]:
    """Collects the files that are written and still exist afterwards, but for caches of compiled code."""
    _install_hook()
    written: list[str] = []
    _watchers.append(written)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        try:
            yield written
        finally:
            _watchers.remove(written)
            kept = {path.resolve() for path in [*map(Path, written), *Path(folder).rglob("*")] if path.is_file()}
            written[:] = sorted(str(path) for path in kept if not _is_of_a_cache(path))


def _is_of_a_cache(path: Path) -> bool:
    """A kernel's lock may be in any folder that `NUMBA_CACHE_DIR` names."""
    return path.suffix == ".nbl" or any("cache" in part.lower() for part in path.parts[:-1])


@functools.cache
def _install_hook() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            _watchers
            and event == "open"
            and isinstance(arguments[0], str | os.PathLike)
            and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            _watchers[-1].append(os.fspath(arguments[0]))

    sys.addaudithook(on_event)  # which cannot be removed, so it does nothing between checks
