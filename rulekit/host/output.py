"""Writing files so that a failure leaves whatever was there."""

import contextlib
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from rulekit.errors import InputError

Chunks = Iterable[str] | Iterable[bytes]

BINARY_SUFFIXES = frozenset(
    {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq", ".feather", ".arrow", ".orc", ".avro"}
    | {".gz", ".zip", ".bz2", ".xz", ".zst", ".pdf", ".docx", ".pkl", ".db", ".sqlite", ".onnx"}
)
"""Plain text under one of these names would mislead whoever opens it."""


def write_files(contents: Iterable[tuple[Path, Chunks]]) -> None:
    """Write each file beside its place, and move them all in only when all are complete."""
    with contextlib.ExitStack() as stack:
        for path, chunks in contents:
            file = stack.enter_context(_replacing(path))
            _write(file, chunks)
            file.flush()


def write_stdout(chunks: Chunks) -> None:
    """Write UTF-8, whatever the locale."""
    if not hasattr(sys.stdout, "buffer"):  # a notebook
        sys.stdout.writelines(chunk if isinstance(chunk, str) else chunk.decode(errors="replace") for chunk in chunks)
        return
    try:
        sys.stdout.flush()
        _write(sys.stdout.buffer, chunks)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # the reader has seen enough, which is no error
        raise
    except OSError as error:
        raise InputError(f"Cannot write to standard output: {error.strerror}.") from None


def _write(file: BinaryIO, chunks: Chunks) -> None:
    for chunk in chunks:
        file.write(chunk.encode() if isinstance(chunk, str) else chunk)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    special = path.exists() and not path.is_file()  # a pipe or a device is written to, never replaced
    final = path if special else path.resolve()
    draft = final if special else final.with_name(f".rulekit-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            if final.is_file():
                shutil.copymode(final, draft)
            yield file
            if not special:
                os.fsync(file.fileno())
        if not special:
            draft.replace(final)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not special:
            with contextlib.suppress(OSError):
                draft.unlink()
