"""XML whose elements know where they stand in its bytes, so that one can change and all else stays."""

import codecs
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import ParseError
from xml.sax.saxutils import escape, quoteattr

from defusedxml import DefusedXmlException, ElementTree

from rulekit.errors import InputError

_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf-?16)([\w.-]+)""", re.IGNORECASE)
_OPENING_TAG = re.compile(rb"""<(?P<name>[^\s/>]+)(?:"[^"]*"|'[^']*'|[^>"'])*>""")


@dataclass(eq=False, slots=True)
class Element:
    """`tag` has no namespace, since each version of DMN has its own. `start` and `closing` are those of its tags."""

    tag: str
    attributes: dict[str, str]
    line: int
    start: int
    closing: int = 0
    pieces: list[str] = field(default_factory=list)
    children: list["Element"] = field(default_factory=list)

    def get(self, name: str) -> str:
        return self.attributes.get(name, "")

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def one(self, tag: str) -> "Element | None":
        return next((child for child in self.children if child.tag == tag), None)

    def text(self, *path: str) -> str:
        """That of the element at the end of this path, if there is one."""
        if not path:
            return "".join(self.pieces).strip()
        child = self.one(path[0])
        return "" if child is None else child.text(*path[1:])


class Edit(NamedTuple):
    start: int
    stop: int
    text: str


class Xml:
    """A file as `root`, whose positions are in its UTF-8. It is also the target of its own parser."""

    def __init__(self, content: bytes) -> None:
        declared = _DECLARED_ENCODING.match(content)
        self._encoding = _UTF_16.get(content[:2]) or (declared[1].decode() if declared else "utf-8")
        try:
            text = content.decode(self._encoding)
        except (UnicodeError, LookupError):
            raise InputError(f"it cannot be read as {self._encoding}, which it declares. Save it as UTF-8.") from None
        self._bytes, padding = text.encode(), text[: max(text.find("<"), 0)]
        self._skipped_bytes, self._skipped_lines = len(padding.encode()), padding.count("\n")
        self._open = [Element("", {}, 0, 0)]
        parser = ElementTree.XMLParser(target=self, encoding="utf-8", forbid_dtd=True)
        self._expat = parser.parser
        try:
            parser.feed(self._bytes[self._skipped_bytes :])
            parser.close()
        except DefusedXmlException:
            raise InputError("XML with a DOCTYPE or entities is not read.") from None
        except ParseError as error:
            raise InputError(f"the XML is damaged or cut short: {error}.") from None
        self.root = self._open[0].children[0]

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        line = self._expat.CurrentLineNumber + self._skipped_lines
        element = Element(tag.rpartition("}")[2], attributes, line, self._expat.CurrentByteIndex + self._skipped_bytes)
        self._open[-1].children.append(element)
        self._open.append(element)

    def data(self, text: str) -> None:
        self._open[-1].pieces.append(text)

    def end(self, tag: str) -> None:
        self._open.pop().closing = self._expat.CurrentByteIndex + self._skipped_bytes

    def _opening(self, element: Element) -> re.Match[bytes]:
        found = _OPENING_TAG.match(self._bytes, element.start)
        assert found is not None
        return found

    def stop(self, element: Element) -> int:
        opening = self._opening(element)
        return opening.end() if opening[0].endswith(b"/>") else self._bytes.index(b">", element.closing) + 1

    def margin(self, element: Element) -> str:
        """The line break and the indent before it."""
        before = self._bytes[self._bytes.rfind(b">", 0, element.start) + 1 : element.start].decode()
        found = re.search(r"\r?\n[ \t]*\Z", before)
        return found[0] if found else ""

    def tagged(self, parent: Element, path: Sequence[str], content: str, attributes: str = "") -> str:
        """New elements, one inside the other, with the prefix that their parent has."""
        prefix, colon, _ = self._opening(parent)["name"].decode().rpartition(":")
        for tag in reversed(path):
            content = f"<{prefix}{colon}{tag}{attributes}>{content}</{prefix}{colon}{tag}>"
        return content

    def with_text(self, element: Element, path: Sequence[str], text: str) -> Edit:
        """Whatever part of the path it lacks is added: a description first, and anything else last."""
        if path and (child := element.one(path[0])) is not None:
            return self.with_text(child, path[1:], text)
        return self.with_content(element, self.tagged(element, path, escape(text)), path[0] if path else None)

    def with_content(self, element: Element, content: str, tag: str | None) -> Edit:
        """`content` is new children with that `tag`, or else takes the place of all that the element holds."""
        opening = self._opening(element)
        if opening[0].endswith(b"/>"):
            return Edit(opening.end() - 2, opening.end(), f">{content}</{opening['name'].decode()}>")
        if tag is None:
            return Edit(opening.end(), element.closing, content)
        at = opening.end() if tag == "description" or not element.children else self.stop(element.children[-1])
        return Edit(at, at, content)

    def with_attribute(self, element: Element, name: str, value: str) -> Edit:
        opening = self._opening(element)
        for found in re.compile(rb"""([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""").finditer(self._bytes, *opening.span()):
            if found[1].decode() == name:
                return Edit(*found.span(2), quoteattr(value))
        return Edit(opening.end("name"), opening.end("name"), f" {name}={quoteattr(value)}")

    def edited(self, edits: Iterable[Edit], start: int = 0, stop: int | None = None) -> str:
        parts = []
        for edit in sorted(edits, key=lambda edit: edit.start):
            parts += [self._bytes[start : edit.start].decode(), edit.text]
            start = edit.stop
        return "".join([*parts, self._bytes[start:stop].decode()])

    def encoded(self, text: str) -> bytes:
        return text.encode(self._encoding, "xmlcharrefreplace")

    def ids(self) -> set[str]:
        found, level = set[str](), [self.root]
        while level:
            found.update(element.get("id") for element in level)
            level = [child for element in level for child in element.children]
        return found
