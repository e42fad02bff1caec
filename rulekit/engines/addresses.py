"""A database's address, with its password taken out before anything can print it."""

import os
import re
from typing import NamedTuple
from urllib.parse import unquote

# `Path` makes one slash of two. A scheme has two letters or more, so that C:/ is none.
_SCHEME = re.compile(r"([a-z][a-z0-9]+)(\+\w+)?:/{1,2}", re.IGNORECASE)
_SECRET_SETTING = re.compile(r"(?<=[?&])((?:ssl)?password)=([^&]*)&?", re.IGNORECASE)


class Address(NamedTuple):
    scheme: str
    rest: str
    secrets: dict[str, str]

    def __repr__(self) -> str:
        return f"<{self.public}>"

    @property
    def public(self) -> str:
        return f"{self.scheme}://{self.rest}"


def address_in(data: object) -> Address | None:
    """None for a file's name, or for rows. A password need not be escaped: it runs to the last @."""
    text = os.fspath(data) if isinstance(data, str | os.PathLike) else ""
    if not (found := _SCHEME.match(text)):
        return None
    rest = text[found.end() :]
    secrets = {name.lower(): unquote(value) for name, value in _SECRET_SETTING.findall(rest)}
    person, at, place = _SECRET_SETTING.sub("", rest).rstrip("?&").rpartition("@")
    user, colon, password = person.partition(":")
    if colon and "/" not in user and "?user=" not in password:
        secrets["password"], person = unquote(password), user
    return Address(found[1].lower(), f"{person}{at}{place}", secrets)
