"""Binary JSON, as much of it as XGBoost writes. Reading it here needs no XGBoost, and checks every length."""

import struct
from typing import Any

_NUMBERS = {b"i": "b", b"U": "B", b"I": "h", b"l": "i", b"L": "q", b"d": "f", b"D": "d"}  # as `struct` names them
_SIZES = {marker: struct.calcsize(f">{code}") for marker, code in _NUMBERS.items()}
_CONSTANTS = {b"T": True, b"F": False, b"Z": None}


def is_ubjson(start: bytes) -> bool:
    """In text, a brace is followed by a quote or a space. Here it is followed by the type of a key's length."""
    return start[:1] == b"{" and start[1:2] in _NUMBERS


def loads(data: bytes) -> Any:
    """Raises ValueError or LookupError if the data is damaged."""
    return _Reader(data).value()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._position = data, 0

    def value(self) -> Any:
        marker = self._take(1)
        if marker == b"{":
            members = {}
            while not self._skips(b"}"):
                key = self._text()
                members[key] = self.value()
            return members
        if marker == b"[":
            return self._array()
        if marker == b"S":
            return self._text()
        return _CONSTANTS[marker] if marker in _CONSTANTS else self._numbers(marker, 1)[0]

    def _array(self) -> list[Any]:
        marker = self._take(1) if self._skips(b"$") else None
        if not self._skips(b"#"):
            raise ValueError("a list has no length")
        count = self._length()
        return self._numbers(marker, count) if marker else [self.value() for _ in range(count)]

    def _text(self) -> str:
        return self._take(self._length()).decode()

    def _length(self) -> int:
        return int(self._numbers(self._take(1), 1)[0])

    def _numbers(self, marker: bytes, count: int) -> list[Any]:
        if marker not in _NUMBERS:
            raise ValueError(f"byte {self._position:,} makes no sense")
        return list(struct.unpack(f">{count}{_NUMBERS[marker]}", self._take(count * _SIZES[marker])))

    def _skips(self, marker: bytes) -> bool:
        is_next = self._data.startswith(marker, self._position)
        self._position += is_next
        return is_next

    def _take(self, count: int) -> bytes:
        if not 0 <= count <= len(self._data) - self._position:
            raise ValueError("it is cut short")
        self._position += count
        return self._data[self._position - count : self._position]
