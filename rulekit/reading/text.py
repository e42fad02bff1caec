"""Opening text files, packed or not, and one message for each way in which that fails."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

from rulekit.errors import InputError, listed

_OPENERS: dict[str, Callable[[Path, str], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PACKED_SUFFIXES = (*_OPENERS, ".zip")

MAX_RULES_BYTES = 500_000_000
_BLANK_BYTES = b" \t\r\n\0\xef\xbb\xbf\xff\xfe"  # spaces and byte-order marks, in UTF-8 or UTF-16
ENCODING_ADVICE = " or set 'encoding', for example to cp1252"

# In a zip: hidden files, those that macOS adds, and notes on the table.
_NO_TABLE = re.compile(r"(^|/)(\.[^./]|__MACOSX/|(readme|licen[cs]e)(\.txt)?$)|\.(md|pdf|names)$", re.IGNORECASE)
_CONTROL_CODES = re.compile(rb"[\x00\x02-\x08\x10-\x19]")  # which text has in no 8-bit encoding


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """A file, unpacked if its suffix says so."""
    suffix = path.suffix.lower()
    with _failures_explained(path):
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive, _open_member(archive, path) as file:
                yield file
        else:
            with _OPENERS.get(suffix, open)(path, "rb") as file:
                yield file


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None = None, advice: str = "") -> Iterator[TextIO]:
    """With no `encoding`, it is UTF-8 or what its byte-order mark says."""
    with open_bytes(path) as binary:
        start = binary.peek(io.DEFAULT_BUFFER_SIZE)
        with _decoding(start, path, encoding, advice):
            yield io.TextIOWrapper(binary, codec_of(start, encoding), newline="")


def codec_of(start: bytes, encoding: str | None) -> str:
    try:
        codec = json.detect_encoding(start) if encoding in (None, "utf-8") else str(encoding)
        "".encode(codec)  # which refuses one that is not for text
        return codec
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}.") from None


def decoded(content: bytes, name: Path | str, encoding: str | None = None, advice: str = "") -> str:
    """The whole of a file, as `open_text` would give it."""
    with _decoding(content[: io.DEFAULT_BUFFER_SIZE], name, encoding, advice):
        return content.decode(codec_of(content, encoding))


@contextlib.contextmanager
def _decoding(start: bytes, name: Path | str, encoding: str | None, advice: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        if _CONTROL_CODES.search(start) and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise not_text(name) from None
        raise InputError(f"{name} is not {encoding or 'Unicode'} text. Save it as UTF-8{advice}.") from None


def read_rules_bytes(path: Path) -> bytes:
    """The content of a file of rules, refused if it is past the size limit."""
    with open_bytes(path) as file:
        content: bytes = b"" if path.stat().st_size > MAX_RULES_BYTES else file.read(MAX_RULES_BYTES + 1)
        if max(len(content), path.stat().st_size) > MAX_RULES_BYTES:
            limit = f"{MAX_RULES_BYTES // 10**6} MB"
            raise InputError(f"{path} is past the limit of {limit} for a file of rules. Save fewer.")
    if not content.strip(_BLANK_BYTES):
        raise InputError(f"{path} is empty.")
    return content


def not_text(path: Path | str) -> InputError:
    return InputError(f"{path} is a binary file, or text with stray control codes. If its suffix is wrong, rename it.")


def unpacked_name(path: Path) -> str:
    """The name of the file that a packed one holds."""
    suffix = path.suffix.lower()
    if suffix == ".zip" and path.is_file():
        with _failures_explained(path), zipfile.ZipFile(path) as archive:
            return _member(archive, path)
    return path.stem if suffix in PACKED_SUFFIXES else path.name


def _member(archive: zipfile.ZipFile, path: Path) -> str:
    tables = [each.filename for each in archive.infolist() if not (each.is_dir() or _NO_TABLE.search(each.filename))]
    if not tables:
        raise InputError(f"{path} holds no table.")
    if len(tables) > 1:
        raise InputError(f"{path} holds several files: {listed(tables)}. Unpack it, and give one or their folder.")
    return tables[0]


def _open_member(archive: zipfile.ZipFile, path: Path) -> Any:
    name = _member(archive, path)
    try:
        return archive.open(name)
    except RuntimeError:
        raise InputError(f"{path} needs a password, or is packed by a rare method. Unpack it first.") from None


@contextlib.contextmanager
def _failures_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is truncated or damaged: {error}.") from None
    except OSError as error:
        if error.errno is None:  # as gzip and bz2 report what they cannot unpack
            raise InputError(f"{path} is truncated or damaged: {error}.") from None
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
