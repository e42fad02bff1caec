"""Which files a folder or a pattern stands for. Each that could hold rows is read, or else refused by name."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from rulekit.errors import InputError, listed, plural
from rulekit.reading.files import format_by_suffix, suffix_of
from rulekit.reading.options import DataOptions
from rulekit.reading.text import ENCODING_ADVICE, open_text

_LOGS = {
    "_delta_log": "Delta",
    "metadata/[v0-9]*.metadata.json*": "Iceberg",
    ".hoodie": "Hudi",
    "snapshot/snapshot-[0-9]*": "Paimon",
    "_spark_metadata": "Spark's streaming",
}
"""Signs of a table that lists elsewhere which of its files count."""
_LOGGED_NAMES = {r"ducklake-.*\.parquet$": "DuckLake", r"(base|delta|delete_delta)_\d{7}": "Hive with transactions"}
"""Of the files or folders of a table whose list is in a database."""
_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", "")  # Hive gives its parts none
_NO_ROWS = re.compile(
    r"(read_?me|licen[cs]e|notes?|manifest|metadata|schema)(\.(txt|json))?|thumbs\.db|desktop\.ini|.*_\$folder\$"
    r"|.*\.(crc|md5|sha\d+|md|rst|pdf|docx?|html?|png|jpe?g|svg|log|py|ipynb|r|sh|sql|toml|ya?ml)",
    re.IGNORECASE,
)
_NULL_KEYS = ("__HIVE_DEFAULT_PARTITION__", "NULL")  # as Hive and DuckDB name the folder of a missing value
_MOST_NAMED = 3


class Parts(NamedTuple):
    """`given` is the folder or the pattern, and `root` the deepest folder that it names outright."""

    given: Path
    root: Path
    files: Sequence[Path]
    notes: Sequence[str] = ()

    def keys(self, own: Sequence[str]) -> dict[str, list[str | None]]:
        """For each file, the values of folders such as year=2024 below the root. The files' `own` columns win."""
        found = [_keys(file.relative_to(self.root), own) for file in self.files]
        for file, keys in zip(self.files, found, strict=True):
            for name in sorted(keys.keys() ^ found[0].keys()):
                holder, lacker = (file, self.files[0]) if name in keys else (self.files[0], file)
                raise InputError(
                    f"The parts have different columns: {holder} lies in a folder that gives {name!r}, and {lacker} "
                    "does not. Move it, or choose some parts with a pattern."
                )
        return {name: [keys[name] for keys in found] for name in found[0]}


def parts_of(path: Path) -> Parts | None:
    """None if it is neither a folder nor a pattern."""
    try:
        if path.is_dir():
            return Parts(path, path, sorted(_files_in(path)))
        if path.exists() or not re.search(r"[*?\[]", str(path)):
            return None
        root = next(folder for folder in path.parents if folder.is_dir())
        return Parts(path, root, _matching(path, root))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def checked(parts: Parts, options: DataOptions) -> tuple[Parts, str]:
    """Those that are not empty, and their format: parquet or csv."""
    _refuse_logged_tables(parts)
    try:
        _refuse_unfinished(parts.files)
        _refuse_repeats(parts.files)
        formats = {file: _format_of(file, parts, options) for file in parts.files if file.stat().st_size}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    examples = {kind: file for file, kind in reversed(formats.items())}
    if len(examples) > 1 or examples.keys() - {"parquet", "csv"}:
        kinds = sorted(examples)
        raise InputError(
            f"Parts must all be Parquet or all be CSV, and {parts.given} has {listed(kinds)}: "
            f"{listed(map(examples.get, kinds))}. Choose some with a pattern, such as '*.parquet', or convert them."
        )
    filled = [file for file, kind in formats.items() if kind == "parquet" or not _is_blank(file, options)]
    empty = sorted(set(parts.files) - set(filled))
    if not filled and empty:
        raise InputError(f"Every file of {parts.given} is empty.")
    if not filled and parts.given == parts.root:
        raise InputError(f"The folder {parts.given} holds no Parquet or CSV file.")
    if not filled:
        raise InputError(f"No file matches {parts.given}.")
    notes = [f"Skipped {plural(len(empty), 'empty part')}: {listed(empty, _MOST_NAMED)}."] if empty else []
    return parts._replace(files=filled, notes=notes), formats[filled[0]]


def _files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed. `above` are the folders that lead here."""
    if (real := folder.resolve()) in above:
        raise InputError(f"{folder} is a link to a folder that holds it, so its rows would count again and again.")
    for path in folder.iterdir():
        if _is_hidden(path.name):
            continue
        if path.is_dir():
            yield from _files_in(path, above | {real})
        elif not _NO_ROWS.fullmatch(path.name):
            yield path


def _matching(pattern: Path, root: Path) -> list[Path]:
    """A pattern may match files, or else folders of them."""
    names = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207, to follow links
    shown = {root / name for name in names if not any(map(_is_hidden, Path(name).parts))}
    folders = {path for path in shown if path.is_dir()}
    is_open = pattern.name.endswith("*")  # otherwise it says which files are wanted, even if they end in .log
    files = {path for path in shown - folders if not (is_open and _NO_ROWS.fullmatch(path.name))}
    inside = {file for folder in folders for file in _files_in(folder)}
    if files and inside - files:
        raise InputError(
            f"{pattern} matches files, and also the folder of {min(inside - files)}. Give a pattern that matches only "
            "files or only folders."
        )
    return sorted(files or inside)


def _is_hidden(name: str) -> bool:
    """As are _SUCCESS, and the folder _temporary of parts that were never committed."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _keys(file: Path, own: Sequence[str]) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in file.parent.parts)
    keys = {unquote(name): None if value in _NULL_KEYS else unquote(value) for name, sign, value in pairs if sign}
    return {name: value for name, value in keys.items() if name and name not in own}


def _refuse_logged_tables(parts: Parts) -> None:
    """The log may lie above the given folder, or anywhere below it."""
    holders = {parts.root, *(file.parent for file in parts.files)}
    places = {place for holder in holders for place in (holder.resolve(), holder.absolute())}
    for folder in sorted({folder for place in places for folder in (place, *place.parents)}):
        for sign, kind in _LOGS.items():
            if glob.glob(sign, root_dir=folder):  # noqa: PTH207, as Path's own would list the folder
                raise _logged_table(folder, kind)
    for path in (*parts.files, *sorted(holders)):
        for sign, kind in _LOGGED_NAMES.items():
            if re.match(sign, path.name):
                raise _logged_table(path.parent, kind)


def _logged_table(folder: Path, kind: str) -> InputError:
    return InputError(
        f"{folder} is a table of {kind}, whose files may include rows that it has dropped or never committed. "
        "In Python, open it with Spark, DuckDB or polars, and give rulekit that frame."
    )


def _refuse_unfinished(files: Sequence[Path]) -> None:
    """Databricks names a part for its job, and marks beside it that the job has started, and then committed."""
    for file in files:
        if job := re.search(r"-tid-(\d+)-", file.name):
            started, committed = (file.with_name(f"_{step}_{job[1]}").exists() for step in ("started", "committed"))
            if started and not committed:
                raise InputError(f"{file} is of a job that has not committed. Wait for it, or run VACUUM if it failed.")


def _refuse_repeats(files: Sequence[Path]) -> None:
    seen: dict[str, Path] = {}
    for file in files:
        if (first := seen.setdefault(os.path.realpath(file), file)) != file:
            raise InputError(
                f"{first} and {file} are one file, by a link, so its rows would count twice. Remove the link, or "
                "choose some parts with a pattern."
            )


def _format_of(file: Path, parts: Parts, options: DataOptions) -> str:
    """In a folder, a suffix that is not known stands for itself. A pattern has chosen its files, so there it is csv."""
    if (named := options.format or format_by_suffix(file)) != "csv" or options.format:
        return named
    with file.open("rb") as opened:
        if opened.read(4) == b"PAR1":
            return "parquet"
    return "csv" if suffix_of(file) in _TEXT_SUFFIXES or parts.given != parts.root else suffix_of(file)


def _is_blank(file: Path, options: DataOptions) -> bool:
    """A part with no rows may still have a line's end, a pair of quotes, or the header of its compression."""
    with open_text(file, options.encoding, ENCODING_ADVICE) as text:
        return not any(line.strip().strip('"') for line in text)
