"""Writing files so that a failure leaves whatever was there.

An output that cannot be written, or that would harm another file, is refused before any work.
"""

import contextlib
import errno
import fnmatch
import glob
import os
import shutil
import stat
import sys
import tempfile
import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rulekit.engines.addresses import address_in
from rulekit.engines.opening import files_of
from rulekit.errors import InputError
from rulekit.rulefiles.loading import suffix_of_rules
from rulekit.table.table import Table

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


class Destination(NamedTuple):
    path: Path
    rules_as: Collection[str] = ()
    """If it is to hold a run's rules: the suffixes of their format."""


def places_of(data: object) -> list[Path]:
    """Where some data is read from: its files, and the folder or pattern that stands for them."""
    if isinstance(data, Table):
        return [*([data.path] if data.path else []), *data.files]
    if isinstance(data, str | os.PathLike) and address_in(data) is None:
        return [Path(data), *files_of(data)]
    return files_of(data)


def check_outputs(outputs: Sequence[Path | Destination], inputs: Iterable[Path]) -> None:
    """Every command and every `save` comes through here. An input is a file, a folder or a pattern."""
    inputs, earlier = list(dict.fromkeys(inputs)), list[Path]()
    for output in outputs:
        path, rules_as = output if isinstance(output, Destination) else Destination(output)
        try:
            for place in inputs:
                _check_apart(path, place)
            _check_writable(path)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
        if any(_same_file(path, other) for other in earlier):
            raise InputError(f"Two reports would both be written to {path}.")
        _check_no_rules_are_lost(path, rules_as)
        earlier.append(path)


def _check_writable(path: Path) -> None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        status = None
    if status and stat.S_ISDIR(status.st_mode):
        raise InputError(f"Cannot write {path}: it is a folder.")
    if status and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    if status and not stat.S_ISREG(status.st_mode):  # a pipe or a device needs no draft beside it
        return
    folder = path.resolve().parent
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    tempfile.TemporaryFile(dir=folder).close()
    shared = folder.stat()
    if status and shared.st_mode & stat.S_ISVTX and os.geteuid() not in (0, status.st_uid, shared.st_uid):
        raise PermissionError(errno.EPERM, "in that folder, only a file's owner may replace it")


def _check_apart(path: Path, place: Path) -> None:
    """A new file among the parts of a table would be read as one of them, or stop the table from opening."""
    if os.path.isdir(place):  # noqa: PTH112, as Path's own test raises for an input that is out of reach
        if _is_within(path, place):
            raise InputError(f"{path} is inside {place}, an input folder of this run. Choose a place outside it.")
    elif _same_file(path, place):
        raise InputError(f"{path} is an input of this run, so it will not be overwritten. Choose another name.")
    elif not os.path.lexists(place) and _matches(path, place):
        raise InputError(f"{path} would match {place}, an input of this run. Choose another name or folder.")


def _is_within(path: Path, folder: Path) -> bool:
    """Also if it is in a folder that `folder` has a link to."""
    above = {parent for name in _names_of(path) for parent in name.parents}
    linked = (each for each in _folders(Path(glob.escape(str(folder)), "**")) if each.is_symlink())
    return any(_same_file(parent, each) for each in (folder, *linked) for parent in above)


def _matches(path: Path, pattern: Path) -> bool:
    """Whether the pattern would find the file, once it is there, or a folder that holds it."""
    homes = [name.parent for name in _names_of(path) if fnmatch.fnmatch(name.name, pattern.name)]
    is_found = any(_same_file(folder, home) for home in homes for folder in _folders(pattern.parent))
    return is_found or any(_is_within(path, folder) for folder in _folders(pattern))


def _folders(pattern: Path) -> Iterator[Path]:
    return map(Path, glob.iglob(f"{pattern}{os.sep}", recursive=True))  # noqa: PTH207, as it may be absolute


def _names_of(path: Path) -> tuple[Path, Path]:
    """A link is seen both in its own folder and in that of its target."""
    return Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))


def _same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:  # one is not there yet. Resolving is slow, and a table may have very many parts
        return not os.path.exists(other) and os.path.realpath(one) == os.path.realpath(other)  # noqa: PTH110


def _check_no_rules_are_lost(path: Path, rules_as: Collection[str]) -> None:
    held = suffix_of_rules(path) if path.is_file() else None
    is_own_report = held == ".txt" and path.name.lower().endswith(tuple(rules_as))  # a plugin's may read as rules
    if held and held not in rules_as and not is_own_report:
        raise InputError(f"{path} holds rules, which this output would destroy. Choose another name, or delete it.")
