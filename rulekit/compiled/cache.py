"""Compiled kernels on disk, shared by processes that may be compiling at the same time."""

import contextlib
import functools
import hashlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import caching, config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

from rulekit.rehearsing import begin_rehearsals

_LONGEST_WAIT = 20  # seconds, which is several times what a kernel takes: the other process may have been suspended
_PAUSE = 0.01  # seconds between tries at a lock


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """The cache only saves time, so a full disk or a damaged file in it costs a compilation and no more."""

    def __init__(self, function: Callable[..., Any]) -> None:
        """numba stamps a cache with the kernel's own file, though it holds callees and constants of others too."""
        super().__init__(function)
        packages = function.__module__.partition(".")[0], "rulekit"
        stamp = self._impl.locator.get_source_stamp(), *map(_fingerprint, packages)
        self._cache_file = _LabelledFiles(self.cache_path, self._impl.filename_base, stamp)
        self._claims = contextlib.ExitStack()

    def serve(self, dispatcher: Any) -> None:
        """Be its cache, and give up any claim once a compilation has been saved, or has failed."""
        load_or_compile = dispatcher.compile

        def compile_and_release(signature: Any) -> Any:
            with global_compiler_lock, self._claims:
                return load_or_compile(signature)

        dispatcher._cache, dispatcher.compile = self, compile_and_release

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The kernel, if it is saved or another process is about to save it. Else this one claims the work."""
        rtsys.initialize(context)  # all that machine code needs: numba would import its whole compiler, and SciPy
        if (saved := self._saved(signature, context)) is not None:
            return saved
        begin_rehearsals(config.CACHE_DIR)
        with contextlib.suppress(OSError):  # without locks, two processes may do the same work
            lock = Path(self.cache_path, f"{self._impl.filename_base}.nbl")  # beside numba's .nbi and .nbc
            _wait_to_lock(self._claims.enter_context(lock.open("ab")).fileno())
        return self._saved(signature, context)

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(*arguments)

    def _saved(self, signature: Any, context: Any) -> Any:
        try:
            with self._guard_against_spurious_io_errors():
                return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
        return None


class _LabelledFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """numba reuses the names of files, and lists one before writing it. So each says which code it holds."""

    def save(self, key: Any, code: Any) -> None:
        super().save(key, (self._label(key), code))

    def load(self, key: Any) -> Any:
        label, code = super().load(key) or (None, None)
        return code if label == self._label(key) else None

    def _label(self, key: Any) -> tuple[Any, ...]:
        return self._version, self._source_stamp, key


def _wait_to_lock(descriptor: int) -> None:
    """The lock ends when the file is closed, or the process ends."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            else:
                os.lockf(descriptor, os.F_TLOCK, 0)
            return
        except (BlockingIOError, PermissionError):  # another process has it
            time.sleep(_PAUSE)


@functools.cache
def _fingerprint(package: str) -> str:
    """Of the text of all its modules. A lone module has none beside its own."""
    digest = hashlib.sha256()
    for folder in getattr(sys.modules.get(package), "__path__", ()):
        for file in sorted(Path(folder).rglob("[!.]*.py")):  # an editor's lock files start with a dot
            digest.update(file.read_bytes())
    return digest.hexdigest()
