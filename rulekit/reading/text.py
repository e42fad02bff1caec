"""Opening text files, and one message for each way in which that fails."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from rulekit.errors import InputError


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """A text file, unzipped if it ends in .gz. With no `encoding`, the format allows only UTF-8."""
    codec = "utf-8-sig" if encoding in (None, "utf-8") else encoding
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=codec, newline="") as file:
            yield file
    except UnicodeError:
        fix = " or set 'encoding', for example to cp1252 or utf-16" if encoding else ""
        raise InputError(f"{path} is not {encoding or 'utf-8'} text. Save it as UTF-8{fix}.") from None
    except LookupError as error:
        if "encoding" not in str(error):
            raise
        raise InputError(f"There is no encoding {encoding!r}.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is truncated or damaged: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
