"""Opening text files, and one message for each way in which that fails."""

import contextlib
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from rulekit.errors import InputError


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None = None, advice: str = "") -> Iterator[TextIO]:
    """A text file, unzipped if it ends in .gz. With no `encoding`, it is UTF-8 or what its byte-order mark says."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as binary:
            codec = json.detect_encoding(binary.peek(4)) if encoding in (None, "utf-8") else encoding
            yield io.TextIOWrapper(binary, codec, newline="")
    except UnicodeError:
        raise InputError(f"{path} is not {encoding or 'Unicode'} text. Save it as UTF-8{advice}.") from None
    except LookupError as error:
        if "encoding" not in str(error):
            raise
        raise InputError(f"There is no encoding {encoding!r}.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is truncated or damaged: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
