"""Weka's ARFF files, read by Weka's own rules. The Python libraries for it refuse much that Weka takes."""

import datetime
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rulekit.errors import InputError, did_you_mean, plural
from rulekit.reading.blocks import ColumnBlock, blocks_of
from rulekit.reading.options import DataOptions
from rulekit.reading.readers.base import BlockReader
from rulekit.reading.text import ENCODING_ADVICE, open_text
from rulekit.values import Value, value_text

_WEIGHT = "instance_weight"
# Commas count as spaces, braces stand alone, and a comment runs to the end of its line.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_DATE_PART = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_STRPTIME = {
    "yy": "%y", "y": "%Y", "MMM": "%b", "MMMM": "%B", "M": "%m", "d": "%d", "H": "%H", "h": "%I", "m": "%M",
    "s": "%S", "S": "%f", "a": "%p", "EEEE": "%A", "E": "%a", "D": "%j", "Z": "%z", "X": "%z", "%": "%%",
}  # fmt: skip


class ArffReader(BlockReader):
    """Weka's ARFF, with its nominal columns and the weights of its rows."""

    name = "arff"
    suffixes = (".arff",)
    takes_options = ("encoding",)
    unpacks = True

    def __init__(self, path: Path, options: DataOptions) -> None:
        super().__init__(path, options)
        self.origin.declares_text = True

    def blocks(self, asks: bool) -> tuple[list[str], Iterable[ColumnBlock]]:
        arff = read_arff(self.path, self.options.encoding)
        if len(set(arff.names)) < len(arff.names):
            raise InputError(f"{self.path} declares {max(arff.names, key=arff.names.count)!r} more than once.")
        self.declare(nominal=tuple(dict.fromkeys([*self.options.nominal, *arff.nominal])))
        if arff.weights is None:
            return arff.names, _by_column(arff.rows, len(arff.names))
        if self.options.count != _WEIGHT:
            if self.options.weight not in (None, _WEIGHT):
                raise InputError(f"The rows of {self.path} have weights of their own, so leave out 'weight'.")
            self.declare(weight=_WEIGHT)
        rows = ([*row, weight] for row, weight in zip(arff.rows, arff.weights, strict=True))
        return [*arff.names, _WEIGHT], _by_column(rows, len(arff.names) + 1)


def _by_column(rows: Iterable[list[Any]], width: int) -> Iterator[ColumnBlock]:
    return (block.by_column(width) for block in blocks_of(enumerate(rows, 1)))


class Arff(NamedTuple):
    """`weights` is None unless some row has one."""

    names: list[str]
    rows: list[list[Value]]
    nominal: list[str]
    weights: list[float] | None


@dataclass(frozen=True)
class _Attribute:
    name: str
    read: Callable[[str], Value]
    omitted: Value
    """What a sparse row means by leaving it out."""
    is_nominal: bool = False


def read_arff(path: Path, encoding: str | None) -> Arff:
    attributes: list[_Attribute] = []
    rows: list[list[Value]] | None = None
    weights: list[float | None] = []
    with open_text(path, encoding, ENCODING_ADVICE) as file:
        for number, line in enumerate(file, 1):
            tokens = [token for token in _TOKEN.findall(line) if not token.startswith("%")]
            if not tokens:
                continue
            try:
                if rows is not None:
                    has_weight = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
                    rows.append(_row(tokens[:-3] if has_weight else tokens, attributes))
                    weights.append(float(_number(tokens[-2])) if has_weight else None)
                elif tokens[0].lower() == "@attribute":
                    attributes.append(_attribute(tokens[1:]))
                elif tokens[0].lower() == "@data" and attributes:
                    rows = []
                elif tokens[0].lower() != "@relation":
                    raise InputError(f"expected @relation, @attribute or, after those, @data; found {tokens[0]!r}.")
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    if rows is None:
        raise InputError(f"{path} is not valid ARFF: it has no @data line.")
    return Arff(
        [attribute.name for attribute in attributes],
        rows,
        [attribute.name for attribute in attributes if attribute.is_nominal],
        None if set(weights) <= {None} else [1.0 if weight is None else weight for weight in weights],
    )


def _attribute(tokens: list[str]) -> _Attribute:
    if len(tokens) < 2:
        raise InputError("an attribute needs a name and a type.")
    name, kind = _unquoted(tokens[0]), tokens[1].lower()
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, _number, 0)
    if kind == "string":
        return _Attribute(name, str, "")
    if kind == "date":
        pattern = _unquoted(tokens[2]) if tokens[2:] else "yyyy-MM-dd'T'HH:mm:ss"
        return _Attribute(name, _date_reader(pattern, is_default=not tokens[2:]), "1970-01-01")
    if kind == "{" and tokens[-1] == "}":
        values = [_unquoted(token) for token in tokens[2:-1]]
        return _Attribute(name, _nominal_reader(values), values[0] if values else "", is_nominal=True)
    raise InputError(f"the type {tokens[1]!r} of {name!r} is not numeric, string, date or a list in braces.")


def _row(tokens: list[str], attributes: list[_Attribute]) -> list[Value]:
    if tokens[0] != "{":
        if len(tokens) != len(attributes):
            raise InputError(f"{plural(len(tokens), 'cell')} where there are {plural(len(attributes), 'attribute')}.")
        return [_cell(token, attribute) for token, attribute in zip(tokens, attributes, strict=True)]
    if tokens[-1] != "}" or len(tokens) % 2:
        raise InputError("a sparse row needs pairs of an index and a value, and a closing brace.")
    row = [attribute.omitted for attribute in attributes]
    for index, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not index.isdecimal() or int(index) >= len(row):
            raise InputError(f"{index!r} is not the index of an attribute.")
        row[int(index)] = _cell(token, attributes[int(index)])
    return row


def _cell(token: str, attribute: _Attribute) -> Value:
    try:
        return "" if token == "?" else attribute.read(_unquoted(token))
    except InputError as error:
        raise InputError(f"in {attribute.name!r}, {error}") from None


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if len(token) < 2 or token[-1] != token[0]:
        raise InputError(f"the quote of {token} is never closed.")
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _number(text: str) -> Value:
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number.") from None


def _nominal_reader(values: Iterable[str]) -> Callable[[str], Value]:
    declared = {value.strip(): value for value in values}

    def read(text: str) -> Value:
        if text.strip() not in declared:
            raise InputError(f"{text!r} is not among the declared values.{did_you_mean(text, declared)}")
        return declared[text.strip()]

    return read


def _date_reader(pattern: str, is_default: bool) -> Callable[[str], Value]:
    def translated(part: re.Match[str]) -> str:
        if part[1] is not None:
            return part[1].replace("%", "%%")
        if (code := _STRPTIME.get(part[0]) or _STRPTIME.get(part[0][0])) is None:
            raise InputError(f"{part[0]!r} in the date pattern {pattern!r} is not supported.")
        return code

    form = _JAVA_DATE_PART.sub(translated, pattern)

    def read(text: str) -> Value:
        try:
            stamp = datetime.datetime.fromisoformat(text) if is_default else datetime.datetime.strptime(text, form)
        except ValueError:
            raise InputError(f"{text!r} does not fit the date pattern {pattern!r}.") from None
        has_a_day = is_default or re.search("%[yYmbBdj]", form)
        return value_text(stamp if has_a_day else stamp.time())

    return read
