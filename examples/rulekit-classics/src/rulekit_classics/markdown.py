import re
from collections.abc import Iterable, Iterator
from typing import ClassVar

import rulekit
from rulekit.formats import format_cell
from rulekit.helpers import Bars, Grid, Paragraph


class Markdown(rulekit.Reporter):
    """Any result as Markdown: a run, an evaluation, an audit or a comparison."""

    name: ClassVar[str] = "markdown"
    api_version: ClassVar[int] = 3
    suffixes: ClassVar[tuple[str, ...]] = (".md",)

    def draw(self, document: rulekit.Document) -> Iterator[str]:
        yield f"# {_escaped(document.title)}\n"
        yield from (f"\n{_escaped(text)}\n" for text in document.lead)
        yield from (f"\n> {_escaped(note)}\n" for note in document.notes)
        for section in document.sections:
            yield f"\n## {_escaped(section.title)}\n"
            for part in section.parts:
                yield f"\n{_escaped(part.text)}\n" if isinstance(part, Paragraph) else _table(part)
            yield from (f"\n**{_escaped(term.label)}:** {_escaped(term.meaning)}\n" for term in section.terms)


def _table(part: Grid | Bars) -> str:
    """Markdown has no bars, so their values are listed."""
    if isinstance(part, Bars):
        part = Grid(["", *(part.series or [""]), ""], [[bar.label, *bar.values, bar.remark] for bar in part.bars])
    rule = "".join("|---" if is_words else "|--:" for is_words in part.holds_words)
    return f"\n{_row(part.header)}{rule}|\n" + "".join(_row(map(format_cell, row)) for row in part.rows)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\|<*_`\[&]", r"\\\g<0>", " ".join(text.splitlines()))


@rulekit.hookimpl
def rulekit_reporters() -> Iterator[type[rulekit.Reporter]]:
    yield Markdown
